"""What becomes of a worker's return: back to the worker, up the ladder, to the coordinator or to the user."""

from collections.abc import Generator, Iterator

from routing_graph import journal as j
from routing_graph import pauses
from routing_graph.facts import check_line, effects, listed, outdated
from routing_graph.journal import Event
from routing_graph.ledger import Ledger
from routing_graph.protocol.delegation import handover
from routing_graph.rules import Rules
from routing_graph.views.framing import clip, quote
from routing_graph.work import Assignment

FAILING_OUTPUT = 12_000
SHOWN_WRITES = 20
SAID = ("report", "limitations", "uncertainty", "scope_deviations")  # on the fast route, these are the answer


def checks_due(rules: Rules, work: Assignment) -> tuple[str, ...]:
    assert work.saved
    if work.recovery or work.saved.report["outcome"] != "completed" or _failure(work):
        return ()
    wanted = rules.checks if _is_sensitive(rules, work) and _wrote(work) else rules.in_order(work.contract.checks)
    done = {check.name for check in work.desk.checks}
    return tuple(name for name in wanted if name not in done)


def verdict(ledger: Ledger, rules: Rules, work: Assignment) -> Iterator[Event]:
    assert work.saved
    saved, desk = work.saved, work.desk
    if failed := _failure(work):
        output = f"Check {failed.name} failed. Its output: {quote(failed.output, FAILING_OUTPUT)}"
        if desk.attempts + 1 < rules.limits.attempts:
            idle = " You changed nothing since it last failed; try another approach." if _unchanged(work) else ""
            left = rules.limits.attempts - desk.attempts - 1
            yield j.Bounced(desk=work.id, check=failed.name)
            yield j.Note(desk=work.id, text=f"{output}\nFix the cause and submit again. Attempts left: {left}.{idle}")
            return
        if stronger := rules.registry.escalate(desk.model):
            confirmed = yield from _confirm(ledger, rules, work, stronger.key, f"Check {failed.name} keeps failing.")
            if confirmed is None:
                return
            if confirmed:
                tried = (
                    f"A weaker model tried, and its changes remain. It reported: {quote(saved.report['report'], 1_500)}"
                )
                yield j.Bounced(desk=work.id, check=failed.name)
                yield rules.bind(work.id, stronger, "escalation")
                yield j.Note(desk=work.id, text=handover(ledger, work), public=True)
                yield j.Note(desk=work.id, text="\n".join([tried, *effects(work.calls), output]))
                return
    if ledger.request.route != "fast" or work.recovery:
        yield _delivery(ledger, rules, work)
    else:
        yield from _fast(ledger, rules, work, saved)


def _fast(ledger: Ledger, rules: Rules, work: Assignment, saved: j.Reported) -> Iterator[Event]:
    if doubt := _doubt(rules, work, saved):
        confirmed = yield from _confirm(ledger, rules, work, "the coordinator", doubt)
        if confirmed is None:
            return
        if confirmed:
            yield j.Rerouted(route="planned", reason=doubt)
            yield _delivery(ledger, rules, work)
            return
    yield _delivery(ledger, rules, work, unseen=not doubt)
    if not doubt:
        completion: j.Completion = "machine-validated" if rules.checks else "candidate"
        yield j.Closed(
            outcome="accepted", assessment="Accepted by the runtime on the fast route.", completion=completion
        )
    text = "\n\n".join(saved.report[key] for key in SAID if key in saved.report)
    yield j.Drafted(desk=work.id, text=text, structured=saved.structured, by=work.desk.profile)


def _doubt(rules: Rules, work: Assignment, saved: j.Reported) -> str | None:
    report = saved.report
    if failed := _failure(work):
        return f"Check {failed.name} keeps failing."
    if report["outcome"] != "completed":
        return f"The work came back {report['outcome']}."
    if report.get("confidence", 1) < rules.triage.min_confidence:
        return f"The worker's confidence is {report['confidence']}."
    if rules.outputs and not saved.structured:
        return "The answer is not in the required format."
    return None


