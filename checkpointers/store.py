"""A LangGraph store in the saver's database."""

import hashlib
import operator
import time
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from typing import Any

import sqlalchemy as sa
from langgraph.checkpoint.serde.base import SerializerProtocol
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.store.base import (
    BaseStore,
    GetOp,
    Item,
    ListNamespacesOp,
    MatchCondition,
    Op,
    PutOp,
    Result,
    SearchItem,
    SearchOp,
    validate_op_namespace,
)

from routing_graph.checkpointers import blobs
from routing_graph.checkpointers.database import Database
from routing_graph.checkpointers.install import open_database
from routing_graph.checkpointers.schema import BATCH, MAX_NAME, checked, store, upsert
from routing_graph.checkpointers.threads import moment

ORDERINGS = {"$gt": operator.gt, "$gte": operator.ge, "$lt": operator.lt, "$lte": operator.le}
_GET = store.select().where(store.c.digest.in_(sa.bindparam("digests", expanding=True)))
_DELETE = store.delete().where(store.c.digest == sa.bindparam("gone"))


class SQLStore(BaseStore):
    """Long-term memory, usually taken from `SQLSaver.store`. It has no semantic search and no time to live.

    A batch is one transaction. As in LangGraph's own stores, its reads see the state before its writes.
    """

    def __init__(self, target: str | sa.URL | sa.Engine | Database, *, serde: SerializerProtocol | None = None) -> None:
        self._database = target if isinstance(target, Database) else open_database(target)
        self.serde = serde or JsonPlusSerializer()
        self._put = upsert(self._database.name, store, ("updated_at", "body"))

    def close(self) -> None:
        """For a store opened by itself. One taken from a saver is closed with it."""
        self._database.close()

    def batch(self, ops: Iterable[Op]) -> list[Result]:
        given = list(ops)
        for op in given:
            validate_op_namespace(op)
        puts = {_digest(op): self._row(op) for op in given if isinstance(op, PutOp)}
        transact = self._database.write if puts else self._database.read
        return transact(partial(self._run, ops=given, puts=puts))

    async def abatch(self, ops: Iterable[Op]) -> list[Result]:
        return await self._database.offload(self.batch, list(ops))

    def _row(self, op: PutOp) -> dict[str, Any] | None:
        if op.value is None:
            return None
        now, body = time.time(), blobs.pack([str(op.key), *self.serde.dumps_typed(dict(op.value))])
        return {
            "digest": _digest(op),
            "namespace": _path(op.namespace),
            "created_at": now,
            "updated_at": now,
            "body": body,
        }

    def _run(self, connection: sa.Connection, ops: list[Op], puts: dict[str, dict[str, Any] | None]) -> list[Result]:
        digests = [_digest(op) for op in ops if isinstance(op, GetOp)]
        rows = {
            row.digest: row
            for at in range(0, len(digests), BATCH)
            for row in connection.execute(_GET, {"digests": digests[at : at + BATCH]})
        }
        results: list[Result] = []
        for op in ops:
            if isinstance(op, GetOp):
                results.append(Item(**self._fields(row)) if (row := rows.get(_digest(op))) else None)
            elif isinstance(op, SearchOp):
                results.append(self._search(connection, op))
            else:
                results.append(_namespaces(connection, op) if isinstance(op, ListNamespacesOp) else None)
        # In key order, so that two batches cannot deadlock.
        for deleting, group in groupby(sorted(puts), lambda digest: puts[digest] is None):
            connection.execute(_DELETE if deleting else self._put, [puts[each] or {"gone": each} for each in group])
        return results

    def _fields(self, row: Any) -> dict[str, Any]:
        key, *typed = blobs.unpack(row.body)
        return {
            "namespace": _labels(row.namespace),
            "key": key,
            "value": self.serde.loads_typed(tuple(typed)),
            "created_at": moment(row.created_at),
            "updated_at": moment(row.updated_at),
        }

    def _search(self, connection: sa.Connection, op: SearchOp) -> list[SearchItem]:
        query = store.select().where(_under(op.namespace_prefix)).order_by(store.c.updated_at.desc(), store.c.digest)
        if not op.filter:
            return [
                SearchItem(**self._fields(row)) for row in connection.execute(query.limit(op.limit).offset(op.offset))
            ]
        # Values may be encrypted, so they are matched here and not in SQL.
        with connection.execute(query) as rows:
            found: Iterator[SearchItem] = (SearchItem(**self._fields(row)) for row in rows)
            matching = (item for item in found if all(_matches(item.value.get(k), v) for k, v in op.filter.items()))
            return list(islice(matching, op.offset, op.offset + op.limit))


def _path(namespace: tuple[str, ...]) -> str:
    """Each label and a period, which no label holds."""
    return checked("store namespace", "".join(f"{label}." for label in namespace), MAX_NAME)


def _labels(path: str) -> tuple[str, ...]:
    return tuple(path.split(".")[:-1])


def _digest(op: GetOp | PutOp) -> str:
    return hashlib.blake2b(f"{_path(op.namespace)}\0{op.key}".encode(), digest_size=16).hexdigest()


def _under(prefix: tuple[str, ...]) -> sa.ColumnElement[bool]:
    path = _path(prefix)
    return sa.and_(store.c.namespace >= path, store.c.namespace < f"{path[:-1]}/") if prefix else sa.true()


def _namespaces(connection: sa.Connection, op: ListNamespacesOp) -> list[tuple[str, ...]]:
    found = map(_labels, connection.scalars(sa.select(store.c.namespace).distinct()))
    matching = (labels for labels in found if all(_fits(labels, each) for each in op.match_conditions or ()))
    return sorted({labels[: op.max_depth] for labels in matching})[op.offset : op.offset + op.limit]


def _fits(labels: tuple[str, ...], condition: MatchCondition) -> bool:
    step = 1 if condition.match_type == "prefix" else -1
    pairs = zip(labels[::step], condition.path[::step], strict=False)
    return len(labels) >= len(condition.path) and all(wanted in ("*", label) for label, wanted in pairs)


def _matches(value: Any, wanted: Any) -> bool:
    if not isinstance(wanted, dict):
        return bool(value == (list(wanted) if isinstance(wanted, tuple) else wanted))
    if any(key.startswith("$") for key in wanted):
        return all(_compares(value, name, operand) for name, operand in wanted.items())
    return isinstance(value, dict) and all(_matches(value.get(key), inner) for key, inner in wanted.items())


def _compares(value: Any, name: str, operand: Any) -> bool:
    if name in ("$eq", "$ne"):
        return bool(value == operand) == (name == "$eq")
    if name not in ORDERINGS:
        raise ValueError(f"Unknown filter operator {name!r}. Choose from: $eq, $ne, {', '.join(ORDERINGS)}.")
    try:
        return bool(ORDERINGS[name](value, operand))
    except TypeError:  # a missing field, or one of another type, is neither more nor less
        return False
