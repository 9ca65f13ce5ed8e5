"""Replays recorded runs through routing-graph and its peers, against a provider on loopback, and compares the bills.

    python -m benchmarks.replay coding coding-runs.jsonl.gz
    python -m benchmarks.replay support support-runs.jsonl.gz
    python -m benchmarks.replay prices billed-calls.jsonl.gz

This shows what the same work costs under each design. It cannot show that a cheap model would do that work well.
docs/performance.md describes the files.
"""

import argparse
import gzip
import json
import math
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from langgraph.checkpoint.memory import InMemorySaver

from benchmarks import recordings, systems
from benchmarks.anthropic_api import Anthropic
from benchmarks.loopback import Data
from benchmarks.recordings import Job
from benchmarks.tables import head, row
from routing_graph import lineage
from routing_graph.cost import Tokens, price

CONFIG = {"configurable": {"thread_id": "replay"}, "recursion_limit": 10_000}


def load(path: Path) -> list[Data]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


def replay(build: Callable[[systems.Stage], object], jobs: Sequence[Job], worker: str) -> tuple[Anthropic, Anthropic]:
    """The provider's books with its cache kept from job to job, and with it emptied before each."""
    with Anthropic() as warm, Anthropic() as cold:
        for job in jobs:
            warm.requests.clear()
            play(build, systems.Stage(job, warm, worker))
            cold.cache.clear()
            for request, bill in zip(warm.requests, warm.bills[len(cold.bills) :], strict=True):
                cold.charge(request, bill.model, bill.output)
    return warm, cold


def play(build: Callable[[systems.Stage], object], stage: systems.Stage) -> None:
    """Raises unless the whole job was played, with no request refused."""
    provider, before = stage.provider, stage.provider.usd
    graph = build(stage).copy({"checkpointer": InMemorySaver()} if len(stage.job.turns) > 1 or stage.billed else {})
    for turn in stage.job.turns:
        answer = graph.invoke({"messages": [("user", turn.request)]}, CONFIG)["messages"][-1].text
        if answer.strip() != turn.answer.strip():
            raise RuntimeError(f"{stage.job.id} was answered with {answer[-300:]!r}.")
    if provider.refused or stage.results or any(provider.steps.values()):
        raise RuntimeError(f"{stage.job.id} was not played to its end. {provider.refused[:1]}")
    if stage.billed and not math.isclose(usd := lineage(graph.get_state(CONFIG).values).usd, provider.usd - before):
        raise RuntimeError(f"lineage() gives ${usd} for {stage.job.id}, and the provider ${provider.usd - before}.")


def compare(title: str, names: Sequence[str], jobs: Sequence[Job], worker: str) -> None:
    head(title, "$ per run, warm cache", "Cold cache", "Premium calls", "Prompt tokens cached, warm")
    for name in names:
        warm, cold = replay(systems.SYSTEMS[name], jobs, worker)
        premium = sum(bill.model == systems.PREMIUM for bill in warm.bills) / len(jobs)
        cached = sum(bill.read for bill in warm.bills) / sum(bill.prompt for bill in warm.bills)
        row(name, f"{warm.usd / len(jobs):.4f}", f"{cold.usd / len(jobs):.4f}", f"{premium:.1f}", f"{cached:.0%}")


def coding(path: Path, options: argparse.Namespace) -> None:
    runs = recordings.spread(load(path), options.runs)
    for scenario in options.scenario or recordings.SCENARIOS:
        # Working alone costs the same in every scenario, and only a planner cuts work into stages.
        skipped = {"single": (), "staged": ("alone", "reviewed", "fast"), "repair": ("alone",)}[scenario]
        names = options.system or [name for name in systems.SYSTEMS if not name.endswith(skipped)]
        compare(scenario, names, [recordings.coding(run, scenario) for run in runs], options.worker)


def support(path: Path, options: argparse.Namespace) -> None:
    runs = load(path)
    jobs = [recordings.dialogue(run, recordings.tools_of(runs)) for run in recordings.spread(runs, options.runs)]
    names = options.system or [name for name in systems.SYSTEMS if not name.endswith(" verified")]
    compare("support", names, jobs, options.worker)


def prices(path: Path, _: argparse.Namespace) -> None:
    calls = load(path)
    ours = [price(Tokens(call["input"], call["output"], call["cached"]), "google", call["model"]) for call in calls]
    gaps = [abs(usd - call["usd"]) for usd, call in zip(ours, calls, strict=True)]
    head("Calls", "Billed", "Priced here", "Largest difference on a call")
    row(f"{len(calls):,}", f"${sum(call['usd'] for call in calls):.4f}", f"${sum(ours):.4f}", f"${max(gaps):.9f}")
    if max(gaps) > 1e-9:
        raise SystemExit("The prices differ from the recorded bills.")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (coding, support, prices)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("data", type=Path)
    parser.add_argument("--runs", type=int, default=20, help="how many, spread evenly from short to long")
    parser.add_argument("--worker", default="claude-haiku-5-5", choices=["claude-haiku-5-5", "claude-sonnet-5-6"])
    parser.add_argument("--scenario", action="append", choices=recordings.SCENARIOS)
    parser.add_argument("--system", action="append", choices=systems.SYSTEMS)
    arguments = parser.parse_args()
    if not arguments.data.is_file():
        parser.error(f"{arguments.data} is no file")
    warnings.simplefilter("ignore")  # the peers' notices of beta and deprecated features
    parts[arguments.part](arguments.data, arguments)
