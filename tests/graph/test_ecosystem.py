import operator
import sys
from dataclasses import dataclass
from typing import Annotated, NotRequired

import pytest
from deepagents import CompiledSubAgent, FilesystemMiddleware, create_deep_agent
from langchain.agents import AgentState, create_agent
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain.tools import ToolRuntime, tool
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import RemoveMessage, SystemMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from pydantic import BaseModel

from routing_graph import Profile
from routing_graph.testing import ScriptedModel, assign, call, close, submit
from tests.graph.world import CONFIG, Thread, expect

READ, WRITE = call("read", path="a"), call("write", path="a")
HELLO = {"messages": [("user", "Hello.")]}
APPROVE = Command(resume={"decisions": [{"type": "approve"}]})


class Verdict(BaseModel):
    """The verdict."""

    score: int


def inside(graph, saver):
    return StateGraph(MessagesState).add_node("inner", graph).add_edge(START, "inner").compile(saver)


def texts(output):
    return [message.text for message in output["messages"]]


def test_a_subgraph_pauses_and_resumes_through_its_parent(saver):
    thread = Thread([assign(), close()], [WRITE, submit()], interrupt_on={"write": True}, checkpointer=None)
    parent = inside(thread.graph, saver)
    assert parent.invoke(HELLO, CONFIG)["__interrupt__"][0].value["kind"] == "approval"
    assert (texts(parent.invoke(APPROVE, CONFIG)), thread.world.ran) == (["Hello.", "Done."], ["write a"])


@pytest.mark.parametrize("remembers", [None, True])
def test_a_subgraph_keeps_its_history_only_when_asked_to(remembers, saver):
    thread = Thread([assign(), close(), "Again."], [READ, submit()], checkpointer=remembers)
    parent = inside(thread.graph, saver)
    parent.invoke(HELLO, CONFIG)
    assert texts(parent.invoke(HELLO, CONFIG)) == ["Hello.", "Done.", "Hello.", "Again."]
    last = thread.coordinator.requests[-1].text
    assert ("alpha" in last, last.count("Hello.")) == (bool(remembers), 2)


def test_a_subgraphs_write_is_not_repeated_after_a_crash(saver):
    class Crash(BaseException):
        pass

    log = []

    def launch() -> str:
        """Launch."""
        log.append("launched")
        raise Crash

    worker = [call("launch"), expect("Uncertain", submit())]
    parent = inside(Thread([assign(), close()], worker, tools=[launch], checkpointer=None).graph, saver)
    with pytest.raises(Crash):
        parent.invoke(HELLO, CONFIG)
    assert (texts(parent.invoke(None, CONFIG))[-1], log) == ("Done.", ["launched"])


def test_the_graph_works_as_a_tool_and_its_messages_suit_another_agent():
    inner = Thread([assign(), close("It is alpha.")], [READ, submit()], checkpointer=None).graph

    @tool
    def research(question: str) -> str:
        """Look into it."""
        return inner.invoke({"messages": [("user", question)]})["messages"][-1].text

    outer = create_agent(ScriptedModel(call("research", question="What is a?"), expect("alpha", "Alpha.")), [research])
    assert texts(outer.invoke(HELLO))[-1] == "Alpha."
    said = Thread([assign(), close()], [READ, submit()]).say().output["messages"]
    assert texts(create_agent(ScriptedModel("Fine.")).invoke({"messages": [*said, ("user", "Well?")]}))[-1] == "Fine."


def test_a_routing_graph_works_inside_anothers_tool(sql_saver):
    inner = Thread([assign(), close("Inner.")], [WRITE, submit()], interrupt_on={"write": True}, checkpointer=None)

    def nested() -> str:
        """Run the inner graph."""
        return inner.graph.invoke(HELLO)["messages"][-1].text

    worker = [call("nested"), expect("Inner.", submit())]
    outer = Thread([assign(), close()], worker, tools=[nested], checkpointer=sql_saver)
    assert (outer.say().decide("approve").done(), inner.world.ran) == ("Done.", ["write a"])


def test_the_graph_works_as_a_deepagents_subagent():
    thread = Thread([assign(), close("It is alpha.")], [READ, submit()], checkpointer=None)
    lead = ScriptedModel(call("task", description="Read a.", subagent_type="routed"), expect("alpha", "Alpha."))
    agent = create_deep_agent(
        lead,
        subagents=[CompiledSubAgent(name="routed", description="Reads.", runnable=thread.graph)],
        checkpointer=InMemorySaver(),
    )
    assert texts(agent.invoke(HELLO, CONFIG))[-1] == "Alpha."


