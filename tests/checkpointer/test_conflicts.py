"""A stale run is refused; a fork and a repeated write are not."""

from contextvars import Context

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.base import empty_checkpoint
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt

from routing_graph.checkpointers import ConflictError, memory
from tests.checkpointer.databases import query
from tests.checkpointer.graphs import ask, chain, chat, echo, exchanges, say, texts, thread

both_channels = pytest.mark.parametrize("channel", ["plain", "delta"])


def overtaken_by(saver, rival, channel):
    """A chat in which `rival` runs during the model's turn."""

    def echo_slowly(state):
        rival()
        return echo(state)

    echo_slowly.__name__ = "echo"
    return chain(saver, echo_slowly, channel=channel)


@both_channels
@pytest.mark.parametrize("same_saver", [False, True])
def test_a_run_that_was_overtaken_is_refused_and_leaves_no_trace(saver, other, channel, same_saver):
    rival = chat(saver if same_saver else other, channel)
    graph = overtaken_by(saver, lambda: Context().run(say, rival, "b"), channel)
    with pytest.raises(ConflictError):
        say(graph, "a", durability="sync")
    assert texts(graph) == texts(rival) == ["a", *exchanges("b")]
    say(chat(saver, channel), "c")
    assert texts(rival) == ["a", *exchanges("b", "c")]


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_busy_process_still_sees_the_conflict(saver, other, monkeypatch):
    monkeypatch.setattr(memory, "BUDGET", 0)

    def note(state):
        return {"messages": [AIMessage(interrupt("Which?"))]}

    loser, rival = (chain(each, note, channel="delta") for each in (saver, other))
    say(loser, "first")
    get_tuple = saver.get_tuple

    def read_then_fall_behind(config):
        found = get_tuple(config)
        for number in range(3 * memory.FEW_RUNS):
            get_tuple(thread(f"other {number}") | {"metadata": {}})
        other.put = lambda *_: 1 / 0  # the rival stores its answer, and has yet to store its checkpoint
        with pytest.raises(ZeroDivisionError):
            rival.invoke(Command(resume="theirs"), thread())
        return found

    monkeypatch.setattr(saver, "get_tuple", read_then_fall_behind)
    with pytest.raises(ConflictError):
        loser.invoke(Command(resume="mine"), thread())
    assert len(saver._memory._runs) < 2 * memory.FEW_RUNS


@both_channels
def test_forks_on_purpose_keep_both_branches(saver, other, channel):
    graph, elsewhere = chat(saver, channel), chat(other, channel)
    say(graph, "a")
    point = graph.get_state(thread()).config
    say(graph, "b")
    first = graph.get_state(thread())

    say(elsewhere, "c", point)
    assert texts(graph) == exchanges("a", "c")
    edited = graph.update_state(point, {"messages": [AIMessage("edit")]})
    assert texts(elsewhere, edited) == texts(elsewhere) == [*exchanges("a"), "edit"]
    elsewhere.invoke(None, first.parent_config)
    assert texts(graph) == texts(graph, first.config) == exchanges("a", "b")


def test_an_old_interrupt_can_be_answered_again_on_purpose(saver):
    graph = chain(saver, ask, echo)
    say(graph, "a")
    paused = graph.get_state(thread()).config
    graph.invoke(Command(resume="yes"), thread())
    graph.invoke(None, paused)
    assert graph.invoke(Command(resume="no"), thread())["value"] == "no"


def test_parallel_subgraphs_do_not_conflict(saver):
    builder = StateGraph(MessagesState)
    for name in "abcdef":
        builder.add_node(name, chat(None)).add_edge(START, name)
    assert len(say(builder.compile(saver), "hi")["messages"]) == 7


def test_a_second_child_is_refused_and_a_repeated_put_changes_nothing(saver, other):
    def checkpoint(text):
        return empty_checkpoint() | {"channel_values": {"text": text * 200}}

    parent = saver.put(thread(checkpoint_ns=""), checkpoint("a"), {}, {})
    child = checkpoint("b")
    for each in (saver, saver, other):
        stored = each.put(parent, child, {}, {})
        each.put_writes(stored, [("text", "c")], "task")
    with pytest.raises(ConflictError):
        other.put(parent, checkpoint("d"), {}, {})
    assert [each.checkpoint["channel_values"]["text"][0] for each in saver.list(thread())] == ["b", "a"]
    assert other.get_tuple(thread()).pending_writes == [("task", "text", "c")]
    assert query(saver, "SELECT count(*) FROM rg_writes") == [(1,)]


@both_channels
def test_a_thread_deleted_under_a_run_stays_deleted(saver, other, channel):
    say(chat(saver, channel), "secret " * 30)
    with pytest.raises(ConflictError, match="deleted"):
        say(overtaken_by(saver, lambda: other.delete_thread("1"), channel), "b", durability="sync")
    assert texts(chat(other, channel)) == []
    assert query(saver, "SELECT count(*) FROM rg_items") == [(0,)]
    say(chat(saver, channel), "anew")
    assert texts(chat(other, channel)) == exchanges("anew")


@both_channels
def test_a_thread_pruned_under_a_run_loses_nothing(saver, other, channel):
    say(chat(saver, channel), "a" * 200)
    say(overtaken_by(saver, lambda: other.prune(["1"]), channel), "b", durability="sync")
    assert texts(chat(other, channel)) == exchanges("a" * 200, "b")


@both_channels
@pytest.mark.parametrize("durability", ["async", "exit"])
@pytest.mark.parametrize("earlier", [[], ["a"]])
@pytest.mark.parametrize("pruned", [False, True])
def test_an_overtaken_run_is_refused_even_if_its_rival_pruned(saver, other, channel, durability, earlier, pruned):
    rival = chat(other, channel)
    for text in earlier:
        say(rival, text)

    def read_and_be_overtaken(config):
        del saver.get_tuple
        found = saver.get_tuple(config)
        Context().run(say, rival, "b", durability=durability)
        Context().run(say, rival, "c", durability=durability)
        other.prune(["1"] if pruned else [])
        return found

    saver.get_tuple = read_and_be_overtaken
    with pytest.raises(ConflictError):
        say(chat(saver, channel), "late", durability=durability)
    assert texts(rival) == exchanges(*earlier, "b", "c")
