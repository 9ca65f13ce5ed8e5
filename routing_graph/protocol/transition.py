"""The one function that accepts or refuses every call, whoever makes it."""

import json
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import ValidationError

from routing_graph import journal as j
from routing_graph import pauses
from routing_graph.journal import COORDINATOR, HOLD, Event, Events
from routing_graph.ledger import Ledger
from routing_graph.protocol import delegation, returns, units
from routing_graph.protocol import operations as ops
from routing_graph.protocol.permissions import permit
from routing_graph.protocol.results import Refusal, receipt, require, result
from routing_graph.rules import Rules
from routing_graph.steps import Run, Step
from routing_graph.work import Call, Desk

Handler = Callable[[Ledger, Rules, Desk, Call, Any], Events | Step]
STAYS_REJECTED = "A person rejected this call, and it stays rejected."


def _ask(ledger: Ledger, rules: Rules, desk: Desk, call: Call, asked: ops.Ask) -> Events:
    return [pauses.question(call, asked)]


HANDLERS: dict[str, dict[str, Handler]] = {
    COORDINATOR: {
        ops.DELEGATE: delegation.delegate,
        ops.UNIT: units.judge,
        ops.ASK: _ask,
        ops.BOUNDED: delegation.act_bounded,
        ops.READ: units.read,
    },
    "worker": {
        ops.RETURN: returns.return_work,
        ops.SELECT: returns.select,
        ops.ADVISOR: returns.consult,
        ops.READ: units.read,
    },
    HOLD: {ops.READ: units.read},
}
NEXT_STEP = {
    COORDINATOR: "That is a worker's tool. Delegate, close the unit or answer.",
    "worker": "Only the coordinator may do that. If you need it, return as blocked and say why.",
    HOLD: "The user holds you: work alone, and reply in plain text.",
}


def transition(ledger: Ledger, rules: Rules, desk: Desk, call: Call) -> Events | Step:
    """What follows from a desk's open call: events to record, or a step for a node to take."""
    assert desk.turn
    try:
        if problem := desk.turn.problems.get(call.id):
            raise Refusal(problem)
        if call.name in ops.OPERATIONS:
            return _operation(ledger, rules, desk, call)
        if call.name in rules.outputs:
            return _output(ledger, rules, desk, call)
        return _task(ledger, rules, desk, call)
    except ValidationError as error:
        faults = "; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:5])
        return [result(ledger, rules, desk, call, "refused", f"Refused. Fix the arguments and call again. {faults}")]
    except Refusal as refusal:
        return [result(ledger, rules, desk, call, "refused", f"Refused. {refusal}")]


def _operation(ledger: Ledger, rules: Rules, desk: Desk, call: Call) -> Events | Step:
    kind = desk.id if desk.id in HANDLERS else "worker"
    require(call.name in HANDLERS[kind], NEXT_STEP[kind])
    side_by_side = call.name == ops.DELEGATE and rules.limits.parallel > 1 and _only_delegated(desk)
    _require_control(ledger, desk, side_by_side)
    asked = ops.OPERATIONS[call.name].model_validate(call.args)
    if gate := _approval(ledger, rules, desk, call):
        return gate
    return HANDLERS[kind][call.name](ledger, rules, desk, call, asked)


def _only_delegated(desk: Desk) -> bool:
    return set(desk.handoffs) <= {"assign", "replace", "continue"}


def _require_control(ledger: Ledger, desk: Desk, side_by_side: bool = False) -> None:
    work = ledger.assignments.get(desk.id)
    returned = work and work.phase == "submitted"
    require(side_by_side or not (desk.handoffs or returned), "Control was already handed over in this turn.")


def _output(ledger: Ledger, rules: Rules, desk: Desk, call: Call) -> Events | Step:
    """A structured response is an answer, or on the fast route a return."""
    _require_control(ledger, desk)
    returns.require_alone(rules, desk, "response")
    if close := next((other for other in desk.open if other.name == ops.UNIT), None):
        return transition(ledger, rules, desk, close)  # the answer comes last
    try:
        rules.outputs[call.name](call.args)
    except ValueError as error:
        raise Refusal(f"Fix the arguments and call again. {error}") from None
    text, structured = json.dumps(call.args, ensure_ascii=False), {"name": call.name, "args": call.args}
    done = receipt(desk, call, "Received.", handoff=True)
    if desk.id in (COORDINATOR, HOLD):
        return [done, j.Drafted(desk=desk.id, text=text, structured=structured, by=desk.profile)]
    require(ledger.request.route == "fast", "The coordinator answers the user. Use return_work.")
    return [done, j.Reported(desk=desk.id, report={"outcome": "completed", "report": text}, structured=structured)]


