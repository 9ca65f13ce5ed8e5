"""Copies, prunes and deletes threads without breaking a delta channel."""

import secrets
import time
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from typing import Any

import sqlalchemy as sa
from langgraph.checkpoint.serde.base import SerializerProtocol

from routing_graph.checkpointers import engines, nodes
from routing_graph.checkpointers.database import Database
from routing_graph.checkpointers.decoding import Decoder, fetch, read_items
from routing_graph.checkpointers.memory import Memory, ThreadMemory
from routing_graph.checkpointers.reader import Reader
from routing_graph.checkpointers.reading import fetch_all, run_key
from routing_graph.checkpointers.records import Body, pack_writes, replayed_channels, unpack_writes
from routing_graph.checkpointers.schema import BATCH, THREAD_TABLES, Head, checkpoints, heads, items, lineage, writes
from routing_graph.checkpointers.writing import has_next_step

Key = tuple[int, str]  # a checkpoint's namespace and id
Choice = Callable[[Head, list[Any]], list[Any]]  # of a thread's visible checkpoints, those to keep


def _batches(values: Collection[Any]) -> Iterator[list[Any]]:
    ordered = sorted(values)  # rows are always locked in the same order
    return (ordered[at : at + BATCH] for at in range(0, len(ordered), BATCH))


def delete_threads(database: Database, memory: Memory, thread_ids: Collection[str], before: float | None = None) -> int:
    """Delete the threads, or those among them not changed since `before`, and count them."""

    def delete(connection: sa.Connection, batch: list[str]) -> int:
        chosen = sa.select(heads.c.thread).where(heads.c.thread_id.in_(batch)).with_for_update()
        keys = connection.scalars(chosen if before is None else chosen.where(heads.c.updated_at < before)).all()
        for table in (*THREAD_TABLES, heads):
            connection.execute(table.delete().where(table.c.thread.in_(keys)))
        return len(keys)

    count = sum(database.write(partial(delete, batch=batch)) for batch in _batches(thread_ids))
    for thread_id in thread_ids:
        memory.drop(thread_id)
    if count:
        _erase_log(database)
    return count


def delete_older(database: Database, memory: Memory, before: float) -> int:
    rows = database.read(partial(fetch_all, query=sa.select(heads.c.thread_id).where(heads.c.updated_at < before)))
    return delete_threads(database, memory, [row.thread_id for row in rows], before)


def copy_thread(database: Database, source_id: str, target_id: str) -> None:
    key = secrets.randbits(63)

    def copy(connection: sa.Connection) -> None:
        source = _lock(connection, source_id)
        target = _lock(connection, target_id)
        if source is None or (target is not None and target.thread == key):  # the latter on a retry
            return
        if target is not None:
            raise ValueError(f"Thread {target_id!r} exists already. Delete it first, or copy to a new thread id.")
        now = time.time()
        head = source._replace(thread=key, thread_id=target_id, epoch=key, created_at=now, updated_at=now)
        connection.execute(heads.insert(), head._asdict())
        for table in THREAD_TABLES:
            changed = {table.c.thread: sa.literal(key, sa.BigInteger), lineage.c.copied: sa.literal(1)}
            rows = sa.select(*(changed.get(column, column) for column in table.c)).where(
                table.c.thread == source.thread
            )
            connection.execute(table.insert().from_select(table.c.keys(), rows))

    database.write(copy)


def keep_latest(database: Database, memory: Memory, serde: SerializerProtocol, thread_ids: Collection[str]) -> None:
    def latest(head: Head, rows: list[Any]) -> list[Any]:
        ordered = sorted(rows, key=lambda row: (row.id == head.checkpoint_id, row.id))
        return list({row.namespace: row for row in ordered}.values())

    _trim_all(database, memory, serde, thread_ids, latest, undo=False)


