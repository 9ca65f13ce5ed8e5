import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
from langchain_core.runnables import RunnableConfig
from langgraph.runtime import get_runtime
from langgraph.types import Command, interrupt

from routing_graph import Limits
from routing_graph.checkpointers import SQLSaver
from routing_graph.review import app
from routing_graph.review.source import Source
from routing_graph.stored import config_of
from routing_graph.testing import assign, call, close, submit
from tests.graph.world import expect
from tests.review.site import Site

APPROVE = {"0.type": "approve"}


def test_an_approval_runs_the_call_once_and_a_late_one_is_refused(site):
    site.pause()
    form = site.page().hidden | APPROVE
    assert site.post("answer", form).status_code == 202
    site.settle()
    assert site.answer() == "All done."
    late = site.post("answer", form)
    assert (late.status_code, site.world.ran) == (409, ["run make"])
    assert "already answered" in late.text
    assert "Nothing is waiting" in site.page().text


def test_a_late_answer_does_not_approve_the_next_pause(site):
    steps = [call("run", command="one"), call("run", command="two")]
    site.start("t", [assign()], steps, interrupt_on={"run": True})
    form = site.page().hidden | APPROVE
    site.send("answer", form)
    assert site.post("answer", form).status_code == 409
    assert site.world.ran == ["run one"]


@pytest.mark.parametrize("servers", [1, 2])
def test_of_simultaneous_answers_one_is_taken(site, servers):
    site.pause()
    form = site.page().hidden
    with (
        SQLSaver(site.saver.engine.url) as second,
        Site(second, site.graphs["t"].copy({"checkpointer": second})) as other,
        ThreadPoolExecutor(2) as pool,
    ):
        sites, choices = [site, other if servers == 2 else site], ["approve", "reject"]
        sent = pool.map(lambda each, choice: each.post("answer", form | {"0.type": choice}), sites, choices)
        codes = [response.status_code for response in sent]
        site.settle(), other.settle()
    assert sorted(codes) == [202, 409]
    assert site.world.ran == (["run make"] if codes[0] == 202 else [])
    assert ("Approved run" if codes[0] == 202 else "Rejected run") in site.thread().text


def test_an_answer_that_is_overtaken_while_its_graph_is_built_runs_nothing(site):
    site.pause()

    @contextmanager
    def overtaken(thread, given):
        rejection = Command(resume={"decisions": [{"type": "reject"}]})
        site.graphs[thread].invoke(rejection, config_of(thread), interrupt_before=["executor"])
        yield site.graphs[thread], given

    with Site(site.saver, Source(site.saver, overtaken)) as late:
        assert late.send("answer", APPROVE).text.startswith("Too late")
    assert (site.world.ran, site.work().spend.calls) == ([], 2)


def test_each_call_of_a_batch_gets_its_own_decision(site):
    site.pause("t", *(call("run", command=each) for each in "abcd"))
    form = {"0.type": "approve", "1.type": "edit", "1.arg.0": "B", "2.type": "reject", "2.message": "Too risky."}
    assert site.send("answer", form).status_code == 400
    site.send("answer", form | {"3.type": "respond", "3.message": "It prints 4."})
    assert site.world.ran == ["run a", "run B"]
    results = site.work().executions[1].results
    assert {result.args["command"]: result.status for result in results} == {
        "a": "ok",
        "B": "ok",
        "c": "denied",
        "d": "answered",
    }
    assert "Rejected run: Too risky." in site.thread().text


@pytest.mark.parametrize(
    ("original", "typed", "written"),
    [
        ("a\nb\n", "a\r\nc\r\n", "a\nc\n"),
        ("a\r\nb\r\n", "a\r\nc\r\n", "a\r\nc\r\n"),
        ("a\r\nb\nc\0", "a\r\nb\r\nc\ufffd", "a\r\nb\nc\0"),
        ("1", "2", "2"),
        ("a", "", ""),
    ],
)
def test_an_edit_keeps_what_a_browser_would_change(site, original, typed, written):
    site.pause("t", call("write", path="a", text=original))
    site.send("answer", {"0.type": "edit", "0.arg.0": "a", "0.arg.1": typed})
    assert site.world.files["a"] == written


@pytest.mark.parametrize(
    ("form", "message"),
    [
        ({}, "Decide on write"),
        ({"0.type": "maybe"}, "Decide on write"),
        ({"0.type": "respond", "0.message": " "}, "Type a message"),
        ({"0.type": "respond:7"}, "not one of the options"),
        (APPROVE | {"0.arg.0": "b"}, "You changed path"),
        (APPROVE | {"0.message": "but only on staging"}, "only with a rejection"),
        ({"0.type": "edit", "0.arg.1": "[1,"}, "text is not valid JSON"),
    ],
)
def test_a_bad_answer_is_explained_and_the_pause_stands(site, form, message):
    site.pause("t", call("write", path="a", text=[1]))
    before = site.page().hidden
    response = site.send("answer", form)
    assert (response.status_code, site.world.ran, site.page().hidden) == (400, [], before)
    assert message in response.text


def test_an_oversized_answer_is_refused(site, monkeypatch):
    monkeypatch.setattr(app, "MAX_FORM_BYTES", 1_000)
    site.pause()
    assert site.send("answer", {"0.type": "reject", "0.message": "x" * 2_000}).status_code == 413


@pytest.mark.parametrize(
    ("form", "told"),
    [
        ({"0.type": "respond:1"}, "answered: blue"),
        ({"0.type": "respond", "0.message": "초록"}, "answered: 초록"),
        ({"0.type": "reject"}, "declined"),
    ],
)
def test_a_question(site, form, told):
    site.start("t", [call("ask_user", question="Which?", options=["red", "blue"]), expect(told, "Thanks.")])
    site.send("answer", form)
    assert site.answer() == "Thanks."


