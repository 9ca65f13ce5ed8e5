"""Reads what a provider sent back: a response, made safe to store and to send again, or an error."""

import re
from collections.abc import Collection
from secrets import token_hex

from langchain_core.exceptions import ContextOverflowError, ModelError
from langchain_core.messages import AIMessage

from routing_graph.journal import Data, plain

_VALID_ID = re.compile(r"[A-Za-z0-9_-]{1,40}")
_VALID_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_CUT_OFF = {"max_tokens", "length", "model_context_window_exceeded", "incomplete"}
_KEPT_METADATA = ("model_provider", "output_version", "model_name", "id")
_BUSY = (408, 429, 500, 502, 503, 504, 529)
_BUSY_EVENTS = ("overloaded_error", "rate_limit_error", "api_error")  # Anthropic's, inside a stream that began well
# By name, since clients use httpx, httpx2 or requests.
_TRANSPORT = {"TimeoutException", "NetworkError", "RemoteProtocolError", "Timeout", "ConnectionError"}


def is_overflow(error: Exception) -> bool:
    code = getattr(error, "code", None)
    # Gemini's client takes a 429 that mentions a token limit for an overflow.
    return code == "context_length_exceeded" or (isinstance(error, ContextOverflowError) and code != 429)


def is_unavailable(error: Exception) -> bool:
    """Whether the provider is busy or out of reach, so that the same request may succeed later or elsewhere."""
    if isinstance(error, ModelError):
        return error.is_retryable or getattr(error, "code", None) == 429
    return (
        isinstance(error, TimeoutError | ConnectionError)
        or any(getattr(each, "status_code", None) in _BUSY for each in (error, getattr(error, "response", None)))
        or getattr(error, "type", None) in _BUSY_EVENTS
        or any(kind.__name__ in _TRANSPORT for kind in type(error).__mro__)
    )


def voiced(message: AIMessage) -> AIMessage:
    """A refusal, which providers send with no text, put into words. A call that it broke off is dropped."""
    refusals = [block["refusal"] for block in message.content_blocks if block["type"] == "refusal"]
    if not refusals:
        return message
    parts = (message.text, *refusals, "[routing-graph: the model refused to go on]")
    return AIMessage("\n\n".join(filter(None, parts)))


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
