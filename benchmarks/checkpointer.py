"""SQLSaver beside the official savers, at equal durability.

    python benchmarks/checkpointer.py            a tool loop of 10, 100 and 400 steps
    python benchmarks/checkpointer.py --scale    10,000 threads, and one thread of 5,000 steps

PostgreSQL is measured if ROUTING_GRAPH_TEST_POSTGRES names a server on which databases may be created.
Each figure is the median of interleaved runs, each run on an empty database.
"""

import argparse
import asyncio
import gc
import inspect
import operator
import os
import resource
import sqlite3
import statistics
import tempfile
import time
import uuid
from collections import defaultdict
from contextlib import asynccontextmanager, closing, contextmanager
from itertools import product
from pathlib import Path
from typing import Annotated, TypedDict

import psycopg
import sqlalchemy as sa
from langchain_core.messages import AIMessage, HumanMessage, ToolMessage
from langgraph.channels import DeltaChannel, EphemeralValue
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.types import interrupt

from routing_graph.checkpointers import SQLSaver

POSTGRES = os.environ.get("ROUTING_GRAPH_TEST_POSTGRES")
# Tool results are 2,000-character pages of the standard library's source, so they compress as real ones do.
TEXT = "".join(path.read_text("utf-8") for path in sorted(Path(os.__file__).parent.glob("*.py")))
CONFIG = {"configurable": {"thread_id": "measured"}, "recursion_limit": 10_000}


def page(step):
    start = step * 1000 % (len(TEXT) - 2000)
    return TEXT[start : start + 2000]


def message(step):
    if step % 2:
        return ToolMessage(page(step), tool_call_id=f"call_{step - 1}", id=str(uuid.uuid4()))
    call = {"name": "read", "args": {"page": step}, "id": f"call_{step}"}
    return AIMessage(f"Reading page {step}.", tool_calls=[call], id=str(uuid.uuid4()))


def concatenate(state, writes):
    return [*state, *(element for write in writes for element in write)]


# The type of the state's `log`, and what a step writes to it.
STATES = {
    "add_messages": (Annotated[list, add_messages], lambda step: [message(step)]),
    "delta": (Annotated[list, DeltaChannel(concatenate)], lambda step: [message(step)]),
    "no_snapshots": (
        Annotated[list, DeltaChannel(concatenate, snapshot_frequency=10**9)],
        lambda step: [message(step)],
    ),
    "files": (Annotated[dict, operator.or_], lambda step: {f"file{step // 2}": page(step) if step % 2 else ""}),
    "scalars": (str, lambda step: f"status {step}"),
}
MESSAGES = ("add_messages", "delta", "no_snapshots")


def loop(state, steps, saver, asynchronous=False):
    kind, write = STATES[state]

    def work(values):
        return {"log": write(values["step"]), "step": values["step"] + 1}

    def route(values):
        return END if values["step"] >= steps else "work"

    async def awork(values):
        return work(values)

    async def aroute(values):
        return route(values)

    builder = StateGraph(TypedDict("State", {"log": kind, "step": int}))
    builder.add_node("work", awork if asynchronous else work).add_edge(START, "work")
    return builder.add_conditional_edges("work", aroute if asynchronous else route).compile(saver)


@contextmanager
def database(backend):
    """The URL of an empty database."""
    if backend == "sqlite":
        with tempfile.TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/runs.db"
        return
    server, name = sa.make_url(POSTGRES).set(drivername="postgresql"), f"rg_bench_{uuid.uuid4().hex}"
    with psycopg.connect(server.render_as_string(False), autocommit=True) as admin:
        admin.execute(f"CREATE DATABASE {name}")
        try:
            yield server.set(database=name).render_as_string(False)
        finally:
            admin.execute(f"DROP DATABASE {name} WITH (FORCE)")