def test_a_budget_is_asked_again_after_a_bad_amount_and_then_extended(site):
    site.start("t", [assign(), close()], [submit()], limits=Limits(usd=0.0001))
    site.send("answer", {"0.type": "edit", "0.arg.0": "-1"})
    assert "The last answer was not taken" in site.page().text
    site.send("answer", {"0.type": "edit", "0.arg.0": "5"})
    assert site.answer() == "Done."


def test_a_waiver_shows_the_failing_output_and_stays_on_record(site):
    plan = [assign(), close(waive=["tests"], reason="It failed before."), close(reason="Waived.")]
    site.start("t", plan, [call("write", path="b"), submit()], checks=[site.world.check])
    assert "a is alpha" in site.page().text
    site.send("answer", APPROVE)
    assert site.work().units[0].outcome == "accepted"
    assert "Approved waive_check" in site.thread().text


def test_a_tool_that_pauses_twice_in_its_own_way(site):
    def survey() -> str:
        """Ask twice."""
        return repr([interrupt("Name?"), interrupt({"want": "numbers"})])

    site.start("t", [assign(), close()], [call("survey"), submit()], tools=[survey])
    first = site.page().hidden | {"value": "12", "as": "text"}
    site.send("answer", first)
    assert site.post("answer", first).status_code == 409
    site.send("answer", {"value": "[12]", "as": "json"})
    assert site.work().units[0].assignments[0].evidence[0].text == "['12', [12]]"


def test_a_hold_at_a_pause_drops_the_call_and_lasts_until_released(site):
    steps = [call("run", command="make"), expect("Hello", "Hello to you.")]
    site.start("t", [assign(), "Back again."], steps, interrupt_on={"run": True})
    site.send("steer", {"hold": "executor"})
    assert "You hold the executor" in site.page().text
    site.send("answer", {"0.type": "respond", "0.message": "Hello"})
    assert site.answer() == "Hello to you."
    site.send("answer", {"hold": "release"})
    assert (site.work().held, site.world.ran) == (None, [])
    assert site.answer().startswith("Back again.")


def test_controls_that_make_no_sense_are_refused_and_change_nothing(site):
    site.pause()
    before = site.thread().hidden
    for form, message in [
        ({"hold": "helper"}, "helper"),
        ({"mark": "u1"}, "accepted"),
        ({"continue": "1"}, "cannot be done"),
        ({"hold": "executor", "checkpoint": "old"}, "moved on"),
    ]:
        response = site.send("steer", form)
        assert (response.status_code, site.thread().hidden) == (409, before)
        assert message in response.text


def test_marking_a_unit_leaves_a_later_pause_waiting(site):
    site.start("t", [assign(), close(), call("ask_user", question="Sure?"), "Good."], [submit()])
    site.graphs["t"].invoke({"messages": [("user", "More.")]}, {"configurable": {"thread_id": "t"}})
    site.send("steer", {"mark": "u1"})
    assert site.work().units[0].completion == "human-approved"
    site.send("answer", {"0.type": "respond", "0.message": "Yes."})
    assert site.answer() == "Good."


def test_a_failed_run_says_why_and_can_be_continued(site):
    steps = [call("run", command="make"), RuntimeError("No credit left."), submit()]
    site.start("t", [assign(), close()], steps, interrupt_on={"run": True})
    site.send("answer", APPROVE)
    assert "No credit left." in site.thread().text
    site.send("steer", {"continue": "1"})
    assert (site.answer(), site.world.ran) == ("Done.", ["run make"])
    assert "No credit left." not in site.thread().text


def test_faults_before_and_after_the_run_reach_the_reviewer(site):
    site.pause()
    faults = ["The key is missing."]

    @contextmanager
    def begin(thread, given):
        if faults:
            raise RuntimeError(faults.pop())
        yield site.graphs[thread], given
        raise RuntimeError("The changes conflict.")

    with Site(site.saver, Source(site.saver, begin)) as other:
        assert (other.send("answer", APPROVE).text, site.world.ran) == ("The key is missing.", [])
        assert other.send("answer", APPROVE).status_code == 202
        assert "The changes conflict." in other.thread().text


def test_stopping_the_server_finishes_the_step_and_another_continues(site):
    began, may_end = threading.Event(), threading.Event()

    def slow() -> str:
        """Take a while."""
        began.set()
        return str(may_end.wait(30))

    site.pause("t", call("slow"), tools=[slow])
    with Site(site.saver, site.graphs["t"]) as first:
        first.post("answer", first.page().hidden | APPROVE)
        assert began.wait(30)
        assert "running" in first.thread().text
        threading.Timer(1, may_end.set).start()
    assert [result.status for result in site.work().executions[1].results] == ["ok"]
    site.send("steer", {"continue": "1"})
    assert site.answer() == "All done."


def test_a_resumed_run_has_the_config_and_context_of_its_thread(site):
    @dataclass
    class Context:
        tenant: str = "default"

    def whoami(config: RunnableConfig) -> str:
        """Say who is asking."""
        return f"{config['configurable']['user_id']} of {get_runtime(Context).context.tenant}"

    site.pause("t", call("whoami"), tools=[whoami], config={"user_id": "ada"}, context_schema=Context)
    assert "takes a run context" in site.send("answer", APPROVE).text
    with Site(site.saver, Source.of(site.graphs["t"], lambda thread: Context(f"tenant-{thread}"))) as other:
        other.send("answer", APPROVE)
    assert site.work().units[0].assignments[0].evidence[0].text == "ada of tenant-t"
