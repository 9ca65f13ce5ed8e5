"""A worker selects evidence and returns its work."""

from dataclasses import replace

from routing_graph import journal as j
from routing_graph.facts import call_line, listed
from routing_graph.journal import Event
from routing_graph.ledger import Ledger
from routing_graph.protocol.operations import OPERATIONS, Consult, Report, Return, Select
from routing_graph.protocol.results import receipt, require
from routing_graph.rules import Rules
from routing_graph.steps import Advise
from routing_graph.work import Assignment, Call, Desk


def return_work(ledger: Ledger, rules: Rules, desk: Desk, call: Call, asked: Return) -> list[Event]:
    work = ledger.assignments[desk.id]
    require_alone(rules, desk, "return")
    if asked.operation == "retry":
        require(work.saved, "No saved return is waiting. Use submit.")
        assert work.saved
        saved = j.Reported(desk=desk.id, report=work.saved.report, structured=work.saved.structured)
    else:
        wanted = "supplement" if work.recovery else "submit"
        require(asked.operation == wanted, f"Use operation {wanted} now.")
        require(asked.report.strip(), "Say in report what was done and found.")
        require(asked.outcome or work.recovery, "Set outcome to completed, partial or blocked.")
        require(
            not (rules.outputs and ledger.request.route == "fast" and asked.outcome == "completed"),
            f"The user needs a structured answer. Give it by calling {' or '.join(rules.outputs)}.",
        )
        saved = j.Reported(
            desk=desk.id, report=asked.model_dump(include=set(Report.model_fields), exclude_defaults=True)
        )
    refs = _refs(asked.evidence)
    bad = not_evidence(ledger, refs)
    selected = j.Selected(desk=desk.id, refs=list(dict.fromkeys(work.selected + [r for r in refs if r not in bad])))
    if bad:
        text = f"Your report is saved but not delivered. {_no_such(work, bad)} Then call return_work retry."
        return [selected, replace(saved, ready=False), receipt(desk, call, text, status="refused")]
    return [selected, saved, receipt(desk, call, "Submitted.", handoff=True)]


def select(ledger: Ledger, rules: Rules, desk: Desk, call: Call, asked: Select) -> list[Event]:
    require(rules.projection, "The coordinator sees every result, so there is nothing to select.")
    work, refs = ledger.assignments[desk.id], _refs(asked.refs)
    require(refs or asked.operation == "inspect", "Name the refs, such as e12.")
    selected = work.selected
    if asked.operation == "add":
        bad = not_evidence(ledger, refs)
        require(not bad, _no_such(work, bad))
        selected = list(dict.fromkeys(selected + refs))
    elif asked.operation == "remove":
        require(asked.reason.strip(), "Give the reason for removing evidence.")
        require(set(refs) <= set(selected), f"Only selected refs can be removed: {', '.join(selected) or 'none'}.")
        selected = [ref for ref in selected if ref not in refs]
    lines = [call_line(ledger.evidence[ref]) for ref in selected] if asked.operation == "inspect" else []
    return [
        j.Selected(desk=desk.id, refs=selected, reason=asked.reason),
        receipt(desk, call, "\n".join([f"Selected: {', '.join(selected) or 'nothing'}.", *lines])),
    ]


def consult(ledger: Ledger, rules: Rules, desk: Desk, call: Call, asked: Consult) -> Advise:
    work, allowed = ledger.assignments[desk.id], rules.limits.consultations
    require(rules.profiles[desk.profile].advisor, "You have no advisor. Decide yourself, or return as blocked.")
    require(work.phase == "working" and not work.recovery, "You have returned, so there is no more advice.")
    require(work.consultations < allowed, f"You have had your {allowed} consultations. Go on, or return as blocked.")
    bad = not_evidence(ledger, asked.refs)
    require(not bad, _no_such(work, bad))
    return Advise(desk, call)


def on_behalf(work: Assignment, outcome: str, report: str) -> j.Reported:
    """The return of a worker that did not or may not make its own. A report that it has saved still stands."""
    if work.phase == "undelivered" and work.saved:
        kept = work.saved.report | {"outcome": outcome, "report": f"{work.saved.report['report']}\n{report}"}
        return j.Reported(desk=work.id, report=kept, by_runtime=True)
    return j.Reported(desk=work.id, report={"outcome": outcome, "report": report}, by_runtime=True)


def require_alone(rules: Rules, desk: Desk, what: str) -> None:
    assert desk.turn
    names = {call["name"] for call in desk.turn.message["tool_calls"]}
    require(
        not names - OPERATIONS.keys() - rules.outputs.keys(),
        f"A {what} cannot share a turn with task calls, whose outcome it does not know. Read them, then call again.",
    )


def not_evidence(ledger: Ledger, refs: list[str]) -> list[str]:
    return [
        ref for ref in refs if ref not in ledger.evidence or ledger.evidence[ref].result.desk not in ledger.assignments
    ]


def _refs(written: list[str]) -> list[str]:
    return [ref.strip("[] ") for ref in written]


def _no_such(work: Assignment, bad: list[str]) -> str:
    latest = ", ".join(evidence.ref for evidence in work.calls[-5:]) or "none"
    return (
        f"Not the ref of a worker's tool result: {listed(bad)}. Use one that begins a result (your latest: {latest})."
    )
