"""Runs middleware's before and after hooks, and turns what they change into events."""

import inspect
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, RemoveMessage
from langgraph.types import Command

from routing_graph import journal as j
from routing_graph.conversation import as_messages, digest, merge
from routing_graph.io import BLOCKING
from routing_graph.middleware import Middleware, forms_of
from routing_graph.nodes.visit import Visit
from routing_graph.views.framing import runtime
from routing_graph.work import Desk

ENDED = "Middleware ended the run."


@dataclass(frozen=True)
class Hooked:
    """The messages as the hooks left them."""

    messages: list[Any]
    changed: list[BaseMessage]
    added: list[BaseMessage]
    ending: str | None  # the answer, if a hook jumped to the end


async def run_hooks(visit: Visit, stack: Sequence[Middleware], hook: str, given: Sequence[BaseMessage]) -> Hooked:
    # Hooks may edit a message in place, so they get copies. Only the last is worth copying in depth.
    messages, ended = [message.model_copy(deep=message is given[-1]) for message in given], False
    for each in stack if hook.startswith("before") else reversed(stack):
        update = await _call(visit, each, hook, visit.agent_state(list(messages)))
        update = dict((update.update if isinstance(update, Command) else update) or {})
        written, jump = as_messages(update.pop("messages", [])), update.pop("jump_to", None)
        if jump not in (None, "end"):
            raise ValueError(f"{each.name}.{hook} jumps to {jump}. In a routing graph it may only jump to end.")
        visit.keep(Command(update=update))
        messages = merge(messages, [[message] for message in written])
        if ended := jump == "end":
            break
    before = {message.id: message for message in given}
    if hook.endswith("model") and [message.id for message in messages[: len(before)]] != list(before):
        raise ValueError(
            f"A {hook} hook removed or moved messages. A view only grows, so that refs and the prompt cache hold. "
            "Remove that middleware: views are compacted without it."
        )
    added = [message for message in messages if message.id not in before]
    changed = [m for m in messages if m.id in before and m != before[m.id]]
    said = next((message.text for message in reversed(added + changed) if message.type == "ai" and message.text), "")
    return Hooked(messages, changed, added, (said or ENDED) if ended else None)


async def _call(visit: Visit, middleware: Middleware, hook: str, state: Any) -> Any:
    """Takes the hook's form that suits the run, or the only one that it has."""
    method = getattr(middleware, forms_of(middleware, hook)[0 if visit.io is BLOCKING else -1])
    wants_config = "config" in inspect.signature(method).parameters
    return await visit.io.call(method, state, visit.runtime, *([visit.config] if wants_config else []))


async def around_agent(visit: Visit, hook: str) -> str | None:
    """Hooks that see the conversation, and may change it. Gives the answer if one of them ends the run."""
    if not (stack := visit.setup.hooked(None, hook)):
        return None
    conversation = visit.conversation
    hooked = await run_hooks(visit, stack, hook, conversation)
    kept = {message.id for message in hooked.messages}
    added = [each for each in hooked.added if hooked.ending is None or each.type != "ai" or hook == "after_agent"]
    visit.said += [*(RemoveMessage(m.id or "") for m in conversation if m.id not in kept), *hooked.changed, *added]
    return hooked.ending


async def before_model(visit: Visit, desk: Desk, messages: list[Any]) -> tuple[Hooked, list[j.Event]]:
    """The request's messages after the hooks, and the events that keep the view so for later requests."""
    if not (stack := visit.setup.hooked(desk.profile, "before_model")):
        return Hooked(messages, [], [], None), []
    hooked = await run_hooks(visit, stack, "before_model", messages)
    notes = [j.Note(desk=desk.id, text=message.text) for message in hooked.added if hooked.ending is None]
    sent = [*hooked.messages[: len(messages)], *(HumanMessage(runtime(note.text)) for note in notes)]
    events: list[j.Event] = [*notes]
    if hooked.changed:
        conversation = {message.id for message in visit.conversation}
        spoken = [message for message in hooked.changed if message.id in conversation]
        visit.said += spoken
        contents = {message.id or "": message.content for message in hooked.changed}
        digests = {message.id or "": digest(message.type, message.text) for message in spoken}
        events.append(j.Rewritten(desk=desk.id, contents=contents, digests=digests))
    return replace(hooked, messages=sent), events