def _confirm(ledger: Ledger, rules: Rules, work: Assignment, to: str, why: str) -> Generator[Event, None, bool | None]:
    """Whether to escalate, or None while a person is being asked."""
    subject = f"escalate {work.id} to {to}"
    if "escalation" not in rules.triage.confirm:
        return True
    if decision := ledger.request.decisions.get(subject):
        return bool(decision["type"] == "approve")
    yield pauses.confirmation("escalation", subject, {"assignment": work.id, "to": to}, f"{why} Escalate to {to}?")
    return None


def _delivery(ledger: Ledger, rules: Rules, work: Assignment, unseen: bool = False) -> j.Delivered:
    assert work.saved
    report, sensitive = work.saved.report, _is_sensitive(rules, work)
    # Sensitive work is judged on the change itself, whatever the worker chose to cite.
    changes = [evidence.ref for evidence in work.calls if evidence.result.wrote] if sensitive else []
    refs = list(dict.fromkeys([*work.selected, *changes[-SHOWN_WRITES:]]))
    if work.recovery:
        since = [evidence for evidence in work.calls if evidence.result.at >= work.recovery.at]
        lines = [f"Supplement to {work.id}. The original report stands.", *(effects(since) if since else ())]
        trust, flags = work.deliveries[-1].trust, work.deliveries[-1].flags
    else:
        flags = _flags(work, refs, hidden=len(changes) > SHOWN_WRITES)
        trust = _trust(work, sensitive, flags)
        by = ", by the runtime on its behalf" if work.saved.by_runtime else ""
        lines = [f"{work.id} ({work.desk.profile}) returned {report['outcome']}{by}. Trust: {trust}."]
        if work.assigned.direct:
            lines.append("Its contract was the user's latest request.")
        lines += [f"Flags: {'; '.join(flags)}."] if flags else []
        lines += [check_line(check, 2_000) for check in work.desk.checks]
        if earlier := sum(not check.passed for check in work.checks if check not in work.desk.checks):
            lines.append(f"Checks failed {earlier} times before this.")
        lines += effects(work.calls)
    lines += _evidence_lines(ledger, rules, refs)
    return j.Delivered(
        assignment=work.id,
        report=report,
        refs=refs,
        facts=clip("\n".join(lines), FAILING_OUTPUT),
        trust=trust,
        flags=flags,
        supplement=bool(work.recovery),
        projected=rules.projection,
        unseen=unseen,
    )


def _evidence_lines(ledger: Ledger, rules: Rules, refs: list[str]) -> Iterator[str]:
    if refs:
        yield f"Evidence, in your view {'below' if rules.projection else 'above'}: {', '.join(refs)}."
    yield from outdated(ledger, refs)


def _flags(work: Assignment, refs: list[str], hidden: bool) -> list[str]:
    assert work.saved
    report = work.saved.report
    strayed = [path for evidence in work.calls for path in evidence.result.strayed]
    doubts = {
        f"wrote outside its ownership: {listed(strayed)}": strayed,
        "a write is uncertain": any(evidence.result.status == "uncertain" for evidence in work.calls),
        "a person answered in place of a call": any(evidence.result.status == "answered" for evidence in work.calls),
        "states uncertainty": report.get("uncertainty"),
        "states scope deviations": report.get("scope_deviations"),
        "cites no evidence": not refs,
        "too many changes to show": hidden,
    }
    return [flag for flag, holds in doubts.items() if holds]


def _trust(work: Assignment, sensitive: bool, flags: list[str]) -> str:
    assert work.saved
    if flags or _failure(work) or work.saved.report["outcome"] != "completed":
        return "unverified"
    if not _wrote(work):
        return "evidence-trusted"
    if not work.desk.checks:
        return "unverified"
    return "independently-verified" if sensitive else "change-trusted"


def _failure(work: Assignment) -> j.Checked | None:
    return next((check for check in work.desk.checks if not check.passed), None)


def _wrote(work: Assignment) -> bool:
    return any(evidence.result.wrote for evidence in work.calls)


def _is_sensitive(rules: Rules, work: Assignment) -> bool:
    declared = any(rules.sensitive_class(evidence.call.name) for evidence in work.calls if evidence.result.wrote)
    return declared or "must-stay" in work.desk.model.scope_flags


def _unchanged(work: Assignment) -> bool:
    failures = [check for check in work.checks if not check.passed]
    return len(failures) > 1 and not any(e.result.wrote and e.result.at >= failures[-2].at for e in work.calls)
