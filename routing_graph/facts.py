"""What the runtime knows of work, whatever a worker says of it, in a few lines."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from routing_graph.journal import Checked
from routing_graph.ledger import Ledger
from routing_graph.rules import Rules
from routing_graph.views.framing import quote
from routing_graph.work import Assignment, Evidence

ADVERSE = ("failed", "refused", "denied", "uncertain", "skipped")
LATEST_FAILURES, PATHS = 2, 12


def ranges(calls: Sequence[Evidence]) -> str:
    """Refs in short, as in e1-e4, e7."""
    numbers = [int(evidence.ref[1:]) for evidence in calls]
    runs = [[n for _, n in run] for _, run in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0])]
    parts = [f"e{run[0]}-e{run[-1]}" if len(run) > 1 else f"e{run[0]}" for run in runs]
    return ", ".join(parts if len(parts) <= 24 else [*parts[:4], "…", *parts[-19:]])


def call_line(evidence: Evidence) -> str:
    return f"{evidence.ref} {quote(evidence.call.name, 64)} {quote(evidence.call.args, 100)}: {evidence.result.status}"


def listed(paths: Sequence[str]) -> str:
    unique = list(dict.fromkeys(paths))
    more = f" and {len(unique) - PATHS} more" if len(unique) > PATHS else ""
    return ", ".join(quote(path, 120) for path in unique[:PATHS]) + more


def effects(calls: Sequence[Evidence]) -> Iterator[str]:
    """The tally, and the latest failures in brief."""
    yield from tally(calls)
    for evidence in [e for e in calls if e.result.status in ADVERSE[:-1]][-LATEST_FAILURES:]:
        yield f"{call_line(evidence)}, {quote(evidence.result.text, 200)}"


def tally(calls: Sequence[Evidence]) -> Iterator[str]:
    """The writes, and every call that did not go well."""
    writes = [evidence for evidence in calls if evidence.result.wrote]
    wrote = f"{len(writes)} may have written ({ranges(writes)})" if writes else "none wrote"
    yield f"Calls: {len(calls)}; {wrote}."
    if paths := [path for evidence in writes for path in evidence.result.paths]:
        yield f"Paths changed: {listed(paths)}."
    for status in ADVERSE:
        if adverse := [evidence for evidence in calls if evidence.result.status == status]:
            yield f"{'Not run' if status == 'skipped' else status.capitalize()}: {len(adverse)} ({ranges(adverse)})."
    if answered := [evidence for evidence in calls if evidence.result.status == "answered"]:
        yield f"Not run, because a person answered instead: {len(answered)} ({ranges(answered)})."
    if edited := [evidence for evidence in calls if evidence.call.edited]:
        yield f"Edited by a person: {len(edited)} ({ranges(edited)})."


def outdated(ledger: Ledger, refs: Sequence[str]) -> list[str]:
    cited = (ledger.evidence[ref] for ref in refs)
    stale = [each.ref for each in cited if ledger.writes > each.writes_before + each.result.wrote]
    return [f"A later write may have outdated: {', '.join(stale)}."] if stale else []


def check_line(check: Checked, limit: int) -> str:
    return f"Check {check.name} passed." if check.passed else f"Check {check.name} FAILED: {quote(check.output, limit)}"


def progress(work: Assignment) -> str:
    """The partial state of an assignment that has not returned."""
    lines = [f"{work.id} ({work.desk.profile}) is paused.", *effects(work.calls)]
    lines += [check_line(check, 400) for check in work.checks[-1:]]
    if work.saved:
        lines.append(f"It has an undelivered report: {quote(work.saved.report.get('report', ''), 600)}")
    elif work.desk.turn and work.desk.turn.text:
        lines.append(f"Its last words: {quote(work.desk.turn.text, 400)}")
    return "\n".join(lines)


def recap(work: Assignment) -> str:
    reports = [f"Its report: {quote(delivery.report, 4_000)}" for delivery in work.deliveries]
    return "\n".join([f"The contract of {work.id}: {quote(work.assigned.contract, 4_000)}", *reports])


def standing(ledger: Ledger, rules: Rules) -> str:
    """What the coordinator is responsible for."""
    lines = [f"Mode: {rules.mode(ledger.mode)}."]
    if unit := ledger.unit:
        states = ", ".join(f"{work.id} {work.outcome or work.status}" for work in unit.assignments)
        lines.append(f"Unit {unit.id} is open: {states}.")
        if any(work.status == "outstanding" for work in unit.assignments):
            lines.append("Continue or replace what is paused, or close the unit as cancelled or deferred.")
        if any(work.recovery for work in unit.assignments):
            lines.append("A recovery is paused: resume it with assess, or use cancel-recovery.")
        elif unit.suspended:
            lines.append("Its assessment is suspended: weigh the new input, then assess, delegate or close.")
    return " ".join(lines)