def stored_bytes(url):
    """Tables and indexes, empty ones included."""
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(sa.make_url(url).database)) as connection:
            return connection.execute(
                "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            ).fetchone()[0]
    with psycopg.connect(url) as connection:
        return int(
            connection.execute("SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables").fetchone()[0]
        )


@asynccontextmanager
async def opened(who, url, asynchronous):
    """A saver whose commits reach the disk: SQLite's WAL with synchronous=FULL, or PostgreSQL's defaults."""
    sqlite = url.startswith("sqlite")
    target = sa.make_url(url).database if sqlite else url
    if who == "ours":
        with SQLSaver(url) as saver:
            yield saver
    elif asynchronous:
        async with (AsyncSqliteSaver if sqlite else AsyncPostgresSaver).from_conn_string(target) as saver:
            await saver.setup()
            if sqlite:
                await saver.conn.execute("PRAGMA synchronous = FULL")
            yield saver
    else:
        with (SqliteSaver if sqlite else PostgresSaver).from_conn_string(target) as saver:
            saver.setup()
            if sqlite:
                saver.conn.execute("PRAGMA synchronous = FULL")
            yield saver


def record_calls(saver, asynchronous):
    """Note when each `put` and `put_writes` starts and ends."""
    spans = []

    def timed(method):
        def call(*args):
            start = time.perf_counter()
            result = method(*args)
            spans.append((start, time.perf_counter()))
            return result

        async def acall(*args):
            start = time.perf_counter()
            result = await method(*args)
            spans.append((start, time.perf_counter()))
            return result

        wrapper = acall if asynchronous else call
        wrapper.__signature__ = inspect.signature(method)
        return wrapper

    for name in ("aput", "aput_writes") if asynchronous else ("put", "put_writes"):
        setattr(saver, name, timed(getattr(saver, name)))
    return spans


def busy(spans):
    """The time during which at least one call was in progress."""
    total = reached = 0.0
    for start, end in sorted(spans):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total


async def measure(who, url, state, steps, asynchronous):
    async def run(graph, config):
        first = {"step": 0} | ({"log": [HumanMessage("Read it all.")]} if state in MESSAGES else {})
        if asynchronous:
            await graph.ainvoke(first, config, durability="sync")
        else:
            graph.invoke(first, config, durability="sync")

    async def history(graph, config, limit):
        if asynchronous:
            return [each async for each in graph.aget_state_history(config, limit=limit)]
        return list(graph.get_state_history(config, limit=limit))

    warm = {"configurable": {"thread_id": "warm-up"}}
    async with opened(who, url, asynchronous) as saver:
        await run(loop(state, 2, saver, asynchronous), warm)
        spans, graph = record_calls(saver, asynchronous), loop(state, steps, saver, asynchronous)
        gc.collect()
        start, cpu = time.perf_counter(), time.process_time()
        await run(graph, CONFIG)
        figures = {"step": (time.perf_counter() - start) * 1000 / steps, "saver": busy(spans) * 1000 / steps}
        figures["cpu"] = (time.process_time() - cpu) * 1000 / steps
    figures["bytes"] = stored_bytes(url)
    for name, limit in (("latest", 1), ("history", 10)):
        async with opened(who, url, asynchronous) as saver:  # a new saver, so that the thread is not cached
            graph = loop(state, steps, saver, asynchronous)
            await history(graph, warm, limit)
            gc.collect()
            start = time.perf_counter()
            found = await history(graph, CONFIG, limit)
            figures[name] = (time.perf_counter() - start) * 1000
            assert found[0].values["step"] == steps
            assert state not in MESSAGES or len(found[0].values["log"]) == steps + 1
    return figures


def compare(options):
    print("Each cell: official / SQLSaver (ratio)\n")
    print("| Database | State | Steps | Mode | KB | Saver ms/step | Step ms | Step CPU ms | Latest ms | Last ten ms |")
    print("|---" * 10 + "|")
    for backend, state, steps, mode in product(options.backends, options.states, options.steps, options.modes):
        runs = defaultdict(list)
        for _, who in product(range(options.repeats), ("official", "ours")):
            with database(backend) as url:
                for name, figure in asyncio.run(measure(who, url, state, steps, mode == "async")).items():
                    runs[who, name].append(figure / 1000 if name == "bytes" else figure)
        cells = []
        for name, digits in (("bytes", 0), ("saver", 2), ("step", 2), ("cpu", 2), ("latest", 1), ("history", 1)):
            official, ours = (statistics.median(runs[who, name]) for who in ("official", "ours"))
            cells.append(f"{official:,.{digits}f} / {ours:,.{digits}f} ({official / ours:.2f}x)")
        print(f"| {backend} | {state} | {steps} | {mode} | {' | '.join(cells)} |", flush=True)


def milliseconds(call, repeats=5):
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return f"{statistics.median(times) * 1000:.1f} ms"


def cold_load(url, state, steps):
    savers = [SQLSaver(url) for _ in range(5)]
    graphs = [loop(state, steps, saver) for saver in savers]
    figure = milliseconds(lambda: graphs.pop().get_state(CONFIG))
    for saver in savers:
        saver.close()
    return figure


class Reviewed(TypedDict):
    log: Annotated[list, add_messages]
    number: int
    lineage_rows: Annotated[list, EphemeralValue]


def reviewed(saver):
    """A short thread with ten model calls in its lineage. One in ten pauses."""

    def work(values):
        call = {"kind": "call", "at": time.time(), "profile": "worker", "input_tokens": 900, "usd": 0.001}
        return {
            "log": [message(values["number"] * 2 + 1)],
            "lineage_rows": [call | {"id": uuid.uuid4().hex} for _ in range(10)],
        }

    def review(values):
        if values["number"] % 10 == 0:
            interrupt("Go on?")

    return StateGraph(Reviewed).add_sequence([work, review]).add_edge(START, "work").compile(saver)


def scale(backend, threads=10_000):
    with database(backend) as url, SQLSaver(url) as saver:
        loop("add_messages", 100, saver).invoke({"step": 0}, CONFIG)
        print(f"{backend}: load a 100-step thread, alone: {cold_load(url, 'add_messages', 100)}")
        graph = reviewed(saver)
        for number in range(1, threads + 1):
            graph.invoke({"number": number}, {"configurable": {"thread_id": number}})
            if number % (threads // 4) == 0:
                print(
                    f"  {number:,} threads: peak memory {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024} MB"
                )
        print(f"  load it among {threads:,}: {cold_load(url, 'add_messages', 100)}")
        print(f"  50 latest threads: {milliseconds(saver.list_threads)}")
        print(f"  50 latest interrupted: {milliseconds(lambda: saver.list_threads(status='interrupted'))}")
        print(f"  all {len(saver.pending_interrupts()):,} interrupts: {milliseconds(saver.pending_interrupts)}")
        with saver.engine.connect() as connection:
            for query in ("SELECT sum(known_usd) FROM rg_costs", "SELECT * FROM rg_costs WHERE thread_id = '77'"):
                print(f"  {query}: {milliseconds(lambda query=query: connection.exec_driver_sql(query).all())}")
    with database(backend) as url, SQLSaver(url) as saver:
        loop("no_snapshots", 5000, saver).invoke({"step": 0}, CONFIG, durability="sync")
        print(f"  load a 5,000-step delta thread: {cold_load(url, 'no_snapshots', 5000)}")
        print(f"  prune it: {milliseconds(lambda: saver.prune(['measured']), repeats=1)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--scale", action="store_true")
    parser.add_argument("--backends", nargs="+", default=["sqlite", "postgres"] if POSTGRES else ["sqlite"])
    parser.add_argument("--states", nargs="+", default=list(STATES), choices=STATES)
    parser.add_argument("--steps", nargs="+", type=int, default=[10, 100, 400])
    parser.add_argument("--modes", nargs="+", default=["sync", "async"], choices=["sync", "async"])
    parser.add_argument("--repeats", type=int, default=5)
    arguments = parser.parse_args()
    if arguments.scale:
        for name in arguments.backends:
            scale(name)
    else:
        compare(arguments)
