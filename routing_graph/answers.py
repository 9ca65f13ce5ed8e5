"""Every answer leaves through here, so that none can hide unaccepted or failing work."""

from collections.abc import Iterator
from uuid import uuid4

from routing_graph import journal as j
from routing_graph.arrivals import interrupt
from routing_graph.conversation import digest
from routing_graph.facts import check_line, tally
from routing_graph.journal import Event, Events
from routing_graph.ledger import Ledger
from routing_graph.protocol.units import unsettled_checks
from routing_graph.rules import Rules
from routing_graph.steps import Assess


def send(ledger: Ledger, rules: Rules, draft: j.Drafted) -> Events | Assess:
    if draft.by in ("coordinator", "tool") and not ledger.held and _wrote_itself(ledger):
        missing, failed = unsettled_checks(ledger, rules)
        if missing and not failed:
            return Assess(ledger.coordinator, missing)
        if failed and ledger.coordinator.attempts + 1 < rules.limits.attempts:
            text = f"Your answer was not sent. {check_line(failed, 4_000)} Fix it, or tell the user that it fails."
            return [j.Bounced(check=failed.name), j.Note(text=text)]
    note = "" if ledger.held or draft.by == "shortcut" else _note(ledger)
    text = j.plain(f"{draft.text}\n\n[routing-graph: {note}]" if note else draft.text)
    # A client that has streamed the text knows it by its id, and must not be sent it twice.
    streamed = draft.message if not note and draft.message not in ledger.seen else None
    return [
        j.Answered(
            desk=draft.desk,
            message=streamed or str(uuid4()),
            digest=digest("ai", text),
            text=text,
            by=draft.by,
            note=note,
            completion=_completion(ledger, rules, draft),
            unit=next(reversed(ledger.request.units), None),
            structured=draft.structured,
        )
    ]


def stop(ledger: Ledger, rules: Rules, why: str) -> Iterator[Event]:
    """The runtime ends the request itself, and says how far the work got."""
    yield from interrupt(ledger, rules, "the run stopped")
    lines = [why]
    for work in ledger.request.assignments[-1:]:
        lines += [f"The {work.desk.profile}'s last report: {d.report['report']}" for d in work.deliveries[-1:]]
    calls = [evidence for evidence in ledger.evidence.values() if evidence.result.at >= ledger.request.began.at]
    if any(evidence.result.wrote for evidence in calls):
        lines += tally(calls)
    yield j.Drafted(text="\n".join(lines), by="runtime")


def _wrote_itself(ledger: Ledger) -> bool:
    own = [each for each in ledger.unit.writes if each.result.desk == j.COORDINATOR] if ledger.unit else []
    return bool(ledger.loose_writes) or any(each.result.at >= ledger.request.began.at for each in own)


def _note(ledger: Ledger) -> str:
    request, faults = ledger.request, []
    if ledger.unit and (ledger.unit.id in request.units or ledger.unit.writes):
        faults.append(f"the work of unit {ledger.unit.id} has not been accepted")
    faults += [
        f"unit {unit.id} was {unit.closed.outcome}, not accepted, and its changes remain"
        for unit in request.units.values()
        if unit.closed and unit.closed.outcome != "accepted" and unit.writes
    ]
    faults += [
        f"check {name} fails{', waived by a person' if name in request.waived else ''}"
        for name, (check, _) in request.checks.items()
        if not check.passed
    ]
    return "; ".join(faults)


def _completion(ledger: Ledger, rules: Rules, draft: j.Drafted) -> j.Completion:
    request = ledger.request
    failing = any(not check.passed and name not in request.waived for name, (check, _) in request.checks.items())
    if ledger.held or ledger.unit or failing or draft.by not in rules.profiles:
        return "candidate"
    if ledger.loose_writes:
        return "machine-validated" if rules.checks and all(map(ledger.passed, rules.checks)) else "candidate"
    return next(reversed(request.units.values())).completion if request.units else "candidate"
