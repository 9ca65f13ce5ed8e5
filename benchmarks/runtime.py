"""What the graph itself costs, with a model that answers at once.

python -m benchmarks.runtime cpu           CPU per model call, beside deepagents with a subagent
python -m benchmarks.runtime growth        200 and 2,000 calls, beside create_agent
python -m benchmarks.runtime interfaces    time and memory through invoke, ainvoke, stream and astream
python -m benchmarks.runtime threads       200 threads at once on the server in ROUTING_GRAPH_TEST_POSTGRES
"""

import argparse
import asyncio
import gc
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import product
from statistics import median, quantiles
from typing import Any

import sqlalchemy as sa
from blockbuster import blockbuster_ctx
from langgraph.checkpoint.sqlite import SqliteSaver

from benchmarks import loops
from benchmarks.checkpointer import POSTGRES, database, stored_bytes
from benchmarks.tables import head, row
from routing_graph import lineage
from routing_graph.checkpointers import SQLSaver

CONFIG = {"configurable": {"thread_id": "measured"}, "recursion_limit": 100_000}
MODES = ["messages", "updates", "custom"]
Build = Callable[[int, Any], Any]
SYSTEMS: dict[str, Build] = {
    "routing-graph, read-only tool": loops.routing_graph,
    "routing-graph, writing tool": partial(loops.routing_graph, writes=True),
    "deepagents": loops.deepagents,
    "create_agent": loops.single_agent,
}
OURS = list(SYSTEMS)[:2]


async def _astream(graph: Any) -> None:
    async for _ in graph.astream(loops.REQUEST, CONFIG, stream_mode=MODES):
        pass


INTERFACES: dict[str, Callable[[Any], object]] = {
    "invoke": lambda graph: graph.invoke(loops.REQUEST, CONFIG),
    "ainvoke": lambda graph: asyncio.run(graph.ainvoke(loops.REQUEST, CONFIG)),
    "stream": lambda graph: sum(1 for _ in graph.stream(loops.REQUEST, CONFIG, stream_mode=MODES)),
    "astream": lambda graph: asyncio.run(_astream(graph)),
}


@dataclass(frozen=True)
class Run:
    cpu: float  # milliseconds per model call, on all threads
    wall: float
    stored: int  # bytes
    peak: int  # bytes allocated, if they were traced


@contextmanager
def opened(saver: str, url: str) -> Iterator[Any]:
    with SQLSaver(url) if saver == "SQLSaver" else SqliteSaver.from_conn_string(sa.make_url(url).database) as each:
        yield each


def run(system: str, calls: int, saver: str = "SQLSaver", interface: str = "invoke", *, traced: bool = False) -> Run:
    """One thread in a new SQLite file. Building the graph is not timed."""
    with database("sqlite") as url:
        with opened(saver, url) as checkpointer:
            graph = SYSTEMS[system](calls, checkpointer)
            gc.collect()
            if traced:
                tracemalloc.start()
            cpu, wall = time.process_time(), time.perf_counter()
            INTERFACES[interface](graph)
            cpu, wall = time.process_time() - cpu, time.perf_counter() - wall
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            require_finished(graph.get_state(CONFIG).values, calls)
        return Run(cpu * 1000 / calls, wall * 1000 / calls, stored_bytes(url), peak)


def require_finished(values: dict[str, Any], calls: int) -> None:
    if values["messages"][-1].text != loops.ANSWER or ("journal" in values and lineage(values).spend.calls != calls):
        raise RuntimeError(f"The loop did not run to its end: {values['messages'][-1].text}")


def interleaved(cases: list[tuple[Any, ...]], repeats: int) -> dict[tuple[Any, ...], Run]:
    """The medians of each case. The cases take turns, so that a busy spell slows them all."""
    for system, _, *rest in cases:
        run(system, 5, *rest)  # imports and caches
    runs = defaultdict(list)
    for _, case in product(range(repeats), cases):
        runs[case].append(vars(run(*case)).values())
    return {case: Run(*map(median, zip(*each, strict=True))) for case, each in runs.items()}


def cpu(repeats: int = 7) -> None:
    cases = list(product(SYSTEMS, [100], ["SqliteSaver", "SQLSaver"]))
    runs = interleaved(cases, repeats)
    head("100 calls", "Saver", "CPU ms per call", "Against deepagents on SqliteSaver", "Wall ms per call")
    peer = runs["deepagents", 100, "SqliteSaver"]
    for (system, _, saver), each in runs.items():
        row(system, saver, f"{each.cpu:.1f}", f"{each.cpu / peer.cpu:.2f}x", f"{each.wall:.1f}")


def growth(repeats: int = 1) -> None:
    systems = [*OURS, "create_agent"]
    runs = interleaved(list(product(systems, [200, 2_000])), repeats)
    head("On SQLSaver", "MB, 200 calls", "MB, 2,000", "Growth", "CPU ms per call, 200", "At 2,000", "Growth")
    for system in systems:
        few, many = runs[system, 200], runs[system, 2_000]
        stored = (f"{few.stored / 1e6:.1f}", f"{many.stored / 1e6:.1f}", f"{many.stored / few.stored:.1f}x")
        row(system, *stored, f"{few.cpu:.1f}", f"{many.cpu:.1f}", f"{many.cpu / few.cpu:.1f}x")


def interfaces(repeats: int = 3) -> None:
    cases = list(product(OURS[1:], [20, 300], ["SQLSaver"], INTERFACES))
    runs = interleaved(cases, repeats)
    head("Interface", "Calls", "CPU ms per call", "Wall ms per call", "Peak MB allocated")
    for case, each in runs.items():
        row(case[3], case[1], f"{each.cpu:.1f}", f"{each.wall:.1f}", f"{run(*case, traced=True).peak / 1e6:.1f}")


async def crowd(graph: Any, threads: int, calls: int) -> tuple[float, list[float]]:
    """Runs the threads at once, and gives the seconds taken and how late a 10 ms timer was each time.

    BlockBuster makes any blocking I/O on the event loop raise.
    """
    delays = []

    async def tick() -> None:
        while True:
            due = time.perf_counter() + 0.01
            await asyncio.sleep(0.01)
            delays.append(time.perf_counter() - due)

    configs = [{"configurable": {"thread_id": f"crowd-{number}"}} for number in range(threads)]
    ticker, start = asyncio.create_task(tick()), time.perf_counter()
    with blockbuster_ctx():
        await asyncio.gather(*(graph.ainvoke(loops.REQUEST, config) for config in configs))
    seconds = time.perf_counter() - start
    ticker.cancel()
    for config in configs:
        require_finished((await graph.aget_state(config)).values, calls)
    return seconds, delays


def threads(count: int = 200, calls: int = 10) -> None:
    if not POSTGRES:
        print("Set ROUTING_GRAPH_TEST_POSTGRES to measure concurrent threads.")
        return
    with database("postgres") as url, SQLSaver(url) as saver:
        seconds, delays = asyncio.run(crowd(loops.routing_graph(calls, saver, writes=True), count, calls))
    cuts = [each * 1000 for each in quantiles(delays, n=100, method="inclusive")]
    head("Threads finished", "Model calls", "Seconds", "Timer delay ms, median", "99th percentile", "Worst")
    row(count, count * calls, f"{seconds:.1f}", f"{cuts[49]:.0f}", f"{cuts[98]:.0f}", f"{max(delays) * 1000:.0f}")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (cpu, growth, interfaces, threads)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", nargs="?", choices=parts, help="by default, all")
    chosen = parser.parse_args().part
    for part in [parts[chosen]] if chosen else parts.values():
        part()
