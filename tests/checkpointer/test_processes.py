"""Races and crashes, between real processes."""

import multiprocessing
import os
import random
import sqlite3
import threading
import time
from contextlib import closing
from itertools import count
from multiprocessing.connection import wait
from typing import Annotated

import pytest
import sqlalchemy as sa
from langgraph.channels import EphemeralValue
from langgraph.types import Command

from routing_graph.checkpointers import ConflictError, SQLSaver
from tests.checkpointer.databases import EVERY_WAY, query
from tests.checkpointer.graphs import ask, chain, chat, echo, exchanges, say, texts, thread
from tests.checkpointer.processes import context, meet, together


class Racer(SQLSaver):
    """Reads the thread, then waits until its rival has too."""

    def get_tuple(self, config):
        found = super().get_tuple(config)
        meet()
        return found


def take_turn(url, channel, text):
    with Racer(url) as saver:
        say(chat(saver, channel), text)
    return text


@pytest.mark.parametrize("backend", EVERY_WAY)
@pytest.mark.parametrize(("channel", "earlier"), [("plain", ["first"]), ("delta", ["first"]), ("delta", [])])
def test_of_two_processes_on_one_thread_the_later_gets_an_error(url, saver, channel, earlier):
    graph = chat(saver, channel)
    for text in earlier:
        say(graph, text)
    outcomes = together(take_turn, (url, channel, "a"), (url, channel, "b"))
    [won] = [each for each in outcomes if isinstance(each, str)]
    [lost] = [each for each in outcomes if isinstance(each, ConflictError)]
    assert "Another run changed thread '1'" in str(lost)
    assert texts(graph) == exchanges(*earlier, won)


def approval(saver, log):
    def act(state):
        with log.open("a") as file:
            file.write(state["value"])

    return chain(saver, ask, act)


def answer(url, log, text):
    with Racer(url) as saver:
        return approval(saver, log).invoke(Command(resume=text), thread(), durability="sync")["value"]


@pytest.mark.parametrize("backend", EVERY_WAY)
def test_two_processes_resume_one_approval_and_the_action_runs_once(url, saver, tmp_path):
    log = tmp_path / "log"
    say(approval(saver, log), "Do it.")
    outcomes = together(answer, (url, log, "a"), (url, log, "b"))
    assert sorted(type(each).__name__ for each in outcomes) == ["ConflictError", "str"]
    assert log.read_text() in outcomes
    assert approval(saver, log).get_state(thread()).values["value"] == log.read_text()


def set_up(url, name):
    meet()
    with SQLSaver(url) as saver:
        say(chat(saver), name, thread(name))
        return texts(chat(saver), thread(name))


@pytest.mark.parametrize("backend", EVERY_WAY)
def test_four_processes_set_up_a_new_database(new_url):
    assert together(set_up, *((new_url, name) for name in "abcd")) == [exchanges(name) for name in "abcd"]


def claim(url, config, name):
    with SQLSaver(url) as saver:
        saver.get_tuple(config)
        won = []
        for task in map(str, range(10)):
            meet()
            saver.put_writes(config, [("marker", name)], task)
            won += [task] * ((task, "marker", name) in saver.get_tuple(config).pending_writes)
        return won


def test_one_process_wins_each_write_on_an_older_checkpoint(url, saver):
    graph = chat(saver, "delta")
    say(graph, "hi")
    older = graph.get_state(thread()).parent_config
    won = together(claim, *((url, older, name) for name in "abc"))
    assert sorted(int(task) for tasks in won for task in tasks) == list(range(10))
    say(graph, "again")
    assert texts(graph) == exchanges("hi", "again")


def hold_lock(path, held):
    with closing(sqlite3.connect(path)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        held.set()
        time.sleep(6)


@pytest.mark.parametrize("backend", ["sqlite"])
def test_a_writer_waits_out_a_six_second_lock(url, saver):
    held = context.Event()
    holder = context.Process(target=hold_lock, args=(sa.make_url(url).database, held))
    holder.start()
    assert held.wait(60)
    say(chat(saver), "hi")
    holder.join()
    assert texts(chat(saver)) == exchanges("hi")


def counted(saver, channel):
    def bill(state):
        return echo(state) | {"lineage_rows": [{"kind": "call", "id": state["messages"][-1].text[:9]}]}

    return chain(saver, bill, channel=channel, lineage_rows=Annotated[list, EphemeralValue])


def turn(number):
    return f"{number} {'text ' * 40}"


def talk_forever(url, channel, finished):
    graph = counted(SQLSaver(url), channel)
    if graph.get_state(thread()).created_at:
        graph.invoke(None, thread())
    for number in count(len(texts(graph)) // 2):
        say(graph, turn(number))
        finished.send(number + 1)


@pytest.mark.parametrize("channel", ["plain", "snapshots"])
def test_kill_9_at_random_moments_loses_no_finished_turn(url, saver, channel):
    graph, moments = counted(saver, channel), random.Random(channel)
    for _ in range(3):
        receiver, sender = context.Pipe(duplex=False)
        process = context.Process(target=talk_forever, args=(url, channel, sender))
        process.start()
        assert wait([receiver, process.sentinel], 60) == [receiver]
        time.sleep(moments.uniform(0, 0.06))
        process.kill()
        process.join()
        while receiver.poll():
            finished = receiver.recv()
        with saver.engine.begin() as connection:  # waits for a commit that the server is still working on
            connection.exec_driver_sql("UPDATE rg_heads SET revision = revision")
        [latest] = graph.get_state_history(thread(), limit=1)
        stored = [message.text for message in latest.values["messages"]]
        assert len(stored) >= 2 * finished
        assert stored == exchanges(*map(turn, range(len(stored))))[: len(stored)]
        assert query(saver, "SELECT count(*) FROM rg_calls") == [(len(stored) // 2,)]


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_shares_no_connection_with_its_parent(saver):
    graph = chat(saver)
    say(graph, "parent")
    if (child := os.fork()) == 0:
        try:
            threading.Timer(30, os._exit, [1]).start()
            say(graph, "child")
        finally:
            os._exit(0)
    say(graph, "meanwhile", thread("2"))
    os.waitpid(child, 0)
    assert texts(graph) == exchanges("parent", "child")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("own_engine", [False, True])
def test_a_forked_worker_loses_nothing_when_its_parent_closes_the_file(tmp_path, own_engine):
    url, forking = f"sqlite:///{tmp_path}/runs.db", multiprocessing.get_context("fork")
    saver, barrier = SQLSaver(sa.create_engine(url) if own_engine else url), forking.Barrier(2, timeout=30)
    graph = chat(saver)

    def work():
        say(graph, "before")
        barrier.wait()
        barrier.wait()
        say(graph, "after")

    say(graph, "parent")
    child = forking.Process(target=work)
    child.start()
    barrier.wait()
    saver.close()
    saver.engine.dispose()
    barrier.wait()
    child.join()
    with SQLSaver(url) as reopened:
        assert texts(chat(reopened)) == exchanges("parent", "before", "after")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_worker_has_a_copy_of_an_in_memory_database():
    with SQLSaver("sqlite://") as saver:
        say(chat(saver), "parent")
        child = multiprocessing.get_context("fork").Process(target=lambda: os._exit(len(texts(chat(saver)))))
        child.start()
        child.join()
        assert child.exitcode == 2
