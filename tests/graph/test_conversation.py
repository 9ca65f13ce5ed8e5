import pytest
from langchain_core.messages import AIMessage, HumanMessage

from routing_graph.conversation import merge
from routing_graph.testing import assign, call, close, submit
from tests.graph.world import Thread, expect


def said(messages):
    return [message.text for message in messages]


@pytest.mark.parametrize("ids", [True, False])
@pytest.mark.parametrize("saved", [True, False])
def test_a_resent_conversation_is_not_duplicated(ids, saved, sql_saver):
    thread = Thread(["One.", "Two."], checkpointer=sql_saver if saved else None).say("yes")
    history = thread.output["messages"] if ids else [(m.type, m.text) for m in thread.output["messages"]]
    thread.send({"messages": [*history, ("user", "yes")]}).done()
    assert said(thread.output["messages"]) == ["yes", "One.", "yes", "Two."]
    assert [thread.coordinator.requests[-1].text.count(text) for text in ("yes", "One.")] == [2, 1]


def test_saying_yes_twice_is_saying_it_twice(saver):
    thread = Thread(["Sure?", "Sure?"], checkpointer=saver).say("yes").say("yes")
    assert said(thread.values["messages"]) == ["yes", "Sure?", "yes", "Sure?"]
    assert thread.values["messages"] == thread.output["messages"]


def test_a_resend_with_nothing_new_is_no_input(saver):
    thread = Thread(
        ["Hello.", assign(), close()],
        [call("run", command="x"), submit()],
        interrupt_on={"run": True},
        checkpointer=saver,
    )
    thread.say("Hi").send({"messages": [("user", "Hi"), ("ai", "Hello.")]}).say("Go.")
    assert thread.send({"messages": [("user", "Hi"), ("ai", "Hello."), ("user", "Go.")]}).asked == ["run"]
    thread.decide("approve").done()


def test_a_message_edited_under_its_id_is_new_input():
    thread = Thread(["One.", expect("Corrected.", "Two.")])
    thread.send({"messages": [HumanMessage("Typo.", id="m")]}).send(
        {"messages": [HumanMessage("Corrected.", id="m")]}
    ).done()


def test_another_agents_history_with_tool_calls_is_valid_input():
    history = [
        ("system", "Be brief."),
        ("user", "Hi"),
        AIMessage("", tool_calls=[{"id": "c", "name": "x", "args": {}}]),
    ]
    history += [{"role": "tool", "content": "found it", "tool_call_id": "c"}, ("user", "Go on.")]
    Thread([expect(["Be brief.", "found it", "Go on."], "Done.")]).send({"messages": history}).done()


@pytest.mark.parametrize(
    ("known", "incoming", "after"),
    [
        ("u1 a1 u2 a2", "u2 a2 u3", "u1 a1 u2 a2 u3"),
        ("u1 a1 u1 a1", "a1 u1", "u1 a1 u1 a1 u1"),
        ("u1 a1", "u1 u2", "u1 a1 u1 u2"),
        ("u1", "u1 u2", "u1 u2"),
        ("", "u1 u1", "u1 u1"),
    ],
)
def test_a_window_of_the_conversation_counts_as_resent(known, incoming, after):
    def messages(words):
        return [("user" if word[0] == "u" else "ai", word) for word in words.split()]

    writes = [[message] for message in messages(known)] + [messages(incoming)]
    assert said(merge([], writes)) == after.split()
    assert merge(merge([], writes[:-1]), writes[-1:]) == merge([], writes)
