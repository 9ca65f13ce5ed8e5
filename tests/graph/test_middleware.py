"""The middleware that LangChain ships."""

import inspect
from types import SimpleNamespace

import pytest
from langchain.agents import middleware as shipped
from langchain_core.exceptions import ModelRefusalError
from langchain_core.messages import AIMessage
from langchain_core.runnables import RunnableLambda

from routing_graph import Profile
from routing_graph.testing import ScriptedModel, assign, call, close, submit
from tests.graph.world import Thread, edit, expect

READ, WRITE = call("read", path="a"), call("write", path="a")
REFUSED = {
    "ContextEditingMiddleware",
    "LLMToolSelectorMiddleware",
    "ModelFallbackMiddleware",
    "ModelRouterMiddleware",
    "SummarizationMiddleware",
    "ToolSearchMiddleware",
}
TESTED = set()


def covers(kind):
    TESTED.add(kind.__name__)
    return pytest.mark.parametrize("asynchronous", [False, True])


def test_every_middleware_that_langchain_ships_is_tested_or_refused():
    kinds = [kind for kind in vars(shipped).values() if inspect.isclass(kind)]
    names = {kind.__name__ for kind in kinds if issubclass(kind, shipped.AgentMiddleware)}
    assert names - {"AgentMiddleware"} == TESTED | REFUSED


@pytest.mark.parametrize("name", sorted(REFUSED))
def test_what_cannot_work_is_refused_with_the_reason(name):
    unconfigured = object.__new__(getattr(shipped, name))
    with pytest.raises(ValueError, match=f"{name} cannot work in a routing graph: .+"):
        Thread(middleware=[unconfigured]).say()


@covers(shipped.HumanInTheLoopMiddleware)
def test_approvals(asynchronous):
    options = {"middleware": [shipped.HumanInTheLoopMiddleware({"write": True})], "asynchronous": asynchronous}
    thread = Thread([assign(), close()], [WRITE, submit()], **options).say()
    thread.decide(edit("write", path="b")).done()
    assert thread.world.ran == ["write b"]


@covers(shipped.TodoListMiddleware)
def test_a_todo_list_brings_its_tool_prompt_and_state(asynchronous):
    todos = [{"content": "Read a.", "status": "pending"}]
    worker = ScriptedModel(call("write_todos", todos=todos), submit())
    profile = Profile(worker, middleware=[shipped.TodoListMiddleware()])
    thread = Thread([assign(), close()], profile, asynchronous=asynchronous).say()
    assert thread.output["todos"] == todos
    assert "write_todos" in worker.requests[0].messages[0].text
    assert "write_todos" not in [tool["function"]["name"] for tool in thread.coordinator.requests[0].tools]


@covers(shipped.PIIMiddleware)
def test_personal_data_reaches_no_model_and_no_answer(asynchronous):
    redact = shipped.PIIMiddleware("email", apply_to_output=True, apply_to_tool_results=True)
    coordinator = [assign(), close("Write to made-up@example.com."), "Bye."]
    thread = Thread(coordinator, [READ, submit()], middleware=[redact], asynchronous=asynchronous)
    thread.world.files["a"] = "found@example.com"
    assert thread.say("I am user@example.com.").answer.text == "Write to [REDACTED_EMAIL]."
    thread.say("Thanks.").done()
    assert not any("@example" in each.text for each in thread.coordinator.requests + thread.executor.requests)
    assert [message.text for message in thread.output["messages"]][::2] == ["I am [REDACTED_EMAIL].", "Thanks."]


@covers(shipped.ModelCallLimitMiddleware)
def test_a_model_call_limit_counts_every_profile(asynchronous):
    limit = shipped.ModelCallLimitMiddleware(run_limit=3)
    thread = Thread([assign(), "Again."], [READ, WRITE], middleware=[limit], asynchronous=asynchronous)
    assert "run limit (3/3)" in thread.say().answer.text
    assert thread.say("And now?").done().startswith("Again.")


@covers(shipped.ToolCallLimitMiddleware)
def test_a_tool_call_limit_counts_task_calls_only(asynchronous):
    limit = shipped.ToolCallLimitMiddleware(run_limit=1)
    worker = [READ, WRITE, expect("limit", submit())]
    thread = Thread([assign(), close()], worker, middleware=[limit], asynchronous=asynchronous).say()
    assert (thread.done(), thread.world.ran) == ("Done.", ["read a"])


