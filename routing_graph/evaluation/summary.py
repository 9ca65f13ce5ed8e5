"""From results to pass rates and costs."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import sqrt
from statistics import NormalDist, median

_Z = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Result:
    task: str
    configuration: str
    thread: str
    passed: bool
    escalated: bool
    usd: float | None
    known_usd: float
    seconds: float


@dataclass(frozen=True)
class Summary:
    configuration: str
    tasks: int
    passed: int
    pass_rate: float
    interval: tuple[float, float]
    usd: float | None
    usd_per_accepted: float | None  # failed attempts are paid for too
    median_seconds: float


def wilson(passed: int, total: int) -> tuple[float, float]:
    """The 95% score interval, which stays honest with few tasks and at 0% or 100%."""
    centre = (passed + _Z**2 / 2) / (total + _Z**2)
    margin = _Z * sqrt(passed * (total - passed) / total + _Z**2 / 4) / (total + _Z**2)
    return max(0, centre - margin), min(1, centre + margin)


def summarize(results: Sequence[Result], names: Sequence[str]) -> list[Summary]:
    """Only tasks that every configuration has finished count, so that the rows can be compared."""
    finished = set.intersection(*({each.task for each in results if each.configuration == name} for name in names))
    return [
        _summary(name, [each for each in results if each.configuration == name and each.task in finished])
        for name in (names if finished else ())
    ]


def _summary(name: str, results: Sequence[Result]) -> Summary:
    total, passed = len(results), sum(each.passed for each in results)
    usd = None if any(each.usd is None for each in results) else sum(each.known_usd for each in results)
    each_accepted = usd / passed if usd is not None and passed else None
    seconds = median(each.seconds for each in results)
    return Summary(name, total, passed, passed / total, wilson(passed, total), usd, each_accepted, seconds)
