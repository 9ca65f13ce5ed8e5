"""The views, and the listings that read them."""

import math
from typing import Annotated

import pytest
from langgraph.channels import EphemeralValue
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from routing_graph import Price, Profile, create_routing_graph, lineage
from routing_graph.checkpointers import SQLSaver, StorageError
from routing_graph.checkpointers.views import VIEWS
from routing_graph.testing import ScriptedModel, assign, call, close, submit
from tests.checkpointer.databases import query
from tests.checkpointer.graphs import ask, chain, chat, echo, idle, say, thread


def billing(saver):
    """Emits its input `value` as lineage rows."""

    def bill(state):
        return {"lineage_rows": state["value"]}

    return chain(saver, bill, idle, lineage_rows=Annotated[list, EphemeralValue])


def spend(graph, name, usd, config=None, **more):
    row = {"kind": "call", "id": name, "profile": "worker", "input_tokens": 10, "usd": usd, **more}
    graph.invoke({"value": [row]}, config or thread())


def test_an_abandoned_fork_counts_once_whatever_follows(saver):
    graph = billing(saver)
    spend(graph, "shared", 1.0)
    point = graph.get_state(thread())
    spend(graph, "abandoned", 0.5)
    spend(graph, "kept", 0.25, point.config)
    graph.invoke(None, point.parent_config)  # replays from the checkpoint that holds the first row
    saver.prune(["1"])
    saver.copy_thread("1", "2")
    spend(graph, "in the copy", 2.0, thread("2"))
    totals = "SELECT thread_id, calls, input_tokens, usd FROM rg_costs ORDER BY thread_id"
    assert query(saver, totals) == [("1", 3, 30, 1.75), ("2", 1, 10, 2.0)]
    saver.delete_thread("1")
    assert query(saver, totals) == [("2", 1, 10, 2.0)]


def test_fields_keep_their_values_and_unknown_cost_stays_unknown(saver):
    graph = billing(saver)
    spend(graph, "a", 1.25e-07, at=1798765432.123456, observed='it\'s "🙂"\0', handoff=True)
    spend(graph, "b", None)
    spend(graph, "c", math.nan, observed="null")
    assert query(saver, "SELECT at, usd, observed, handoff FROM rg_calls ORDER BY id") == [
        (1798765432.123456, 1.25e-07, 'it\'s "🙂"\ufffd', 1),
        (None, None, None, None),
        (None, None, "null", None),
    ]
    assert query(saver, "SELECT usd, known_usd, unpriced_calls FROM rg_costs") == [(None, 1.25e-07, 2)]


def test_a_checkpoint_is_not_stored_without_its_lineage(new_url):
    with SQLSaver(new_url) as saver:
        with saver.engine.begin() as connection:
            connection.exec_driver_sql("ALTER TABLE rg_lineage RENAME TO elsewhere")
        with pytest.raises(StorageError, match="rg_lineage"):
            spend(billing(saver), "a", 1.0)
        assert saver.get_tuple(thread()).metadata["step"] == 0


@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.parametrize("row", ["text", {"kind": "call"}, {"kind": "call", "id": "1", "usd": [1]}])
def test_a_malformed_row_is_refused(saver, row):
    with pytest.raises(ValueError, match="lineage"):
        billing(saver).invoke({"value": [row]}, thread())


def test_a_routing_thread_is_queryable_and_resumes_after_a_prune(saver, other):
    ran = []

    def write(text: str) -> str:
        """Write."""
        ran.append(text)
        return "private result"

    coordinator = Profile(ScriptedModel(assign("private goal"), close("private reply")), price=Price(5, 25, 0.5))
    executor = Profile(ScriptedModel(call("write", text="private"), submit("private report")), price=Price(1, 5, 0.1))
    first, second = (
        create_routing_graph(coordinator, [write], executor=executor, interrupt_on={"write": True}, checkpointer=each)
        for each in (saver, other)
    )
    say(first, "private request")
    assert query(saver, "SELECT thread_id FROM rg_interrupts") == [("1",)]
    saver.prune(["1"])
    second.invoke(Command(resume={"decisions": [{"type": "approve"}]}), thread())

    assert ran == ["private"]
    assert query(saver, "SELECT unit, outcome FROM rg_units") == [("u1", "accepted")]
    assert query(saver, "SELECT worker, outcome, accepted FROM rg_assignments") == [("executor", "completed", 1)]
    usd = lineage(first.get_state(thread()).values).usd
    assert query(saver, "SELECT sum(calls), sum(usd) FROM rg_costs") == [(4, pytest.approx(usd))]
    assert "private" not in str([query(saver, f"SELECT * FROM {name}") for name in (*VIEWS, "rg_lineage")])


def test_threads_are_listed_by_recency_and_status(saver):
    def fail(state):
        raise RuntimeError(interrupt("Sure?"))

    say(chat(saver), "hi", thread("idle"))
    say(chat(saver), "hi", thread("unfinished"), interrupt_before=["echo"])
    say(chain(saver, fail), "hi", thread("error"))
    with pytest.raises(RuntimeError):
        chain(saver, fail).invoke(Command(resume="yes"), thread("error"))
    say(chain(saver, ask), "hi", thread("interrupted"))

    expected = ["interrupted", "error", "unfinished", "idle"]
    assert [(each.thread_id, each.status) for each in saver.list_threads()] == [(name, name) for name in expected]
    assert [each.thread_id for each in saver.list_threads(limit=2, offset=1)] == expected[1:3]
    assert [[each.thread_id for each in saver.list_threads(status=name)] for name in expected] == [
        [n] for n in expected
    ]
    assert sorted(query(saver, "SELECT thread_id, status FROM rg_threads")) == [(n, n) for n in sorted(expected)]


async def test_pending_interrupts_are_the_unanswered_ones(saver):
    def asker(name):
        return lambda state: {"messages": [interrupt(name)]}

    builder = StateGraph(MessagesState).add_node("inner", chain(None, echo, ask)).add_edge(START, "inner")
    for name in "ab":
        builder.add_node(name, asker(name)).add_edge(START, name)
    graph = builder.compile(saver)
    for name in "12":
        say(graph, "hi", thread(name))

    pending = {each.value: each.id for each in await saver.apending_interrupts("1")}
    assert pending.keys() == {"a", "b", "Go on?"}
    assert {each.thread_id for each in saver.pending_interrupts(limit=1)} == {"2"}
    graph.invoke(Command(resume={pending.pop("a"): "yes"}), thread())
    assert {each.value: each.id for each in saver.pending_interrupts("1")} == pending
    graph.invoke(Command(resume=dict.fromkeys(pending.values(), "yes")), thread())
    assert query(saver, "SELECT DISTINCT thread_id FROM rg_interrupts") == [("2",)]
