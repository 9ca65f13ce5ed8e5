import pytest
from langchain_core.messages import AIMessage, HumanMessage
from langgraph.types import Command, interrupt

from routing_graph import Limits, Price, Profile, read_only
from routing_graph.testing import ScriptedModel, assign, call, close, submit
from tests.graph.world import CONFIG, Thread, edit, expect

READ, WRITE = call("read", path="a"), call("write", path="a")
CONTINUE = call("delegate_work", operation="continue")


def run(command):
    return call("run", command=command)


@pytest.fixture
def thread(saver):
    return lambda *scripts, **options: Thread(
        *scripts, **{"checkpointer": saver, "interrupt_on": {"run": True}} | options
    )


def test_an_approval_has_the_shape_that_review_clients_read(thread):
    paused = thread([assign()], [run("x")]).say()
    assert paused.pause["action_requests"] == [
        {"name": "run", "args": {"command": "x"}, "description": "The executor asks to call run."}
    ]
    assert paused.pause["review_configs"] == [
        {"action_name": "run", "allowed_decisions": ["approve", "edit", "reject", "respond"]}
    ]
    assert paused.world.ran == []


def test_a_sibling_that_ran_before_the_pause_does_not_run_again(thread):
    paused = thread([assign(), close()], [[WRITE, run("x")], submit()]).say()
    assert paused.world.ran == ["write a"]
    paused.decide("approve").done()
    assert paused.world.ran == ["write a", "run x"]


def test_answers_reach_the_right_calls_and_a_short_one_is_asked_again(thread):
    told = expect(["rejected", "Too risky.", "edited this call", "ran safe", "By hand."], submit())
    paused = thread([assign(), expect("Denied: 1", close())], [[run(n) for n in "1234"], told]).say().decide("approve")
    assert "holds 4" in paused.pause["action_requests"][0]["description"]
    paused.decide(
        "approve",
        {"type": "reject", "message": "Too risky."},
        edit("run", command="safe"),
        {"type": "respond", "message": "By hand."},
    )
    paused.done()
    assert paused.world.ran == ["run 1", "run safe"]


@pytest.mark.parametrize(
    "answer",
    [
        "yes",
        7,
        [],
        {"decisions": "approve"},
        {"decisions": [{"type": "maybe"}]},
        {"decisions": [{"type": "edit"}]},
        {"decisions": [edit("delegate_work")]},
        {"hold": "nobody"},
        {"decisions": [{"type": "approve"}], "hold": "executor"},
    ],
)
def test_a_bad_answer_is_asked_again(answer):
    paused = Thread([assign(), close()], [run("x"), submit()], interrupt_on={"run": True}).say().resume(answer)
    assert paused.pause["problem"] and paused.world.ran == []
    paused.decide("approve").done()
    assert paused.world.ran == ["run x"]


def test_interrupt_on_takes_decisions_a_description_and_a_condition():
    config = {
        "allowed_decisions": ["approve", "reject"],
        "description": lambda call, state, runtime: f"Really {call['args']['command']}?",
        "when": lambda request: request.tool_call["args"]["command"] != "ls",
    }
    paused = Thread([assign()], [run("ls"), run("rm")], interrupt_on={"run": config}).say()
    assert (paused.world.ran, paused.pause["action_requests"][0]["description"]) == (["run ls"], "Really rm?")
    assert "not allowed" in paused.decide(edit("run", command="ls")).pause["problem"]


def test_an_edit_cannot_widen_a_contract():
    paused = Thread(
        [assign(ownership=["a"]), close()],
        [WRITE, expect("outside your ownership", submit())],
        interrupt_on={"write": True},
    )
    paused.say().decide(edit("write", path="b")).done()
    assert paused.world.ran == []


def test_a_rejected_call_stays_rejected_for_every_profile(thread):
    coordinator = [assign(), expect("blocked", run("x")), expect("stays rejected", assign("Again.")), "I could not."]
    paused = thread(coordinator, None, helper=[run("x"), run("x"), run("x")]).say().decide("reject")
    paused.done()
    assert paused.world.ran == []
    assert [work.outcome for work in paused.work.units[0].assignments] == ["blocked", "blocked"]


