"""What a subgraph must do about the checkpoints of the graphs around it, which store theirs in the background."""

from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.serde.types import INTERRUPT
from langgraph.runtime import get_runtime

from routing_graph.internals import BARE_ANSWER, is_keyed, namespace_of, parents_of, saver_of
from routing_graph.io import Async

PATIENCE, WAIT_SECONDS = 1_000, 0.01


def place(config: RunnableConfig, namespace: str, checkpoint: str) -> RunnableConfig:
    thread = config["configurable"]["thread_id"]
    return {"configurable": {"thread_id": thread, "checkpoint_ns": namespace, "checkpoint_id": checkpoint}}


async def stored(io: Async, config: RunnableConfig, namespace: str, checkpoint: str) -> CheckpointTuple | None:
    saved: CheckpointTuple | None = await io.method(saver_of(config), "get_tuple", place(config, namespace, checkpoint))
    return saved


async def await_parents(io: Async, config: RunnableConfig) -> None:
    """Without their checkpoints, a restart would begin this graph anew."""
    for namespace, checkpoint in parents_of(config).items():
        for _ in range(PATIENCE):
            if await stored(io, config, namespace, checkpoint):
                break
            await io.sleep(WAIT_SECONDS)


async def is_stale(io: Async, config: RunnableConfig, answer: Any) -> bool:
    """Whether the answer cannot be meant for the current pause, because that has not been shown yet.

    The outermost graph keeps a bare answer for whichever pause comes next, after a restart too, so it is erased here.
    """
    if is_keyed(config) or not (outermost := parents_of(config).get("")):
        return False
    task, channel = BARE_ANSWER
    for _ in range(PATIENCE):
        saved = await stored(io, config, "", outermost)
        if saved and (task, channel, answer) in map(tuple, saved.pending_writes or ()):
            await io.method(saver_of(config), "put_writes", saved.config, [(channel, None)], task)
            break
        await io.sleep(WAIT_SECONDS)
    running = get_runtime().execution_info
    own = running and await stored(io, config, namespace_of(config), running.checkpoint_id)
    return not (own and any(channel == INTERRUPT for _, channel, _ in own.pending_writes or ()))
