"""Turns nodes back into values. Every call builds new objects, so callers may edit what they get."""

from collections.abc import Iterable
from itertools import cycle
from typing import Any

import ormsgpack
import sqlalchemy as sa
from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.serde.types import _DeltaSnapshot

from routing_graph.checkpointers import blobs, nodes
from routing_graph.checkpointers.encoding import SHORT, Path, item_key
from routing_graph.checkpointers.errors import StorageError
from routing_graph.checkpointers.fingerprints import EXACT, digest, image, images
from routing_graph.checkpointers.memory import Prefix, ThreadMemory
from routing_graph.checkpointers.nodes import Node
from routing_graph.checkpointers.reader import Reader
from routing_graph.checkpointers.schema import items

_ITEMS = sa.select(items.c.id, items.c.body).where(items.c.thread == sa.bindparam("thread"))
_SPAN = _ITEMS.where(items.c.id.between(sa.bindparam("low"), sa.bindparam("high")))
_SLOTS = [f"id{number}" for number in range(48)]  # psycopg parses a statement with over 50 parameters every time
_SOME = _ITEMS.where(items.c.id.in_([sa.bindparam(slot) for slot in _SLOTS]))

# In memory only, after the three stored shapes: an item whose fingerprint is known, and a message ready to copy.
SEEN, MESSAGE = range(3, 5)
_set = object.__setattr__


def read_items(reader: Reader, thread: int, wanted: set[int]) -> dict[int, Any]:
    ids = sorted(wanted)
    if not ids:
        return {}
    if ids[-1] - ids[0] < 2 * len(ids):  # one query that reads a few too many beats many queries
        rows = reader.rows(_SPAN, thread=thread, low=ids[0], high=ids[-1])
    else:
        rows = []
        for at in range(0, len(ids), len(_SLOTS)):
            rows += reader.rows(_SOME, thread=thread, **dict(zip(_SLOTS, cycle(ids[at : at + len(_SLOTS)]))))
    found = {item: blobs.unpack(body) for item, body in rows if item in wanted}
    if len(found) != len(ids):
        raise StorageError("Rows that this thread needs are missing from rg_items. Restore the database from a backup.")
    return found


def fetch(reader: Reader, thread: ThreadMemory, wanted: Iterable[Node]) -> None:
    """Bring into memory every item that the nodes need."""

    def load(ids: set[int]) -> dict[int, Any]:
        assert thread.head is not None
        found = read_items(reader, thread.head.thread, ids.difference(thread.items))
        for item, content in found.items():
            thread.item_bytes += len(content[-1])
            if content[0] == nodes.PAGE:
                thread.ids[item_key(nodes.PAGE, image(content[1]) or b"")] = item
        thread.items.update(found)
        return thread.items

    load(nodes.referenced(wanted, load))


class Decoder:
    """Decodes nodes whose items have been fetched."""

    def __init__(self, thread: ThreadMemory, serde: SerializerProtocol) -> None:
        self._thread = thread
        self._items = thread.items
        self._loads = serde.loads_typed
        self._standard = type(serde) is JsonPlusSerializer

    def decode(self, node: Node, path: Path | None = None) -> Any:
        """The value. Give its `path` if a run is likely to append to it."""
        if type(node) is int:
            return self._item(node)[1]
        kind = node[0]
        if type(kind) is str:
            return self._loads((kind, node[1]))
        if kind == nodes.SNAPSHOT:
            return _DeltaSnapshot(self.decode(node[1], path))
        if kind == nodes.RECORD:
            entries = zip(self.decode(node[1]), node[2:], strict=True)
            return {key: self.decode(entry, path and (*path, key)) for key, entry in entries}
        spans = nodes.all_spans(node, self._items) if node[1] else node[2]
        elements: list[Any] = []
        for at in range(0, len(spans), 2):
            for item in range(spans[at], spans[at + 1]):
                shape, value = self._item(item)
                if shape == nodes.CHUNK:
                    elements += value
                else:
                    elements.append(value)
        if path and len(elements) > SHORT and (pictures := images(elements)) is not None:
            self._thread.prefixes[path] = Prefix(len(elements), digest(pictures), spans)
        return elements if kind == nodes.LIST else {key: entry for pair in elements for key, entry in pair.items()}

    def _item(self, item: int) -> tuple[int, Any]:
        content = self._items[item]
        if content[0] == MESSAGE:
            # Validating a message again costs several times more than copying the fields that passed before.
            _, kind, given, scalars, containers = content
            message = kind.__new__(kind)
            _set(message, "__dict__", scalars | ormsgpack.unpackb(containers))
            _set(message, "__pydantic_fields_set__", set(given))
            _set(message, "__pydantic_extra__", {})
            _set(message, "__pydantic_private__", None)
            return nodes.ONE, message
        if content[0] == SEEN:
            return content[1], self._loads(content[2])
        shape, typed = content[0], (content[1], content[2])
        value = self._loads(typed)
        if (picture := image(value)) is not None:
            self._thread.ids[item_key(shape, picture)] = item
        self._items[item] = (self._standard and _ready_to_copy(value)) or (SEEN, shape, typed)
        return shape, value


_field_sets: dict[type, frozenset[str]] = {}


def _ready_to_copy(value: Any) -> tuple[Any, ...] | None:
    kind = type(value)
    if kind not in _field_sets:
        if not (issubclass(kind, BaseMessage) and kind.__module__.startswith("langchain_core.")):
            return None
        _field_sets[kind] = frozenset(kind.model_fields)
    given = _field_sets[kind]
    if value.__pydantic_extra__ != {} or value.__pydantic_private__ or value.__pydantic_fields_set__ != given:
        return None
    # Copies share what cannot be edited, such as the text.
    containers = {name: field for name, field in value.__dict__.items() if field is not None and type(field) is not str}
    try:
        packed = ormsgpack.packb(containers, option=EXACT)
    except ormsgpack.MsgpackEncodeError:  # a field holds more than plain data
        return None
    return MESSAGE, kind, given, value.__dict__ | dict.fromkeys(containers), packed
