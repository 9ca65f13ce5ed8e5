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
from langchain_core.messages import SystemMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.store.memory import InMemoryStore
from langgraph.types import Command
from pydantic import BaseModel

from routing_graph import Profile
from routing_graph.testing import ScriptedModel, assign, call, close, submit
from tests.graph.world import CONFIG, Thread, expect, texts

READ, WRITE = call("read", path="a"), call("write", path="a")
HELLO = {"messages": [("user", "Hello.")]}


class Verdict(BaseModel):
    """The verdict."""

    score: int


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
