"""The flat, text-free rows that `SQLSaver` keeps for queries across threads."""

from collections.abc import Iterator, Sequence

from routing_graph import journal as j
from routing_graph.audit import findings
from routing_graph.ledger import Ledger
from routing_graph.work import Assignment, Unit

_CHANGES_A_UNIT = (j.Assigned, j.Bound, j.Moved, j.Delivered, j.Closed, j.Marked)
_NOT_IN_A_CALL_ROW = {
    "desk",
    "view",
    "estimate",
    "shared_estimate",
    "violation",
    "selected",
    "configured",
    "guessed_usd",
}


def rows(ledger: Ledger, events: Sequence[j.Event]) -> Iterator[j.Data]:
    """The rows that these latest events add or change."""
    for event in events:
        if isinstance(event, j.Spent):
            yield _call(ledger, event)
        for finding in findings(ledger, event):
            yield {"kind": "audit", **vars(finding)}
    if any(isinstance(event, _CHANGES_A_UNIT) for event in events):
        marked = {event.unit for event in events if isinstance(event, j.Marked)}
        for unit in ledger.units[-2:] + [unit for unit in ledger.units[:-2] if unit.id in marked]:
            yield _unit(unit)
            yield from (_assignment(unit, work) for work in unit.assignments)


def is_accepted(unit: Unit, work: Assignment) -> bool:
    """A return counts as accepted with its unit, unless it failed and later work had to follow it."""
    return unit.outcome == "accepted" and bool(work.deliveries) and (not work.failed or work is unit.assignments[-1])


def is_verified(unit: Unit) -> bool:
    """Whether the coordinator accepted the unit on checks that the runtime ran, and not on a worker's word."""
    return bool(unit.closed and unit.closed.verified)


def _call(ledger: Ledger, event: j.Spent) -> j.Data:
    work = ledger.assignments.get(event.desk)
    unit = work.assigned.unit if work else next(reversed(ledger.request.units), None)
    values = {key: value for key, value in vars(event).items() if key not in _NOT_IN_A_CALL_ROW}
    return {"kind": "call", **values, "handoff": int(event.handoff), "unit": unit, "assignment": work and work.id}


def _unit(unit: Unit) -> j.Data:
    return {
        "kind": "unit",
        "id": unit.opened.id,
        "unit": unit.id,
        "at": unit.opened.at,
        "outcome": unit.outcome,
        "completion": unit.completion,
        "verified": int(is_verified(unit)),
    }


def _assignment(unit: Unit, work: Assignment) -> j.Data:
    runtime = work.desk.binding and work.desk.binding.runtime
    return {
        "kind": "assignment",
        "id": work.assigned.id,
        "assignment": work.id,
        "unit": unit.id,
        "at": work.assigned.at,
        "worker": work.desk.profile,
        "task_class": work.desk.model.task_class,
        "model": f"{work.desk.model.key}@{runtime}" if runtime else work.desk.model.key,
        "status": work.status,
        "outcome": work.outcome,
        "trust": work.trust,
        "accepted": int(is_accepted(unit, work)),
    }
