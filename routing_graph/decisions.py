"""What follows from a person's answer to a pause."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from routing_graph import journal as j
from routing_graph import pauses
from routing_graph.answers import stop
from routing_graph.arrivals import check_controls
from routing_graph.journal import Data, Event
from routing_graph.ledger import Ledger
from routing_graph.pauses import BadAnswer
from routing_graph.profiles import Limits, choose
from routing_graph.protocol.results import receipt, result
from routing_graph.rules import Rules
from routing_graph.triage import ROUTES


@dataclass(frozen=True)
class Reply:
    """An answer that has been found valid. One that steers the thread carries new input instead of decisions."""

    decisions: list[Data]
    controls: Data
    message: str = ""


def read_reply(rules: Rules, pause: j.Paused, answer: Any) -> Reply:
    try:
        if isinstance(answer, dict) and answer.keys() & {"hold", "mode"}:
            if "decisions" in answer:
                raise BadAnswer("Give decisions, or a hold or a mode, but not both.")
            return _steering(rules, answer)
        decisions = pauses.decisions(pause, answer)
        if pause.kind == "hold":
            return _steering(rules, _edits(decisions[0]) or decisions[0])
        for action, decision in zip(pause.request["action_requests"], decisions, strict=True):
            if decision["type"] == "edit":
                _check_edit(rules, pause, action, decision["edited_action"])
    except ValueError as error:
        raise BadAnswer(str(error)) from None
    return Reply(decisions, {})


def act_on(
    ledger: Ledger, rules: Rules, pause: j.Paused, decisions: list[Data], checkpoint: str | None, run: str | None
) -> Iterator[Event]:
    yield j.Decided(desk=pause.desk, decisions=decisions, checkpoint=checkpoint, run=run)
    desk, first, asked = ledger.desks[pause.desk], decisions[0], pause.request["action_requests"][0]["args"]
    calls = {call.id: call for call in desk.open}
    match pause.kind, first["type"]:
        case "approval", _:
            for subject, decision in zip(pause.subjects, decisions, strict=True):
                said = decision.get("message", "")
                if decision["type"] == "reject":
                    text = f"A person rejected this call. Do not ask again. {said}".strip()
                    yield result(ledger, rules, desk, calls[subject], "denied", text)
                elif decision["type"] == "respond":
                    text = f"Not run. A person answered in its place: {said}"
                    yield result(ledger, rules, desk, calls[subject], "answered", text)
        case "question", kind:
            said = first.get("message") or _edits(first).get("answer", "")
            verb = "declined to answer" if kind == "reject" else "answered"
            text = f"Asked {asked['question']!r}, the user {verb}: {said}"
            yield receipt(desk, calls[pause.subjects[0]], text, status="answered", handoff=True)
        case "budget", "reject":
            yield from stop(ledger, rules, "I stopped at the budget for this request.")
        case "budget", _:
            more = asked | _edits(first)
            yield j.Granted(usd=more["usd"], tokens=more["tokens"])
        case "waiver", "approve":
            yield j.Waived(check=asked["check"])
        case "route", "reject" | "edit":
            yield j.Rerouted(route=_edits(first).get("route", "planned"), reason="A person chose it.", escalation=False)


def _edits(decision: Data) -> Data:
    edits: Data = decision.get("edited_action", {}).get("args", {})
    return edits


def _steering(rules: Rules, given: Data) -> Reply:
    controls = {key: given[key] for key in ("hold", "mode") if given.get(key)}
    check_controls(rules, controls)
    if not isinstance(message := given.get("message") or "", str):
        raise BadAnswer("The message must be text.")
    if not controls and not message.strip():
        raise BadAnswer("Give a message, a hold or a mode.")
    return Reply([], controls, message if message.strip() else "")


def _check_edit(rules: Rules, pause: j.Paused, action: Data, edited: Data) -> None:
    args = edited["args"]
    match pause.kind:
        case "approval" if edited["name"] != action["name"]:
            choose("tool", edited["name"], sorted(rules.effects))
        case "question" if not (isinstance(args.get("answer"), str) and args["answer"].strip()):
            raise BadAnswer("Put your answer, as text, in the argument answer.")
        case "budget":
            more = action["args"] | args
            Limits(usd=more["usd"], tokens=more["tokens"])
        case "route":
            lightest = 0 if rules.triage.allow_lighter else ROUTES.index(action["args"]["route"])
            choose("route", args.get("route"), ROUTES[lightest:])
