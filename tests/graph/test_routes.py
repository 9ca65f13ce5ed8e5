import time

import pytest
from langgraph.store.memory import InMemoryStore

from routing_graph import Check, Limits, Profile, Shortcut, Triage
from routing_graph.journal import Resumed
from routing_graph.ledger import Ledger
from routing_graph.testing import ScriptedModel, assign, call, close, submit
from routing_graph.triage import Experience
from tests.graph.world import Thread, edit, expect

READ, WRITE, SPOIL = call("read", path="a"), call("write", path="a"), call("write", path="a", text="wrong")
EASY, RISKY = "Fix the typo in a.", "Drop the production database."


def routes(thread):
    return [event.get("route", "planned") for event in thread.events("Requested")]


def test_the_fast_route_takes_no_premium_turn_and_the_cheapest_worker():
    thread = Thread([], [], helper=[WRITE, submit("Fixed.")], route="fast", checked=True).say()
    assert (thread.done(), thread.completion) == ("Fixed.", "machine-validated")
    assert (set(thread.work.by_profile), thread.work.units[0].outcome) == ({"helper"}, "accepted")


def test_the_reviewed_route_takes_one_premium_turn():
    judge = expect(["Check tests passed", "wrote a", "Fix it."], close())
    thread = Thread([judge], [WRITE, submit()], helper=[], route="reviewed", checked=True).say()
    assert (thread.done(), thread.completion, thread.world.checked) == ("Done.", "reviewed", 1)


def test_without_checks_a_fast_answer_is_a_candidate():
    thread = Thread([], [READ, submit("It is alpha.", limitations="Only a was read.")], route="fast").say()
    assert (thread.done(), thread.completion) == ("It is alpha.\n\nOnly a was read.", "candidate")


def test_without_checks_the_fast_route_writes_nothing_and_keeps_its_reads():
    coordinator = [expect("which writes", assign()), close()]
    thread = Thread(coordinator, [READ, WRITE, expect("Assignment a2", submit(evidence=["e1"]))], route="fast").say()
    thread.done()
    assert (thread.world.ran, thread.answer.response_metadata["route"]) == (["read a"], "planned")


@pytest.mark.parametrize(
    "worker",
    [
        [WRITE, submit(confidence=0.5)],
        [WRITE, submit(outcome="partial")],
        [WRITE, submit(outcome="blocked")],
        [WRITE, "I am done.", "Really."],
        [SPOIL, submit(), submit(), submit()],
    ],
    ids=["unsure", "partial", "blocked", "plain text", "failing"],
)
def test_doubt_on_the_fast_route_goes_to_the_coordinator_and_is_never_validated(worker):
    thread = Thread([expect('Paths changed: "a"', "It did not work out.")], worker, route="fast", checked=True).say()
    assert "has not been accepted" in thread.done()
    assert thread.completion == "candidate"


def test_the_fast_route_has_a_time_limit():
    def slow(request):
        time.sleep(0.1)
        return READ

    thread = Thread([expect("seconds", "Too slow.")], [slow], route="fast", triage=Triage(seconds=0.05)).say()
    assert thread.done().startswith("Too slow.")


def test_the_fast_route_climbs_its_ladder_before_the_coordinator():
    strong = ScriptedModel(expect(["Fix it.", "a is wrong"], WRITE), submit("Fixed."), model="strong")
    worker = Profile(ScriptedModel(SPOIL, submit()), escalate_to=[strong])
    thread = Thread([], worker, route="fast", checked=True, limits=Limits(attempts=1)).say()
    assert (thread.done(), thread.completion) == ("Fixed.", "machine-validated")


def test_a_request_may_ask_for_more_oversight_but_not_for_less():
    heavier = Thread(["Planned."], [submit("Fast.")], route="fast").say(route="planned").say("Again.")
    assert routes(heavier) == ["planned", "fast"]
    assert routes(Thread(["Planned."]).say(route="fast")) == ["planned"]
    assert routes(Thread([], [submit()], triage=Triage(allow_lighter=True)).say(route="fast")) == ["fast"]


def test_auto_routes_each_request_and_a_fixed_route_is_not_scored():
    thread = Thread(["Shall I?", "Dropped."], [submit()], route="auto").say(EASY).say(RISKY).say("yes, do it")
    assert routes(thread) == ["fast", "planned", "planned"]
    assert "score" not in Thread([], [submit()], route="fast").say(RISKY).events("Requested")[0]


def test_a_follow_up_without_a_checkpointer_is_not_routed_lightly():
    said = [("user", RISKY), ("ai", "Are you sure?"), ("user", "yes, do it")]
    assert Thread(["Dropped."], route="auto", checkpointer=None).send({"messages": said}).done() == "Dropped."


def test_a_think_flag_deepens_effort_where_the_model_allows():
    deep = ScriptedModel("Thought.", profile={"reasoning_effort_levels": ["low", "medium", "high"]})
    Thread(deep, route="auto").say("Why? --think-hard").done()
    assert deep.requests[0].settings["reasoning_effort"] == "high"
    assert Thread(["Thought."], route="auto").say("Why? --think-hard").coordinator.requests[0].settings == {}


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_shortcut_answers_with_no_model_and_anything_else_falls_through(asynchronous):
    shortcuts = [
        Shortcut(r"(\d+) \+ (\d+)", lambda match: str(int(match[1]) + int(match[2]))),
        Shortcut("miss", lambda match: None),
        Shortcut("error", lambda match: 1 / 0),
        Shortcut("slow", lambda match: time.sleep(0.3) or "Late."),
    ]
    thread = Thread(ScriptedModel(otherwise="Model."), triage=Triage(shortcuts=shortcuts), asynchronous=asynchronous)
    thread.say("Warm up.")
    answers = [thread.say(text).done() for text in ("2 + 3", "2 + 3 apples", "miss", "error", "slow")]
    assert answers == ["5", "Model.", "Model.", "Model.", "Model."]


