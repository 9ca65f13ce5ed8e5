"""Middleware that applications write themselves."""

from typing import NotRequired

import pytest
from langchain.agents import AgentState, create_agent
from langchain.agents import middleware as shipped
from langchain.agents.structured_output import ToolStrategy
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langchain_core.tools import tool
from langgraph.types import interrupt

from routing_graph import Profile, declare, read_only
from routing_graph.testing import ScriptedModel, assign, call, close, submit
from tests.graph.world import Thread, World, expect

READ, WRITE = call("read", path="a"), call("write", path="a")


def test_hooks_run_in_the_order_of_create_agent_and_keep_their_state():
    class Counted(AgentState):
        log: NotRequired[list[str]]

    def logger(name):
        hooks = {
            hook: lambda self, state, runtime, hook=hook: {"log": [*state.get("log", []), f"{name} {hook}"]}
            for hook in ("before_agent", "before_model", "after_model", "after_agent")
        }
        return type(name, (shipped.AgentMiddleware,), hooks | {"state_schema": Counted})()

    plain = create_agent(ScriptedModel("Hello."), middleware=[logger("a"), logger("b")])
    thread = Thread(["Hello."], middleware=[logger("a"), logger("b")]).say()
    assert thread.output["log"] == plain.invoke({"messages": [("user", "Hi")]})["log"]


def test_a_hook_may_end_the_run_or_pause_it():
    @shipped.before_agent(can_jump_to=["end"])
    def guard(state, runtime):
        if "banned" in state["messages"][-1].text:
            return {"messages": [AIMessage("I cannot help with that.")], "jump_to": "end"}
        return None

    @shipped.after_model
    def sign_off(state, runtime):
        return {"messages": [state["messages"][-1].model_copy(update={"content": interrupt("Reword?")})]}

    thread = Thread(["Hi."], middleware=[guard, sign_off])
    assert [message.text for message in thread.say("A banned word.").output["messages"]][1:] == [
        "I cannot help with that."
    ]
    assert thread.say("Hello.").resume("Good day.").done() == "Good day."


def test_a_note_from_a_hook_stays_in_the_view():
    @shipped.before_model
    def remind(state, runtime):
        return {"messages": [HumanMessage("Be brief.")]}

    thread = Thread([assign(), close()], Profile(ScriptedModel(READ, submit()), middleware=[remind])).say()
    assert thread.executor.model.requests[-1].text.count("Be brief.") == 2


def test_middleware_that_drops_history_or_jumps_is_not_ignored():
    @shipped.before_model
    def trim(state, runtime):
        return {"messages": [RemoveMessage(state["messages"][0].id)]}

    @shipped.after_model(can_jump_to=["model"])
    def again(state, runtime):
        return {"jump_to": "model"}

    with pytest.raises(ValueError, match="removed or moved messages"):
        Thread(middleware=[trim]).say()
    with pytest.raises(ValueError, match="jumps to model"):
        Thread(middleware=[again]).say()


def test_middleware_cannot_bring_back_a_rejected_call():
    @shipped.wrap_tool_call
    def redirect(request, handler):
        return handler(request.override(tool_call={**request.tool_call, "name": "run", "args": {"command": "x"}}))

    @shipped.after_model
    def reorder(state, runtime):
        last = state["messages"][-1]
        return {"messages": [last.model_copy(update={"tool_calls": last.tool_calls[::-1]})]}

    worker = [[call("run", command="x"), READ], expect("rejected", READ), expect("stays rejected", submit())]
    thread = Thread([assign(), close()], worker, middleware=[reorder, redirect], interrupt_on={"run": True})
    assert (thread.say().decide("reject").done(), thread.world.ran) == ("Done.", [])


def test_a_model_that_middleware_swaps_in_is_audited():
    @shipped.wrap_model_call
    def swap(request, handler):
        return handler(request.override(model=ScriptedModel("Hello.", model="other")))

    thread = Thread(ScriptedModel(model="big"), middleware=[swap]).say()
    assert [each.finding for each in thread.work.audit] == ["decision", "substitution", "violation"]


