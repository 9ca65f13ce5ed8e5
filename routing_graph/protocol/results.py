"""The one result that every call gets."""

from typing import Any

from routing_graph.journal import Result, Status
from routing_graph.ledger import Ledger
from routing_graph.protocol.operations import OPERATIONS
from routing_graph.rules import Rules
from routing_graph.work import Call, Desk

UNCERTAIN = "Uncertain: this call may have run, but its outcome was lost. Look at its effects before you repeat it."


class Refusal(Exception):
    """An operation is not allowed. The message names the cause and the next step."""


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Refusal(otherwise)


def is_task(rules: Rules, call: Call) -> bool:
    return call.name not in OPERATIONS and call.name not in rules.outputs


def result(ledger: Ledger, rules: Rules, desk: Desk, call: Call, status: Status, text: str, **more: Any) -> Result:
    """A task call's result takes the next ref, so record it before making another."""
    ref = f"e{len(ledger.evidence) + 1}" if is_task(rules, call) else None
    return Result(desk=desk.id, call=call.id, name=call.name, status=status, text=text, ref=ref, **more)


def receipt(desk: Desk, call: Call, text: str, **more: Any) -> Result:
    return Result(desk=desk.id, call=call.id, name=call.name, text=text, **more)
