"""Frames that keep the runtime's words apart from everyone else's."""

import json
import re
from collections.abc import Mapping
from typing import Any

from langchain_core.messages import BaseMessage

from routing_graph.journal import Data

_TAG = re.compile(r"<(?=\s{0,8}/?\s{0,8}rg\s{0,8}:)", re.IGNORECASE)


def escape(text: str) -> str:
    """Text in which nothing opens or closes a frame."""
    return _TAG.sub("&lt;", text)


def runtime(text: str) -> str:
    return f"<rg:runtime>\n{escape(text)}\n</rg:runtime>"


def data(source: str, text: str) -> str:
    return f"<rg:data from={escape(quote(source))}>\n{escape(text)}\n</rg:data>"


def quote(value: Any, limit: int = 200) -> str:
    """Foreign text on one line, in quotes, so that it cannot pass for the runtime's own."""
    if isinstance(value, str):
        return json.dumps(clip(value, limit), ensure_ascii=False)
    return clip(json.dumps(value, ensure_ascii=False), limit)


def clip(text: str, limit: int, ref: str | None = None) -> str:
    """The head and tail of a long text, and how to read the rest if it has a ref."""
    if len(text) <= limit:
        return text
    head, tail = limit - limit // 2, limit // 2
    gap = f"\n[{len(text) - limit} characters left out: read_result(ref={ref!r}, offset={head})]\n" if ref else " […] "
    return text[:head] + gap + text[len(text) - tail :]


def page(text: str, offset: int, size: int) -> str:
    end = offset + size
    more = f"\n[{len(text) - end} more characters: ask again with offset={end}]" if end < len(text) else ""
    return text[offset:end] + more or f"Nothing is there: the text has {len(text)} characters."


def fields(values: Mapping[str, Any]) -> str:
    """A contract or a report, as labelled lines."""
    return "\n".join(
        f"{key.replace('_', ' ').capitalize()}:"
        + ("".join(f"\n- {item}" for item in value) if isinstance(value, list) else f" {value}")
        for key, value in values.items()
    )


def split(message: BaseMessage) -> tuple[str, list[Data]]:
    """A message's text, and its images and files in LangChain's standard form."""
    if isinstance(message.content, str):
        return message.content, []
    blocks: list[Data] = [dict(block) for block in message.content_blocks]
    media = [block for block in blocks if block["type"] in ("image", "audio", "video", "file")]
    texts = [
        block["text"] if "text" in block else json.dumps(block.get("value", block), ensure_ascii=False, default=repr)
        for block in blocks
        if block not in media and (message.type != "ai" or block["type"] == "text")
    ]
    return "\n".join(texts), [{key: value for key, value in block.items() if key != "id"} for block in media]


def tokens(text: str) -> int:
    """A cautious estimate. Counting bytes keeps it so for scripts that take a token or more per letter."""
    return len(text.encode()) * 2 // 7 + 4
