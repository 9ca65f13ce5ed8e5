"""Logistic regression on hashed features, in plain Python."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from routing_graph.triage.features import BUCKETS, Features

Sparse = Mapping[int, float]

_LENGTH, _BIAS, _RARE = BUCKETS, BUCKETS + 1, BUCKETS + 2  # places just past the hashes'
_PASSES = 6


def rarities(texts: Sequence[Features]) -> Sparse:
    """Each hash's inverse document frequency. One that a single text holds predicts nothing, and is left out."""
    counts = Counter(bucket for features in texts for bucket in features.hashes)
    shared = {bucket: count for bucket, count in counts.items() if count > 1} | {_RARE: 1}
    return {bucket: round(1 + math.log((1 + len(texts)) / (1 + count)), 3) for bucket, count in shared.items()}


def vector(features: Features, rarity: Sparse) -> Sparse:
    """The hashes, weighted by rarity to unit length, and the log length, centred on a paragraph."""
    known = {bucket: rarity[bucket] for bucket in features.hashes if bucket in rarity}
    unknown = len(features.hashes) - len(known)
    norm = math.hypot(*known.values(), math.sqrt(unknown) * rarity.get(_RARE, 1.0))
    return {bucket: value / norm for bucket, value in known.items()} | {
        _LENGTH: (math.log1p(features.length) - 5.5) / 4
    }


def chance(weights: Sparse, row: Sparse, shift: float = 0.0) -> float:
    get = weights.get
    odds = get(_BIAS, 0.0) + shift + sum([get(bucket, 0.0) * value for bucket, value in row.items()])
    return (1 + math.tanh(odds / 2)) / 2


def fit(rows: Sequence[Sparse], targets: Sequence[float | None]) -> tuple[Sparse, list[float]]:
    """The weights, and each row's chance as if that row had been left out. A target of None is unknown.

    Dual coordinate ascent has no learning rate, and settles in a few passes.
    """
    known = {n: target for n, target in enumerate(targets) if target is not None}
    wins = sum(known.values())
    weights: dict[int, float] = defaultdict(float, {_BIAS: math.log((wins + 1) / (len(known) - wins + 1))})
    pulls = [0.0] * len(rows)
    shuffler = random.Random(0)
    for _ in range(_PASSES):
        for n in shuffler.sample(list(known), len(known)):
            step = (known[n] - chance(weights, rows[n]) - pulls[n]) / (1 + math.hypot(*rows[n].values()) ** 2 / 4)
            pulls[n] += step
            for bucket, value in rows[n].items():
                weights[bucket] += step * value

    # A row's own pull is taken back, except where the other rows would make up for it.
    held: dict[int, float] = defaultdict(float)
    for n in known:
        for bucket, value in rows[n].items():
            held[bucket] += value**2 / 4
    left_out = [
        chance(weights, row, -pull * sum(x**2 / (1 + held[bucket] - x**2 / 4) for bucket, x in row.items()))
        for row, pull in zip(rows, pulls, strict=True)
    ]
    return {bucket: round(weight, 6) for bucket, weight in weights.items()}, left_out
