"""The coordinator hands work out, or takes a bounded piece of it itself."""

from routing_graph import journal as j
from routing_graph.facts import effects, listed, recap
from routing_graph.journal import Event
from routing_graph.ledger import Ledger
from routing_graph.policy import PolicyError
from routing_graph.protocol.operations import ActBounded, Contract, Delegate
from routing_graph.protocol.ownership import overlap
from routing_graph.protocol.results import Refusal, receipt, require
from routing_graph.rules import Rules
from routing_graph.views.framing import fields
from routing_graph.work import Assignment, Call, Desk


def delegate(ledger: Ledger, rules: Rules, desk: Desk, call: Call, asked: Delegate) -> list[Event]:
    if asked.operation == "continue":
        work = _paused(ledger, asked)
        return [
            receipt(desk, call, f"{work.id} continues with the {work.desk.profile}.", handoff=True),
            *resume(rules, work, asked.direction),
            *reminder(ledger, work),
            j.Note(desk=work.id, text=f"Continue {work.id}. {_direction(asked.direction)}".strip(), public=True),
        ]
    replaced = _paused(ledger, asked) if asked.operation == "replace" else None
    require(not replaced or asked.reason, "Give the reason for replacing it.")
    contract, worker = _contract(rules, asked), _worker(ledger, rules, asked, replaced)
    _require_room(ledger, rules, contract, [work for work in ledger.unfinished if work is not replaced])
    _require_new(ledger, rules, contract, worker)
    try:
        events = assign(ledger, rules, contract, worker)
    except PolicyError as error:
        raise Refusal(str(error)) from None
    name = events[0].desk
    if replaced:
        left = "\n".join([f"{name} replaces {replaced.id}, whose effects remain.", *effects(replaced.calls)])
        events = [
            j.Moved(desk=replaced.id, to="superseded", reason=asked.reason),
            *events,
            j.Note(desk=name, text=left),
        ]
    return [receipt(desk, call, f"Assigned {name} to the {worker}.", handoff=True), *events]


def assign(ledger: Ledger, rules: Rules, contract: Contract, worker: j.Role, direct: bool = False) -> list[Event]:
    name = f"a{len(ledger.assignments) + 1}"
    unit = ledger.unit.id if ledger.unit else f"u{len(ledger.units) + 1}"
    terms = contract.model_dump(exclude_defaults=True)
    assigned = j.Assigned(desk=name, unit=unit, worker=worker, contract=terms, direct=direct)
    return [
        assigned,
        rules.bind(name, rules.resolve(worker, contract.task_class), "decision"),
        j.Note(desk=name, text=briefing(assigned, ledger.request.route), public=True, leads=direct),
    ]


def briefing(assigned: j.Assigned, route: j.Route) -> str:
    if not assigned.direct:
        return f"Assignment {assigned.desk}, from the coordinator.\n{fields(assigned.contract)}"
    checks = assigned.contract.get("checks")
    return (
        f"Assignment {assigned.desk}: the user's latest request is your contract."
        + (f" Checks: {', '.join(checks)}." if checks else "")
        + (" Your report goes to the user as the answer." if route == "fast" else "")
    )


def handover(ledger: Ledger, work: Assignment) -> str:
    """The contract, with every direction that has changed it."""
    return "\n".join([briefing(work.assigned, ledger.request.route), *map(_direction, work.directions)])


def _direction(text: str) -> str:
    return text and f"New direction from the coordinator: {text}"


def reminder(ledger: Ledger, work: Assignment) -> list[Event]:
    """What a worker needs to go on, if its view has started anew since it was assigned."""
    if not ledger.forgotten or work.assigned.at > ledger.history[ledger.forgotten][0].at:
        return []
    text = recap(work) if work.deliveries else handover(ledger, work)
    question = f"\nThe coordinator asks: {work.recovery.question}" if work.recovery else ""
    return [j.Note(desk=work.id, text=text + question, public=True)]


