"""A thread's work and its cost, read from the journal."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from routing_graph import journal as j
from routing_graph.audit import Finding, findings
from routing_graph.ledger import Ledger
from routing_graph.metrics import Metrics, Spend, measure
from routing_graph.policy import RoutingRecord
from routing_graph.rows import is_accepted, is_verified
from routing_graph.work import Assignment, Evidence, Unit


@dataclass(frozen=True)
class ToolResult:
    ref: str
    profile: str
    tool: str
    args: dict[str, Any]
    status: j.Status
    text: str
    wrote: bool
    paths: tuple[str, ...]
    artifact: Any
    seen: bool  # the coordinator was shown the original


@dataclass(frozen=True)
class Execution:
    """One model response, and the results of its task calls."""

    at: float
    profile: str
    assignment: str | None
    model: str
    text: str
    results: tuple[ToolResult, ...]
    spend: Spend


@dataclass(frozen=True)
class AssignmentLineage:
    id: str
    worker: str
    status: str
    outcome: str | None
    contract: dict[str, Any]
    report: dict[str, Any] | None
    supplements: tuple[dict[str, Any], ...]
    evidence: tuple[ToolResult, ...]
    checks: tuple[j.Checked, ...]
    trust: str | None
    flags: tuple[str, ...]
    record: RoutingRecord
    executions: tuple[Execution, ...]
    spend: Spend

    @property
    def usd(self) -> float | None:
        return self.spend.usd


@dataclass(frozen=True)
class UnitLineage:
    id: str
    outcome: str  # open, accepted, cancelled or deferred
    completion: j.Completion
    assessment: str
    reason: str
    effects: str
    assignments: tuple[AssignmentLineage, ...]


@dataclass(frozen=True)
class Lineage:
    units: tuple[UnitLineage, ...]
    executions: tuple[Execution, ...]
    spend: Spend
    by_profile: Mapping[str, Spend]
    audit: tuple[Finding, ...]
    metrics: Metrics
    held: str | None

    @property
    def usd(self) -> float | None:
        """None if any call's price is unknown. `spend.known_usd` sums the others."""
        return self.spend.usd

    @property
    def estimated_unrouted_usd(self) -> float | None:
        """An estimate of the same work on the coordinator's model alone, with caching."""
        return self.spend.estimated_unrouted_usd


def lineage(values: Mapping[str, Any]) -> Lineage:
    """Takes `graph.get_state(config).values`."""
    if not isinstance(values, Mapping) or (values.get("messages") and "journal" not in values):
        raise ValueError("lineage() reads the journal. Pass graph.get_state(config).values, not a run's output.")
    ledger = Ledger(values.get("journal", ()))
    events = [event for event, _ in ledger.history]
    spent = [event for event in events if isinstance(event, j.Spent)]
    seen = set(_seen(ledger))
    results = {ref: _result(evidence, ref in seen) for ref, evidence in ledger.evidence.items()}
    executions = _executions(ledger, results)
    runs, bills = _by(executions, "assignment"), _by(spent, "desk")

    def assignment(work: Assignment) -> AssignmentLineage:
        return AssignmentLineage(
            id=work.id,
            worker=work.desk.profile,
            status=work.status,
            outcome=work.outcome,
            contract=work.assigned.contract,
            report=next((each.report for each in (*work.deliveries, work.saved) if each), None),
            supplements=tuple(delivery.report for delivery in work.deliveries[1:]),
            evidence=tuple(results[ref] for delivery in work.deliveries for ref in delivery.refs),
            checks=tuple(work.checks),
            trust=work.trust,
            flags=tuple(work.deliveries[-1].flags if work.deliveries else ()),
            record=work.desk.model,
            executions=tuple(runs.get(work.id, ())),
            spend=Spend.of(bills.get(work.id, ())),
        )

    def unit(of: Unit) -> UnitLineage:
        said = (of.closed.assessment, of.closed.reason, of.closed.effects) if of.closed else ("", "", "")
        return UnitLineage(of.id, of.outcome, of.completion, *said, tuple(map(assignment, of.assignments)))

    accepted = [each for each in ledger.units if each.outcome == "accepted"]
    returns = [is_accepted(each, work) for each in ledger.units for work in each.assignments if work.deliveries]
    return Lineage(
        units=tuple(map(unit, ledger.units)),
        executions=tuple(executions),
        spend=Spend.of(spent),
        by_profile={profile: Spend.of(calls) for profile, calls in _by(spent, "profile").items()},
        audit=tuple(finding for event in events for finding in findings(ledger, event)),
        metrics=measure(spent, len(accepted), sum(map(is_verified, accepted)), len(returns), sum(returns)),
        held=ledger.held,
    )


def _seen(ledger: Ledger) -> Iterator[str]:
    for event, _ in ledger.history:
        if isinstance(event, j.Result):
            yield from event.shows
        elif isinstance(event, j.Delivered) and not event.unseen:
            yield from event.refs
            yield from (each.ref for each in ledger.assignments[event.assignment].calls if not event.projected)


def _result(evidence: Evidence, seen: bool) -> ToolResult:
    call, result = evidence.call, evidence.result
    seen = seen or result.desk == j.COORDINATOR
    return ToolResult(
        evidence.ref,
        evidence.profile,
        call.name,
        call.args,
        result.status,
        result.text,
        result.wrote,
        tuple(result.paths),
        result.artifact,
        seen,
    )


def _executions(ledger: Ledger, results: Mapping[str, ToolResult]) -> list[Execution]:
    by_call = {evidence.call.id: results[ref] for ref, evidence in ledger.evidence.items()}
    executions = []
    bills: dict[str, list[j.Spent]] = {}
    for event, _ in ledger.history:
        if isinstance(event, j.Spent) and event.purpose == "turn":
            bills.setdefault(event.desk, []).append(event)
        elif isinstance(event, j.Turn):
            profile, _, model = event.view.split("/", 2)
            calls = tuple(by_call[call["id"]] for call in event.message["tool_calls"] if call["id"] in by_call)
            work = event.desk if event.desk in ledger.assignments else None
            executions.append(
                Execution(event.at, profile, work, model, event.text, calls, Spend.of(bills.pop(event.desk, ())))
            )
    return executions


def _by(items: Any, attribute: str) -> dict[str, list[Any]]:
    groups: dict[str, list[Any]] = {}
    for item in items:
        groups.setdefault(getattr(item, attribute), []).append(item)
    return groups
