"""How a value is described in a checkpoint or a write, by reference to the thread's items.

    7                            item 7
    ["msgpack", b"..."]          a small value, as the serializer wrote it
    [LIST, pages, spans]         a list, element by element; an item holds one element or a chunk of small ones
    [MAP, pages, spans]          a large dict, as a list of one-entry dicts
    [RECORD, keys, *values]      a dict of a few large values, each described on its own
    [SNAPSHOT, value]            a delta channel's snapshot

Spans are runs of consecutive ids. When they get many, the oldest move into items of their own, the pages.
An item is [ONE, type, bytes], [CHUNK, type, bytes] or [PAGE, spans].
"""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

Node = Any
LIST, MAP, RECORD, SNAPSHOT = range(4)
ONE, CHUNK, PAGE = range(3)
PAGE_LENGTH = 64  # numbers, so half as many spans


def extend(spans: list[int], item: int) -> None:
    """Add an id to `spans`, which is flat: start, end, start, end."""
    if spans and spans[-1] == item:
        spans[-1] += 1
    else:
        spans += (item, item + 1)


def expand(spans: list[int]) -> list[int]:
    return [item for at in range(0, len(spans), 2) for item in range(spans[at], spans[at + 1])]


def all_spans(node: Node, items: Mapping[int, Any]) -> list[int]:
    return [*(number for page in node[1] for number in items[page][1]), *node[2]]


def referenced(nodes: Iterable[Node], fetch: Callable[[set[int]], Mapping[int, Any]]) -> set[int]:
    """The ids of all items that `nodes` need. `fetch` reads pages."""
    found: set[int] = set()
    pages: set[int] = set()
    spans: set[tuple[int, int]] = set()
    pending = list(nodes)
    for node in pending:
        if type(node) is int:
            found.add(node)
        elif node[0] in (LIST, MAP):
            pages.update(node[1])
            spans.update(zip(node[2][::2], node[2][1::2], strict=True))
        elif node[0] in (RECORD, SNAPSHOT):
            pending += node[1:]
    if pages:
        items = fetch(pages)
        for page in pages:
            spans.update(zip(items[page][1][::2], items[page][1][1::2], strict=True))
    # Successive checkpoints name nearly the same spans, so each id is visited once, not once for each.
    done = 0
    for start, end in sorted(spans):
        found.update(range(max(start, done), end))
        done = max(done, end)
    return found | pages
