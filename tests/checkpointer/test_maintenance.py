"""Pruning, copying and deleting keep what should stay, and really remove the rest."""

import os
import secrets
import subprocess
import time
from datetime import timedelta
from pathlib import Path

import pytest
from langchain_core.messages import HumanMessage, RemoveMessage
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command

from routing_graph.checkpointers import schema
from tests.checkpointer.databases import query, readable
from tests.checkpointer.graphs import CHANNELS, ask, chain, chat, echo, exchanges, idle, say, texts, thread

every_channel = pytest.mark.parametrize("channel", CHANNELS)


def run(name):
    return thread() | {"metadata": {"run_id": name}}


@every_channel
def test_a_pruned_thread_and_its_copy_keep_their_state_and_their_pause(saver, other, channel):
    graph, elsewhere = (chain(each, echo, ask, channel=channel) for each in (saver, other))
    for text in "abcd":
        say(graph, text)
    saver.prune(["1", "unknown"])
    saver.copy_thread("1", "2")
    for name in "12":
        assert len(list(other.list(thread(name)))) == 1
        assert elsewhere.invoke(Command(resume=name), thread(name))["value"] == name
        say(graph, name, thread(name))
        other.prune([name])
        assert texts(graph, thread(name)) == exchanges(*"abcd", name)


def test_a_prune_keeps_a_paused_subgraph(saver):
    inner = chain(None, echo, ask, channel="delta")
    graph = StateGraph(MessagesState).add_node("inner", inner).add_edge(START, "inner").compile(saver)
    say(graph, "a")
    saver.prune(["1"])
    assert [each.text for each in graph.invoke(Command(resume="yes"), thread())["messages"]] == exchanges("a")


@every_channel
def test_deleting_runs_keeps_later_state_and_undoes_the_latest(saver, other, channel):
    graph = chat(saver, channel)
    for text in "abcd":
        say(graph, text, run(text))
    other.delete_for_runs(["b", "unknown"])
    assert texts(graph) == exchanges(*"abcd")
    other.delete_for_runs(["d"])
    assert {each.metadata["run_id"] for each in saver.list(thread())} == {"a", "c"}
    say(graph, "e")
    assert texts(graph) == exchanges(*"abce")


def test_deleting_the_run_that_answered_asks_again(saver):
    graph = chain(saver, ask, echo, channel="delta")
    say(graph, "a", run("asked"))
    graph.invoke(Command(resume="wrong"), run("answered"))
    saver.delete_for_runs(["answered"])
    assert [each.status for each in saver.list_threads()] == ["interrupted"]
    assert graph.invoke(Command(resume="right"), thread())["value"] == "right"


REMOVALS = {
    "delete_thread": lambda saver: saver.delete_thread("1"),
    "prune delete": lambda saver: saver.prune(["1"], strategy="delete"),
    "prune keep_latest": lambda saver: saver.prune(["1"]),
    "delete_for_runs": lambda saver: saver.delete_for_runs(["secret", "redaction"]),
}


@pytest.mark.parametrize("removal", REMOVALS)
def test_removed_content_is_gone_from_the_tables_and_the_file(saver, removal):
    def traces():
        file = Path(saver.engine.url.database)
        files = file.parent.glob(f"{file.name}*") if saver.engine.name == "sqlite" else []
        # By another process: closing these files in this one would drop SQLite's locks on them.
        on_disk = subprocess.check_output(["cat", os.devnull, *files])
        return [secret.encode() in each for each in (readable(saver), on_disk)]

    graph, secret = chain(saver, idle), secrets.token_hex(8)
    say(graph, "kept", thread("2"))
    # Too short to be compressed, so that the file shows it as it is.
    graph.invoke({"messages": [HumanMessage(secret * 9, id="1")], "value": secret}, run("secret"))
    graph.invoke({"messages": [RemoveMessage("1")], "value": None}, run("redaction"))
    assert traces() == [True, saver.engine.name == "sqlite"]
    REMOVALS[removal](saver)
    assert traces() == [False, False]
    assert texts(graph, thread("2")) == ["kept"]


def test_a_prune_removes_a_delta_channels_abandoned_branch(saver):
    graph = chat(saver, "delta")
    say(graph, "a")
    point = graph.get_state(thread()).config
    say(graph, "abandoned " * 20)
    say(graph, "b", point)
    saver.prune(["1"])
    assert b"abandoned" not in readable(saver)
    assert texts(graph) == exchanges("a", "b")


def test_retention_deletes_the_threads_that_have_not_changed(saver, monkeypatch):
    graph, now = chat(saver, "delta"), time.time()
    with monkeypatch.context() as past:
        past.setattr(time, "time", lambda: now - timedelta(days=31).total_seconds())
        for name in ("old", "revived"):
            say(graph, "long " * 50, thread(name))
    say(graph, "again", thread("revived"))
    assert saver.delete_older_than(timedelta(days=30)) == 1
    assert [each.thread_id for each in saver.list_threads()] == ["revived"]
    assert saver.delete_older_than(timedelta(0)) == 1
    assert not any(query(saver, f"SELECT 1 FROM {table.name}") for table in (schema.heads, *schema.THREAD_TABLES))


@pytest.mark.parametrize("backend", ["sqlite"])
@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda saver: saver.prune("12", strategy="delete"), "not one string"),
        (lambda saver: saver.delete_for_runs("12"), "not one string"),
        (lambda saver: saver.prune(["1"], strategy="latest"), "keep_latest, delete"),
        (lambda saver: saver.delete_older_than(30), "timedelta"),
        (lambda saver: saver.delete_older_than(timedelta(days=-30)), "not negative"),
        (lambda saver: saver.copy_thread("1", "2"), "exists already"),
        (lambda saver: saver.list_threads(status="paused"), "interrupted"),
        (lambda saver: saver.list_threads(limit=-1), "negative"),
    ],
)
def test_a_mistake_is_named_and_loses_nothing(saver, mistake, cause):
    for name in "12":
        say(chat(saver), name, thread(name) | {"metadata": {"run_id": name}})
    before = readable(saver)
    with pytest.raises((TypeError, ValueError), match=cause):
        mistake(saver)
    assert readable(saver) == before
