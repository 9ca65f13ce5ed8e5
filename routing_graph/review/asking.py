"""A pending interrupt as a form, and the filled form as its answer."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import BaseModel, ValidationError

from routing_graph.checkpointers import PendingInterrupt
from routing_graph.journal import Data, plain
from routing_graph.pauses import BadAnswer

Form = Mapping[str, str]


class _Requested(BaseModel):
    name: str
    args: Data
    description: str = ""


class _Config(BaseModel):
    allowed_decisions: list[str]


class _Request(BaseModel):
    action_requests: list[_Requested]
    review_configs: list[_Config]
    kind: str = "approval"
    problem: str = ""


@dataclass(frozen=True)
class Action:
    name: str
    args: Data
    description: str
    allowed: list[str]


@dataclass(frozen=True)
class Asked:
    """An interrupt that an application raised in a shape of its own has the kind "other", and no actions."""

    thread_id: str
    id: str
    at: datetime
    seal: str  # a tool that pauses twice reuses its interrupt id, so an answer also names what was shown
    kind: str
    problem: str
    actions: list[Action]
    value: Any

    @classmethod
    def of(cls, pending: PendingInterrupt) -> "Asked":
        value = plain(pending.value)
        seal = hashlib.sha256(json.dumps([pending.id, pending.checkpoint_id, value]).encode()).hexdigest()[:32]
        try:
            request = _Request.model_validate(value)
            actions = [
                Action(
                    each.name,
                    each.args,
                    each.description.removeprefix(f"{request.problem}\n"),
                    config.allowed_decisions,
                )
                for each, config in zip(request.action_requests, request.review_configs, strict=True)
            ]
        except (ValidationError, ValueError):
            actions = []
        kind, problem = (request.kind, request.problem) if actions else ("other", "")
        return cls(pending.thread_id, pending.id, pending.at, seal, kind, problem, actions, value)

    def answer(self, form: Form) -> Any:
        """The value to resume with, or `BadAnswer`."""
        if self.actions:
            return {"decisions": [_decision(action, form, n) for n, action in enumerate(self.actions)]}
        if not (text := _typed(form.get("value", ""))).strip():
            raise BadAnswer("Type an answer.")
        return _json("The answer", text) if form.get("as") == "json" else text


def editable(value: Any) -> str:
    """An argument as it stands in its text field. Only text is spared JSON's quotes."""
    return value if isinstance(value, str) else json.dumps(value, indent=2, ensure_ascii=False)


def _decision(action: Action, form: Form, n: int) -> Data:
    choice, _, option = form.get(f"{n}.type", "").partition(":")
    if choice not in action.allowed:
        raise BadAnswer(f"Decide on {action.name}. Choose from: {', '.join(action.allowed)}.")
    message = _typed(form.get(f"{n}.message", "")).strip()
    if option:
        options = {str(place): str(text) for place, text in enumerate(action.args.get("options") or ())}
        if option not in options:
            raise BadAnswer("That is not one of the options.")
        message = f"{options[option]}\n{message}".strip()
    if choice in ("reject", "respond"):
        if choice == "respond" and not message:
            raise BadAnswer("Type a message to send.")
        return {"type": choice, **({"message": message} if message else {})}
    if message:
        raise BadAnswer("A message goes only with a rejection or a reply. Clear it, or choose one of those.")
    edits = {
        key: _edited(key, value, typed)
        for place, (key, value) in enumerate(action.args.items())
        if (typed := form.get(f"{n}.arg.{place}")) is not None and _typed(typed) != _typed(editable(value))
    }
    if choice == "edit":
        return {"type": "edit", "edited_action": {"name": action.name, "args": action.args | edits}}
    if edits:
        raise BadAnswer(f"You changed {', '.join(edits)}. Choose “Approve as edited”, or undo the change.")
    return {"type": choice}


def _typed(text: str) -> str:
    """Text as it comes back from a browser's field, which keeps neither line endings nor NUL."""
    return re.sub(r"\r\n?", "\n", text).replace("\0", "\ufffd")


def _edited(key: str, original: Any, typed: str) -> Any:
    if not isinstance(original, str):
        return _json(key, typed)
    return _typed(typed).replace("\n", "\r\n" if "\r\n" in original else "\n")


def _json(what: str, text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError) as error:
        raise BadAnswer(f"{what} is not valid JSON: {error}.") from None
