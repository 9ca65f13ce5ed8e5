"""Runs the queries of every load on the driver itself, since SQLAlchemy would cost more than they do."""

from collections import namedtuple
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sa

from routing_graph.checkpointers.schema import Query


class Rendered(NamedTuple):
    sql: str
    constants: dict[str, Any]
    order: Sequence[str] | None  # of the parameters, if the driver takes them by position
    row: Callable[[Sequence[Any]], Any]


_rendered: dict[tuple[Query, str, str], Rendered] = {}


class Reader:
    """A driver's connection inside a transaction."""

    def __init__(self, connection: Any, dialect: sa.Dialect) -> None:
        self._cursor = connection.cursor(binary=True) if dialect.name == "postgresql" else connection.cursor()
        self._dialect = dialect

    @classmethod
    def of(cls, connection: sa.Connection) -> "Reader":
        return cls(connection.connection.driver_connection, connection.dialect)

    def rows(self, query: Query, **parameters: Any) -> list[Any]:
        """The result, as named tuples. Each query is rendered once and kept, so pass only ones that are built once."""
        key = query, self._dialect.name, self._dialect.paramstyle
        sql, constants, order, row = _rendered.get(key) or _rendered.setdefault(key, self._render(query))
        values = constants | parameters
        self._cursor.execute(sql, values if order is None else [values[name] for name in order])
        return list(map(row, self._cursor.fetchall()))

    def _render(self, query: Query) -> Rendered:
        compiled = query.compile(dialect=self._dialect)
        row = namedtuple("row", query.selected_columns.keys())  # type: ignore[misc]
        return Rendered(compiled.string, dict(compiled.params), compiled.positiontup, row._make)
