"""Sums of model calls, and the efficiency metrics. What is unknown is None, never zero."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from routing_graph.journal import Spent


@dataclass(frozen=True)
class Spend:
    calls: int
    input_tokens: int
    cache_read_tokens: int
    cache_write_tokens: int
    output_tokens: int
    usd: float | None
    known_usd: float
    estimated_unrouted_usd: float | None

    @classmethod
    def of(cls, calls: Sequence[Spent]) -> "Spend":
        return cls(
            calls=len(calls),
            input_tokens=sum(call.input_tokens for call in calls),
            cache_read_tokens=sum(call.cache_read_tokens for call in calls),
            cache_write_tokens=sum(call.cache_write_tokens for call in calls),
            output_tokens=sum(call.output_tokens for call in calls),
            usd=_total(call.usd for call in calls),
            known_usd=sum(call.usd or 0 for call in calls),
            estimated_unrouted_usd=_total(call.baseline_usd for call in calls),
        )


@dataclass(frozen=True)
class Totals:
    """What the metrics are made from, whether it was summed over a journal or in SQL."""

    usd: float | None
    handoff_usd: float | None
    tokens: int
    new_tokens: int
    shared_tokens: int
    accepted_units: int
    verified_units: int
    returns: int
    accepted_returns: int


@dataclass(frozen=True)
class Metrics:
    usd_per_accepted: float | None
    tokens_per_accepted: float | None
    shared_context: float | None
    handoff_spend: float | None
    returns_accepted: float | None
    independently_verified: float | None

    @classmethod
    def of(cls, totals: Totals) -> "Metrics":
        return cls(
            usd_per_accepted=_ratio(totals.usd, totals.accepted_units),
            tokens_per_accepted=_ratio(totals.tokens, totals.accepted_units),
            shared_context=_ratio(totals.shared_tokens, totals.new_tokens),
            handoff_spend=_ratio(totals.handoff_usd, totals.usd),
            returns_accepted=_ratio(totals.accepted_returns, totals.returns),
            independently_verified=_ratio(totals.verified_units, totals.accepted_units),
        )


def measure(calls: Sequence[Spent], accepted: int, verified: int, returns: int, accepted_returns: int) -> Metrics:
    totals = Totals(
        usd=_total(call.usd for call in calls),
        handoff_usd=_total(call.usd for call in calls if call.handoff),
        tokens=sum(call.input_tokens + call.output_tokens for call in calls),
        new_tokens=sum(call.new_tokens for call in calls),
        shared_tokens=sum(call.shared_tokens for call in calls),
        accepted_units=accepted,
        verified_units=verified,
        returns=returns,
        accepted_returns=accepted_returns,
    )
    return Metrics.of(totals)


def _total(amounts: Iterable[float | None]) -> float | None:
    listed = list(amounts)
    return None if None in listed else sum(amount or 0 for amount in listed)


def _ratio(part: float | None, whole: float | None) -> float | None:
    return None if part is None or not whole else part / whole
