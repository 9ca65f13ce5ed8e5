"""The `messages` channel: what the user said and what was answered, each once, however often a client resends it."""

import hashlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any
from uuid import NAMESPACE_OID, uuid5

from langchain_core.messages import BaseMessage, RemoveMessage, convert_to_messages, message_chunk_to_message
from langgraph.graph.message import REMOVE_ALL_MESSAGES

from routing_graph.journal import Heard, plain
from routing_graph.views.framing import split


def digest(role: str, text: str) -> str:
    return hashlib.sha256(f"{role}:{text.strip()}".encode(errors="replace")).hexdigest()[:24]


def as_messages(given: Any) -> list[BaseMessage]:
    return [message_chunk_to_message(m) for m in convert_to_messages(given if isinstance(given, list) else [given])]


def merge(conversation: Sequence[BaseMessage], writes: Sequence[Any]) -> list[BaseMessage]:
    """The channel's reducer. Stored writes are replayed through it, so the ids that it gives are not random."""
    merged = {message.id: message for message in conversation}
    for write in writes:
        incoming = as_messages(write)
        for message in _without_resent(list(merged.values()), incoming) if len(incoming) > 1 else incoming:
            if isinstance(message, RemoveMessage):
                merged = {} if message.id == REMOVE_ALL_MESSAGES else merged
                merged.pop(message.id, None)
                continue
            if message.id is None:
                place = f"{len(merged)} {next(reversed(merged), '')} {_digest(message)}"
                message = message.model_copy(update={"id": str(uuid5(NAMESPACE_OID, place))})
            merged[message.id] = message
    return list(merged.values())


def unheard(conversation: Sequence[BaseMessage], seen: Mapping[str, str]) -> list[Heard]:
    """The messages that the journal lacks, or that have changed under their id."""
    heard = []
    for message in conversation:
        if seen.get(message.id or "") != (current := _digest(message)):
            text, media = split(message)
            heard.append(Heard(message=plain(message.id), digest=current, speaker=message.type, text=text, media=media))
    return heard


def _without_resent(known: list[BaseMessage], incoming: list[BaseMessage]) -> list[BaseMessage]:
    """Drops the leading messages that repeat the conversation in order, whole or in part."""
    by_id = {message.id: place for place, message in enumerate(known)}
    by_content: defaultdict[str, list[int]] = defaultdict(list)
    for place, message in enumerate(known):
        by_content[_digest(message)].append(place)
    matched: list[int] = []
    for message in incoming:
        places = [by_id[message.id]] if message.id in by_id else by_content[_digest(message)]
        following = bisect_left(places, matched[-1] + 1 if matched else 0)
        if following == len(places):
            break
        matched.append(places[following])
    # The user's words alone prove no resend, since people do repeat themselves.
    if len(matched) < len(known) and all(known[place].type != "ai" for place in matched):
        return incoming
    if len(matched) == len(incoming) and incoming[-1].type == "human" and matched[-1] != len(known) - 1:
        matched.pop()
    edited = [m for m, place in zip(incoming, matched, strict=False) if _digest(m) != _digest(known[place])]
    return edited + incoming[len(matched) :]


def _digest(message: BaseMessage) -> str:
    return digest(message.type, message.text)
