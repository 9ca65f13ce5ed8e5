"""The history of delta channels: the writes on a checkpoint's ancestors, back to each channel's last stored value."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import ormsgpack
import sqlalchemy as sa
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import DeltaChannelHistory
from langgraph.checkpoint.serde.base import SerializerProtocol

from routing_graph.checkpointers.database import Database
from routing_graph.checkpointers.decoding import Decoder, fetch
from routing_graph.checkpointers.memory import Memory, Step, ThreadMemory
from routing_graph.checkpointers.nodes import Node
from routing_graph.checkpointers.reader import Reader
from routing_graph.checkpointers.reading import WRITES, in_namespace, sync
from routing_graph.checkpointers.records import Address, Body, Write, unpack_writes
from routing_graph.checkpointers.schema import checkpoints

FIRST_PAGE = 128  # LangGraph snapshots every 100 updates unless told otherwise

_LINKS = (
    sa.select(*checkpoints.c["id", "parent_id", "writer", "since", "channels"])
    .where(in_namespace(checkpoints))
    .order_by(checkpoints.c.id.desc())
    .limit(sa.bindparam("size"))
)
_LINKS_FROM = _LINKS.where(checkpoints.c.id <= sa.bindparam("id"))
_SEED = sa.select(*checkpoints.c["channels", "body"]).where(
    in_namespace(checkpoints), checkpoints.c.id == sa.bindparam("id")
)


def applied(writer: int, revision: int, child_writer: int, child_since: int) -> bool:
    """Whether a write on a checkpoint went into a given child. A rival run's, which the child never read, did not."""
    return not writer or not child_writer or writer == child_writer or revision <= child_since


def history(
    database: Database, memory: Memory, serde: SerializerProtocol, config: RunnableConfig, channels: Sequence[str]
) -> dict[str, DeltaChannelHistory]:
    at = Address.of(config)
    result: dict[str, DeltaChannelHistory] = {channel: {"writes": []} for channel in channels}
    if not channels:
        return result
    with memory.using(at.thread_id) as thread:
        seeds, found = database.snapshot(lambda reader: _read(reader, thread, at, set(channels)))
        decode = Decoder(thread, serde).decode
        for channel, node in seeds.items():
            result[channel]["seed"] = decode(node)
        for _, task_id, _, channel, node in found:
            result[channel]["writes"].append((task_id, channel, decode(node)))
    return result


def _read(
    reader: Reader, thread: ThreadMemory, at: Address, remaining: set[str]
) -> tuple[dict[str, Node], list[Write]]:
    if (head := sync(reader, thread)) is None:
        return {}, []
    where = {"thread": head.thread, "namespace": at.namespace}
    latest = head.checkpoint_id if at.namespace == 0 else None
    child = at.checkpoint_id or latest or next((row.id for row in reader.rows(_LINKS, **where, size=1)), "")
    # Listing a thread's history asks for nearly the same ancestors once for each checkpoint.
    steps = thread.steps.setdefault(at.namespace, {})
    seeds: dict[str, Node] = {}
    found: list[Write] = []
    visited = set()
    while remaining and child not in visited:
        visited.add(child)
        if child not in steps:
            steps.update(_read_steps(reader, where, child, remaining))
        if (step := steps[child]) is None:
            break
        child, stored, writes, values = step
        found += [write for write in writes if write.channel in remaining]
        if not remaining.isdisjoint(stored):
            if not values:
                values.update(Body.of(reader.rows(_SEED, **where, id=child)[0]).values)
            seeds.update((channel, values[channel]) for channel in remaining.intersection(stored))
            remaining = remaining.difference(stored)
    found.reverse()
    fetch(reader, thread, [*seeds.values(), *(write.node for write in found)])
    return seeds, found


def _read_steps(reader: Reader, where: dict[str, int], start: str, remaining: set[str]) -> dict[str, Step | None]:
    """The steps that led to `start`, by the checkpoint that each led to, back to a value for each channel."""
    steps: dict[str, Step | None] = {}
    children = {}
    oldest = start
    for (child, _, writer, since, _), (oldest, _, _, _, channels) in pairwise(_chain(reader, where, start)):
        step = steps[child] = Step(oldest, ormsgpack.unpackb(channels), [], {})
        children[oldest] = step.writes, writer, since
        if not (remaining := remaining.difference(step.stored)):
            break
    else:
        steps[oldest] = None
    if children:
        rows = reader.rows(WRITES, **where, low=min(children), high=max(children))
        for checkpoint_id, task_id, revision, writer, body in rows:
            if checkpoint_id in children:
                writes, child_writer, child_since = children[checkpoint_id]
                if applied(writer, revision, child_writer, child_since):
                    writes += unpack_writes(task_id, body)
    for writes, _, _ in children.values():
        writes.sort(reverse=True)
    return steps


def _chain(reader: Reader, where: dict[str, int], wanted: str) -> Iterator[Any]:
    """The checkpoint `wanted` and then its ancestors, read in growing pages."""
    size, links, visited = FIRST_PAGE, {}, set()
    while wanted and wanted not in visited:
        if wanted not in links:
            links = {row[0]: row for row in reader.rows(_LINKS_FROM, **where, id=wanted, size=size)}
            size *= 8
            if wanted not in links:
                return
        visited.add(wanted)
        yield links[wanted]
        wanted = links[wanted][1]
