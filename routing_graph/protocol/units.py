"""The coordinator judges a unit: it inspects, recovers evidence and closes."""

import json

from routing_graph import journal as j
from routing_graph.facts import call_line, check_line, effects, listed, outdated, standing
from routing_graph.journal import Event
from routing_graph.ledger import Ledger
from routing_graph.pauses import waiver
from routing_graph.protocol.delegation import reminder
from routing_graph.protocol.operations import REQUEST, Judge, Read
from routing_graph.protocol.results import Refusal, receipt, require
from routing_graph.protocol.returns import require_alone
from routing_graph.rules import Rules
from routing_graph.steps import Assess
from routing_graph.views.framing import fields, page, quote
from routing_graph.work import Assignment, Call, Desk, Unit

PAGE = 8_000


def judge(ledger: Ledger, rules: Rules, desk: Desk, call: Call, asked: Judge) -> list[Event] | Assess:
    if asked.operation == "inspect":
        return [receipt(desk, call, page(_inspect(ledger, rules, asked.assignment), asked.offset, PAGE))]
    if asked.operation == "recover":
        return _recover(ledger, rules, desk, call, asked)
    unit = _open_unit(ledger)
    if asked.operation == "close":
        return _close(ledger, rules, unit, call, asked)
    recovering = [work for work in unit.assignments if work.recovery and work.phase == "idle"]
    if asked.operation == "cancel-recovery":
        require(recovering, "No recovery is paused.")
        ended = [j.Recovery(desk=work.id, question=None) for work in recovering]
        return [*ended, receipt(desk, call, "The recovery is cancelled. The return stands.")]
    require(unit.suspended, "No assessment is suspended. Go on with it.")
    events: list[Event] = [j.Reassessed()]
    for work in recovering:
        events += [j.Moved(desk=work.id, to="continued"), *reminder(ledger, work)]
        events.append(j.Note(desk=work.id, text="Go on with the recovery."))
    return [*events, receipt(desk, call, f"The assessment of {unit.id} is resumed.", handoff=bool(recovering))]


def read(ledger: Ledger, rules: Rules, desk: Desk, call: Call, asked: Read) -> list[Event]:
    work, size = ledger.assignments.get(desk.id), min(PAGE, rules.limits.result_chars)
    if asked.ref == REQUEST and rules.converses(desk, work):
        return [receipt(desk, call, page(ledger.request.text, asked.offset, size))]
    require(asked.ref in ledger.evidence, f"There is no result {quote(asked.ref)}. Use a ref such as e12.")
    result = ledger.evidence[asked.ref].result
    if desk.id == j.COORDINATOR and result.desk != desk.id:
        require(
            _in_view(ledger, rules, asked.ref), f"{asked.ref} is not in your view. Fetch it with routing_unit recover."
        )
    if work and rules.is_alone(desk.model):
        require(result.desk in ledger.assignments, f"{asked.ref} is not a worker's result, so you cannot read it.")
    return [receipt(desk, call, page(result.text, asked.offset, size))]


def unsettled_checks(ledger: Ledger, rules: Rules) -> tuple[tuple[str, ...], j.Checked | None]:
    """The checks that have not passed since the last write, and the one of them that failed in this turn."""
    waived = {name for name, writes in ledger.request.waived.items() if writes == ledger.writes}
    missing = tuple(name for name in rules.checks if not ledger.passed(name) and name not in waived)
    return missing, next(
        (check for check in ledger.coordinator.checks if check.name in missing and not check.passed), None
    )


def _open_unit(ledger: Ledger) -> Unit:
    if not ledger.unit:
        raise Refusal("No unit is open. Delegate work, or answer the user in plain text.")
    return ledger.unit


def _close(ledger: Ledger, rules: Rules, unit: Unit, call: Call, asked: Judge) -> list[Event] | Assess:
    desk = ledger.coordinator
    require_alone(rules, desk, "close")
    if asked.outcome is None:
        raise Refusal("Set outcome to accepted, cancelled or deferred.")
    if asked.outcome == "accepted":
        _require_acceptable(ledger, unit, asked)
        missing, failed = unsettled_checks(ledger, rules) if unit.writes or _failing(unit) else ((), None)
        if failed:
            answer = ledger.request.decisions.get(f"waive {failed.name}", {})
            require(
                answer.get("type") != "reject", f"A person refused to waive {failed.name}. Repair, defer or cancel."
            )
            require(
                failed.name in asked.waive and asked.reason,
                f"{check_line(failed, 2_000)} Delegate a repair, or close as deferred or cancelled, "
                "or ask a person for a waiver by closing with waive and reason.",
            )
            return [waiver(failed, asked.reason)]
        if missing:
            return Assess(desk, missing)
    else:
        require(asked.reason or asked.assessment, f"Give the reason why the unit is {asked.outcome}.")
    left = "" if asked.outcome == "accepted" else " ".join(effects([e for w in unit.assignments for e in w.calls]))
    events: list[Event] = [
        j.Recovery(desk=work.id, question=None)
        if work.recovery
        else j.Moved(desk=work.id, to="superseded", reason=f"The unit was {asked.outcome}.")
        for work in ledger.unfinished
    ]
    completion: j.Completion = "reviewed" if asked.outcome == "accepted" else "candidate"
    verified = completion == "reviewed" and bool(rules.checks) and all(map(ledger.passed, rules.checks))
    events.append(
        j.Closed(
            verified=verified,
            outcome=asked.outcome,
            assessment=asked.assessment,
            reason=asked.reason,
            effects=left,
            completion=completion,
        )
    )
    text = f"{unit.id} is {asked.outcome}. {left}".strip()
    if asked.reply.strip() and not rules.outputs:
        return [
            *events,
            receipt(desk, call, f"{text} Your reply goes to the user.", handoff=True),
            j.Drafted(text=asked.reply),
        ]
    return [*events, receipt(desk, call, text)]