def resume(rules: Rules, work: Assignment, direction: str) -> list[Event]:
    """Hands back to the recorded worker. Only structural work on a nondeterministic provider changes model."""
    events: list[Event] = [j.Moved(desk=work.id, to="continued", reason=direction)]
    record = work.desk.model
    try:
        if "structural" in record.scope_flags and not rules.registry.row(record.key).deterministic:
            events.append(
                rules.bind(work.id, rules.resolve(work.desk.profile, record.task_class, resumed=True), "decision")
            )
    except PolicyError as error:
        raise Refusal(str(error)) from None
    return events


def act_bounded(ledger: Ledger, rules: Rules, desk: Desk, call: Call, asked: ActBounded) -> list[Event]:
    require(rules.mode(ledger.mode) != "helper", "In helper mode the task tools are already yours. Call them.")
    given = rules.toolsets["coordinator"]
    unknown = [name for name in asked.tools if name not in given]
    require(not unknown, f"There is no task tool {listed(unknown)}. Choose from: {', '.join(sorted(given))}.")
    calls = min(asked.calls or rules.limits.bounded_calls, rules.limits.bounded_calls)
    return [
        j.Opened(tools=asked.tools, calls=calls),
        receipt(desk, call, f"Open for {calls} calls, until you delegate or answer: {', '.join(asked.tools)}."),
    ]


def _paused(ledger: Ledger, asked: Delegate) -> Assignment:
    paused = {work.id: work for work in ledger.unfinished if work.status == "outstanding" and work.phase == "idle"}
    require(paused, f"No assignment is paused, so there is nothing to {asked.operation}. Use assign.")
    name = asked.assignment or (next(iter(paused)) if len(paused) == 1 else "")
    require(name in paused, f"Name the assignment. Choose from: {', '.join(paused)}.")
    return paused[name]


def _contract(rules: Rules, asked: Delegate) -> Contract:
    require(asked.goal.strip() and any(map(str.strip, asked.acceptance)), "A contract needs a goal and acceptance.")
    unknown = [name for name in asked.checks if name not in rules.checks]
    require(not unknown, f"There is no check {listed(unknown)}. Registered: {', '.join(rules.checks) or 'none'}.")
    try:
        task_class = rules.registry.task_class(asked.task_class or "general")
    except PolicyError as error:
        raise Refusal(str(error)) from None
    return Contract.model_validate(asked.model_dump(include=set(Contract.model_fields)) | {"task_class": task_class})


def _worker(ledger: Ledger, rules: Rules, asked: Delegate, replaced: Assignment | None) -> j.Role:
    allowed = rules.workers_in(ledger.mode)
    inferred = allowed[0] if len(allowed) == 1 else replaced.desk.profile if replaced else None
    worker = asked.worker or inferred
    if worker is None or worker not in allowed:
        raise Refusal(f"Set worker to {' or '.join(allowed)}: the mode is {rules.mode(ledger.mode)}.")
    return worker


def _require_room(ledger: Ledger, rules: Rules, contract: Contract, others: list[Assignment]) -> None:
    require(
        len(ledger.request.assignments) < rules.limits.assignments,
        f"This request has used its {rules.limits.assignments} assignments. Tell the user how things stand.",
    )
    require(
        len(others) < rules.limits.parallel,
        f"Still unfinished: {', '.join(work.id for work in others)}. "
        "Wait for the return, or continue or replace it, or cancel its recovery.",
    )
    roots = list({effects.root for effects in rules.effects.values()} or {"."})
    for other in others:
        require(_same(contract.goal) != _same(other.contract.goal), f"{other.id} has this goal. Give a distinct one.")
        require(
            all(terms.read_only or terms.ownership for terms in (contract, other.contract)),
            f"To run beside {other.id}, both contracts need read_only or ownership. Assign this one afterwards.",
        )
        require(
            contract.read_only
            or other.contract.read_only
            or not overlap(contract.ownership, other.contract.ownership, roots),
            f"Its ownership overlaps that of {other.id} ({listed(other.contract.ownership)}). Narrow it, or wait.",
        )


def _require_new(ledger: Ledger, rules: Rules, contract: Contract, worker: j.Role) -> None:
    for work in ledger.request.assignments[-rules.limits.parallel :]:
        require(
            not (work.failed and work.contract == contract and work.desk.profile == worker),
            f"This is the contract that just failed as {work.id}. Change its premise, or tell the user.",
        )


def _same(goal: str) -> list[str]:
    return goal.casefold().split()
