"""The history of delta channels: the writes on a checkpoint's ancestors, back to each channel's last stored value."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import ormsgpack
import sqlalchemy as sa
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import DeltaChannelHistory
from langgraph.checkpoint.serde.base import SerializerProtocol

from routing_graph.checkpointers.database import Database
from routing_graph.checkpointers.decoding import Decoder, fetch
from routing_graph.checkpointers.memory import Memory, ThreadMemory
from routing_graph.checkpointers.nodes import Node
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
        seeds, found = database.read(lambda connection: _read(connection, thread, at, set(channels)))
        decode = Decoder(thread, serde).decode
        for channel, node in seeds.items():
            result[channel]["seed"] = decode(node)
        for _, task_id, _, channel, node in found:
            result[channel]["writes"].append((task_id, channel, decode(node)))
    return result


def _read(
    connection: sa.Connection, thread: ThreadMemory, at: Address, remaining: set[str]
) -> tuple[dict[str, Node], list[Write]]:
    if (head := sync(connection, thread)) is None:
        return {}, []
    where = {"thread": head.thread, "namespace": at.namespace}
    start = at.checkpoint_id or (head.checkpoint_id if at.namespace == 0 else None)
    seeds: dict[str, Node] = {}
    steps = []
    chain = _chain(connection, where, start)
    child = next(chain, None)
    for parent in chain:
        assert child is not None
        steps.append((parent[0], child[2], child[3], remaining))
        if seeded := remaining.intersection(ormsgpack.unpackb(parent[4])):
            values = Body.of(connection.execute(_SEED, {**where, "id": parent[0]}).one()).values
            seeds.update((channel, values[channel]) for channel in seeded)
            if not (remaining := remaining - seeded):
                break
        child = parent
    if not steps:
        return {}, []

    rows = defaultdict(list)
    ids = [step[0] for step in steps]
    for row in connection.execute(WRITES, {**where, "low": min(ids), "high": max(ids)}).all():
        rows[row[0]].append(row)
    found: list[Write] = []
    for checkpoint_id, child_writer, child_since, channels in reversed(steps):
        found += sorted(
            write
            for _, task_id, revision, writer, body in rows[checkpoint_id]
            if applied(writer, revision, child_writer, child_since)
            for write in unpack_writes(task_id, body)
            if write.channel in channels
        )
    fetch(connection, thread, [*seeds.values(), *(write.node for write in found)])
    return seeds, found


def _chain(connection: sa.Connection, where: dict[str, int], start: str | None) -> Iterator[Any]:
    """The checkpoint `start`, or else the latest, and then its ancestors, read in growing pages."""
    size, links, visited = FIRST_PAGE, {}, set()
    wanted = start or connection.scalar(_LINKS, {**where, "size": 1})
    while wanted and wanted not in visited:
        if wanted not in links:
            links = {
                row[0]: row for row in connection.execute(_LINKS_FROM, {**where, "id": wanted, "size": size}).all()
            }
            size *= 8
            if wanted not in links:
                return
        visited.add(wanted)
        yield links[wanted]
        wanted = links[wanted][1]
