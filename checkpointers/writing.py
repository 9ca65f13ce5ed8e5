"""Stores checkpoints and writes, and refuses a run that another has overtaken.

Each is worked out from what this process remembers and committed on condition that the thread has not changed.
If it has, the thread is read again and the work is redone.
"""

import secrets
import time
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import sqlalchemy as sa
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import WRITES_IDX_MAP, ChannelVersions, Checkpoint, CheckpointMetadata
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import TASKS

from routing_graph.checkpointers import lineage, reading, schema
from routing_graph.checkpointers.commits import Committer, Insert, Row
from routing_graph.checkpointers.database import Database
from routing_graph.checkpointers.deltas import applied
from routing_graph.checkpointers.encoding import Encoder
from routing_graph.checkpointers.errors import ConflictError
from routing_graph.checkpointers.memory import Memory, Run, ThreadMemory
from routing_graph.checkpointers.reader import Reader
from routing_graph.checkpointers.records import Address, Body, config_of, pack_writes, replayed_channels, unpack_writes
from routing_graph.checkpointers.schema import Head, checked, checkpoints, writes

ITEM = Insert(schema.items)
CHECKPOINT = Insert(checkpoints, ("parent_id", "hidden", "run_id", "channels", "body"))
WRITE = Insert(writes)
SPECIAL_WRITE = Insert(writes, ("revision", "writer", "body"))
LINEAGE = Insert(schema.lineage, ("data",))

_FAMILY = sa.select(*checkpoints.c["id", "parent_id", "revision", "hidden"]).where(
    reading.in_namespace(checkpoints),
    sa.or_(
        checkpoints.c.id == sa.bindparam("id"),
        checkpoints.c.id == sa.bindparam("parent"),
        sa.and_(checkpoints.c.parent_id == sa.bindparam("parent"), checkpoints.c.hidden == 0),
    ),
)
_RIVALS = sa.select(checkpoints.c.revision).where(
    reading.in_namespace(checkpoints),
    checkpoints.c.revision > sa.bindparam("since"),
    checkpoints.c.writer != sa.bindparam("token"),
)
_TASK = sa.select(*writes.c["slot", "revision", "writer", "body"]).where(
    reading.in_namespace(writes),
    writes.c.checkpoint_id == sa.bindparam("id"),
    writes.c.task_id == sa.bindparam("task_id"),
    writes.c.slot >= 0,
)