@pytest.mark.parametrize("asynchronous", [False, True])
def test_deepagents_filesystem_middleware_keeps_its_files_in_state(asynchronous):
    worker = [
        call("write_file", file_path="/notes.txt", content="needle"),
        call("read_file", file_path="/notes.txt"),
        expect("needle", submit()),
    ]
    thread = Thread([assign(), close()], worker, middleware=[FilesystemMiddleware()], asynchronous=asynchronous).say()
    assert (thread.done(), list(thread.output["files"])) == ("Done.", ["/notes.txt"])


SERVER = '''
from fastmcp import FastMCP

server, notes = FastMCP("notes"), []

@server.tool(annotations={"readOnlyHint": True})
def count() -> int:
    """Count the notes."""
    return len(notes)

@server.tool
def add(note: str) -> str:
    """Add a note."""
    notes.append(note)
    return "added"

server.run(show_banner=False)
'''


@pytest.mark.filterwarnings("ignore:.*beta")
async def test_tools_from_a_real_mcp_server_keep_their_read_only_hint(tmp_path):
    from fastmcp.client.transports import StdioTransport
    from langchain.mcp import MCPAdapter

    (tmp_path / "server.py").write_text(SERVER)
    quiet = {"FASTMCP_CHECK_FOR_UPDATES": "off"}
    async with MCPAdapter(StdioTransport(sys.executable, [str(tmp_path / "server.py")], env=quiet)) as adapter:
        coordinator = [assign(read_only=True), assign("Add one."), close()]
        reading = [call("add", note="x"), expect("read-only", call("count")), expect("] 0", submit())]
        writing = [call("add", note="x"), call("count"), expect("] 1", submit())]
        graph = Thread(coordinator, reading + writing, tools=await adapter.list_tools()).graph
        assert texts(await graph.ainvoke(HELLO, CONFIG))[-1] == "Done."


@pytest.mark.parametrize("strategy", [lambda schema: schema, ToolStrategy, ProviderStrategy])
def test_each_turn_gets_a_fresh_structured_response(strategy, saver):
    coordinator = [assign(), [close(""), call("Verdict", score=1)], "Words.", call("Verdict", score="high")]
    coordinator += [expect("Fix the arguments", call("Verdict", score=2)), call("ask_user", question="Which?")]
    thread = Thread(coordinator, [READ, submit()], response_format=strategy(Verdict), checkpointer=saver)
    assert thread.say().output["structured_response"] == Verdict(score=1)
    assert thread.completion == "reviewed"
    assert thread.say("Again.").output["structured_response"] == Verdict(score=2)
    assert thread.say("Once more.").output["structured_response"] is None


def test_the_fast_route_gives_a_structured_response():
    thread = Thread([], [WRITE, call("Verdict", score=3)], response_format=Verdict, route="fast", checked=True).say()
    assert (thread.output["structured_response"], thread.completion) == (Verdict(score=3), "machine-validated")


def test_tools_get_state_context_and_store_and_may_return_commands_and_artifacts():
    class State(AgentState):
        basket: NotRequired[Annotated[list[str], operator.add]]

    @dataclass
    class Context:
        user: str

    @tool
    def buy(item: str, runtime: ToolRuntime[Context]) -> Command:
        """Buy."""
        runtime.store.put(("orders",), item, {"by": runtime.context.user})
        done = ToolMessage(f"after {runtime.state['basket']}", tool_call_id=runtime.tool_call_id, artifact={"n": 1})
        return Command(update={"basket": [item], "messages": [done], "hold": "executor"})

    store, worker = InMemoryStore(), [[call("buy", item="tea"), call("buy", item="jam")], submit()]
    options = {"state_schema": State, "context_schema": Context, "store": store, "name": "shop"}
    thread = Thread([assign(), close()], worker, tools=[buy], **options)
    thread.send(HELLO | {"basket": ["egg"]}, context=Context("ann")).done()
    (evidence,) = thread.assignment.evidence
    assert (thread.output["basket"], evidence.text, evidence.artifact) == (
        ["egg", "tea", "jam"],
        "after ['egg', 'tea']",
        {"n": 1},
    )
    assert (store.get(("orders",), "jam").value, thread.graph.name, thread.work.held) == ({"by": "ann"}, "shop", None)


def test_a_direct_tool_is_the_answer_or_the_report():
    @tool(return_direct=True)
    def lookup() -> str:
        """Look up."""
        return "Found."

    assert Thread([call("lookup")], None, helper=[], tools=[lookup]).say().done() == "Found."
    assert Thread([assign(), expect("Found.", close())], [call("lookup")], tools=[lookup]).say().done() == "Done."


@pytest.mark.parametrize("prompt", ["Be kind.", SystemMessage([{"type": "text", "text": "Be kind."}])])
def test_the_system_prompt_reaches_every_profile(prompt):
    worker = ScriptedModel(submit())
    thread = Thread([assign(), close()], Profile(worker, system_prompt="Be quick."), system_prompt=prompt).say()
    systems = [model.requests[0].messages[0].text for model in (thread.coordinator, worker)]
    assert [("Be kind." in text, "Be quick." in text) for text in systems] == [(True, False), (True, True)]