def test_two_questions_in_a_row_get_their_own_answers(thread):
    first, second = call("ask_user", question="Colour?", options=["red", "blue"]), call("ask_user", question="Size?")
    paused = thread([first, expect("red", second), expect("large", "Ordered.")]).say()
    assert paused.pause["action_requests"][0]["args"]["options"] == ["red", "blue"]
    assert paused.resume("red").pause["action_requests"][0]["description"] == "Size?"
    assert paused.decide(edit("ask_user", answer="large")).done() == "Ordered."


def test_a_late_answer_runs_nothing_and_answers_nothing_else(thread):
    paused = thread([assign(), close()], [run("1"), run("2"), submit()]).say()
    answer = {paused.output["__interrupt__"][0].id: {"decisions": [{"type": "approve"}]}}
    paused.resume(answer).resume(answer)
    assert paused.world.ran == ["run 1"]
    assert paused.pause["action_requests"][0]["args"] == {"command": "2"}


def test_an_answer_sent_again_to_its_old_checkpoint_does_not_repeat_the_write(thread):
    paused = thread([assign(), close(), close()], [run("1"), submit(), submit()]).say()
    old = paused.graph.get_state(CONFIG).config
    paused.decide("approve").send(Command(resume={"decisions": [{"type": "approve"}]}), old)
    assert paused.world.ran == ["run 1"]


@pytest.mark.parametrize("as_update", [False, True])
def test_a_message_instead_of_an_answer_reaches_the_coordinator(thread, as_update):
    steer = call("delegate_work", operation="continue", direction="Skip it.")
    coordinator = [assign(), expect(["Wait!", "a1 (executor) is paused", '"a"'], steer), close()]
    paused = thread(coordinator, [WRITE, run("x"), expect(["Not run", "Skip it."], submit())]).say()
    message = {"messages": [("user", "Wait!")]}
    paused.send(Command(update=message) if as_update else message).done()
    assert paused.world.ran == ["write a"]


def test_an_approval_that_comes_with_a_message_runs_nothing(thread):
    paused = thread([assign(), expect("Stop.", "Stopped.")], [run("x")]).say()
    paused.send(Command(resume={"decisions": [{"type": "approve"}]}, update={"messages": [("user", "Stop.")]})).done()
    assert paused.world.ran == []


def test_a_paused_assignment_can_be_replaced_but_not_accepted(thread):
    replace = assign("Do b.", operation="replace", reason="The user changed course.")
    coordinator = [assign(), assign("Other."), expect("unfinished", close()), expect("unfinished", replace), close()]
    paused = thread(coordinator, [WRITE, run("x"), expect("replaces a1", submit())]).say().say("Do b instead.")
    paused.done()
    assert [work.status for work in paused.work.units[0].assignments] == ["superseded", "returned"]


def test_new_input_suspends_a_recovery_until_it_is_resumed_or_cancelled():
    question, assess = (
        call("routing_unit", operation="recover", question="Sure?", paths=["a"]),
        call("routing_unit", operation="assess"),
    )
    cancel = call("routing_unit", operation="cancel-recovery")
    coordinator = [
        assign(),
        question,
        expect("recovery is paused", assess),
        close(),
        expect("unfinished", cancel),
        close(),
    ]
    paused = Thread(coordinator, [submit(), READ, READ], interrupt_on={"read": True})
    assert paused.say().say("Hm.").say("Enough.").done() == "Done."


def test_a_held_profile_works_alone_until_the_user_releases_it(thread):
    worker = [WRITE, assign(), expect("holds you", "I release the hold."), expect("More.", "Sure.")]
    held = thread([expect(["released it", '"a"', "Sure.", "Thanks."], "Welcome back.")], worker).say(
        "Edit a.", hold="executor"
    )
    assert (held.answer.text, held.asked, held.work.held) == ("I release the hold.", ["manual_hold"], "executor")
    assert held.resume("More.").asked == ["manual_hold"]
    assert held.resume({"hold": "release", "message": "Thanks."}).done() == "Welcome back."
    assert [message.text for message in held.output["messages"]] == [
        "Edit a.",
        "I release the hold.",
        "More.",
        "Sure.",
        "Thanks.",
        "Welcome back.",
    ]


