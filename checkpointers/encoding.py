"""Turns values into nodes, and into the items that the thread does not have yet."""

from typing import Any

from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.serde.types import _DeltaSnapshot

from routing_graph.checkpointers import blobs, nodes
from routing_graph.checkpointers.fingerprints import digest, hasher, image, images
from routing_graph.checkpointers.memory import Prefix, ThreadMemory
from routing_graph.checkpointers.nodes import Node

SMALL = 96  # bytes; a smaller value costs less to repeat than to give a row
WHOLE_DICT = 1024  # bytes; a smaller dict of few keys is not taken apart
RECORD_KEYS = 16
MAX_DEPTH = 4  # of the path to a value: namespace, channel, key, key
SHORT = 8  # elements; a shorter list is quick to compare one by one

Path = tuple[Any, ...]


class Encoder:
    """One attempt to store values. The thread's memory learns of them only once they are committed."""

    def __init__(self, thread: ThreadMemory, serde: SerializerProtocol) -> None:
        self._thread = thread
        self._serde = serde
        # A custom serializer may act on a dict's keys, to redact some of them perhaps, so it sees dicts whole.
        self._split_dicts = type(serde.serde if type(serde) is EncryptedSerializer else serde) is JsonPlusSerializer
        self._ids: dict[bytes, int] = {}
        self._prefixes: dict[Path, Prefix] = {}
        self.next_item = thread.head.next_item if thread.head else 0
        self.items: list[tuple[int, bytes]] = []

    def committed(self) -> None:
        self._thread.ids.update(self._ids)
        self._thread.prefixes.update(self._prefixes)

    def encode(self, value: Any, path: Path) -> Node:
        kind = type(value)
        if value is None or kind in (bool, int, float):
            return self._serde.dumps_typed(value)
        if kind is _DeltaSnapshot:
            return [nodes.SNAPSHOT, self.encode(value.value, path)]
        if kind is list and (len(value) > SHORT or any(len(image(e) or b"") >= SMALL for e in value)):
            return self._sequence(nodes.LIST, value.copy(), path)
        splits = kind is dict and self._split_dicts and len(path) < MAX_DEPTH
        if splits and len(value) > RECORD_KEYS:
            return self._sequence(nodes.MAP, [{key: entry} for key, entry in value.copy().items()], path)
        picture = image(value)
        if splits and len(picture or b"") >= WHOLE_DICT:
            entries = value.copy()
            keys = self._serde.dumps_typed(dict.fromkeys(entries))
            return [nodes.RECORD, keys, *(self.encode(entry, (*path, key)) for key, entry in entries.items())]
        if picture is not None and len(picture) < SMALL:
            return self._serde.dumps_typed(value)
        return self._item(nodes.ONE, value, picture)[0]

    def _sequence(self, kind: int, elements: list[Any], path: Path) -> Node:
        length, running, spans = self._stored_prefix(elements, path)
        steady = True
        for shape, value, picture in _pieces(elements[length:]):
            item, unchanged = self._item(shape, value, picture)
            nodes.extend(spans, item)
            covered = picture if shape == nodes.ONE else images(value)
            steady = steady and unchanged and covered is not None
            running.update(covered or b"")
        if steady and len(elements) > SHORT:
            self._prefixes[path] = Prefix(len(elements), running.digest(), spans)
        paged = (len(spans) - 1) // nodes.PAGE_LENGTH * nodes.PAGE_LENGTH
        pages = [self._page(spans[at : at + nodes.PAGE_LENGTH]) for at in range(0, paged, nodes.PAGE_LENGTH)]
        return [kind, pages, spans[paged:]]

    def _stored_prefix(self, elements: list[Any], path: Path) -> tuple[int, Any, list[int]]:
        prefix = self._thread.prefixes.get(path)
        if prefix is not None and prefix.length <= len(elements):
            running = hasher(images(elements[: prefix.length]) or b"")
            if running.digest() == prefix.digest:
                return prefix.length, running, prefix.spans.copy()
        return 0, hasher(), []

    def _item(self, shape: int, value: Any, picture: bytes | None) -> tuple[int, bool]:
        """The item that holds `value`, and whether `picture` is true of it."""
        key = None if picture is None else item_key(shape, picture)
        if key is not None and (item := self._known(key)) is not None:
            return item, True
        item = self._add([shape, *self._serde.dumps_typed(value)])
        # The graph runs on while this thread works, and may have edited the value since its picture was taken.
        if key is None or image(value) != picture:
            return item, False
        self._ids[key] = item
        return item, True

    def _page(self, spans: list[int]) -> int:
        key = item_key(nodes.PAGE, image(spans) or b"")
        if (item := self._known(key)) is None:
            item = self._ids[key] = self._add([nodes.PAGE, spans])
        return item

    def _known(self, key: bytes) -> int | None:
        item = self._thread.ids.get(key)
        return self._ids.get(key) if item is None else item

    def _add(self, parts: list[Any]) -> int:
        self.items.append((self.next_item, blobs.pack(parts)))
        self.next_item += 1
        return self.next_item - 1


def item_key(shape: int, picture: bytes) -> bytes:
    return digest(picture) + bytes((shape,))


def _pieces(elements: list[Any]) -> list[tuple[int, Any, bytes | None]]:
    """Each large element alone, and each run of small ones as a chunk."""
    if elements and type(elements[0]) in (int, float, bool):  # a vector, too long to look at number by number
        return [(nodes.CHUNK, elements, image(elements))]
    pieces: list[tuple[int, Any, bytes | None]] = []
    for element in elements:
        picture = image(element)
        if picture is None or len(picture) >= SMALL:
            pieces.append((nodes.ONE, element, picture))
        elif pieces and pieces[-1][0] == nodes.CHUNK:
            pieces[-1][1].append(element)
        else:
            pieces.append((nodes.CHUNK, [element], None))
    return [(shape, value, picture if shape == nodes.ONE else image(value)) for shape, value, picture in pieces]
