"""What a subgraph must do about the checkpoints of the graphs around it, which store theirs in the background."""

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


async def erase_bare_answer(io: Async, config: RunnableConfig) -> None:
    """The outermost graph keeps its last bare answer, and after a restart would give it to the pause now beginning."""
    task, channel = BARE_ANSWER
    outermost = parents_of(config).get("")
    if outermost and (saved := await stored(io, config, "", outermost)):
        await io.method(saver_of(config), "put_writes", saved.config, [(channel, None)], task)


async def is_stale(io: Async, config: RunnableConfig) -> bool:
    """Whether a parent's bare answer cannot be meant for the current pause, because that has not been shown yet."""
    running = get_runtime().execution_info
    if is_keyed(config) or not (parents_of(config) and running):
        return False
    checkpoint: str | None = running.checkpoint_id
    while checkpoint and (saved := await stored(io, config, namespace_of(config), checkpoint)):
        if any(channel == INTERRUPT for _, channel, _ in saved.pending_writes or ()):
            return False
        copied = saved.metadata.get("source") in ("fork", "update")
        checkpoint = saved.parent_config["configurable"]["checkpoint_id"] if copied and saved.parent_config else None
    return True
