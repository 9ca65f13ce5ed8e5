"""Whose turn it is. `decide` reads the ledger and gives either events to record or a step that needs a node."""

import json

from langchain_core.utils.json import parse_json_markdown

from routing_graph import journal as j
from routing_graph import pauses
from routing_graph.answers import send, stop
from routing_graph.assessment import checks_due
from routing_graph.journal import COORDINATOR, HOLD, Events
from routing_graph.ledger import Ledger
from routing_graph.protocol.delegation import assign
from routing_graph.protocol.operations import Contract, Report
from routing_graph.protocol.returns import on_behalf
from routing_graph.protocol.transition import transition
from routing_graph.rules import Rules
from routing_graph.steps import Advise, Assess, End, Finish, Learn, Run, Screen, Step, Think, Wait
from routing_graph.work import Assignment, Call, Desk


def settle(ledger: Ledger, rules: Rules) -> Step:
    """Records all that follows without I/O, and gives the next step."""
    while not isinstance(outcome := decide(ledger, rules), Step):
        ledger.record(outcome)
    ledger.settled = outcome
    return outcome


def decide(ledger: Ledger, rules: Rules) -> Events | Step:
    if ledger.pause:
        return Wait(ledger.pause) if rules.durable else _in_place_of(ledger, rules, ledger.pause)
    if orphan := next((desk for desk in ledger.active if desk.record and not rules.knows(desk.record)), None):
        return [rules.rebind(orphan, rules.successor(orphan.model), "decision")]
    if proposing := next((desk for desk in ledger.active if desk.proposed), None):
        return Screen(proposing)
    if calls := _open_calls(ledger, rules):
        return (isinstance(calls, Advise) and _budget(ledger, rules)) or calls
    if ledger.draft:
        return send(ledger, rules, ledger.draft)
    if not ledger.request.owed:
        if rules.finishes and ledger.request.answer and not ledger.request.finished:
            return Finish()
        if rules.learns and not ledger.request.learned:
            return Learn()
        return [pauses.hold(ledger.held)] if ledger.held and rules.durable else End()
    if ledger.held:
        return _turns(ledger, rules, [ledger.desks[HOLD]])
    working = [work.desk for work in ledger.unfinished if work.phase in ("working", "undelivered")]
    submitted = [work for work in ledger.unfinished if work.phase == "submitted"]
    # Checks see the whole workspace. They wait until every worker has stopped, and all run before any starts a repair.
    if submitted and all(desk.checks for desk in working):
        return Assess(submitted[0].desk, checks_due(rules, submitted[0]))
    if working:
        return _turns(ledger, rules, [desk for desk in working if not desk.parked] or working[:1])
    if (
        ledger.request.began.score is not None
        and "route" in rules.triage.confirm
        and "route" not in ledger.request.decisions
    ):
        began = ledger.request.began
        return [pauses.confirmation("route", "route", {"route": began.route, "score": began.score}, began.reason)]
    if ledger.request.route != "planned" and not ledger.request.assignments:
        return _start_worker(ledger, rules)
    return _turns(ledger, rules, [ledger.coordinator])


def _in_place_of(ledger: Ledger, rules: Rules, pause: j.Paused) -> Events:
    asked = "\n".join(action["description"] for action in pause.request["action_requests"])
    ending = (
        "" if pause.kind == "question" else "\nThat needs a person, and this run cannot wait for one, so it stopped."
    )
    return stop(ledger, rules, asked + ending)


def _start_worker(ledger: Ledger, rules: Rules) -> Events:
    workers = rules.workers_in(ledger.mode)
    able = [role for role in workers if not rules.profiles[role].local] or workers
    contract = Contract(goal=ledger.request.text, checks=list(rules.checks))
    return assign(ledger, rules, contract, able[0 if ledger.request.route == "fast" else -1], direct=True)