def _failing(unit: Unit) -> bool:
    return any(not check.passed for check in unit.assignments[-1].checks[-1:])


def _require_acceptable(ledger: Ledger, unit: Unit, asked: Judge) -> None:
    unfinished = ", ".join(work.id for work in ledger.unfinished)
    require(
        not unfinished, f"{unfinished} is unfinished. Continue it, cancel its recovery, or defer or cancel the unit."
    )
    require(asked.assessment.strip(), "Say in assessment why the evidence meets the acceptance criteria.")
    # Returns that came together are judged together, so a late success does not hide a parallel failure.
    last = unit.assignments[-1]
    latest = [work for work in unit.assignments if work.deliveries and work.deliveries[0].at >= last.assigned.at]
    for work in latest:
        require(
            work.outcome == "completed" or asked.reason.strip(),
            f"{work.id} returned as {work.outcome}. To accept it, state why in reason.",
        )


def _in_view(ledger: Ledger, rules: Rules, ref: str) -> bool:
    return ref in ledger.shown or not (
        rules.projection or ledger.forgotten or ledger.coordinator.view in ledger.compactions
    )


def _recover(ledger: Ledger, rules: Rules, desk: Desk, call: Call, asked: Judge) -> list[Event]:
    require(asked.refs or asked.question, "Name the refs to fetch, or give a question for the worker.")
    bad = [ref for ref in asked.refs if ref not in ledger.evidence]
    require(not bad, f"There is no result {listed(bad)}. routing_unit inspect lists an assignment's calls.")
    seen = [ref for ref in asked.refs if _in_view(ledger, rules, ref)]
    require(not seen, f"Already in your view: {', '.join(seen)}. Judge from there, or page with read_result.")
    refs = list(dict.fromkeys(asked.refs))
    if not asked.question:
        return [receipt(desk, call, " ".join([*outdated(ledger, refs), "Recovered from the journal:"]), shows=refs)]
    work = _returned(_open_unit(ledger), asked.assignment)
    require(not ledger.unfinished, "Other work is unfinished. Finish it first, or name refs instead.")
    note = (
        f"Recovery of {work.id}. The coordinator asks: {asked.question}\n"
        f"You may select evidence and read these paths: {listed(asked.paths) or 'none'}. "
        "Answer with return_work supplement."
    )
    return [
        receipt(desk, call, f"The question goes to the {work.desk.profile}.", shows=refs, handoff=True),
        j.Recovery(desk=work.id, question=asked.question, paths=asked.paths),
        *reminder(ledger, work),
        j.Note(desk=work.id, text=note, public=True),
    ]


def _returned(unit: Unit, name: str) -> Assignment:
    returned = {work.id: work for work in unit.assignments if work.status == "returned"}
    require(returned, "No return is under assessment.")
    require(not name or name in returned, f"Name a returned assignment: {', '.join(returned)}.")
    return returned[name or next(reversed(returned))]


def _inspect(ledger: Ledger, rules: Rules, name: str) -> str:
    if not name:
        lines = [standing(ledger, rules)]
        for unit in reversed(ledger.units):
            lines.append(f"{unit.id}: {unit.outcome}")
            lines += [
                f"  {work.id} ({work.desk.profile}): {work.outcome or work.status}, {len(work.calls)} calls, "
                f"goal {quote(work.contract.goal, 120)}"
                for work in unit.assignments
            ]
        return "\n".join(
            lines + (["Calls of the last hold:", *map(call_line, ledger.held_calls)] if ledger.held_calls else [])
        )
    require(name in ledger.assignments, f"There is no assignment {quote(name)}. Inspect without one to list them.")
    work = ledger.assignments[name]
    lines = [
        f"{work.id} ({work.desk.profile}, {work.desk.model.key}) is {work.status}.",
        fields(work.assigned.contract),
    ]
    lines += [f"Report: {json.dumps(delivery.report, ensure_ascii=False)}" for delivery in work.deliveries]
    lines += [check_line(check, 200) for check in work.checks]
    return "\n".join([*lines, *map(call_line, work.calls)])
