"""Spend, metrics and the audit across threads, summed in SQL from the saver's views.

Each function reads a view once, whatever it groups by, and loads no checkpoint. Days are UTC days.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, fields
from datetime import UTC, date, datetime, time, timedelta
from typing import Any, TypeVar

import sqlalchemy as sa

from routing_graph.metrics import Metrics, Spend, Totals
from routing_graph.policy import same_model
from routing_graph.policy.task_classes import BUILT_IN, BUILT_IN_SPELLINGS, fold
from routing_graph.profiles import choose

K = TypeVar("K")

KINDS = ("decision", "fallback", "escalation", "substitution", "violation")
EXCEPTIONS = KINDS[1:]

_TOKENS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
_SUMMED = (*_TOKENS, "new_tokens", "shared_tokens", "usd", "baseline_usd")


@dataclass(frozen=True)
class Costs:
    spend: Spend
    by_profile: dict[str, Spend]
    by_model: dict[str, Spend]
    by_day: dict[date, Spend]
    by_day_and_profile: dict[tuple[date, str], Spend]
    metrics: Metrics


@dataclass(frozen=True)
class AuditRow:
    thread_id: str
    at: datetime
    finding: str
    unit: str | None
    assignment: str | None
    profile: str
    task_class: str
    cause: str
    selected: str | None
    configured: str | None
    dispatched: str | None
    observed: str | None


@dataclass(frozen=True)
class Realised:
    """The model that was called, and the one that the responses named, if they named any."""

    profile: str
    dispatched: str
    observed: str | None
    calls: int

    @property
    def substituted(self) -> bool:
        return self.observed is not None and not same_model(self.dispatched, self.observed)


@dataclass(frozen=True)
class Record:
    """How a model's assignments ended. A local model is named model@runtime, so a new runtime starts afresh."""

    model: str
    assignments: int
    returns: int
    completed: int
    accepted: int


def _view(name: str, *columns: str) -> sa.TableClause:
    return sa.table(name, *map(sa.column, dict.fromkeys(("thread_id", "at", *columns))))


_calls = _view("rg_calls", "profile", "task_class", "dispatched", "observed", "handoff", *_SUMMED)
_units = _view("rg_units", "outcome", "verified")
_assignments = _view("rg_assignments", "task_class", "model", "outcome", "accepted")
_audit = _view("rg_audit", "id", *(field.name for field in fields(AuditRow)))


def costs(engine: sa.Engine, *, thread: str | None = None, since: date | None = None) -> Costs:
    """Spend and the efficiency metrics. A sum is None if any call in it has no price."""
    c = _calls.c
    day = sa.cast(c.at / 86_400, sa.Integer) if engine.name == "sqlite" else sa.func.floor(c.at / 86_400)
    keys = (day.label("day"), c.profile, c.dispatched, c.observed, c.handoff)
    grouped = sa.select(
        *keys,
        sa.func.count().label("calls"),
        sa.func.count(c.usd).label("priced"),
        sa.func.count(c.baseline_usd).label("estimated"),
        *(sa.func.coalesce(sa.func.sum(c[name]), 0).label(name) for name in _SUMMED),
    ).group_by(*(sa.literal_column(key.name) for key in keys))
    groups = _fetch(engine, grouped, _calls, thread, since)
    accepted = sa.select(sa.func.count(), _sum(_units.c.verified)).where(_units.c.outcome == "accepted")
    [(accepted_units, verified_units)] = _fetch(engine, accepted, _units, thread, since)
    records, spend = track_record(engine, thread=thread, since=since), _spend(groups)
    totals = Totals(
        usd=spend.usd,
        handoff_usd=_spend([group for group in groups if group.handoff]).usd,
        tokens=spend.input_tokens + spend.output_tokens,
        new_tokens=sum(int(group.new_tokens) for group in groups),
        shared_tokens=sum(int(group.shared_tokens) for group in groups),
        accepted_units=accepted_units,
        verified_units=verified_units,
        returns=sum(record.returns for record in records),
        accepted_returns=sum(record.accepted for record in records),
    )
    return Costs(
        spend=spend,
        by_profile=_split(groups, lambda group: group.profile),
        by_model=_split(groups, _billed_model),
        by_day=_split(groups, _day),
        by_day_and_profile=_split(groups, lambda group: (_day(group), group.profile)),
        metrics=Metrics.of(totals),
    )


def cache_share(spend: Spend) -> float | None:
    """The share of input tokens that were read from a provider's cache."""
    return spend.cache_read_tokens / spend.input_tokens if spend.input_tokens else None