class Writer:
    def __init__(self, database: Database, memory: Memory) -> None:
        self._database = database
        self._memory = memory
        self._committer = Committer(database)

    def put(
        self,
        serde: SerializerProtocol,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        at, new_id = Address.of(config), checked("checkpoint id", checkpoint["id"])
        values = checkpoint["channel_values"]
        header = serde.dumps_typed({k: v for k, v in checkpoint.items() if k not in ("id", "channel_values")})
        described = serde.dumps_typed(metadata)
        run_id = None if metadata.get("run_id") is None else reading.run_key(metadata["run_id"])
        facts = lineage.rows(values.get(lineage.CHANNEL) or []) if lineage.CHANNEL in new_versions else []
        with self._memory.using(at.thread_id) as thread:
            run = self._memory.run(config, at)
            if run and run.lost.get(at.checkpoint_id, set()) & replayed_channels(metadata):
                raise _overtaken(at)  # the rival's writes would be replayed in place of this run's
            while True:
                is_new = (at.namespace, at.checkpoint_id) in thread.tips or self._admit(
                    thread, serde, config, new_id, metadata
                )
                encoder = Encoder(thread, serde)
                nodes = {name: encoder.encode(value, (at.namespace, name)) for name, value in values.items()}
                head = _next_head(thread, encoder)
                # Following the parent keeps a turn whose host has a slow clock, and so a lower id, from vanishing.
                if at.namespace == 0 and (
                    head.checkpoint_id == at.checkpoint_id or new_id >= (head.checkpoint_id or "")
                ):
                    head = head._replace(checkpoint_id=new_id, unfinished=int(has_next_step(values)))
                origin = (run.token, run.since) if run else (0, 0)
                body = Body(nodes, at.checkpoint_ns, header, described).columns()
                row = (head.thread, at.namespace, new_id, at.checkpoint_id, head.revision, *origin, 0, run_id, *body)
                rows = [(LINEAGE, (head.thread, kind, key, 0, data)) for kind, key, data in facts]
                if self._commit(thread, run, head, encoder, [(CHECKPOINT, row), *rows]):
                    break
                thread.tips.clear()
            thread.tips.discard((at.namespace, at.checkpoint_id))
            thread.loaded.add(at.namespace)
            if is_new:
                thread.tips.add((at.namespace, new_id))
        return config_of(at.thread_id, at.checkpoint_ns, new_id)

    def _admit(
        self,
        thread: ThreadMemory,
        serde: SerializerProtocol,
        config: RunnableConfig,
        new_id: str,
        metadata: CheckpointMetadata,
    ) -> bool:
        """Raise unless the checkpoint may be added. True if it is not stored yet."""
        at = Address.of(config)
        run = self._memory.run(config, at)

        def read(reader: Reader) -> tuple[list[Any], list[Any], list[reading.Loaded]]:
            if (head := reading.sync(reader, thread)) is None:
                return [], [], []
            where = {"thread": head.thread, "namespace": at.namespace, "id": new_id, "parent": at.checkpoint_id}
            cold = at.checkpoint_id and at.namespace not in thread.loaded
            parent = reading.load(reader, thread, at.namespace, [at.checkpoint_id]) if cold else []
            family = reader.rows(_FAMILY, **where)
            siblings = [row for row in family if row.parent_id == at.checkpoint_id]
            if run and not any(row.id == at.checkpoint_id and not row.hidden for row in family):
                # A prune may have taken the parent and its child. Whatever others have added since stands for that.
                siblings += reader.rows(_RIVALS, **where, since=run.since, token=run.token)
            return family, siblings, parent

        family, siblings, parent = self._database.snapshot(read)
        if parent:  # decoding it teaches the memory which values are stored already
            reading.build(thread, serde, parent[0], at.namespace)
        ids = {row.id for row in family}
        if new_id in ids:
            return False
        if at.checkpoint_id and at.checkpoint_id not in ids and _needs_ancestors(metadata):
            raise _deleted(f"Checkpoint {at.checkpoint_id} of thread {at.thread_id!r}")
        if siblings and not _is_fork(config, at, metadata, run, min(row.revision for row in siblings)):
            raise _overtaken(at)
        return True

    def put_writes(
        self,
        serde: SerializerProtocol,
        config: RunnableConfig,
        given: Sequence[tuple[str, Any]],
        task_id: str,
        task_path: str,
    ) -> None:
        at, task_id = Address.of(config), checked("task id", task_id)
        if not at.checkpoint_id:
            raise ValueError("Writes belong to a checkpoint, and the config names no checkpoint_id.")
        ordinary = {n: (channel, value) for n, (channel, value) in enumerate(given) if channel not in WRITES_IDX_MAP}
        # These get overwritten, and are read across threads, so they refer to no items.
        special = {
            WRITES_IDX_MAP[channel]: pack_writes(
                task_path, [(WRITES_IDX_MAP[channel], channel, serde.dumps_typed(value))]
            )
            for channel, value in given
            if channel in WRITES_IDX_MAP
        }
        with self._memory.using(at.thread_id) as thread:
            run = self._memory.run(config, at)
            read = partial(_task_rows, thread=thread, at=at, task_id=task_id)
            stored = [] if thread.synced else self._database.snapshot(read)
            while (fresh := _first_come(at, ordinary, stored, run)) or special:
                encoder = Encoder(thread, serde)
                entries = [
                    (n, name, encoder.encode(value, (~at.namespace, name))) for n, (name, value) in fresh.items()
                ]
                head = _next_head(thread, encoder)
                key, origin = (
                    (head.thread, at.namespace, at.checkpoint_id, task_id),
                    (head.revision, run.token if run else 0),
                )
                rows: list[Row] = [(SPECIAL_WRITE, (*key, slot, *origin, body)) for slot, body in special.items()]
                if entries:
                    slot = max((row.slot + 1 for row in stored), default=0)
                    rows.append((WRITE, (*key, slot, *origin, pack_writes(task_path, entries))))
                if self._commit(thread, run, head, encoder, rows):
                    return
                stored = self._database.snapshot(read)

    def _commit(self, thread: ThreadMemory, run: Run | None, head: Head, encoder: Encoder, rows: list[Row]) -> bool:
        if run and run.thread not in (None, head.thread):
            raise _deleted(f"Thread {thread.thread_id!r}")
        items = [(ITEM, (head.thread, *item)) for item in encoder.items]
        if not self._committer.commit(thread.head, head, [*items, *rows]):
            return False
        thread.head = head
        thread.steps.clear()
        if run:
            run.thread = head.thread
        encoder.committed()
        return True


def _next_head(thread: ThreadMemory, encoder: Encoder) -> Head:
    now = time.time()
    old = thread.head or Head(secrets.randbits(63), 0, 0, None, 0, now, now, thread.thread_id, secrets.randbits(63))
    return Head(old.epoch, old.revision + 1, encoder.next_item, old.checkpoint_id, old.unfinished, now, *old[-3:])


def _task_rows(reader: Reader, thread: ThreadMemory, at: Address, task_id: str) -> Sequence[Any]:
    if (head := reading.sync(reader, thread)) is None:
        return []
    where = {"thread": head.thread, "namespace": at.namespace, "id": at.checkpoint_id, "task_id": task_id}
    return reader.rows(_TASK, **where)


def _first_come(
    at: Address, ordinary: dict[int, tuple[str, Any]], stored: Sequence[Any], run: Run | None
) -> dict[int, tuple[str, Any]]:
    """The writes whose positions are still free. The run notes those that a rival took."""
    fresh = ordinary.copy()
    for row in stored:
        taken = [fresh.pop(write.position) for write in unpack_writes("", row.body) if write.position in fresh]
        if run and not applied(row.writer, row.revision, run.token, run.since):
            run.lost.setdefault(at.checkpoint_id, set()).update(channel for channel, _ in taken)
    return fresh


def _is_fork(config: RunnableConfig, at: Address, metadata: CheckpointMetadata, run: Run | None, sibling: int) -> bool:
    """Whether the caller meant to add a second child. `sibling` is the revision that added the first."""
    if metadata.get("source") == "fork" or (run is not None and sibling <= run.since):
        return True
    given = config["configurable"]
    if given.get("__pregel_replay_state") or (run is None and not at.checkpoint_id):
        return True
    named = (
        (config.get("metadata") or {}).get("checkpoint_id"),
        (given.get("checkpoint_map") or {}).get(at.checkpoint_ns),
    )
    # Two runs that both name the latest checkpoint and carry on from it are racing to resume, not forking.
    return at.checkpoint_id in named and (run is None or metadata.get("source") != "loop")


def _needs_ancestors(metadata: CheckpointMetadata) -> bool:
    return bool(replayed_channels(metadata)) and metadata.get("step", 0) >= 0


def _overtaken(at: Address) -> ConflictError:
    return ConflictError(
        f"Another run changed thread {at.thread_id!r} after this run read it, so this step was not saved. "
        "Read the thread's state and try again; to branch on purpose, pass the checkpoint_id to start from."
    )


def _deleted(what: str) -> ConflictError:
    return ConflictError(
        f"{what} was deleted while this run was using it, so this step was not saved. "
        "Run again from the thread's current state."
    )


def has_next_step(values: Mapping[str, Any]) -> bool:
    """Whether a channel that triggers a node is set, going by the names that LangGraph gives such channels."""
    for name, value in values.items():
        if name.startswith(("branch:to:", "__start__")) or (name == TASKS and value):
            return True
        if name.startswith("join:") and isinstance(value, set | tuple | list):
            arrived = value if isinstance(value, set) else value[0]
            if len(arrived) > name.count("+"):
                return True
    return False