def _open_calls(ledger: Ledger, rules: Rules) -> Events | Step | None:
    """One superstep runs each desk's leading reads, or one write, so that a crash leaves one call in doubt."""
    batch: list[tuple[Desk, Call]] = []
    for desk in ledger.active:
        for call in desk.open:
            outcome, first = transition(ledger, rules, desk, call), call is desk.open[0]
            if not isinstance(outcome, Run):
                if first:
                    return outcome
                break
            effects = rules.effects_of(call.name)
            if call.id in desk.isolated or (effects.writes and not effects.paths):
                if not batch:
                    return outcome
                break
            if first or not effects.writes:
                batch.append((desk, call))
            if effects.writes:
                break
    return Run(tuple(batch)) if batch else None


def _turns(ledger: Ledger, rules: Rules, desks: list[Desk]) -> Events | Step:
    for desk in desks:
        work = ledger.assignments.get(desk.id)
        if desk.spoke:
            return _worker_spoke(ledger, rules, work) if work else _spoke(rules, desk)
        if bound := _bound_reached(ledger, rules, desk):
            if work:
                return [on_behalf(work, "partial", f"Stopped before the work was finished: {bound}.")]
            return stop(ledger, rules, f"I stopped before finishing: {bound}.")
        if desk.record is None:
            return [_first_binding(ledger, rules, desk)]
    return _budget(ledger, rules) or Think(tuple(desks))


def _first_binding(ledger: Ledger, rules: Rules, desk: Desk) -> j.Bound:
    record = rules.resolve(desk.profile, "orchestration" if desk.profile == "coordinator" else "general")
    deeper = ledger.request.began.effort
    if deeper and record.effort is None and deeper in (rules.registry.row(record.key).efforts or ()):
        record = record.model_copy(update={"effort": deeper})
    return rules.bind(desk.id, record, "decision")


def _spoke(rules: Rules, desk: Desk) -> Events:
    assert desk.turn
    if rules.outputs and desk.id == COORDINATOR:
        return [j.Note(text=f"Give your answer by calling {' or '.join(rules.outputs)}.", reminder=True)]
    if not desk.turn.text.strip():
        return [j.Note(desk=desk.id, text="Your response was empty. Answer the user, or call a tool.", reminder=True)]
    text = desk.turn.text + desk.turn.problems.get("", "")
    return [j.Drafted(desk=desk.id, text=text, message=desk.turn.message.get("id"), by=desk.profile)]


def _worker_spoke(ledger: Ledger, rules: Rules, work: Assignment) -> Events:
    assert work.desk.turn
    text, local = work.desk.turn.text.strip(), rules.is_local(work.desk.model)
    if local and (report := _local_report(text)):
        return [j.Reported(desk=work.id, report=report)]
    if work.desk.reminders:
        return [on_behalf(work, "partial", text or "The worker said nothing.")]
    how = "Reply with the JSON object alone." if local else "Go on with the work, or call return_work."
    return [j.Note(desk=work.id, text=f"Plain text reaches nobody. {how}", reminder=True)]


def _local_report(text: str) -> j.Data | None:
    try:
        report = Report.model_validate(parse_json_markdown(text, parser=json.loads))
    except ValueError:
        return None
    return report.model_dump(exclude_defaults=True) if report.outcome and report.report.strip() else None


def _bound_reached(ledger: Ledger, rules: Rules, desk: Desk) -> str | None:
    limits, request = rules.limits, ledger.request
    seconds = ledger.history[-1][0].at - request.began.at - request.waited
    bounds = {
        f"the {desk.profile} used its {limits.turns} turns": desk.turns >= limits.turns,
        f"{limits.refusals} turns in a row were refused": desk.refusals >= limits.refusals,
        f"one call gave one result {limits.repeats} times": desk.repeats >= limits.repeats,
        f"the fast route used its {rules.triage.seconds:g} seconds": (
            request.route == "fast" and seconds > rules.triage.seconds
        ),
    }
    return next((bound for bound, reached in bounds.items() if reached), None)


def _budget(ledger: Ledger, rules: Rules) -> list[j.Paused]:
    """The pause that must come before another model call, if any."""
    limits, request = rules.limits, ledger.request
    if limits.usd is not None and request.usd >= limits.usd + request.extra_usd:
        return [pauses.budget(rules, f"${request.usd:.4f}")]
    if limits.tokens is not None and request.tokens >= limits.tokens + request.extra_tokens:
        return [pauses.budget(rules, f"{request.tokens:,} uncached tokens")]
    return []