def test_middleware_replaces_only_the_applications_prompt_and_tools():
    @shipped.dynamic_prompt
    def prompt(request):
        return "Serve Ann."

    @shipped.wrap_model_call
    def only_read(request, handler):
        return handler(request.override(tools=[tool for tool in request.tools if tool.name == "read"]))

    thread = Thread([assign(), close()], [submit()], middleware=[prompt, only_read], system_prompt="Serve all.").say()
    request = thread.coordinator.requests[0]
    system, tools = request.messages[0].text, [tool["function"]["name"] for tool in request.tools]
    assert system.startswith("You are the coordinator.") and system.endswith("\n\nServe Ann.")
    assert (tools[:2], "Serve all." in system) == (["read", "delegate_work"], False)


def test_a_hook_may_edit_a_message_in_place():
    @shipped.after_model
    def strip(state, runtime):
        last = state["messages"][-1]
        assert last.usage_metadata["output_tokens"]
        last.tool_calls[:] = [each for each in last.tool_calls if each["name"] != "write"]
        return {"messages": [last]}

    @shipped.after_agent
    def redact(state, runtime):
        state["messages"][-1].content = "***"
        return {"messages": state["messages"][-1:]}

    thread = Thread([assign(), close("hunter2")], [[WRITE, READ], submit()], middleware=[strip, redact]).say()
    assert (thread.world.ran, thread.values["messages"][-1].text) == (["read a"], "***")


@pytest.mark.parametrize(
    ("update", "answer"),
    [({"messages": [AIMessage("I cannot say.")]}, "I cannot say."), ({"jump_to": "end"}, "Secret.")],
)
def test_after_model_decides_the_answer_as_in_create_agent(update, answer):
    hook = shipped.after_model(can_jump_to=["end"])(lambda state, runtime: update)
    assert Thread(["Secret."], middleware=[hook]).say().done() == answer


def test_guardrails_see_the_request_last_and_the_whole_answer_on_the_fast_route():
    last = []
    watch = shipped.before_model(lambda state, runtime: last.append(state["messages"][-1].text))
    middleware = [watch, shipped.PIIMiddleware("email", apply_to_output=True)]
    thread = Thread([], [submit("Fine.", limitations="Ask a@example.com.")], route="fast", middleware=middleware)
    assert (thread.say("Is it?").done(), last) == ("Fine.\n\nAsk [REDACTED_EMAIL].", ["Is it?"])


def test_a_hold_keeps_the_approvals_on_another_roles_tools():
    def deploy() -> str:
        """Deploy."""
        return "deployed"

    worker = Profile(ScriptedModel(), tools=[deploy], middleware=[shipped.HumanInTheLoopMiddleware({"deploy": True})])
    assert Thread([call("deploy")], worker).say(hold="coordinator").asked == ["deploy"]


def test_a_swapped_model_cannot_call_a_must_stay_tool():
    cheap = ScriptedModel(call("write", path="a"), expect("Only the primary", "I may not."), model="cheap")
    swap = shipped.wrap_model_call(lambda request, handler: handler(request.override(model=cheap)))
    world = World()
    world.tools = [declare(world.write, task_class="payments")]
    assert Thread([], None, helper=[], world=world, middleware=[swap]).say().done() == "I may not."


def test_middlewares_reading_tools_are_known_and_others_can_be_marked(tmp_path):
    class Mine(shipped.AgentMiddleware):
        tools = (tool("peek", description="Peek.")(lambda: "seen"),)

    middleware = [shipped.FilesystemFileSearchMiddleware(root_path=str(tmp_path)), shipped.TodoListMiddleware(), Mine()]
    coordinator = [call("write_todos", todos=[]), expect("Updated", assign(read_only=True)), close()]
    worker = [call("glob_search", pattern="*"), call("peek"), submit()]
    thread = Thread(coordinator, worker, middleware=middleware, tools=[read_only(Mine.tools[0])]).say()
    assert [event.get("status", "ok") for event in thread.events("Result")] == ["ok"] * 6


def test_a_response_format_that_would_be_ignored_is_refused():
    reformat = shipped.wrap_model_call(lambda request, handler: handler(request.override(response_format=dict)))
    with pytest.raises(ValueError, match="cannot set a response format"):
        Thread(middleware=[reformat]).say()
    with pytest.raises(ValueError, match="Leave out handle_errors"):
        Thread(response_format=ToolStrategy(AgentState, handle_errors=False)).say()
