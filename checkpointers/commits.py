"""Adds rows to a thread, atomically, and only if nobody has changed the thread since it was read.

Every step of every run comes through here twice, so statements are rendered once and run on the driver itself.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import chain, groupby
from operator import itemgetter
from typing import Any, NamedTuple

import sqlalchemy as sa

from routing_graph.checkpointers import schema
from routing_graph.checkpointers.database import Database
from routing_graph.checkpointers.errors import StorageError
from routing_graph.checkpointers.schema import Head

CHANGING = Head._fields[: Head._fields.index("created_at")]
ONE_STATEMENT_ROWS = 12


class Insert(NamedTuple):
    """Where a row goes. A row that is already there has the columns in `replace` replaced; with none, it wins."""

    table: sa.Table
    replace: tuple[str, ...] = ()


Row = tuple[Insert, tuple[Any, ...]]  # values in the table's column order


class Committer:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._mark = "?" if database.name == "sqlite" else "%s"
        self._guard = {
            True: self._insert(Insert(schema.heads)),
            False: f"UPDATE rg_heads SET {', '.join(f'{name} = {self._mark}' for name in CHANGING)} "
            f"WHERE thread = {self._mark} AND epoch = {self._mark} AND revision = {self._mark}",
        }
        self._insert_sql = lru_cache(None)(self._insert)
        self._combined_sql = lru_cache(256)(self._combined)
        self._max_blob = None
        if database.name in ("mysql", "mariadb"):
            # Escaping can double a blob, and the server hangs up on a statement that is too long.
            self._max_blob = database.read(lambda c: c.scalar(sa.text("SELECT @@max_allowed_packet"))) // 2 - 4096

    def commit(self, old: Head | None, new: Head, rows: Sequence[Row]) -> bool:
        """Replace `old` with `new` and add `rows`. False, with nothing stored, if either met another writer's work."""
        if self._max_blob and (size := max((len(values[-1]) for _, values in rows), default=0)) > self._max_blob:
            raise StorageError(
                f"A value takes {size:,} bytes, and this server accepts {self._max_blob:,}. "
                "Raise its max_allowed_packet to over twice the value's size."
            )
        guard = new if old is None else (*new[: len(CHANGING)], old.thread, old.epoch, old.revision)
        return self._database.direct(partial(self._attempt, old is None, guard, rows))

    def _attempt(self, create: bool, guard: tuple[Any, ...], rows: Sequence[Row], connection: Any) -> bool:
        try:
            if self._database.name == "postgresql" and len(rows) <= ONE_STATEMENT_ROWS:
                sql = self._combined_sql(create, tuple(insert for insert, _ in rows))
                parameters = (*guard, *chain.from_iterable(values for _, values in rows))
                return bool(connection.execute(sql, parameters, prepare=True).rowcount)
            return self._transaction(connection, create, guard, rows)
        except self._database.driver.IntegrityError as error:
            if not _is_duplicate(error):
                raise
            return False

    def _transaction(self, connection: Any, create: bool, guard: tuple[Any, ...], rows: Sequence[Row]) -> bool:
        cursor = connection.cursor()
        if self._database.name in ("sqlite", "postgresql") or connection.get_autocommit():
            cursor.execute("BEGIN IMMEDIATE" if self._database.name == "sqlite" else "BEGIN")
        try:
            cursor.execute(self._guard[create], tuple(guard))
            if not cursor.rowcount:
                connection.rollback()
                return False
            for insert, group in groupby(rows, itemgetter(0)):
                cursor.executemany(self._insert_sql(insert), [values for _, values in group])
        except self._database.driver.IntegrityError:
            connection.rollback()
            raise
        connection.commit()
        return True

    def _insert(self, insert: Insert, source: str | None = None) -> str:
        names = insert.table.c.keys()
        source = source or f"VALUES ({', '.join([self._mark] * len(names))})"
        sql = f"INSERT INTO {insert.table.name} ({', '.join(names)}) {source}"
        if not insert.replace:
            return sql
        if self._database.name in ("mysql", "mariadb"):
            return f"{sql} ON DUPLICATE KEY UPDATE {', '.join(f'{name} = VALUES({name})' for name in insert.replace)}"
        key = ", ".join(insert.table.primary_key.columns.keys())
        return f"{sql} ON CONFLICT ({key}) DO UPDATE SET {', '.join(f'{n} = excluded.{n}' for n in insert.replace)}"

    def _combined(self, create: bool, inserts: tuple[Insert, ...]) -> str:
        """One PostgreSQL statement, so one round trip: each insert selects from the guard's row, if there is one."""
        parts = [f"guard AS ({self._guard[create]} RETURNING 1)"]
        for number, insert in enumerate(inserts):
            source = f"SELECT {', '.join(['%s'] * len(insert.table.c))} FROM guard"
            parts.append(f"row{number} AS ({self._insert(insert, source)})")
        return f"WITH {', '.join(parts)} SELECT 1 FROM guard"


def _is_duplicate(error: Any) -> bool:
    sqlite_primary_key, sqlite_unique, mysql = 1555, 2067, 1062
    return (
        getattr(error, "sqlite_errorcode", None) in (sqlite_primary_key, sqlite_unique)
        or getattr(error, "sqlstate", None) == "23505"
        or error.args[0] == mysql
    )
