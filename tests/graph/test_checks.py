import pytest

from routing_graph import Check, CheckResult, Limits, Profile
from routing_graph.testing import ScriptedModel, assign, call, close, submit
from tests.graph.world import Thread, expect

FIX, BREAK = call("write", path="a"), call("write", path="a", text="broken")
CHECKED = assign(checks=["tests"])


def test_a_failed_check_goes_back_to_the_worker_with_no_coordinator_turn():
    worker = [BREAK, submit(), expect("a is broken", FIX), submit()]
    thread = Thread([CHECKED, expect(["Check tests passed", "failed 1 times"], close())], worker, checked=True)
    thread.say().done()
    assert thread.world.checked == 2
    assert thread.assignment.trust == "change-trusted"


def test_checks_run_cheapest_first_and_stop_at_a_failure():
    ran = []
    checks = [
        Check(name, lambda name=name: ran.append(name) or name != "lint", cost)
        for name, cost in [("slow", 9), ("lint", 1)]
    ]
    Thread([assign(checks=["slow", "lint"]), "It fails."], [submit()] * 3, checks=checks).say().done()
    assert ran == ["lint"] * 3


def test_a_worker_that_changes_nothing_is_told_so():
    Thread(
        [CHECKED, expect("FAILED", "No luck.")], [submit(), submit(), expect("changed nothing", submit())], checked=True
    ).say().done()


def test_three_failures_move_to_the_stronger_model_with_only_the_delta():
    strong = ScriptedModel(
        expect(["Do the work.", "a is broken", "weak idea"], FIX, absent="bravo"), submit(), model="strong"
    )
    weak = ScriptedModel(call("read", path="b"), BREAK, *[submit("weak idea")] * 3, model="weak")
    thread = Thread([CHECKED, close()], Profile(weak, escalate_to=[strong]), checked=True)
    thread.say().done()
    strong.assert_done()
    assert (thread.assignment.record.model, thread.assignment.record.stage) == ("strong", 1)
    assert [finding.finding for finding in thread.work.audit if finding.assignment] == ["decision", "escalation"]


def test_closing_runs_the_checks_that_the_contract_left_out():
    coordinator = [assign(), close(), expect("a is broken", assign("Repair.")), close("Fixed.")]
    thread = Thread(coordinator, [BREAK, submit(), FIX, submit()], checked=True)
    assert thread.say().done() == "Fixed."
    assert thread.world.checked == 2


def test_a_unit_that_wrote_nothing_needs_no_checks():
    thread = Thread([assign(), close()], [call("read", path="a"), submit()], checked=True).say()
    assert (thread.done(), thread.world.checked) == ("Done.", 0)


@pytest.mark.parametrize(
    "outcome", [lambda: 1 / 0, lambda: 1, lambda: (False, "no"), lambda: None, lambda: CheckResult(False)]
)
def test_a_check_that_raises_or_gives_no_verdict_has_failed(outcome):
    thread = Thread([assign(), close(), expect("FAILED", "Done!")], [FIX, submit()], checks=[Check("odd", outcome)])
    assert thread.say().done().endswith("has not been accepted; check odd fails]")


def test_only_a_person_waives_a_check(saver):
    waive = close("Shipped.", waive=["tests"], reason="It is flaky.")
    thread = Thread([assign(), waive], [BREAK, submit()], checked=True, checkpointer=saver).say()
    assert thread.asked == ["waive_check"]
    assert thread.work.units[0].outcome == "open"
    assert thread.decide("approve").done() == "Shipped.\n\n[routing-graph: check tests fails, waived by a person]"
    assert thread.work.units[0].outcome == "accepted"


def test_a_refused_waiver_is_not_asked_for_again():
    waive = close(waive=["tests"], reason="It is flaky.")
    coordinator = [assign(), waive, expect("refused to waive", waive), expect("refused to waive", "It fails.")]
    thread = Thread(coordinator, [BREAK, submit()], checked=True).say().decide("reject")
    assert "check tests fails]" in thread.done()


def test_the_coordinators_own_writes_pass_the_same_checks():
    thread = Thread([BREAK, "Done!", expect("a is broken", FIX), "Now done."], None, helper=[], checked=True)
    assert (thread.say().done(), thread.completion) == ("Now done.", "machine-validated")


def test_a_coordinator_that_insists_is_followed_by_a_note():
    thread = Thread([BREAK, "Done!", "Done!", "Done!"], None, helper=[], checked=True)
    assert (thread.say().done(), thread.completion) == ("Done!\n\n[routing-graph: check tests fails]", "candidate")


def test_a_write_after_a_passed_check_needs_the_check_again():
    coordinator = [CHECKED, BREAK, close(), expect("FAILED", FIX), close()]
    thread = Thread(coordinator, None, helper=[FIX, submit()], checked=True)
    assert (thread.say().done(), thread.world.checked) == ("Done.", 3)


def test_only_the_application_marks_an_accepted_unit():
    thread = Thread([assign(), close()], [FIX, submit()]).say().send({"mark": {"u1": "deployed"}})
    assert thread.work.units[0].completion == "deployed"
    with pytest.raises(ValueError, match="Accepted: u1"):
        thread.send({"mark": {"u2": "published"}})


def test_the_coordinators_write_is_still_checked_after_new_input():
    coordinator = [
        call("write", path="b"),
        call("ask_user", question="More?"),
        "All done.",
        expect("FAILED", "It fails."),
    ]
    thread = Thread(coordinator, None, helper=[], checked=True, limits=Limits(attempts=2)).say().say("No.")
    assert "check tests fails" in thread.done()
    thread.coordinator.steps.append("Bye.")
    assert thread.say("Thanks.").done() == "Bye."


def test_a_deferred_units_writes_are_checked_with_the_next_unit():
    coordinator = [assign(), close(outcome="deferred"), assign("Look."), close(), expect("FAILED", "It fails.")]
    thread = Thread(coordinator, [call("write", path="b"), submit(), submit()], checked=True).say().say("Go on.")
    assert (thread.done().startswith("It fails."), thread.completion) == (True, "candidate")
