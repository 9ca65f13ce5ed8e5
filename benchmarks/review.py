"""Time the queries and the review pages on 10 threads and on 10,000, and a thread page of 2,000 steps."""

import argparse
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import count
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import httpx
import sqlalchemy as sa
from langchain_core.tools import tool

from routing_graph import Limits, Price, Profile, create_routing_graph, queries, read_only
from routing_graph.checkpointers import SQLSaver, schema
from routing_graph.testing import ScriptedModel, assign, call, close, submit


@tool
def read(page: int) -> str:
    """Read a page."""
    return f"Page {page}.\n" + "A line of text, about as long as a line of code.\n" * 40


def record(saver: SQLSaver, thread: str, steps: int, *, paused: bool = False) -> None:
    """A real run of so many model calls. A paused one ends on a question."""
    pages = count()
    ending = call("ask_user", question="Shall I go on?") if paused else close()
    worker = ScriptedModel(*(call("read", page=next(pages)) for _ in range(steps - 3)), submit(), model="small")
    graph = create_routing_graph(
        Profile(ScriptedModel(assign(), ending, model="large"), price=Price(5, 25, 0.5)),
        [read_only(read)],
        executor=Profile(worker, price=Price(1, 5, 0.1), context_window=20_000),
        limits=Limits(usd=None, tokens=None, turns=steps),
        checkpointer=saver,
    )
    graph.invoke({"messages": [("user", "Read the book.")]}, {"configurable": {"thread_id": thread}})


def multiply(saver: SQLSaver, thread: str, copies: range) -> None:
    """Copies a thread's rows in SQL, so that each copy counts as a run of its own."""
    with saver.engine.begin() as connection:
        head = connection.execute(sa.select(schema.heads).where(schema.heads.c.thread_id == thread)).one()._asdict()
        keys = range(head["thread"] + copies.start, head["thread"] + copies.stop)
        rows = [head | {"thread": key, "thread_id": f"{thread}-{n}"} for n, key in zip(copies, keys, strict=True)]
        connection.execute(schema.heads.insert(), rows)
        for table in schema.THREAD_TABLES:
            columns = [schema.heads.c.thread if column.name == "thread" else column for column in table.c]
            copied = sa.select(*columns).join_from(
                table, schema.heads, schema.heads.c.thread.between(keys[0], keys[-1])
            )
            connection.execute(
                table.insert().from_select(table.c.keys(), copied.where(table.c.thread == head["thread"]))
            )
        if saver.engine.name == "postgresql":
            connection.exec_driver_sql("ANALYZE")  # as autovacuum would have by now


def milliseconds(work: Callable[[], Any], repeats: int = 5) -> float:
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return median(times) * 1000


@contextmanager
def pages(url: str) -> Iterator[Callable[[str], bytes]]:
    """Fetches from the command, in a process of its own."""
    command = [sys.executable, "-m", "routing_graph.cli", "review", "--db", url]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            assert server.stdout
            home = next(found[0] for line in server.stdout if (found := re.search(r"http://\S+/", line)))
            with httpx.Client(base_url=home, trust_env=False, timeout=None) as client:
                yield lambda address: client.get(address).raise_for_status().content
        finally:
            server.terminate()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--url", help="an empty database, which is left filled; by default a temporary SQLite file")
    parser.add_argument("--threads", type=int, default=10_000)
    parser.add_argument("--steps", type=int, default=2_000)
    options = parser.parse_args()
    with (
        TemporaryDirectory() as folder,
        SQLSaver(url := options.url or f"sqlite:///{folder}/runs.db") as saver,
        pages(url) as fetch,
    ):
        addresses = {"inbox": "", "threads": "threads", "thread of 10 steps": "thread?id=done", "cost": "cost"}
        timed: dict[str, Callable[[], Any]] = {name: partial(fetch, address) for name, address in addresses.items()}
        functions = (queries.costs, queries.findings, queries.realised_models, queries.track_record)
        timed |= {f"{each.__name__}()": partial(each, saver.engine) for each in functions}
        record(saver, "done", 10)
        record(saver, "waiting", 10, paused=True)
        columns = []
        for copies in (range(1, 5), range(5, options.threads // 2)):
            multiply(saver, "done", copies)
            multiply(saver, "waiting", copies)
            columns.append([milliseconds(work) for work in timed.values()])
        print(f"{saver.engine.name + ', ms':<24}{'10 threads':>12}{f'{options.threads:,} threads':>16}")
        for name, few, many in zip(timed, *columns, strict=True):
            print(f"{name:<24}{few:>12,.0f}{many:>16,.0f}", flush=True)

        record(saver, "long", options.steps)
        page = partial(fetch, "thread?id=long")
        print(f"\nA thread of {options.steps:,} steps\n{'first view':<24}{milliseconds(page, 1):>12,.0f} ms")
        for name, work in {"later views": page, "everything": partial(fetch, "thread?id=long&whole=1")}.items():
            print(f"{name:<24}{milliseconds(work):>12,.0f} ms{len(work()) / 1000:>10,.0f} kB")


if __name__ == "__main__":
    main()
