"""Anthropic caches only what a request marks. Other providers cache by prefix, which views keep stable anyway."""

from typing import Any

from langchain_core.messages import AnyMessage, SystemMessage

MARKER = {"type": "ephemeral"}
LOOKBACK = 18  # a marker finds an earlier entry only within 20 blocks


def marked(
    system: SystemMessage, messages: list[AnyMessage], previous: int, marker: dict[str, str] = MARKER
) -> list[AnyMessage]:
    """Marks the system text, which threads share, and the end of the previous request if it lies far back.

    The end of this request is marked by the `cache_control` setting, which is `marker`: none before it may be
    shorter-lived.
    """
    added = sum(1 if isinstance(m.content, str) else len(m.content) for m in messages[previous:])
    added += sum(len(getattr(message, "tool_calls", ())) for message in messages[previous:])
    if 0 < previous <= len(messages) and added > LOOKBACK:
        messages = [*messages[: previous - 1], _with_marker(messages[previous - 1], marker), *messages[previous:]]
    return [_with_marker(system, marker), *messages]


def _with_marker(message: Any, marker: dict[str, str]) -> Any:
    blocks = [message.content] if isinstance(message.content, str) else message.content
    *rest, last = [{"type": "text", "text": block} if isinstance(block, str) else block for block in blocks]
    return message.model_copy(update={"content": [*rest, {"cache_control": marker} | last]})
