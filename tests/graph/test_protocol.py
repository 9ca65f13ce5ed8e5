import pytest
from langchain_core.messages import AIMessage

from routing_graph import Limits, Profile
from routing_graph.testing import ScriptedModel, assign, call, close, submit
from tests.graph.world import CONFIG, Thread, World, expect

READ, WRITE = call("read", path="a"), call("write", path="a")
BOUNDED = {
    "scope": "a",
    "result": "a fix",
    "authority": "the user",
    "stop_condition": "one write",
    "reason": "asked of me",
}


@pytest.mark.parametrize("asynchronous", [False, True])
def test_work_is_delegated_returned_and_accepted(asynchronous):
    thread = Thread([assign(), expect("wrote a", close("Fixed."))], [READ, WRITE, submit()], asynchronous=asynchronous)
    assert thread.say().done() == "Fixed."
    assert [message.type for message in thread.output["messages"]] == ["human", "ai"]
    assert set(thread.output) == {"messages"}
    assert thread.completion == "reviewed"
    assert (thread.work.units[0].outcome, thread.assignment.worker, thread.assignment.outcome) == (
        "accepted",
        "executor",
        "completed",
    )


def test_the_nodes_run_as_the_design_draws_them():
    thread = Thread([assign(), close()], [READ, submit()])
    nodes = [next(iter(update)) for update in thread.graph.stream({"messages": [("user", "Go.")]}, CONFIG)]
    assert nodes == ["intake", "coordinator", "executor", "tools", "executor", "assessment", "coordinator"]
    edges = {(edge.source, edge.target) for edge in thread.graph.get_graph().edges if edge.conditional}
    assert {("coordinator", "executor"), ("executor", "assessment"), ("assessment", "executor")} <= edges


def test_the_coordinator_just_answers_when_no_tools_are_needed():
    thread = Thread(["Hello."]).say("Hi")
    assert (thread.done(), thread.completion, thread.work.units) == ("Hello.", "candidate", ())


def test_both_mode_needs_the_worker_named():
    thread = Thread([assign(), expect("Set worker", assign(worker="helper")), close()], helper=[READ, submit()])
    thread.say().done()
    assert thread.assignment.worker == "helper"


def test_in_helper_mode_the_coordinator_uses_tools():
    thread = Thread([READ, expect("alpha", "It says alpha.")], None, helper=[])
    assert thread.say().done() == "It says alpha."


def test_act_bounded_opens_only_the_named_tools_for_a_few_calls():
    steps = [WRITE, expect("act_bounded", call("act_bounded", tools=["write"], calls=1, **BOUNDED)), READ]
    thread = Thread([*steps, expect("Refused", WRITE), call("write", path="b"), expect("Refused", "Done.")])
    thread.say().done()
    assert thread.world.ran == ["write a"]


def test_an_answer_ends_a_bounded_grant():
    thread = Thread([call("act_bounded", tools=["write"], **BOUNDED), "Later.", WRITE, expect("Refused", "No.")])
    thread.say().say("Now.").done()
    assert thread.world.ran == []


def test_the_coordinators_own_tools_need_no_grant():
    def note(text: str) -> str:
        """Take a note."""
        return "noted"

    coordinator = Profile(ScriptedModel(call("note", text="x"), expect("noted", assign()), close()), tools=[note])
    Thread(coordinator, [call("note", text="x"), expect("no tool", submit())]).say().done()


def test_every_call_beside_a_handoff_gets_one_result_and_one_handoff_takes_effect():
    thread = Thread(
        [[assign("One."), READ, assign("Two.")], expect("already handed over", close())], None, helper=[submit()]
    )
    thread.say().done()
    assert thread.world.ran == ["read a"]
    assert [work.contract["goal"] for work in thread.work.units[0].assignments] == ["One."]


