"""Loads and lists checkpoints."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby, islice
from typing import Any

import sqlalchemy as sa
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.base import SerializerProtocol

from routing_graph.checkpointers.database import Database
from routing_graph.checkpointers.decoding import Decoder, fetch
from routing_graph.checkpointers.memory import Memory, ThreadMemory
from routing_graph.checkpointers.records import Address, Body, Write, config_of, thread_name, unpack_writes
from routing_graph.checkpointers.schema import Head, Query, checked, checkpoints, heads, namespace_key, writes

LOAD_BATCH = 16
SCAN_BATCH = 512


def in_namespace(table: sa.Table) -> sa.ColumnElement[bool]:
    return sa.and_(table.c.thread == sa.bindparam("thread"), table.c.namespace == sa.bindparam("namespace"))


_HEAD = sa.select(heads).where(heads.c.thread_id == sa.bindparam("thread_id"))
_VISIBLE = sa.select(*checkpoints.c["id", "parent_id", "channels", "body"]).where(
    in_namespace(checkpoints), checkpoints.c.hidden == 0
)
_LATEST = _VISIBLE.order_by(checkpoints.c.id.desc()).limit(1)
_RANGE = _VISIBLE.where(checkpoints.c.id.between(sa.bindparam("low"), sa.bindparam("high")))
WRITES = sa.select(*writes.c["checkpoint_id", "task_id", "revision", "writer", "body"]).where(
    in_namespace(writes), writes.c.checkpoint_id.between(sa.bindparam("low"), sa.bindparam("high"))
)

Loaded = tuple[Any, Body, list[Write]]


def sync(connection: sa.Connection, thread: ThreadMemory) -> Head | None:
    row = connection.execute(_HEAD, {"thread_id": thread.thread_id}).first()
    thread.sync(None if row is None else Head(*row))
    return thread.head


def load(connection: sa.Connection, thread: ThreadMemory, namespace: int, ids: Sequence[str]) -> list[Loaded]:
    """The checkpoints with these ids, or else the latest, with their items brought into memory."""
    if (head := sync(connection, thread)) is None:
        return []
    where: dict[str, Any] = {"thread": head.thread, "namespace": namespace}
    if not ids and namespace == 0 and head.checkpoint_id:
        ids = [head.checkpoint_id]
    if ids:
        found = {row.id: row for row in connection.execute(_RANGE, {**where, "low": min(ids), "high": max(ids)}).all()}
        rows = [found[wanted] for wanted in ids if wanted in found]
    else:
        rows = list(connection.execute(_LATEST, where).all())
    if not rows:
        return []
    pending: dict[str, list[Write]] = defaultdict(list)
    ids = [row.id for row in rows]
    for checkpoint_id, task_id, _, _, body in connection.execute(WRITES, {**where, "low": min(ids), "high": max(ids)}):
        if checkpoint_id in ids:
            pending[checkpoint_id] += unpack_writes(task_id, body)
    loaded = [(row, Body.of(row), sorted(pending[row.id])) for row in rows]
    values = [node for _, body, _ in loaded for node in body.values.values()]
    fetch(connection, thread, [*values, *(write.node for group in pending.values() for write in group)])
    return loaded


def build(thread: ThreadMemory, serde: SerializerProtocol, loaded: Loaded, namespace: int | None) -> CheckpointTuple:
    """The tuple. Give its `namespace` if a run may go on from it."""
    row, body, pending = loaded
    decode = Decoder(thread, serde).decode
    values = {
        name: decode(node, None if namespace is None else (namespace, name)) for name, node in body.values.items()
    }
    if namespace is not None:
        thread.loaded.add(namespace)
    return CheckpointTuple(
        config_of(thread.thread_id, body.checkpoint_ns, row.id),
        {**serde.loads_typed(body.header), "id": row.id, "channel_values": values},  # type: ignore[typeddict-item]
        serde.loads_typed(body.metadata),
        config_of(thread.thread_id, body.checkpoint_ns, row.parent_id) if row.parent_id else None,
        [(write.task_id, write.channel, decode(write.node)) for write in pending],
    )


def get(
    database: Database, memory: Memory, serde: SerializerProtocol, config: RunnableConfig
) -> CheckpointTuple | None:
    at = Address.of(config)
    with memory.using(at.thread_id) as thread:
        ids = [at.checkpoint_id] if at.checkpoint_id else []
        found = database.read(lambda connection: load(connection, thread, at.namespace, ids))
        memory.begin_run(config, at, thread.head)
        latest = not ids or (thread.head is not None and thread.head.checkpoint_id == at.checkpoint_id)
        if latest:
            thread.tips.add((at.namespace, found[0][0].id if found else ""))
        return build(thread, serde, found[0], at.namespace if latest else None) if found else None


def search(
    database: Database,
    memory: Memory,
    serde: SerializerProtocol,
    config: RunnableConfig | None,
    wanted: dict[str, Any],
    before: RunnableConfig | None,
    limit: int | None,
) -> Iterator[list[CheckpointTuple]]:
    """Matching checkpoints, newest first, in batches. No lock or connection is held between batches."""
    keys = _scan(database, serde, _query(config, wanted, before), wanted, limit)
    keys = islice(keys, None if limit is None else max(limit, 0))
    while batch := list(islice(keys, LOAD_BATCH)):
        found = []
        for (thread_id, namespace), group in groupby(batch, lambda row: (row.thread_id, row.namespace)):
            with memory.using(thread_id) as thread:
                loaded = database.read(partial(load, thread=thread, namespace=namespace, ids=[r.id for r in group]))
                found += [build(thread, serde, each, None) for each in loaded]
        yield found


def _query(config: RunnableConfig | None, wanted: dict[str, Any], before: RunnableConfig | None) -> Query:
    columns = checkpoints.c
    query = sa.select(heads.c.thread_id, *columns["thread", "namespace", "id"]).where(columns.hidden == 0)
    query = query.join_from(checkpoints, heads, columns.thread == heads.c.thread)
    given = (config or {}).get("configurable", {})
    if given.get("thread_id") is not None:
        # As a constant, the key lets the planner walk the index in order and stop at the limit.
        named = heads.alias()
        key = sa.select(named.c.thread).where(named.c.thread_id == thread_name(given["thread_id"]))
        query = query.where(columns.thread == key.scalar_subquery())
    if given.get("checkpoint_ns") is not None:
        query = query.where(columns.namespace == namespace_key(given["checkpoint_ns"]))
    if given.get("checkpoint_id"):
        query = query.where(columns.id == checked("checkpoint id", given["checkpoint_id"]))
    if bound := (before or {}).get("configurable", {}).get("checkpoint_id"):
        query = query.where(columns.id < checked("checkpoint id", bound))
    if wanted.get("run_id") is not None:
        query = query.where(columns.run_id == run_key(wanted["run_id"]))
    return query.add_columns(columns.channels, columns.body) if wanted else query


def run_key(run_id: object) -> str:
    """A run id as the `run_id` column holds it. Metadata is free-form, so a long one is cut and not refused."""
    return str(run_id).replace("\0", "")[:128]


def _scan(
    database: Database, serde: SerializerProtocol, query: Query, wanted: dict[str, Any], limit: int | None
) -> Iterator[Any]:
    # Metadata may be encrypted, so it is matched here and not in SQL.
    order = checkpoints.c["id", "thread", "namespace"]
    size = max(1, min(limit or SCAN_BATCH, SCAN_BATCH))
    page = query = query.order_by(*(column.desc() for column in order))
    while True:
        rows = database.read(partial(fetch_all, query=page.limit(size)))
        for row in rows:
            metadata = serde.loads_typed(Body.of(row).metadata) if wanted else {}
            if all(metadata.get(key) == value for key, value in wanted.items()):
                yield row
        if len(rows) < size:
            return
        last = rows[-1]
        page = query.where(order.id <= last.id, sa.tuple_(*order) < (last.id, last.thread, last.namespace))
        size = min(size * 4, 16 * SCAN_BATCH)


def fetch_all(connection: sa.Connection, query: Query) -> Sequence[Any]:
    return connection.execute(query).all()
