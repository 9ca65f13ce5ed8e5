"""A scorer that learns where the strong model does better than the weak one."""

import json
import math
import random
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from statistics import fmean, quantiles
from typing import NamedTuple

from routing_graph.triage.features import BUCKETS, Features
from routing_graph.triage.record import Record

FORMAT = 1
FEWEST = 20
_PENALTY = 5.0
_PASSES = 6
_FOLDS = 3
_LENGTH = BUCKETS  # the length's weight sits just past the hashes'

Weights = Mapping[int, float]


class _Example(NamedTuple):
    features: Features
    strong: float | None
    weak: float | None


def _scales(features: Features) -> tuple[float, float]:
    """The value of each hash, which gives the hashes unit length, and of the log length, centred on a paragraph."""
    return 1 / math.sqrt(len(features.hashes) or 1), (math.log1p(features.length) - 5.5) / 4


def _predict(weights: Weights, features: Features) -> float:
    each, length = _scales(features)
    get = weights.get
    return each * sum([get(bucket, 0.0) for bucket in features.hashes]) + length * get(_LENGTH, 0.0)


def _ridge(rows: list[tuple[Features, float]]) -> Weights:
    """Ridge regression by dual coordinate descent, which has no learning rate and settles in a few passes."""
    weights: dict[int, float] = defaultdict(float)
    mean = fmean(target for _, target in rows) if rows else 0.0
    duals = [0.0] * len(rows)
    shuffler = random.Random(0)
    for _ in range(_PASSES):
        for n in shuffler.sample(range(len(rows)), len(rows)):
            features, target = rows[n]
            each, length = _scales(features)
            step = (target - mean - _predict(weights, features) - _PENALTY * duals[n]) / (1 + length**2 + _PENALTY)
            duals[n] += step
            weights[_LENGTH] += step * length
            for bucket in features.hashes:
                weights[bucket] += step * each
    return weights


def _gain(examples: Sequence[_Example]) -> Weights:
    """Weights for strong minus weak. Each side is fitted apart, since a real request shows only one of them."""
    strong = _ridge([(features, strong) for features, strong, _ in examples if strong is not None])
    weak = _ridge([(features, weak) for features, _, weak in examples if weak is not None])
    return {n: round(strong.get(n, 0.0) - weak.get(n, 0.0), 7) for n in sorted({*strong, *weak})}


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

    weights: Weights = field(repr=False)
    percentiles: tuple[float, ...] = field(repr=False)

    def __call__(self, text: str, /) -> float:
        gain, marks = _predict(self.weights, Features.of(text)), self.percentiles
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
        weak = sum(example.weak is not None for example in examples)
        if weak < FEWEST:
            raise ValueError(
                f"Training needs at least {FEWEST} results of the weak model (examples, or fast-route records "
                f"with features) and got {weak}. Use the default scorer until there are more."
            )
        # A model is overconfident about its own training rows, so the scale comes from held-out predictions.
        random.Random(0).shuffle(examples)
        held_out = []
        for fold in range(_FOLDS):
            weights = _gain([example for n, example in enumerate(examples) if n % _FOLDS != fold])
            held_out += [_predict(weights, example.features) for example in examples[fold::_FOLDS]]
        return cls(_gain(examples), tuple(sorted(quantiles(held_out, n=100, method="inclusive"))))

    def save(self, path: str | PathLike[str]) -> None:
        """Write the scorer as JSON."""
        saved = {"format": FORMAT, "percentiles": self.percentiles, "weights": self.weights}
        Path(path).write_text(json.dumps(saved), encoding="utf-8")

    @classmethod
    def load(cls, path: str | PathLike[str]) -> "LearnedScorer":
        """Read a scorer that `save` wrote."""
        try:
            saved = json.loads(Path(path).read_bytes())
            if saved["format"] != FORMAT:
                raise ValueError(f"it has format {saved['format']!r}, and this version reads format {FORMAT}")
            weights = {int(bucket): float(weight) for bucket, weight in saved["weights"].items()}
            marks = tuple(sorted(map(float, saved["percentiles"])))
            if not marks or not all(map(math.isfinite, (*marks, *weights.values()))):
                raise ValueError("its numbers are missing or not finite")
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"{path} is not a usable scorer ({error}). Train it and save it again.") from error
        return cls(weights, marks)