def test_a_return_batched_with_task_calls_is_refused():
    early = call("return_work", operation="submit", outcome="completed", report="Too soon.")
    thread = Thread(
        [assign(), expect("Done.", close(), absent="Too soon")], [[early, WRITE], expect("cannot share", submit())]
    )
    thread.say().done()
    assert thread.world.ran == ["write a"]


@pytest.mark.parametrize(
    "forbidden", [assign(), close(), call("ask_user", question="?"), call("act_bounded", tools=["run"], **BOUNDED)]
)
def test_a_worker_cannot_do_what_the_coordinator_does(forbidden):
    thread = Thread([assign(), close()], [forbidden, expect("Only the coordinator", submit())])
    thread.say().done()
    assert len(thread.work.units[0].assignments) == 1


def test_broken_calls_are_each_answered():
    broken = AIMessage(
        "",
        tool_calls=[
            {"id": "same", **READ},
            {"id": "same", "name": "nope", "args": {}},
            {"id": "a b", "name": "read", "args": {"wrong": 1}},
        ],
        invalid_tool_calls=[{"id": None, "name": "write", "args": "{not json", "error": None}],
    )
    worker = [broken, expect(["alpha", "no tool", "valid JSON", "path"], submit(evidence=["e1"]))]
    thread = Thread([assign(), close()], worker)
    thread.say().done()
    assert thread.world.ran == ["read a"]


def test_a_call_cut_off_at_the_token_limit_does_not_run():
    cut = AIMessage("", tool_calls=[{"id": "c", **WRITE}], response_metadata={"stop_reason": "max_tokens"})
    thread = Thread([assign(), close()], [cut, expect("cut off", submit())])
    thread.say().done()
    assert thread.world.ran == []


def test_a_tools_exception_reaches_the_worker_and_the_coordinator():
    worker = [call("read", path="gone"), expect("KeyError", READ), submit()]
    Thread([assign(), expect(["Failed: 1 (e1)", "KeyError"], close())], worker).say().done()


def test_a_report_with_a_bad_ref_is_saved_until_it_is_fixed():
    fix = [call("select_evidence", operation="add", refs=["e1"]), call("return_work", operation="retry")]
    worker = [READ, submit("The original.", evidence=["e9"]), expect("saved", WRITE), expect("You have returned", fix)]
    thread = Thread([assign(), expect(["The original.", "alpha"], close())], worker)
    thread.say().done()
    assert thread.world.ran == ["read a"]


def test_removing_evidence_needs_a_reason():
    remove = {"operation": "remove", "refs": ["e1"]}
    worker = [READ, call("select_evidence", operation="add", refs=["e1"]), call("select_evidence", **remove)]
    worker += [expect("reason", call("select_evidence", **remove, reason="Beside the point.")), submit(evidence=[])]
    Thread([assign(), expect("cites no evidence", close(), absent="alpha")], worker).say().done()


def test_the_coordinators_results_are_not_evidence():
    helper = [submit(evidence=["e1"]), expect("Not the ref", call("return_work", operation="retry"))]
    Thread([READ, assign(), close()], None, helper=helper).say().done()


def test_plain_text_is_reminded_once_and_then_returned_as_partial():
    coordinator = [assign(), expect(["partial", "All good."], close()), expect("state why", close(reason="Enough."))]
    thread = Thread(coordinator, ["I think so.", expect("return_work", "All good.")])
    thread.say().done()
    assert thread.assignment.outcome == "partial"


def test_the_contract_that_just_failed_is_refused():
    coordinator = [assign(), assign(), expect("just failed", assign("Another way.")), close()]
    Thread(coordinator, [submit(outcome="blocked"), submit()]).say().done()


def test_a_return_is_never_acceptance():
    thread = Thread([assign(), "All done!"], [WRITE, submit()]).say()
    assert thread.done() == "All done!\n\n[routing-graph: the work of unit u1 has not been accepted]"
    assert (thread.completion, thread.work.units[0].outcome) == ("candidate", "open")