def findings(
    engine: sa.Engine,
    *,
    thread: str | None = None,
    task_class: str | None = None,
    kinds: Collection[str] = KINDS,
    since: date | None = None,
    limit: int | None = 50,
    offset: int = 0,
) -> list[AuditRow]:
    """Routing decisions and what departed from them, newest first."""
    kinds = [kinds] if isinstance(kinds, str) else list(kinds)
    for kind in kinds:
        choose("kind of finding", kind, KINDS)
    if offset < 0 or (limit is not None and limit < 0):
        raise ValueError("limit and offset cannot be negative.")
    c = _audit.c
    query = sa.select(*(c[field.name] for field in fields(AuditRow))).where(c.finding.in_(kinds))
    query = query.order_by(c.at.desc(), c.id).limit(limit).offset(offset or None)
    return [
        AuditRow(row.thread_id, datetime.fromtimestamp(row.at, UTC), *row[2:])
        for row in _fetch(engine, query, _audit, thread, since, task_class)
    ]


def finding_counts(
    engine: sa.Engine, *, thread: str | None = None, since: date | None = None
) -> Counter[tuple[str, str]]:
    """How many findings there are of each task class and kind."""
    keys = (_audit.c.task_class, _audit.c.finding)
    rows = _fetch(engine, sa.select(*keys, sa.func.count()).group_by(*keys), _audit, thread, since)
    return Counter({(task_class, kind): count for task_class, kind, count in rows})


def realised_models(
    engine: sa.Engine, *, thread: str | None = None, task_class: str | None = None, since: date | None = None
) -> list[Realised]:
    """Which models really answered for each profile."""
    keys = (_calls.c.profile, _calls.c.dispatched, _calls.c.observed)
    rows = _fetch(engine, sa.select(*keys, sa.func.count()).group_by(*keys), _calls, thread, since, task_class)
    found = (Realised(*row) for row in rows)
    return sorted(found, key=lambda each: (each.profile, -each.calls, each.dispatched, each.observed or ""))


def track_record(
    engine: sa.Engine, *, thread: str | None = None, task_class: str | None = None, since: date | None = None
) -> list[Record]:
    """Assignments by the model that they were last bound to, the most used model first."""
    c = _assignments.c
    completed = sa.func.count(sa.case((c.outcome == "completed", 1)))
    query = sa.select(c.model, sa.func.count(), sa.func.count(c.outcome), completed, _sum(c.accepted)).group_by(c.model)
    found = (Record(*row) for row in _fetch(engine, query, _assignments, thread, since, task_class))
    return sorted(found, key=lambda record: (-record.assignments, record.model))


def _fetch(
    engine: sa.Engine,
    query: "sa.Select[*tuple[Any, ...]]",
    view: sa.TableClause,
    thread: str | None,
    since: date | None,
    task_class: str | None = None,
) -> Sequence[Any]:
    if thread is not None:
        query = query.where(view.c.thread_id == str(thread))
    if since is not None:
        query = query.where(view.c.at >= datetime.combine(since, time(), UTC).timestamp())
    if task_class is not None:
        query = query.where(view.c.task_class == _recorded_class(engine, task_class))
    with engine.connect() as connection:
        return connection.execute(query).all()


def _recorded_class(engine: sa.Engine, name: str) -> str:
    """The class as the rows spell it. A mistyped one is refused, since an empty audit would look like a clean one."""
    if built_in := BUILT_IN_SPELLINGS.get(fold(name)):
        return built_in
    recorded = {fold(task_class): task_class for task_class, _ in finding_counts(engine)}
    if fold(name) not in recorded:
        choose("task class", name, sorted({*BUILT_IN, *recorded.values()}))
    return recorded[fold(name)]


def _sum(column: sa.ColumnElement[Any]) -> sa.ColumnElement[int]:
    return sa.cast(sa.func.coalesce(sa.func.sum(column), 0), sa.BigInteger)


def _spend(groups: Sequence[Any]) -> Spend:
    known = sum(float(group.usd) for group in groups)
    estimate = sum(float(group.baseline_usd) for group in groups)
    return Spend(
        calls=sum(group.calls for group in groups),
        **{name: sum(int(getattr(group, name)) for group in groups) for name in _TOKENS},
        usd=known if all(group.priced == group.calls for group in groups) else None,
        known_usd=known,
        estimated_unrouted_usd=estimate if all(group.estimated == group.calls for group in groups) else None,
    )


def _split(groups: Sequence[Any], key: Callable[[Any], K]) -> dict[K, Spend]:
    parts: dict[Any, list[Any]] = defaultdict(list)
    for group in groups:
        parts[key(group)].append(group)
    return {name: _spend(parts[name]) for name in sorted(parts)}


def _day(group: Any) -> date:
    return date(1970, 1, 1) + timedelta(int(group.day))


def _billed_model(group: Any) -> str:
    """A substitute is priced as what it is, so its spend goes under its own name."""
    model = Realised(group.profile, group.dispatched, group.observed, group.calls)
    return str(model.observed) if model.substituted else model.dispatched
