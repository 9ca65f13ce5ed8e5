"""Lists threads and the interrupts that wait for an answer, across the whole database."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from typing import Any, Literal, get_args

import sqlalchemy as sa
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.types import INTERRUPT

from routing_graph.checkpointers import views
from routing_graph.checkpointers.database import Database
from routing_graph.checkpointers.reading import fetch_all
from routing_graph.checkpointers.records import thread_name, unpack_writes
from routing_graph.checkpointers.schema import Query, heads, writes

Status = Literal["idle", "unfinished", "interrupted", "error"]


@dataclass(frozen=True, slots=True)
class ThreadInfo:
    thread_id: str
    status: Status
    created_at: datetime
    updated_at: datetime
    checkpoint_id: str


@dataclass(frozen=True, slots=True)
class PendingInterrupt:
    """A question that a thread waits on. Answer it with `Command(resume={id: answer})`."""

    thread_id: str
    id: str
    value: Any
    at: datetime
    checkpoint_id: str


def moment(epoch: float) -> datetime:
    return datetime.fromtimestamp(epoch, UTC)


def list_threads(database: Database, status: Status | None, limit: int | None, offset: int) -> list[ThreadInfo]:
    query = views.VIEWS["rg_threads"]
    if status is not None:
        if status not in get_args(Status):
            raise ValueError(f"Unknown thread status {status!r}. Choose from: {', '.join(get_args(Status))}.")
        query = query.where(views.status == status)
    return [
        ThreadInfo(row.thread_id, row.status, moment(row.created_at), moment(row.updated_at), row.checkpoint_id)
        for row in _page(database, query, limit, offset)
    ]


def pending_interrupts(
    database: Database, serde: SerializerProtocol, thread_id: object, limit: int | None, offset: int
) -> list[PendingInterrupt]:
    chosen = sa.select(heads).where(sa.exists().where(views.open_task(INTERRUPT)).correlate(heads))
    if thread_id is not None:
        chosen = chosen.where(heads.c.thread_id == thread_name(thread_id))
    page = _paged(chosen, limit, offset).subquery()
    query = (
        views.VIEWS["rg_interrupts"]
        .add_columns(writes.c.body)
        .join(page, page.c.thread == heads.c.thread)
        .order_by(heads.c.updated_at.desc(), heads.c.thread, writes.c.task_id)
    )
    found = []
    for row in database.read(partial(fetch_all, query=query)):
        [write] = unpack_writes(row.task_id, row.body)
        raised = serde.loads_typed(tuple(write.node))
        for interrupt in raised if isinstance(raised, Sequence) else [raised]:
            found.append(
                PendingInterrupt(row.thread_id, interrupt.id, interrupt.value, moment(row.at), row.checkpoint_id)
            )
    return found


def _page(database: Database, query: Query, limit: int | None, offset: int) -> Sequence[Any]:
    return database.read(partial(fetch_all, query=_paged(query, limit, offset)))


def _paged(query: Query, limit: int | None, offset: int) -> Query:
    if offset < 0 or (limit is not None and limit < 0):
        raise ValueError("limit and offset cannot be negative.")
    return query.order_by(heads.c.updated_at.desc(), heads.c.thread).limit(limit).offset(offset or None)