def test_the_advisor_answers_three_times_and_takes_over_nothing():
    def advice(request):
        assert not request.tools and "Which lock?" in request.text and "alpha" in request.text
        return "Use a mutex."

    def ask(n):
        return call("consult_advisor", question=f"Which lock? {n}", refs=["e1"])

    worker = ScriptedModel(READ, ask(1), expect("mutex", ask(2)), ask(3), ask(4), expect("3 consultations", submit()))
    thread = Thread([assign(), advice, advice, advice, close()], Profile(worker, advisor=True)).say()
    thread.done()
    assert thread.work.by_profile["coordinator"].calls == 5


def test_a_worker_has_no_advisor_by_default():
    worker = [call("consult_advisor", question="Help?"), expect("no advisor", submit())]
    assert Thread([assign(), close()], worker).say().done() == "Done."


@pytest.mark.parametrize(
    ("decision", "route"),
    [("approve", "fast"), ("reject", "planned"), (edit("confirm_route", route="planned"), "planned")],
)
def test_a_person_may_confirm_the_route(decision, route):
    thread = Thread(["Answer."], [submit("Answer.")], route="auto", triage=Triage(confirm=["route"])).say(EASY)
    assert (thread.asked, thread.work.spend.calls) == (["confirm_route"], 0)
    assert thread.decide(decision).answer.response_metadata["route"] == route


def test_a_refused_escalation_gives_the_report_and_says_that_it_fails():
    options = {"route": "fast", "checked": True, "triage": Triage(confirm=["escalation"]), "limits": Limits(attempts=1)}
    thread = Thread([], [SPOIL, submit("All fine.")], **options).say()
    assert thread.asked == ["confirm_escalation"]
    assert "check tests fails" in thread.decide("reject").done()
    assert (thread.completion, thread.world.checked) == ("candidate", 1)
    approved = Thread(["I take over."], [SPOIL, submit()], **options).say().decide("approve")
    assert approved.done().startswith("I take over.")


def test_experience_moves_the_threshold_and_takes_a_later_report():
    store = InMemoryStore()
    experience = Experience(store)
    Thread(["Over to me."], [submit(outcome="blocked")], route="auto", store=store).say(EASY).done()
    assert experience.threshold() == 0.35
    passed = Thread([], [submit()], route="auto", store=store, checks=[Check("ok", lambda: True)]).say(EASY)
    assert [(each.route, each.outcome) for each in experience.records()] == [("fast", "escalated"), ("fast", "success")]
    experience.report(passed.answer.response_metadata["request"], success=False)
    assert experience.threshold() == 0.3


def test_the_sql_saver_keeps_experience_in_its_own_database(sql_saver):
    Thread([], [submit()], route="auto", checkpointer=sql_saver).say(EASY).done()
    assert [record.outcome for record in Experience(sql_saver.store).records()] == ["success"]


@pytest.mark.parametrize(("decision", "threshold"), [("approve", 0.35), ("reject", 0.4)])
def test_a_person_may_confirm_a_threshold_change(decision, threshold):
    store, triage = InMemoryStore(), Triage(confirm=["threshold"])
    thread = Thread(["Over to me."], [submit(outcome="blocked")], route="auto", store=store, triage=triage).say(EASY)
    assert thread.asked == ["confirm_threshold"] and thread.answer.text.startswith("Over to me.")
    thread.decide(decision).done()
    assert (Experience(store).threshold(), len(Experience(store).records())) == (threshold, 1)


def test_auto_weighs_every_new_message_and_keeps_its_floor_past_an_aside():
    thread = Thread(["Sure?", "Dropped."], [submit(), submit()], route="auto")
    thread.send({"messages": [("system", "Be brief."), ("user", EASY)]})
    thread.send({"messages": [("user", RISKY), ("user", "thanks")]}).say("What is a replica?").say("yes, do it")
    assert routes(thread) == ["fast", "planned", "fast", "planned"]


def test_a_stronger_model_sees_the_users_words():
    strong = ScriptedModel(expect("Keep it short.", WRITE), submit(), model="strong")
    worker = Profile(ScriptedModel(submit()), escalate_to=[strong])
    thread = Thread([assign(checks=["tests"]), close()], worker, checked=True, limits=Limits(attempts=1))
    assert thread.say("Keep it short.").done() == "Done."


def test_the_advisor_waits_at_the_budget():
    worker = Profile(ScriptedModel(call("consult_advisor", question="Help?")), advisor=True)
    assert Thread([], worker, route="fast", limits=Limits(tokens=10)).say().asked == ["extend_budget"]


def test_waiting_for_a_person_does_not_use_up_the_fast_route():
    thread = Thread([], [WRITE, submit()], route="fast", checked=True, interrupt_on={"write": True}).say()
    ledger = Ledger([event | {"at": event["at"] - 3_600} for event in thread.values["journal"]])
    ledger.record([Resumed()])
    assert ledger.request.waited >= 3_600


def test_shortcuts_and_requests_cut_short_at_a_confirmation_are_on_record():
    store, triage = InMemoryStore(), Triage(confirm=["threshold"], shortcuts=[Shortcut("ping", lambda _: "pong")])
    thread = Thread(["Over to me.", "Next."], [submit(outcome="blocked")], route="auto", store=store, triage=triage)
    thread.say("ping").say(EASY).say("Never mind.").done()
    assert [record.outcome for record in Experience(store).records()] == ["success", "escalated"]
    assert Experience(store).threshold() == 0.4
