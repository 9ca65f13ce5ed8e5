"""Makes a model's response safe to store and to send back: each call gets an id that every provider accepts."""

import re
from collections.abc import Collection
from secrets import token_hex

from langchain_core.messages import AIMessage

from routing_graph.journal import Data, plain

_VALID_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_VALID_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_CUT_OFF = {"max_tokens", "length", "model_context_window_exceeded", "incomplete"}
_KEPT_METADATA = ("model_provider", "output_version", "model_name", "id")


def stored(message: AIMessage, used_ids: Collection[str]) -> tuple[Data, dict[str, str]]:
    """The message as plain data, and what is wrong with each call. The key "" holds a remark on its text."""
    given: list[Data] = [plain(call) for call in (*message.tool_calls, *message.invalid_tool_calls)]
    calls: dict[str, Data] = {}
    problems = {}
    cut_off = _is_cut_off(message)
    for call in given:
        id, name, readable = call.get("id") or "", call.get("name") or "", isinstance(call.get("args"), dict)
        if not _VALID_ID.fullmatch(id) or id in used_ids or id in calls:
            id = f"call_{token_hex(12)}"
        calls[id] = {
            "id": id,
            "name": name if _VALID_NAME.fullmatch(name) else "unknown",
            "args": call["args"] if readable else {},
        }
        if cut_off:
            problems[id] = (
                "Your response was cut off at its token limit, so this call may be incomplete. Send less at once."
            )
        elif not readable:
            problems[id] = "The arguments were not a valid JSON object. Call again."
    if cut_off and not calls:
        problems[""] = "\n\n[routing-graph: the model's token limit cut this answer off]"
    data: Data = {"id": message.id, "content": message.text.strip(), "tool_calls": list(calls.values())}
    if [(call.get("id"), call.get("name"), call.get("args")) for call in given] == [
        tuple(c.values()) for c in calls.values()
    ]:
        # Nothing needed repair, so the model gets its own turn back untouched, reasoning and signatures included.
        metadata = {key: message.response_metadata[key] for key in _KEPT_METADATA if key in message.response_metadata}
        data |= {
            "content": message.content,
            "additional_kwargs": message.additional_kwargs,
            "response_metadata": metadata,
        }
    return data, problems


def observed(message: AIMessage) -> str | None:
    name = message.response_metadata.get("model_name") or message.response_metadata.get("model")
    return name if isinstance(name, str) and name else None


def _is_cut_off(message: AIMessage) -> bool:
    reasons = (message.response_metadata.get(key) for key in ("stop_reason", "finish_reason", "status", "done_reason"))
    return any(str(reason).lower() in _CUT_OFF for reason in reasons)
