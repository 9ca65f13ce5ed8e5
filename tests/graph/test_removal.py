"""Messages that the application removes from the conversation."""

from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import RemoveMessage

from routing_graph.testing import assign, call, close, submit
from tests.graph.world import Thread, expect

READ = call("read", path="a")


def without(thread, place, text):
    return thread.send({"messages": [RemoveMessage(thread.output["messages"][place].id), ("user", text)]})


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


def test_compaction_does_not_bring_a_removed_answer_back():
    coordinator = ["It is hunter2.", ContextOverflowError("too long"), expect("Next.", "Fine.", absent="hunter2")]
    assert without(Thread(coordinator).say(), 1, "Next.").done() == "Fine."


def test_an_old_request_is_not_made_again_or_routed_anew():
    thread = Thread([], [submit(), submit(), submit()], route="auto").say("Fix the typo.").say("Fix the title.")
    without(thread, 3, "Do it again.").done()
    assert (thread.assignment.contract["goal"], thread.answer.response_metadata["route"]) == ("Do it again.", "fast")


def test_open_work_and_a_pending_question_stay_in_view():
    fetch = call("routing_unit", operation="recover", refs=["e1"], question="Which file?")
    coordinator = [assign("Read it."), call("ask_user", question="Enough?")]
    coordinator += [expect(["Read it.", "It is read.", "Enough?"], fetch), expect("alpha", close())]
    supplement = expect(["Read it.", "It is read."], call("return_work", operation="supplement", report="a"))
    thread = Thread(coordinator, [READ, submit("It is read."), supplement], projection=False).say()
    assert without(thread, 0, "yes").done() == "Done."