@pytest.mark.parametrize("asynchronous", [False, True])
async def test_tokens_and_events_stream_without_subgraphs(asynchronous):
    def report(runtime: ToolRuntime) -> str:
        """Report progress."""
        runtime.stream_writer({"progress": 1})
        return "reported"

    coordinator = [assign(), close(""), "It is done."]
    graph = Thread(coordinator, [["Let me see.", call("report")], submit()], tools=[report]).graph
    modes = ["messages", "custom", "values"]
    if asynchronous:
        parts = [part async for part in graph.astream(HELLO, CONFIG, stream_mode=modes)]
    else:
        parts = list(graph.stream(HELLO, CONFIG, stream_mode=modes))
    chunks, custom, values = ([data for mode, data in parts if mode == wanted] for wanted in modes)
    spoken = [
        (chunk.text, about["profile"], about["unit"], about["assignment"]) for chunk, about in chunks if chunk.text
    ]
    assert spoken[:3] == [(word, "executor", "u1", "a1") for word in ("Let ", "me ", "see.")]
    assert [text for text, *_ in spoken[3:]] == ["It ", "is ", "done."]
    assert {"progress": 1} in custom
    journal = graph.get_state(CONFIG).values["journal"]
    assert [event["routing_graph"] for event in custom if "routing_graph" in event] == journal
    assert all(list(value) == ["messages"] for value in values)


def test_an_answer_that_arrives_whole_is_labelled_too():
    graph = Thread([assign(), close()], [["Hm.", WRITE], submit()], checked=True).graph
    chunks = graph.stream(HELLO, CONFIG, stream_mode="messages")
    spoken = [(chunk.text, about["profile"], about["assignment"]) for chunk, about in chunks if chunk.text]
    assert spoken == [("Hm.", "executor", "a1"), ("Done.", "runtime", None)]


def test_traces_carry_profile_unit_and_assignment():
    class Tracer(BaseCallbackHandler):
        def on_tool_start(self, serialized, input_str, metadata, **rest):
            traced.append([metadata[key] for key in ("profile", "unit", "assignment")])

    traced = []
    Thread([assign(), close()], [READ, submit()]).send(HELLO, CONFIG | {"callbacks": [Tracer()]})
    assert traced == [["executor", "u1", "a1"]]


@pytest.mark.parametrize("retry", [None, APPROVE])
def test_a_subgraph_does_not_take_an_old_answer_for_a_new_one(saver, retry):
    worker = [call("run", command="ls"), ValueError("400"), call("run", command="drop"), submit()]
    thread = Thread([assign(), close()], worker, interrupt_on={"run": True}, checkpointer=None)
    parent = inside(thread.graph, saver)
    parent.invoke(HELLO, CONFIG)
    with pytest.raises(ValueError, match="400"):
        parent.invoke(APPROVE, CONFIG)
    assert all("__interrupt__" in parent.invoke(given, CONFIG) for given in (retry, None))
    assert thread.world.ran == ["run ls"]
    assert texts(parent.invoke(APPROVE, CONFIG))[-1] == "Done."


def test_a_removed_message_reaches_no_model_and_paused_work_goes_on(saver):
    coordinator = [
        "Noted.",
        assign("Run it."),
        expect("Go on.", call("delegate_work", operation="continue"), absent="hunter2"),
    ]
    worker = [call("run", command="x"), expect("Run it.", submit(), absent="hunter2")]
    thread = Thread([*coordinator, close()], worker, interrupt_on={"run": True}, checkpointer=saver)
    secret = thread.say("It is hunter2.").say("Work.").output["messages"][0]
    assert thread.send({"messages": [RemoveMessage(secret.id), ("user", "Go on.")]}).done() == "Done."


def test_an_artifact_that_is_no_data_is_kept_as_text():
    @tool(response_format="content_and_artifact")
    def tangle() -> tuple[str, dict]:
        """Tangle."""
        knot = {}
        knot["self"] = knot
        return "tangled", knot

    thread = Thread([assign(), close()], [call("tangle"), submit()], tools=[tangle]).say()
    assert thread.assignment.evidence[0].artifact == "{'self': {...}}"


def test_a_commands_other_messages_join_its_result():
    def two(runtime: ToolRuntime) -> Command:
        """Say two things."""
        return Command(update={"messages": [ToolMessage("One.", tool_call_id=runtime.tool_call_id), ("user", "Two.")]})

    assert Thread([assign(), close()], [call("two"), expect("One.\nTwo.", submit())], tools=[two]).say().done()
