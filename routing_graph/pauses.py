"""What people are asked, in the shape of LangChain's human-in-the-loop requests, and which answers are valid."""

from typing import Any, Literal

from pydantic import BaseModel, ValidationError

from routing_graph.journal import Checked, Data, Paused, PauseKind, Role, plain
from routing_graph.protocol.operations import ASK, Ask
from routing_graph.rules import Rules
from routing_graph.work import Call, Desk

CONFIRM = ["approve", "reject"]


class BadAnswer(ValueError):
    """The person is asked again, with this message."""


class Action(BaseModel):
    name: str
    args: Data


class Decision(BaseModel):
    type: Literal["approve", "edit", "reject", "respond"]
    message: str | None = None
    edited_action: Action | None = None


def approval(rules: Rules, desk: Desk, calls: list[Call]) -> Paused:
    assert desk.turn
    actions = [
        {
            "name": call.name,
            "args": call.args,
            "description": desk.turn.gates.get(call.id) or f"The {desk.profile} asks to call {call.name}.",
        }
        for call in calls
    ]
    configs = [rules.gates[desk.profile][call.name] for call in calls]
    request = {"action_requests": actions, "review_configs": configs}
    return Paused(desk=desk.id, kind="approval", request=request, subjects=[call.id for call in calls])


def question(call: Call, asked: Ask) -> Paused:
    args = asked.model_dump(exclude_defaults=True) | {"answer": ""}
    text = "\n".join([asked.question, *(f"- {option}" for option in asked.options)])
    return _single("question", call.id, ASK, args, text, ["respond", "edit", "reject"])


def hold(profile: Role) -> Paused:
    text = f"You hold the {profile}. Send a message, or set hold to another profile or to release."
    return _single("hold", "hold", "manual_hold", {"hold": profile, "message": ""}, text, ["respond", "edit"])


def budget(rules: Rules, spent: str) -> Paused:
    more = {"usd": rules.limits.usd and float(rules.limits.usd), "tokens": rules.limits.tokens}
    text = f"This request has reached its budget, having spent {spent}."
    return _single("budget", "budget", "extend_budget", more, text, ["approve", "edit", "reject"])


def waiver(failed: Checked, reason: str) -> Paused:
    args = {"check": failed.name, "reason": reason, "output": failed.output[-4_000:]}
    text = f"The check {failed.name} fails, and the coordinator asks to accept the work anyway: {reason}"
    return _single("waiver", f"waive {failed.name}", "waive_check", args, text, CONFIRM)


def confirmation(kind: Literal["route", "escalation", "threshold"], subject: str, args: Data, text: str) -> Paused:
    return _single(kind, subject, f"confirm_{kind}", args, text, [*CONFIRM, "edit"] if kind == "route" else CONFIRM)


def asked_again(pause: Paused, problem: str) -> Paused:
    return Paused(
        desk=pause.desk, kind=pause.kind, request=pause.request | {"problem": problem}, subjects=pause.subjects
    )


def payload(pause: Paused) -> Data:
    """The interrupt's value. The fault in an earlier answer also goes where review clients show it."""
    request: Data = pause.request | {"kind": pause.kind}
    if problem := request.get("problem"):
        first, *rest = request["action_requests"]
        request["action_requests"] = [first | {"description": f"{problem}\n{first['description']}"}, *rest]
    return request


def decisions(pause: Paused, answer: Any) -> list[Data]:
    """One allowed decision for each action, or `BadAnswer`."""
    if isinstance(answer, str) and pause.kind in ("question", "hold"):
        answer = {"decisions": [{"type": "respond", "message": answer}]}
    given = answer.get("decisions") if isinstance(answer, dict) else None
    configs = pause.request["review_configs"]
    if not isinstance(given, list) or len(given) != len(configs):
        raise BadAnswer(f'Answer with {{"decisions": [...]}} that holds {len(configs)}, one for each action.')
    return [_decision(plain(one), config["allowed_decisions"]) for one, config in zip(given, configs, strict=True)]


def _decision(given: Any, allowed: list[str]) -> Data:
    try:
        decision = Decision.model_validate(given)
    except ValidationError as error:
        fault = error.errors()[0]
        raise BadAnswer(f"A decision is not valid. {'.'.join(map(str, fault['loc']))}: {fault['msg']}.") from None
    if decision.type not in allowed:
        raise BadAnswer(f"The decision {decision.type} is not allowed here. Choose from: {', '.join(allowed)}.")
    if decision.type == "edit" and not decision.edited_action:
        raise BadAnswer("An edit needs edited_action, with name and args.")
    if decision.type == "respond" and not (decision.message or "").strip():
        raise BadAnswer("A response needs a message.")
    return decision.model_dump(exclude_none=True)


def _single(kind: PauseKind, subject: str, name: str, args: Data, text: str, allowed: list[str]) -> Paused:
    request = {
        "action_requests": [{"name": name, "args": args, "description": text}],
        "review_configs": [{"action_name": name, "allowed_decisions": allowed}],
    }
    return Paused(kind=kind, request=request, subjects=[subject])