def test_a_cancelled_unit_records_its_partial_effects():
    thread = Thread([assign(), close("Stopped.", outcome="cancelled", reason="Wrong idea.")], [WRITE, submit()]).say()
    assert "cancelled, not accepted" in thread.done()
    assert '"a"' in thread.work.units[0].effects


def test_endless_delegation_ends_in_an_honest_answer():
    thread = Thread(ScriptedModel(otherwise=assign()), ScriptedModel(otherwise=submit())).say()
    assert "I stopped before finishing" in thread.done()
    assert len(thread.work.units[0].assignments) == 20


def test_a_worker_at_its_turn_limit_returns_partial_with_its_effects():
    worker = [call("write", path=name) for name in "xyz"]
    coordinator = [assign(), expect(["partial", "3 turns", '"x", "y", "z"'], "It is unfinished.")]
    Thread(coordinator, worker, limits=Limits(turns=3)).say().done()


def test_a_call_repeated_with_one_result_is_stopped():
    thread = Thread([assign(), expect("one result 6 times", "Stuck.")], ScriptedModel(otherwise=READ)).say()
    assert len(thread.world.ran) == 6


def test_a_silent_coordinator_is_bounded():
    thread = Thread(ScriptedModel(otherwise=AIMessage(""))).say()
    assert "I stopped before finishing" in thread.done()
    assert len(thread.coordinator.requests) == 5


def test_named_refs_are_recovered_with_no_worker_turn():
    recover = call("routing_unit", operation="recover", refs=["e1"])
    coordinator = [
        assign(),
        expect("bravo", recover, absent="alpha"),
        expect("alpha", recover),
        expect("Already in your view", close()),
    ]
    Thread(coordinator, [READ, call("read", path="b"), submit()]).say().done()


def test_a_recovery_question_lets_the_worker_read_only_the_granted_paths():
    def supplement(request):
        return call("return_work", operation="supplement", report="b too.", evidence=request.refs[-1:])

    worker = [
        READ,
        submit("First."),
        expect("And b?", [call("write", path="b"), READ, call("read", path="b")]),
        supplement,
    ]
    question = call("routing_unit", operation="recover", question="And b?", paths=["b"])
    thread = Thread([assign(), question, expect(["b too.", "bravo", "original report stands"], close())], worker)
    thread.say().done()
    assert thread.world.ran == ["read a", "read b"]
    assert (thread.assignment.report["report"], thread.assignment.supplements[0]["report"]) == ("First.", "b too.")


def test_work_can_be_inspected_after_a_restart_though_it_was_never_seen():
    inspect = call("routing_unit", operation="inspect", assignment="a1")
    recover = call("routing_unit", operation="recover", refs=["e1"])
    coordinator = [
        assign(),
        close(),
        inspect,
        expect('e1 "run" {"command": "ls"}', recover),
        expect("ran ls", "It ran ls."),
    ]
    Thread(coordinator, [call("run", command="ls"), READ, submit()]).say().say("What did it do?").done()


@pytest.mark.parametrize("asynchronous", [False, True])
def test_tools_and_checks_may_be_async(asynchronous):
    from routing_graph import Check

    async def fetch() -> str:
        """Fetch."""
        return "fetched"

    async def passes():
        return True

    coordinator = [assign(checks=["ok"]), expect(["fetched", "Check ok passed"], close())]
    thread = Thread(
        coordinator, [call("fetch"), submit()], tools=[fetch], checks=[Check("ok", passes)], asynchronous=asynchronous
    )
    thread.say().done()


def test_text_that_no_serializer_takes_is_stored(sql_saver):
    world = World()
    world.files["a"] = "lone \ud800 and nul \0"
    worker = [READ, call("run", command="x", extra=2**80), submit(evidence=["e1"])]
    thread = Thread([assign(), expect("lone ? and nul", close())], worker, world=world, checkpointer=sql_saver)
    thread.say().done()
    assert thread.assignment.evidence[0].text == "lone ? and nul \0"
