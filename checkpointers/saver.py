"""The checkpointer. Each method is written once, as a sync one; its async twin runs it on a worker thread."""

import asyncio
import builtins
import secrets
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, Concatenate, ParamSpec, Self, TypeVar

import sqlalchemy as sa
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    DeltaChannelHistory,
    get_checkpoint_metadata,
)
from langgraph.checkpoint.serde.base import SerializerProtocol

from routing_graph.checkpointers import deltas, maintenance, reading, threads
from routing_graph.checkpointers.install import open_database
from routing_graph.checkpointers.memory import Memory
from routing_graph.checkpointers.records import thread_name
from routing_graph.checkpointers.store import SQLStore
from routing_graph.checkpointers.threads import PendingInterrupt, Status, ThreadInfo
from routing_graph.checkpointers.writing import Writer

P = ParamSpec("P")
T = TypeVar("T")


def _offloaded(
    method: Callable[Concatenate["SQLSaver", P], T],
) -> Callable[Concatenate["SQLSaver", P], Coroutine[Any, Any, T]]:
    """The async twin of a method. It looks the method up by name, so a subclass need override only that."""

    async def twin(self: "SQLSaver", /, *args: P.args, **kwargs: P.kwargs) -> T:
        result: T = await self._database.offload(getattr(self, method.__name__), *args, **kwargs)
        return result

    twin.__name__, twin.__doc__ = f"a{method.__name__}", method.__doc__
    twin.__wrapped__ = method  # type: ignore[attr-defined]  # LangGraph looks for `task_path` in the signature
    return twin


class SQLSaver(BaseCheckpointSaver[str]):
    """A checkpointer for SQLite, PostgreSQL and MariaDB or MySQL, for sync and async graphs alike.

    `target` is a URL such as "sqlite:///runs.db", or a sync SQLAlchemy engine. The tables are created if need be.
    """

    def __init__(self, target: str | sa.URL | sa.Engine, *, serde: SerializerProtocol | None = None) -> None:
        super().__init__(serde=serde)
        # LangGraph copies savers shallowly and swaps the serializer, so these are shared and hold no serializer.
        self._database = open_database(target)
        self._memory = Memory()
        self._writer = Writer(self._database, self._memory)
        self.store = SQLStore(self._database, serde=self.serde)

    @property
    def engine(self) -> sa.Engine:
        """For SQL on the views."""
        return self._database.engine

    def close(self) -> None:
        """Finish pending calls and close the connections, unless the engine is the caller's."""
        self._database.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await asyncio.to_thread(self.close)

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return reading.get(self._database, self._memory, self.serde, config)

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        for batch in reading.search(self._database, self._memory, self.serde, config, filter or {}, before, limit):
            yield from batch

    async def alist(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> AsyncIterator[CheckpointTuple]:
        batches = reading.search(self._database, self._memory, self.serde, config, filter or {}, before, limit)
        while (batch := await self._database.offload(lambda: next(batches, None))) is not None:
            for found in batch:
                yield found

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        """Store a checkpoint and its lineage rows. Raises `ConflictError` if another run got there first."""
        return self._writer.put(self.serde, config, checkpoint, get_checkpoint_metadata(config, metadata), new_versions)

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        """Store a task's writes. Of two ordinary writes at one position, the first wins, across processes too."""
        self._writer.put_writes(self.serde, config, writes, task_id, task_path)

    def get_delta_channel_history(
        self, *, config: RunnableConfig, channels: Sequence[str]
    ) -> Mapping[str, DeltaChannelHistory]:
        return deltas.history(self._database, self._memory, self.serde, config, channels)

    def get_next_version(self, current: Any, channel: None = None) -> Any:
        """Versions that sort among those of the official savers, and differ between forks."""
        if isinstance(current, int | float):
            return current + 1
        return f"{int(current.partition('.')[0]) + 1 if current else 1:032}.{secrets.token_hex(4)}"

    def delete_thread(self, thread_id: str) -> None:
        """Delete a thread with its content and lineage."""
        maintenance.delete_threads(self._database, self._memory, [thread_name(thread_id)])

    def delete_for_runs(self, run_ids: Sequence[str]) -> None:
        """Delete the checkpoints and writes of these runs. Later checkpoints keep their whole state."""
        maintenance.delete_runs(self._database, self._memory, self.serde, _several("run_ids", run_ids))

    def copy_thread(self, source_thread_id: str, target_thread_id: str) -> None:
        """Copy a thread to a new id. The lineage so far counts for the source alone."""
        maintenance.copy_thread(self._database, thread_name(source_thread_id), thread_name(target_thread_id))

    def prune(self, thread_ids: Sequence[str], *, strategy: str = "keep_latest") -> None:
        """Keep each namespace's latest checkpoint, with its whole state and the lineage; or "delete" the threads."""
        names = set(map(thread_name, _several("thread_ids", thread_ids)))
        if strategy == "keep_latest":
            maintenance.keep_latest(self._database, self._memory, self.serde, names)
        elif strategy == "delete":
            maintenance.delete_threads(self._database, self._memory, names)
        else:
            raise ValueError(f"Unknown prune strategy {strategy!r}. Choose from: keep_latest, delete.")

    def delete_older_than(self, age: timedelta) -> int:
        """Delete the threads that have not changed for `age`, whatever their status, and return how many."""
        if not isinstance(age, timedelta) or age < timedelta(0):
            raise ValueError(f"age must be a timedelta that is not negative, such as timedelta(days=30), not {age!r}.")
        return maintenance.delete_older(self._database, self._memory, time.time() - age.total_seconds())

    def list_threads(
        self, *, status: Status | None = None, limit: int | None = 50, offset: int = 0
    ) -> builtins.list[ThreadInfo]:
        """Threads, most recently changed first."""
        return threads.list_threads(self._database, status, limit, offset)

    def pending_interrupts(
        self, thread_id: str | None = None, *, limit: int | None = None, offset: int = 0
    ) -> builtins.list[PendingInterrupt]:
        """Unanswered interrupts, of one thread or all, newest first. `limit` and `offset` count threads."""
        return threads.pending_interrupts(self._database, self.serde, thread_id, limit, offset)

    aget_tuple = _offloaded(get_tuple)
    aput = _offloaded(put)
    aput_writes = _offloaded(put_writes)
    aget_delta_channel_history = _offloaded(get_delta_channel_history)
    adelete_thread = _offloaded(delete_thread)
    adelete_for_runs = _offloaded(delete_for_runs)
    acopy_thread = _offloaded(copy_thread)
    aprune = _offloaded(prune)
    adelete_older_than = _offloaded(delete_older_than)
    alist_threads = _offloaded(list_threads)
    apending_interrupts = _offloaded(pending_interrupts)


def _several(name: str, ids: Sequence[str]) -> Sequence[str]:
    if isinstance(ids, str):  # each of its characters would be taken for an id, and deleted
        raise TypeError(f"{name} must be a list of ids, not one string.")
    return ids