def delete_runs(database: Database, memory: Memory, serde: SerializerProtocol, run_ids: Collection[object]) -> None:
    keys = set(map(run_key, run_ids))
    query = sa.select(heads.c.thread_id).join(checkpoints, checkpoints.c.thread == heads.c.thread).distinct()
    thread_ids = {
        row.thread_id
        for batch in _batches(keys)
        for row in database.read(partial(fetch_all, query=query.where(checkpoints.c.run_id.in_(batch))))
    }

    def others(_: Head, rows: list[Any]) -> list[Any]:
        return [row for row in rows if row.run_id not in keys]

    _trim_all(database, memory, serde, thread_ids, others, undo=True)


def _trim_all(
    database: Database, memory: Memory, serde: SerializerProtocol, thread_ids: Collection[str], keep: Choice, undo: bool
) -> None:
    for thread_id in thread_ids:
        database.write(partial(_trim, serde=serde, thread_id=thread_id, keep=keep, undo=undo))
        with memory.using(thread_id) as thread:
            thread.forget()
    if thread_ids:
        _erase_log(database)


def _lock(connection: sa.Connection, thread_id: str) -> Head | None:
    row = connection.execute(sa.select(heads).where(heads.c.thread_id == thread_id).with_for_update()).first()
    return None if row is None else Head(*row)


def _trim(connection: sa.Connection, serde: SerializerProtocol, thread_id: str, keep: Choice, undo: bool) -> None:
    """Delete all but the chosen checkpoints. With `undo`, also what the deleted runs wrote on the chosen ones."""
    if (head := _lock(connection, thread_id)) is None:
        return
    rows = {(r.namespace, r.id): r for r in fetch_all(connection, checkpoints.select().filter_by(thread=head.thread))}
    kept = {(row.namespace, row.id): row for row in keep(head, [row for row in rows.values() if not row.hidden])}
    stored: dict[Key, list[Any]] = defaultdict(list)
    for row in fetch_all(connection, writes.select().filter_by(thread=head.thread)):
        stored[row.namespace, row.checkpoint_id].append(row)
    needs = _needs(serde, rows, kept)
    undone = {row.writer for row in rows.values()} - {0, *(row.writer for row in kept.values())} if undo else set()

    changes = _Changes(connection, head.thread)
    for key, row in rows.items():
        if key in kept:
            changes.live += Body.of(row).values.values()
        else:
            changes.hide(row, needs.get(key))
    newest = dict(sorted(rows))
    for key, group in stored.items():
        arriving = key not in rows and key[1] > newest.get(key[0], "")  # writes can come before their checkpoint
        for row in group:
            whole = (key in kept or arriving) and row.writer not in undone
            changes.narrow(row, None if whole else needs.get(key, set()))
    changes.apply()

    if head.checkpoint_id is not None and (0, head.checkpoint_id) not in kept:
        head = _rewound(connection, serde, head, kept)
    head = head._replace(epoch=secrets.randbits(63), revision=head.revision + 1)
    connection.execute(heads.update().filter_by(thread=head.thread), head._asdict())


def _rewound(connection: sa.Connection, serde: SerializerProtocol, head: Head, kept: dict[Key, Any]) -> Head:
    latest = max((checkpoint_id for namespace, checkpoint_id in kept if namespace == 0), default=None)
    values = Body.of(kept[0, latest]).values if latest else {}
    thread = ThreadMemory(head.thread_id)
    thread.sync(head)
    fetch(Reader.of(connection), thread, values.values())
    decode = Decoder(thread, serde).decode
    unfinished = has_next_step({name: decode(node) for name, node in values.items()})
    return head._replace(checkpoint_id=latest, unfinished=int(unfinished))