@covers(shipped.ModelRetryMiddleware)
def test_model_retries_never_turn_an_outage_into_an_answer(asynchronous):
    options = {
        "middleware": [shipped.ModelRetryMiddleware(max_retries=1, initial_delay=0)],
        "asynchronous": asynchronous,
    }
    assert Thread([TimeoutError()] * 3 + ["Hello."], **options).say().done() == "Hello."
    with pytest.raises(TimeoutError):
        Thread([TimeoutError()] * 4, **options).say()


@covers(shipped.ModelRefusalMiddleware)
def test_a_refusal_raises_and_does_not_fall_back(asynchronous):
    refusing = ScriptedModel(AIMessage([{"type": "refusal", "refusal": "No."}]))
    coordinator = Profile(refusing, fallbacks=[ScriptedModel("Sure.", model="spare")])
    with pytest.raises(ModelRefusalError):
        Thread(coordinator, middleware=[shipped.ModelRefusalMiddleware()], asynchronous=asynchronous).say()


@covers(shipped.ToolRetryMiddleware)
def test_tool_retries(asynchronous):
    outcomes = ["second time", OSError("first time")]

    def flaky() -> str:
        """Fail once."""
        if isinstance(outcome := outcomes.pop(), Exception):
            raise outcome
        return outcome

    options = {"middleware": [shipped.ToolRetryMiddleware(initial_delay=0)], "asynchronous": asynchronous}
    thread = Thread([assign(), expect("second time", close())], [call("flaky"), submit()], tools=[flaky], **options)
    assert thread.say().done() == "Done."


@covers(shipped.ToolErrorMiddleware)
def test_a_reworded_tool_error_is_still_a_failure(asynchronous):
    options = {"middleware": [shipped.ToolErrorMiddleware(lambda *_: "Try b.")], "asynchronous": asynchronous}
    worker = [call("read", path="none"), expect("Try b.", submit())]
    assert Thread([assign(), expect("Failed: 1", close())], worker, **options).say().done() == "Done."


@covers(shipped.LLMToolEmulator)
def test_emulated_tools(asynchronous):
    emulator = shipped.LLMToolEmulator(tools=["write"], model=ScriptedModel("Pretended."))
    worker = [WRITE, expect("Pretended.", submit())]
    thread = Thread([assign(), close()], worker, middleware=[emulator], asynchronous=asynchronous).say()
    assert (thread.done(), thread.world.ran) == ("Done.", [])


@covers(shipped.AutoModeMiddleware)
def test_a_classifier_blocks_a_risky_call(asynchronous):
    risky = RunnableLambda(lambda asked: SimpleNamespace(nouls={"is_risky": SimpleNamespace(noul=0.9)}))
    options = {"middleware": [shipped.AutoModeMiddleware(tools=["write"], classifier=risky)]}
    thread = Thread([assign(), close()], [WRITE, expect("blocked", submit())], asynchronous=asynchronous, **options)
    assert (thread.say().done(), thread.world.ran) == ("Done.", [])


@covers(shipped.FilesystemFileSearchMiddleware)
def test_file_search(asynchronous, tmp_path):
    (tmp_path / "notes.txt").write_text("needle")
    search = shipped.FilesystemFileSearchMiddleware(root_path=str(tmp_path), use_ripgrep=False)
    worker = [call("grep_search", pattern="needle"), expect("notes.txt", submit())]
    assert Thread([assign(), close()], worker, middleware=[search], asynchronous=asynchronous).say().done() == "Done."


@covers(shipped.ShellToolMiddleware)
def test_a_shell_session_lasts_for_the_request(asynchronous, tmp_path):
    shell = shipped.ShellToolMiddleware(tmp_path, shutdown_commands=["touch ended"])
    worker = [call("shell", command="export N=41"), call("shell", command="echo $((N+1))"), expect("42", submit())]
    Thread([assign(), close()], worker, middleware=[shell], asynchronous=asynchronous).say().done()
    assert (tmp_path / "ended").exists()


@covers(shipped.ProviderToolSearchMiddleware)
def test_a_providers_tool_search(asynchronous):
    model = ScriptedModel("Hello.", provider="anthropic")
    search = shipped.ProviderToolSearchMiddleware(searchable_tools=["read"])
    Thread(model, middleware=[search], asynchronous=asynchronous).say().done()
    assert "tool_search" in str(model.requests[0].tools)
