"""Measure triage: `speed`, `experience [--url URL]`, or `quality FILE...`.

A quality file is gzipped JSON Lines with `prompt`, `strong`, `weak`, `group` and `fold`.
"""

import argparse
import gzip
import json
import random
import time
from collections.abc import Callable, Sequence
from functools import partial
from itertools import groupby
from pathlib import Path
from statistics import fmean, median, quantiles
from typing import Any

from langgraph.store.memory import InMemoryStore

from routing_graph.triage import Experience, LearnedScorer, Record, Scorer, formula, triage

Row = dict[str, Any]
ORDINARY = {
    "English": "The export endpoint returns a 500 when the date range is empty. Find out why, fix it and add a test.",
    "Korean": "날짜 범위가 비어 있으면 내보내기 API가 500을 반환해. 원인을 찾아서 고치고 테스트도 추가해줘.",
}
AWKWARD = {
    "prose": ORDINARY["English"] + " ",
    "Korean": ORDINARY["Korean"] + " ",
    "log": "2026-03-01 12:00:00 ERROR worker 7 lost its database connection\n",
    "one word": "a",
    "spaces": " ",
    "newlines": "\n",
    "short lines": "a\n",
    "sentences": "a. ",
    "digits": "1",
    "fences": "```\n",
    "dashes": "-",
    "commas": ", ",
    "listed words": "drop deploy table push ",
    "Korean compounds": "보안" * 11 + "꽃 ",
    "combining marks": "\u0315\u0300",
}
SUSPECT = ("high_school_mathematics", "moral_scenarios")


def seconds(call: Callable[[], object], repeats: int = 1) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return median(times)


def speed() -> None:
    for name, text in ORDINARY.items():
        print(f"{name:18}{seconds(partial(triage, text, previous='planned'), 1001) * 1e3:.3f} ms")
    for name, unit in AWKWARD.items():
        small, large = (
            seconds(partial(triage, unit * (size // len(unit.encode()))), 3) for size in (100_000, 1_000_000)
        )
        print(f"{name:18}100 kB {small:.3f} s   1 MB {large:.3f} s   ratio {large / small:.1f}")


def experience(url: str | None, count: int) -> None:
    from routing_graph.checkpointers import SQLSaver

    kept = Experience(SQLSaver(url).store if url else InMemoryStore(), "benchmark")
    chance = random.Random(0)

    def add(n: int) -> None:
        failed = chance.random() < 0.15
        kept.record(
            Record(id=str(n), at=n, score=0.2, route="fast", outcome="failure" if failed else "success", latency=1)
        )

    for n in range(count):
        add(n)
        if n % 500 == 0:
            kept.threshold()
    kept.threshold()
    rounds = [(seconds(partial(add, n)), seconds(kept.threshold)) for n in range(count, count + 200)]
    late = []
    for n in range(0, count, count // 20):
        kept.report(str(n), False)
        late.append(seconds(kept.threshold))
    writes, reads = zip(*rounds, strict=True)
    print(f"{count} records: record {median(writes) * 1e3:.2f} ms, threshold {median(reads) * 1e3:.2f} ms", end=" ")
    print(f"(slowest {max(reads) * 1e3:.0f} ms), after a late report {median(late) * 1e3:.1f} ms")


def apgr(scored: Sequence[tuple[float, float]]) -> float:
    """The area under gap recovered against share sent to the strong model, from (score, gain). Ties share a slope."""
    area = recovered = 0.0
    for _, tied in groupby(sorted(scored, reverse=True), key=lambda pair: pair[0]):
        gains = [gain for _, gain in tied]
        area += len(gains) * (recovered + sum(gains) / 2)
        recovered += sum(gains)
    return area / len(scored) / recovered


def paired(rows: list[Row]) -> Scorer:
    return LearnedScorer.fit((row["prompt"], row["strong"], row["weak"]) for row in rows)


def one_sided(rows: list[Row]) -> Scorer:
    """As in real use, each request shows the result of one route only; here a coin picks it."""
    coin = random.Random(0)
    records = []
    for n, row in enumerate(rows):
        fast = coin.random() < 0.5
        records.append(
            Record.of(
                row["prompt"],
                id=str(n),
                score=None,
                route="fast" if fast else "planned",
                outcome="success" if row["weak" if fast else "strong"] else "failure",
                latency=0,
            )
        )
    return LearnedScorer.from_records(records)


def compare(title: str, rows: list[Row]) -> None:
    print(f"{title}: {len(rows)} prompts")
    trainers: dict[str, Callable[[list[Row]], Scorer]] = {
        "learned": paired,
        "learned from records": one_sided,
        "formula": lambda _: formula,
        "length": lambda _: len,
    }
    for name, train in trainers.items():
        scored, start = [], time.perf_counter()
        folds = sorted({row["fold"] for row in rows})
        for fold in folds:
            scorer = train([row for row in rows if row["fold"] != fold])
            scored += [(scorer(row["prompt"]), row["strong"] - row["weak"]) for row in rows if row["fold"] == fold]
        each = (time.perf_counter() - start) / len(folds)
        chance = random.Random(0)
        low, *_, high = quantiles((apgr(chance.choices(scored, k=len(scored))) for _ in range(200)), n=40)
        below = fmean(score < 0.4 for score, _ in scored)
        print(
            f"  {name:22}APGR {apgr(scored):.3f} ({low:.2f} to {high:.2f})  below 0.4: {below:.0%}  {each:.1f} s/fold"
        )


def quality(files: list[Path]) -> None:
    for file in files:
        with gzip.open(file, "rt", encoding="utf-8") as lines:
            rows = [json.loads(line) for line in lines]
        compare(file.name, rows)
        if len(rest := [row for row in rows if row["group"] not in SUSPECT]) < len(rows):
            compare(f"{file.name} without {' and '.join(SUSPECT)}", rest)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    commands.add_parser("speed").set_defaults(run=speed)
    command = commands.add_parser("experience")
    command.add_argument("--url", help="an empty database; the default is a store in memory")
    command.add_argument("--count", type=int, default=100_000)
    command.set_defaults(run=experience)
    command = commands.add_parser("quality")
    command.add_argument("files", nargs="+", type=Path)
    command.set_defaults(run=quality)
    arguments = vars(parser.parse_args())
    arguments.pop("run")(**arguments)
