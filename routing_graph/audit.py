"""Which model was wanted, bound, called and heard from, and where these differ."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from routing_graph import journal as j
from routing_graph.ledger import Ledger
from routing_graph.policy import same_model


@dataclass(frozen=True)
class Finding:
    id: str
    at: float
    finding: Literal["decision", "fallback", "escalation", "substitution", "violation"]
    unit: str | None
    assignment: str | None
    profile: str
    task_class: str
    cause: str
    selected: str | None = None
    configured: str | None = None
    dispatched: str | None = None
    observed: str | None = None


def findings(ledger: Ledger, event: j.Event) -> Iterator[Finding]:
    work = ledger.assignments.get(event.desk)
    unit, assignment = (work.assigned.unit, work.id) if work else (None, None)
    match event:
        case j.Bound():
            record = event.record
            kind = "escalation" if event.cause == "must-stay" else event.cause
            key = f"{record['chosen_plugin_id']}:{record['model']}"
            yield Finding(
                event.id,
                event.at,
                kind,
                unit,
                assignment,
                event.profile,
                record["task_class"],
                record["reason"],
                event.selected,
                key,
            )
        case j.Spent():
            models = (event.selected, event.configured, event.dispatched, event.observed)
            found = Finding(
                event.id, event.at, "substitution", unit, assignment, event.profile, event.task_class, "", *models
            )
            if not same_model(event.configured.partition("#")[0], event.dispatched):
                yield replace(found, cause="Middleware dispatched another model.")
            elif event.observed and not same_model(event.dispatched, event.observed):
                yield replace(found, cause="Another model answered.")
            if event.violation:
                yield replace(
                    found, id=f"{event.id}v", finding="violation", cause="Must-stay work left the primary model."
                )
        case j.Result() if work and event.strayed:
            cause = "A call wrote outside the contract's ownership."
            yield Finding(
                event.id, event.at, "violation", unit, assignment, work.desk.profile, work.contract.task_class, cause
            )
