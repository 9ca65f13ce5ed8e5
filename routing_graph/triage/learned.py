"""A scorer that learns where the strong model does better than the weak one."""

import json
import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from statistics import quantiles
from typing import NamedTuple

from routing_graph.triage.features import Features
from routing_graph.triage.record import Record
from routing_graph.triage.regression import Sparse, chance, fit, rarities, vector

FORMAT = 1
FEWEST = 20


class _Example(NamedTuple):
    features: Features
    strong: float | None
    weak: float | None


def _example(record: Record, features: Features) -> _Example:
    ended = None if record.outcome == "escalated" else float(record.outcome == "success")
    if record.route != "fast":
        return _Example(features, ended, None)
    return _Example(features, ended if record.escalated else None, float(record.sufficed))


@dataclass(frozen=True)
class LearnedScorer:
    """Scores a request by the share of training requests that stood to gain less from the strong model.

    A threshold of 0.4 therefore sends about 40% of similar traffic down the fast route.
    """

    rarity: Sparse = field(repr=False)
    strong: Sparse = field(repr=False)
    weak: Sparse = field(repr=False)
    percentiles: tuple[float, ...] = field(repr=False)

    def __call__(self, text: str, /) -> float:
        row = vector(Features.of(text), self.rarity)
        gain, marks = chance(self.strong, row) - chance(self.weak, row), self.percentiles
        below, above = bisect_left(marks, gain), bisect_right(marks, gain)
        rank = (below + above + 1) / 2
        if below == above and 0 < below < len(marks):
            rank = below + (gain - marks[below - 1]) / (marks[below] - marks[below - 1])
        return rank / (len(marks) + 1)

    @classmethod
    def fit(cls, examples: Iterable[tuple[str, float, float]]) -> "LearnedScorer":
        """Train on (text, strong, weak): each model's result on the text, from 0 (wrong) to 1 (right)."""
        rows = []
        for n, (text, strong, weak) in enumerate(examples):
            if not all(isinstance(result, int | float) and 0 <= result <= 1 for result in (strong, weak)):
                raise ValueError(f"Example {n} has the results {strong!r} and {weak!r}. Give numbers from 0 to 1.")
            rows.append(_Example(Features.of(text), strong, weak))
        return cls._train(rows)

    @classmethod
    def from_records(cls, records: Iterable[Record]) -> "LearnedScorer":
        """Train on experience: the fast route shows the weak side, and the other routes the strong side."""
        return cls._train([_example(record, record.features) for record in records if record.features])

    @classmethod
    def _train(cls, examples: list[_Example]) -> "LearnedScorer":
        count = sum(example.weak is not None for example in examples)
        if count < FEWEST:
            raise ValueError(
                f"Training needs at least {FEWEST} results of the weak model (examples, or fast-route records "
                f"with features) and got {count}. Use the default scorer until there are more."
            )
        rarity = rarities([example.features for example in examples])
        rows = [vector(example.features, rarity) for example in examples]
        # Each side is fitted apart, since a real request shows only one of them.
        strong, strong_chances = fit(rows, [example.strong for example in examples])
        weak, weak_chances = fit(rows, [example.weak for example in examples])
        # A model is overconfident about its own training rows, so the scale comes from left-out predictions.
        gains = [first - second for first, second in zip(strong_chances, weak_chances, strict=True)]
        return cls(rarity, strong, weak, tuple(sorted(quantiles(gains, n=100, method="inclusive"))))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the scorer as JSON."""
        Path(path).write_text(json.dumps({"format": FORMAT, **vars(self)}), encoding="utf-8")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "LearnedScorer":
        """Read a scorer that `save` wrote."""
        try:
            saved = json.loads(Path(path).read_bytes())
            if saved["format"] != FORMAT:
                raise ValueError(f"it has format {saved['format']!r}, and this version reads format {FORMAT}")
            rarity, strong, weak = (
                {int(bucket): float(value) for bucket, value in saved[part].items()}
                for part in ("rarity", "strong", "weak")
            )
            marks = tuple(sorted(map(float, saved["percentiles"])))
            numbers = (*marks, *rarity.values(), *strong.values(), *weak.values())
            if not marks or not all(map(math.isfinite, numbers)) or min(rarity.values()) < 1:
                raise ValueError("its numbers are missing or out of range")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{path} is not a usable scorer ({error}). Train it and save it again.") from error
        return cls(rarity, strong, weak, marks)