def _needs(serde: SerializerProtocol, rows: dict[Key, Any], kept: dict[Key, Any]) -> dict[Key, set[str]]:
    """For each ancestor of a kept checkpoint, the delta channels that must still be read from it."""
    needs: dict[Key, set[str]] = defaultdict(set)
    for row in kept.values():
        body = Body.of(row)
        declared = replayed_channels(serde.loads_typed(body.metadata))
        absent = (declared | set(serde.loads_typed(body.header).get("channel_versions", ()))) - set(body.values)
        cleared: set[str] = set()
        walk = []
        for key in _ancestors(rows, row):
            walk.append((key, absent))
            values = Body.of(rows[key]).values
            # An undeclared channel whose last value is no snapshot is an ordinary one, emptied since.
            cleared.update(name for name in absent.intersection(values) - declared if not _is_snapshot(values[name]))
            if not (absent := absent.difference(values)) or key in kept:
                break
        for key, channels in walk:
            needs[key] |= channels - cleared
    return needs


def _is_snapshot(node: nodes.Node) -> bool:
    return type(node) is not int and node[0] == nodes.SNAPSHOT


def _ancestors(rows: dict[Key, Any], child: Any) -> Iterator[Key]:
    for _ in rows:  # bounded, whatever the links say
        if (key := (child.namespace, child.parent_id)) not in rows:
            return
        yield key
        child = rows[key]


class _Changes:
    """What a trim does to a thread's rows, gathered so that each kind of change is one statement."""

    def __init__(self, connection: sa.Connection, thread: int) -> None:
        self._connection = connection
        self._thread = thread
        self._deleted: dict[sa.Table, list[dict[str, Any]]] = defaultdict(list)
        self._updated: dict[sa.Table, list[dict[str, Any]]] = defaultdict(list)
        self.live: list[nodes.Node] = []

    def hide(self, row: Any, channels: set[str] | None) -> None:
        if not channels:
            self._deleted[checkpoints].append(_key_of(checkpoints, row))
            return
        values = {name: node for name, node in Body.of(row).values.items() if name in channels}
        self.live += values.values()
        names, body = Body(values).columns()
        if not row.hidden or body != row.body:
            stripped = {"hidden": 1, "run_id": None, "channels": names, "body": body}
            self._updated[checkpoints].append(_key_of(checkpoints, row) | stripped)

    def narrow(self, row: Any, channels: set[str] | None) -> None:
        """Keep a task's writes to `channels`, or with None all of them."""
        before = unpack_writes(row.task_id, row.body)
        after = [write for write in before if channels is None or write.channel in channels]
        self.live += (write.node for write in after)
        if not after:
            self._deleted[writes].append(_key_of(writes, row))
        elif len(after) < len(before):
            body = pack_writes(after[0].task_path, [write[2:] for write in after])
            self._updated[writes].append(_key_of(writes, row) | {"body": body})

    def apply(self) -> None:
        execute = self._connection.execute
        for table, rows in self._deleted.items():
            execute(table.delete().where(*_matching(table)), rows)
        for table, rows in self._updated.items():
            execute(table.update().where(*_matching(table)), rows)
        used = nodes.referenced(self.live, partial(read_items, Reader.of(self._connection), self._thread))
        unused = set(self._connection.scalars(sa.select(items.c.id).filter_by(thread=self._thread))) - used
        for batch in _batches(unused):
            execute(items.delete().where(items.c.thread == self._thread, items.c.id.in_(batch)))


def _key_of(table: sa.Table, row: Any) -> dict[str, Any]:
    return {f"key_{column.name}": getattr(row, column.name) for column in table.primary_key}


def _matching(table: sa.Table) -> Sequence[sa.ColumnElement[bool]]:
    return [column == sa.bindparam(f"key_{column.name}") for column in table.primary_key]


def _erase_log(database: Database) -> None:
    """SQLite zeroes deleted rows, but their old pages linger in its log until the log is emptied."""

    def erase(connection: Any) -> None:
        connection.execute("PRAGMA busy_timeout = 2000")  # a long reader elsewhere must not hold up every writer
        try:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
        finally:
            connection.execute(f"PRAGMA busy_timeout = {engines.LOCK_WAIT_MS}")

    if database.name == "sqlite":
        database.direct(erase)
