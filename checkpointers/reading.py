"""Loads and lists checkpoints."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import groupby, islice
from typing import Any

import sqlalchemy as sa
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.base import SerializerProtocol

from routing_graph.checkpointers.database import Database
from routing_graph.checkpointers.decoding import Decoder, fetch
from routing_graph.checkpointers.memory import Memory, ThreadMemory
from routing_graph.checkpointers.reader import Reader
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
_ORDER = checkpoints.c["id", "thread", "namespace"]
_LAST = [sa.bindparam(f"last_{column.name}", type_=column.type) for column in _ORDER]
_named = heads.alias()
# As a constant, the key lets the planner walk the index in order and stop at the limit.
_KEY = sa.select(_named.c.thread).where(_named.c.thread_id == sa.bindparam("thread_id")).scalar_subquery()
_CONDITIONS = {
    "thread_id": checkpoints.c.thread == _KEY,
    **{name: checkpoints.c[name] == sa.bindparam(name) for name in ("namespace", "id", "run_id")},
    "before": checkpoints.c.id < sa.bindparam("before"),
    "last_id": sa.and_(checkpoints.c.id <= _LAST[0], sa.tuple_(*_ORDER) < sa.tuple_(*_LAST)),
}

Loaded = tuple[Any, Body, list[Write]]


def sync(reader: Reader, thread: ThreadMemory) -> Head | None:
    rows = reader.rows(_HEAD, thread_id=thread.thread_id)
    thread.sync(Head._make(rows[0]) if rows else None)
    return thread.head


def load(reader: Reader, thread: ThreadMemory, namespace: int, ids: Sequence[str]) -> list[Loaded]:
    """The checkpoints with these ids, or else the latest, with their items brought into memory."""
    if (head := sync(reader, thread)) is None:
        return []
    where: dict[str, Any] = {"thread": head.thread, "namespace": namespace}
    if not ids and namespace == 0 and head.checkpoint_id:
        ids = [head.checkpoint_id]
    if ids:
        found = {row.id: row for row in reader.rows(_RANGE, **where, low=min(ids), high=max(ids))}
        rows = [found[wanted] for wanted in ids if wanted in found]
    else:
        rows = reader.rows(_LATEST, **where)
    if not rows:
        return []
    pending: dict[str, list[Write]] = defaultdict(list)
    ids = [row.id for row in rows]
    for checkpoint_id, task_id, _, _, body in reader.rows(WRITES, **where, low=min(ids), high=max(ids)):
        if checkpoint_id in ids:
            pending[checkpoint_id] += unpack_writes(task_id, body)
    loaded = [(row, Body.of(row), sorted(pending[row.id])) for row in rows]
    values = [node for _, body, _ in loaded for node in body.values.values()]
    fetch(reader, thread, [*values, *(write.node for group in pending.values() for write in group)])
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
        found = database.snapshot(lambda reader: load(reader, thread, at.namespace, ids))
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
    keys = _scan(database, serde, _conditions(config, wanted, before), wanted, limit)
    keys = islice(keys, None if limit is None else max(limit, 0))
    while batch := list(islice(keys, LOAD_BATCH)):
        found = []
        for (thread_id, namespace), group in groupby(batch, lambda row: (row.thread_id, row.namespace)):
            with memory.using(thread_id) as thread:
                loaded = database.snapshot(partial(load, thread=thread, namespace=namespace, ids=[r.id for r in group]))
                found += [build(thread, serde, each, None) for each in loaded]
        yield found


def _conditions(config: RunnableConfig | None, wanted: dict[str, Any], before: RunnableConfig | None) -> dict[str, Any]:
    """The parameters of the conditions in `_CONDITIONS` that apply."""
    given, found = (config or {}).get("configurable", {}), dict[str, Any]()
    if given.get("thread_id") is not None:
        found["thread_id"] = thread_name(given["thread_id"])
    if given.get("checkpoint_ns") is not None:
        found["namespace"] = namespace_key(given["checkpoint_ns"])
    if given.get("checkpoint_id"):
        found["id"] = checked("checkpoint id", given["checkpoint_id"])
    if bound := (before or {}).get("configurable", {}).get("checkpoint_id"):
        found["before"] = checked("checkpoint id", bound)
    if wanted.get("run_id") is not None:
        found["run_id"] = run_key(wanted["run_id"])
    return found


@cache
def _query(conditions: frozenset[str], with_body: bool) -> Query:
    query = (
        sa.select(heads.c.thread_id, *_ORDER)
        .join_from(checkpoints, heads, checkpoints.c.thread == heads.c.thread)
        .where(checkpoints.c.hidden == 0, *(sql for name, sql in _CONDITIONS.items() if name in conditions))
        .order_by(*(column.desc() for column in _ORDER))
        .limit(sa.bindparam("size"))
    )
    return query.add_columns(*checkpoints.c["channels", "body"]) if with_body else query


def run_key(run_id: object) -> str:
    """A run id as the `run_id` column holds it. Metadata is free-form, so a long one is cut and not refused."""
    return str(run_id).replace("\0", "")[:128]


def _scan(
    database: Database, serde: SerializerProtocol, where: dict[str, Any], wanted: dict[str, Any], limit: int | None
) -> Iterator[Any]:
    # Metadata may be encrypted, so it is matched here and not in SQL.
    size = max(1, min(limit or SCAN_BATCH, SCAN_BATCH))
    while True:
        rows = database.snapshot(partial(Reader.rows, query=_query(frozenset(where), bool(wanted)), **where, size=size))
        for row in rows:
            metadata = serde.loads_typed(Body.of(row).metadata) if wanted else {}
            if all(metadata.get(key) == value for key, value in wanted.items()):
                yield row
        if len(rows) < size:
            return
        where = where | {"last_id": rows[-1].id, "last_thread": rows[-1].thread, "last_namespace": rows[-1].namespace}
        size = min(size * 4, 16 * SCAN_BATCH)


def fetch_all(connection: sa.Connection, query: Query) -> Sequence[Any]:
    return connection.execute(query).all()