def _task(ledger: Ledger, rules: Rules, desk: Desk, call: Call) -> Events | Step:
    _require_control(ledger, desk)
    permit(ledger, rules, desk, call)
    work = ledger.assignments.get(desk.id)
    if needs_primary(rules, desk, call):
        require(
            desk.id != COORDINATOR, "Only the primary model may call this tool, and it is unavailable. Tell the user."
        )
        return _to_primary(ledger, rules, desk, call)
    if rules.sensitive_class(call.name) and (spent := ledger.last_spent.get(desk.view)):
        require(
            desk.model.is_model(spent.dispatched),
            "Only the primary model may call this tool, and middleware has put another in its place. Say so, and stop.",
        )
    if work and ledger.request.route == "fast" and not rules.checks and rules.effects_of(call.name).writes:
        return [
            result(ledger, rules, desk, call, "skipped", "Not run: with no checks, a write needs the coordinator."),
            returns.on_behalf(work, "blocked", f"The request needs {call.name}, which writes. The call was not run."),
        ]
    return _approval(ledger, rules, desk, call) or Run(((desk, call),))


def permit_rewritten(ledger: Ledger, rules: Rules, desk: Desk, original: Call, final: Call) -> None:
    """Middleware may change a call, but not into one that the desk could not have made."""
    permit(ledger, rules, desk, final)
    require(final.fingerprint not in ledger.request.rejected, STAYS_REJECTED)
    if final.name != original.name:
        unmarked = rules.effects_of(final.name).writes and not rules.effects_of(original.name).writes
        guarded = unmarked or final.name in rules.gates[desk.profile] or needs_primary(rules, desk, final)
        require(not guarded, f"Middleware turned this into a call to {final.name}. Call that tool directly.")


def needs_primary(rules: Rules, desk: Desk, call: Call) -> bool:
    if not (task_class := rules.sensitive_class(call.name)):
        return False
    primary = rules.resolve(desk.profile, task_class)
    return desk.model.key not in (primary.key, *primary.fallback_chain)


def _to_primary(ledger: Ledger, rules: Rules, desk: Desk, call: Call) -> Iterator[Event]:
    task_class = rules.sensitive_class(call.name) or "mode-d"
    why = f"{call.name} is {task_class} work, which stays on the primary model."
    for unrun in list(desk.open):
        yield result(ledger, rules, desk, unrun, "skipped", f"Not run: {why} It takes over; call again if it is right.")
    yield rules.rebind(desk, rules.resolve(desk.profile, task_class), "must-stay")
    if ledger.request.route == "fast":
        yield j.Rerouted(route="reviewed", reason=why)


def _approval(ledger: Ledger, rules: Rules, desk: Desk, call: Call) -> list[Event]:
    """What must happen before the call may run, if anything."""
    if call.approved:
        return []
    if (
        call.fingerprint in ledger.request.rejected
        and call.name not in ops.OPERATIONS.keys() - rules.gates[desk.profile]
    ):
        work = ledger.assignments.get(desk.id)
        blocked = (
            [returns.on_behalf(work, "blocked", f"It asked again for a rejected {call.name} call.")] if work else []
        )
        return [result(ledger, rules, desk, call, "denied", STAYS_REJECTED), *blocked]
    if not is_gated(rules, desk, call):
        return []
    later = [other for other in desk.open if other is not call and _awaits_approval(ledger, rules, desk, other)]
    return [pauses.approval(rules, desk, [call, *later])]


def is_gated(rules: Rules, desk: Desk, call: Call) -> bool:
    assert desk.turn
    return call.name in rules.gates[desk.profile] and desk.turn.gates.get(call.id, "") is not None


def _awaits_approval(ledger: Ledger, rules: Rules, desk: Desk, call: Call) -> bool:
    assert desk.turn
    if call.approved or call.id in desk.turn.problems or call.fingerprint in ledger.request.rejected:
        return False
    try:
        permit(ledger, rules, desk, call)
    except Refusal:
        return False
    return is_gated(rules, desk, call) and not needs_primary(rules, desk, call)
