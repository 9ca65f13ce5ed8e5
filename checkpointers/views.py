"""The views that people query. They hold no state and no message text."""

from typing import Any

import sqlalchemy as sa
from langgraph.checkpoint.base import WRITES_IDX_MAP
from langgraph.checkpoint.serde.types import ERROR, INTERRUPT

from routing_graph.checkpointers.schema import Query, heads, lineage, writes

TOKENS = ("input_tokens", "cache_read_tokens", "cache_write_tokens", "output_tokens")
INTEGERS = {*TOKENS, "new_tokens", "shared_tokens", "verified", "accepted", "handoff"}
FLOATS = {"at", "usd", "baseline_usd"}


def open_task(channel: str) -> sa.ColumnElement[bool]:
    """Joins a thread to the writes to `channel` by tasks of its latest checkpoint that have got no further."""
    other = writes.alias("other_write")
    same_task = (other.c[name] == writes.c[name] for name in ("thread", "namespace", "checkpoint_id", "task_id"))
    stopped_again = sa.and_(
        other.c.slot.in_([WRITES_IDX_MAP[ERROR], WRITES_IDX_MAP[INTERRUPT]]), other.c.revision > writes.c.revision
    )
    return sa.and_(
        writes.c.thread == heads.c.thread,
        writes.c.namespace == 0,
        writes.c.checkpoint_id == heads.c.checkpoint_id,
        writes.c.slot == WRITES_IDX_MAP[channel],
        ~sa.exists().where(*same_task, sa.or_(other.c.slot == 0, stopped_again)).correlate(writes),
    )


def _field(name: str) -> sa.ColumnElement[Any]:
    value = lineage.c.data[name]
    typed = value.as_integer() if name in INTEGERS else value.as_float() if name in FLOATS else value.as_string()
    return sa.label(name, typed)


def _rows(kind: str, fields: str) -> Query:
    return (
        sa.select(heads.c.thread_id, lineage.c.id, *map(_field, fields.split()))
        .join_from(lineage, heads, lineage.c.thread == heads.c.thread)
        .where(lineage.c.kind == kind, lineage.c.copied == 0)
    )


def _costs() -> Query:
    calls = sa.table("rg_calls", *map(sa.column, ("thread_id", "profile", "usd", "baseline_usd", *TOKENS))).c

    def total(name: str) -> sa.ColumnElement[Any]:
        """SUM skips unknown values, which would pass off a part as the whole."""
        return sa.case((sa.func.count(calls[name]) == sa.func.count(), sa.func.sum(calls[name]))).label(name)

    return sa.select(
        calls.thread_id,
        calls.profile,
        sa.func.count().label("calls"),
        *(sa.cast(total(name), sa.BigInteger).label(name) for name in TOKENS),
        total("usd"),
        total("baseline_usd"),
        sa.func.sum(calls.usd).label("known_usd"),
        (sa.func.count() - sa.func.count(calls.usd)).label("unpriced_calls"),
    ).group_by(calls.thread_id, calls.profile)


status = sa.case(
    (sa.exists().where(open_task(INTERRUPT)).correlate(heads), "interrupted"),
    (sa.exists().where(open_task(ERROR)).correlate(heads), "error"),
    (heads.c.unfinished == 1, "unfinished"),
    else_="idle",
)

VIEWS: dict[str, Query] = {
    "rg_threads": sa.select(
        heads.c.thread_id, status.label("status"), heads.c.created_at, heads.c.updated_at, heads.c.checkpoint_id
    ).where(heads.c.checkpoint_id.is_not(None)),
    "rg_interrupts": sa.select(
        heads.c.thread_id, heads.c.checkpoint_id, writes.c.task_id, heads.c.updated_at.label("at")
    ).join_from(heads, writes, open_task(INTERRUPT)),
    "rg_units": _rows("unit", "unit at outcome completion verified"),
    "rg_assignments": _rows("assignment", "assignment unit at worker task_class model status outcome trust accepted"),
    "rg_calls": _rows(
        "call",
        f"at profile purpose task_class unit assignment dispatched observed {' '.join(TOKENS)} "
        "usd baseline_usd handoff new_tokens shared_tokens",
    ),
    "rg_audit": _rows(
        "audit", "at finding unit assignment profile task_class cause selected configured dispatched observed"
    ),
    "rg_costs": _costs(),
}