def test_a_hold_taken_at_a_pause_keeps_the_interrupted_work(thread):
    coordinator = [
        assign(),
        expect(["alpha", "What now?"], READ),
        "It read a.",
        expect("a1 (executor) is paused", CONTINUE),
        close(),
    ]
    held = thread(coordinator, [READ, run("x"), submit(evidence=["e1"])]).say().resume({"hold": "coordinator"})
    assert held.asked == ["manual_hold"]
    held.say("What now?").decide(edit("manual_hold", hold="release")).done()
    assert held.world.ran == ["read a", "read a"]


def test_a_hold_switches_profile_and_a_bare_release_costs_nothing(thread):
    held = thread([], ["From the executor."], helper=[expect("From the executor.", "From the helper.")]).say(
        hold="executor"
    )
    assert held.resume({"hold": "helper", "message": "You now."}).answer.text == "From the helper."
    held.send({"hold": "release"}).done()
    assert held.work.held is None


def test_approvals_hold_for_a_held_profile(thread):
    held = thread([run("x"), "Ran."]).say(hold="coordinator")
    assert (held.asked, held.decide("approve").asked) == (["run"], ["manual_hold"])


def test_a_mode_change_leaves_the_pause_and_the_worker_alone(thread):
    paused = thread(
        [assign(worker="executor"), expect("mode is now helper", close())], [run("x"), submit()], helper=[]
    ).say()
    assert paused.send({"mode": "helper"}).asked == ["run"]
    paused.decide("approve").done()


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_bad_control_is_refused_while_the_pause_stands(asynchronous):
    paused = Thread([assign(), close()], [run("x"), submit()], interrupt_on={"run": True}, asynchronous=asynchronous)
    paused.say()
    mark = {"mark": {"u1": "published"}}
    for bad in ({"hold": "helper"}, {"mode": "both"}, {"route": "slow"}, {"messages": [("wizard", "Hi")]}, mark):
        with pytest.raises(ValueError):
            paused.send(bad)
    paused.decide("approve").done()


def test_a_budget_pauses_for_more_or_stops(thread):
    usage = {"input_tokens": 1_000_000, "output_tokens": 0, "total_tokens": 1_000_000}
    costly = [
        AIMessage("", tool_calls=[{"id": f"c{n}", **call("write", path=str(n))}], usage_metadata=usage)
        for n in range(4)
    ]
    coordinator, worker = (
        Profile(ScriptedModel(assign()), price=Price(0, 0)),
        Profile(ScriptedModel(*costly), price=Price(1, 1)),
    )
    paused = thread(coordinator, worker, limits=Limits(usd=1)).say()
    assert (paused.asked, len(paused.world.ran)) == (["extend_budget"], 1)
    assert len(paused.decide("approve").world.ran) == 2
    assert "above 0" in paused.decide(edit("extend_budget", usd=-1)).pause["problem"]
    assert len(paused.decide(edit("extend_budget", usd=2)).world.ran) == 4
    assert "stopped at the budget" in paused.decide("reject").done()
    assert paused.work.usd == 4


def test_the_budget_counts_per_request():
    assert Thread(["One.", "Two."], limits=Limits(tokens=10)).say().say("Again.").done() == "Two."


def test_without_a_checkpointer_a_pause_ends_the_run():
    assert Thread([call("ask_user", question="Which?")], checkpointer=None).say().done() == "Which?"
    stopped = Thread([assign()], [run("x")], interrupt_on={"run": True}, checkpointer=None).say()
    assert "asks to call run" in stopped.done() and stopped.world.ran == []
    assert Thread([], ["Held."], checkpointer=None).say(hold="executor").done() == "Held."


def test_a_tool_that_pauses_itself_restarts_alone(thread):
    def confirm() -> str:
        """Ask for a word."""
        return f"{interrupt('First?')} {interrupt('Second?')}"

    for tool in (confirm, read_only(confirm)):
        paused = thread([assign(), close()], [[READ, call("confirm")], expect("one two", submit())], tools=[tool])
        paused.send({"messages": [HumanMessage("Go.")]}).resume("one").resume("two").done()
        assert paused.world.ran == ["read a"]


def test_the_coordinator_hears_what_a_person_did_in_a_calls_place():
    told = expect(["a person answered instead: 1 (e1)", "Edited by a person: 1 (e2)", "Trust: unverified"], close())
    paused = Thread([assign(), told], [[run("1"), run("2")], submit(evidence=[])], interrupt_on={"run": True}).say()
    assert paused.decide({"type": "respond", "message": "No."}, edit("run", command="3")).done() == "Done."
