"""Where a checkpoint is, and what the blobs of checkpoint and write rows hold."""

from typing import Any, NamedTuple

import ormsgpack
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointMetadata

from routing_graph.checkpointers import blobs
from routing_graph.checkpointers.nodes import Node
from routing_graph.checkpointers.schema import MAX_NAME, checked, namespace_key


def replayed_channels(metadata: CheckpointMetadata) -> set[str]:
    """The delta channels that a checkpoint has no value for, which are rebuilt from its ancestors' writes."""
    return set(metadata.get("counters_since_delta_snapshot") or ())


def thread_name(thread_id: object) -> str:
    if thread_id is None:
        raise ValueError("A thread id is needed: pass {'configurable': {'thread_id': ...}} as the config.")
    return checked("thread id", thread_id, MAX_NAME)


class Address(NamedTuple):
    thread_id: str
    checkpoint_ns: str
    namespace: int
    checkpoint_id: str  # empty if the config names none

    @classmethod
    def of(cls, config: RunnableConfig) -> "Address":
        given = config.get("configurable", {})
        checkpoint_ns = given.get("checkpoint_ns") or ""
        checkpoint_id = checked("checkpoint id", given.get("checkpoint_id") or "")
        return cls(thread_name(given.get("thread_id")), checkpoint_ns, namespace_key(checkpoint_ns), checkpoint_id)


def config_of(thread_id: str, checkpoint_ns: str, checkpoint_id: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id, "checkpoint_ns": checkpoint_ns, "checkpoint_id": checkpoint_id}}


class Body(NamedTuple):
    """The content of a checkpoint row. A hidden one has values only."""

    values: dict[str, Node]
    checkpoint_ns: str = ""
    header: Any = None  # the checkpoint without its id and values, serialized
    metadata: Any = None  # serialized

    def columns(self) -> tuple[bytes, bytes]:
        """The names stand apart so that a walk through ancestors can tell which have a value without unpacking them."""
        return ormsgpack.packb(list(self.values)), blobs.pack([list(self.values.values()), *self[1:]])

    @classmethod
    def of(cls, row: Any) -> "Body":
        values, checkpoint_ns, header, metadata = blobs.unpack(row.body)
        named = dict(zip(ormsgpack.unpackb(row.channels), values, strict=True))
        return cls(named, checkpoint_ns, header and tuple(header), metadata and tuple(metadata))


class Write(NamedTuple):
    """One write of a task. Its fields are in the order that LangGraph applies writes in."""

    task_path: str
    task_id: str
    position: int
    channel: str
    node: Node


def pack_writes(task_path: str, entries: list[tuple[int, str, Node]]) -> bytes:
    return blobs.pack([task_path, entries])


def unpack_writes(task_id: str, body: bytes) -> list[Write]:
    task_path, entries = blobs.unpack(body)
    return [Write(task_path, task_id, *entry) for entry in entries]
