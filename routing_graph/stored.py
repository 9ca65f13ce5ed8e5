"""Reads threads from the database alone, so that looking needs no models, tools or keys."""

from dataclasses import dataclass

import sqlalchemy as sa
from langchain_core.runnables import RunnableConfig
from langgraph.channels import DeltaChannel

from routing_graph import journal as j
from routing_graph.checkpointers import SQLSaver
from routing_graph.checkpointers.schema import checkpoints, heads
from routing_graph.checkpointers.views import VIEWS

_threads, _interrupts = VIEWS["rg_threads"].subquery(), VIEWS["rg_interrupts"].subquery()


class NoSuchThread(LookupError):
    pass


@dataclass(frozen=True)
class Position:
    status: str
    checkpoint_id: str


def position(saver: SQLSaver, thread_id: str) -> Position:
    query = sa.select(_threads.c.status, _threads.c.checkpoint_id).where(_threads.c.thread_id == thread_id)
    with saver.engine.connect() as connection:
        row = None if "\0" in thread_id else connection.execute(query).first()
    if row is None:
        raise NoSuchThread(f"There is no thread {thread_id!r} in this database.")
    return Position(*row)


def waiting(saver: SQLSaver) -> tuple[int, float | None]:
    """How many threads wait for a person, and when the latest began to."""
    query = sa.select(sa.func.count(_interrupts.c.thread_id.distinct()), sa.func.max(_interrupts.c.at))
    with saver.engine.connect() as connection:
        count, latest = connection.execute(query).one()
    return count, latest


def config_of(thread_id: str, checkpoint_id: str | None = None) -> RunnableConfig:
    return {"configurable": {"thread_id": thread_id, **({"checkpoint_id": checkpoint_id} if checkpoint_id else {})}}


def journal(saver: SQLSaver, thread_id: str, checkpoint_id: str | None = None) -> list[j.Data]:
    """As of that checkpoint, or the latest. Empty for a thread that has not begun, or is some other graph's."""
    stored = saver.get_tuple(config_of(thread_id, checkpoint_id))
    if stored is None and checkpoint_id:
        raise NoSuchThread(f"Thread {thread_id!r} has just been deleted or pruned.")
    if stored is None:
        return []
    channel, values = DeltaChannel(j.append, list), stored.checkpoint["channel_values"]
    if "journal" in values:
        return list(channel.from_checkpoint(values["journal"]).get())
    history = saver.get_delta_channel_history(config=stored.config, channels=["journal"])["journal"]
    seed = channel.from_checkpoint(history.get("seed", [])).get()
    return j.append(seed, [events for _, _, events in history["writes"]])


def title(saver: SQLSaver, thread_id: str) -> str:
    """What the user first said. Intake has recorded it by the third checkpoint, so a long thread costs no more."""
    query = (
        sa.select(checkpoints.c.id)
        .join(heads, heads.c.thread == checkpoints.c.thread)
        .where(heads.c.thread_id == thread_id, checkpoints.c.namespace == 0, checkpoints.c.hidden == 0)
        .order_by(checkpoints.c.id)
        .limit(3)
    )
    with saver.engine.connect() as connection:
        first = connection.scalars(query).all()
    return opening(journal(saver, thread_id, first[-1])) if first else ""


def opening(events: list[j.Data]) -> str:
    return next((event["text"] for event in events if event["type"] == "Heard" and event["speaker"] == "human"), "")
