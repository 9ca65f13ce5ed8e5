import pytest
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from routing_graph.testing import assign, call, close, submit
from tests.graph.world import CONFIG, Thread, expect, texts

READ, WRITE = call("read", path="a"), call("write", path="a")
HELLO = {"messages": [("user", "Hello.")]}
APPROVE = Command(resume={"decisions": [{"type": "approve"}]})


def inside(graph, saver):
    return StateGraph(MessagesState).add_node("inner", graph).add_edge(START, "inner").compile(saver)


def test_a_subgraph_pauses_and_resumes_through_its_parent(saver):
    thread = Thread([assign(), close()], [WRITE, submit()], interrupt_on={"write": True}, checkpointer=None)
    parent = inside(thread.graph, saver)
    assert parent.invoke(HELLO, CONFIG)["__interrupt__"][0].value["kind"] == "approval"
    assert (texts(parent.invoke(APPROVE, CONFIG)), thread.world.ran) == (["Hello.", "Done."], ["write a"])


@pytest.mark.parametrize("remembers", [None, True])
def test_a_subgraph_keeps_its_history_only_when_asked_to(remembers, saver):
    thread = Thread([assign(), close(), "Again."], [READ, submit()], checkpointer=remembers)
    parent = inside(thread.graph, saver)
    parent.invoke(HELLO, CONFIG)
    assert texts(parent.invoke(HELLO, CONFIG)) == ["Hello.", "Done.", "Hello.", "Again."]
    last = thread.coordinator.requests[-1].text
    assert ("alpha" in last, last.count("Hello.")) == (bool(remembers), 2)


def test_a_subgraphs_write_is_not_repeated_after_a_crash(saver):
    class Crash(BaseException):
        pass

    log = []

    def launch() -> str:
        """Launch."""
        log.append("launched")
        raise Crash

    worker = [call("launch"), expect("Uncertain", submit())]
    parent = inside(Thread([assign(), close()], worker, tools=[launch], checkpointer=None).graph, saver)
    with pytest.raises(Crash):
        parent.invoke(HELLO, CONFIG)
    assert (texts(parent.invoke(None, CONFIG))[-1], log) == ("Done.", ["launched"])


@pytest.mark.parametrize("retry", [None, APPROVE])
def test_a_subgraph_does_not_take_an_old_answer_for_a_new_one(saver, retry):
    worker = [call("run", command="ls"), ValueError("400"), call("run", command="drop"), submit()]
    thread = Thread([assign(), close()], worker, interrupt_on={"run": True}, checkpointer=None)
    parent = inside(thread.graph, saver)
    parent.invoke(HELLO, CONFIG)
    with pytest.raises(ValueError, match="400"):
        parent.invoke(APPROVE, CONFIG)
    assert all("__interrupt__" in parent.invoke(given, CONFIG) for given in (retry, None))
    assert thread.world.ran == ["run ls"]
    assert texts(parent.invoke(APPROVE, CONFIG))[-1] == "Done."


def test_a_routing_graph_works_inside_anothers_tool(sql_saver):
    inner = Thread([assign(), close("Inner.")], [WRITE, submit()], interrupt_on={"write": True}, checkpointer=None)

    def nested() -> str:
        """Run the inner graph."""
        return inner.graph.invoke(HELLO)["messages"][-1].text

    worker = [call("nested"), expect("Inner.", submit())]
    outer = Thread([assign(), close()], worker, tools=[nested], checkpointer=sql_saver)
    assert (outer.say().decide("approve").done(), inner.world.ran) == ("Done.", ["write a"])


def test_an_answer_that_a_tool_took_approves_nothing_later(saver):
    def ask() -> str:
        """Ask."""
        return str(interrupt("Sure?"))

    thread = Thread([assign()], [call("ask"), WRITE], tools=[ask], interrupt_on={"write": True}, checkpointer=None)
    parent = inside(thread.graph, saver)
    for given in (HELLO, APPROVE, None):
        assert "__interrupt__" in parent.invoke(given, CONFIG)
    assert thread.world.ran == []


def test_an_answer_may_be_addressed_to_the_subgraphs_own_checkpoint(saver):
    thread = Thread([assign(), close()], [WRITE, submit()], interrupt_on={"write": True}, checkpointer=None)
    parent = inside(thread.graph, saver)
    parent.invoke(HELLO, CONFIG)
    assert texts(parent.invoke(APPROVE, parent.get_state(CONFIG, subgraphs=True).tasks[0].state.config))[-1] == "Done."
