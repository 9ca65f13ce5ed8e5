"""The tables. Changing them, or the format of a blob in them, takes a new `VERSION`."""

import hashlib
from collections.abc import Iterable
from typing import Any, NamedTuple, TypeAlias

import sqlalchemy as sa
from sqlalchemy.dialects import mysql, postgresql, sqlite

VERSION = 1
MAX_NAME = 512  # thread ids and store namespaces; four bytes a character still fits every index
MAX_ID = 128  # checkpoint, task, run and lineage ids
BATCH = 900  # ids in one statement

Query: TypeAlias = "sa.Select[*tuple[Any, ...]]"


class Name(sa.TypeDecorator[str]):
    """Text that every database compares and orders byte by byte."""

    impl = sa.String
    cache_ok = True

    def load_dialect_impl(self, dialect: sa.Dialect) -> sa.types.TypeEngine[Any]:
        collation = "utf8mb4_nopad_bin" if getattr(dialect, "is_mariadb", False) else "utf8mb4_0900_bin"
        return sa.String(self.length, {"sqlite": None, "postgresql": "C"}.get(dialect.name, collation))


def checked(what: str, value: object, limit: int = MAX_ID) -> str:
    """`value` as text that fits a `Name` column on every database."""
    text = str(value)
    if len(text) > limit:
        raise ValueError(f"A {what} may have at most {limit} characters; this one has {len(text)}.")
    if "\0" in text:
        raise ValueError(f"A {what} may not hold a NUL character: {text!r}.")
    return text


def namespace_key(namespace: str) -> int:
    """Namespaces can outgrow an index, so rows are keyed by a hash."""
    return int.from_bytes(hashlib.blake2b(namespace.encode(), digest_size=8).digest(), signed=True) if namespace else 0


metadata = sa.MetaData()
Blob = sa.LargeBinary().with_variant(mysql.LONGBLOB(), "mysql", "mariadb")


def _table(name: str, *columns: sa.schema.SchemaItem, small_rows: bool = False) -> sa.Table:
    """SQLite can keep small rows in the primary key's own tree, which saves a page at each commit."""
    options: dict[str, Any] = {"mysql_engine": "InnoDB", "mysql_charset": "utf8mb4", "mariadb_charset": "utf8mb4"}
    return sa.Table(name, metadata, *columns, sqlite_with_rowid=not small_rows, **options)


def _key(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


version = _table("rg_schema", _key("version", sa.Integer))


class Head(NamedTuple):
    """A row of `heads`. Every change to a thread replaces it, and only if it is the row that the writer last saw."""

    epoch: int  # random; changes when rows are deleted, which voids what other processes remember
    revision: int  # counts changes
    next_item: int
    checkpoint_id: str | None  # the latest checkpoint of the root graph
    unfinished: int
    updated_at: float
    created_at: float
    thread_id: str
    thread: int  # random; stands for `thread_id` in the other tables


heads = _table(
    "rg_heads",
    sa.Column("epoch", sa.BigInteger),
    sa.Column("revision", sa.BigInteger),
    sa.Column("next_item", sa.BigInteger),
    sa.Column("checkpoint_id", Name(MAX_ID)),
    sa.Column("unfinished", sa.Integer),
    sa.Column("updated_at", sa.Double),
    sa.Column("created_at", sa.Double),
    sa.Column("thread_id", Name(MAX_NAME), nullable=False, unique=True),
    _key("thread", sa.BigInteger),
)

# A message, or any other value too large to repeat. Items never change, and a thread never reuses an id.
items = _table("rg_items", _key("thread", sa.BigInteger), _key("id", sa.BigInteger), sa.Column("body", Blob))

checkpoints = _table(
    "rg_checkpoints",
    _key("thread", sa.BigInteger),
    _key("namespace", sa.BigInteger),
    _key("id", Name(MAX_ID)),
    sa.Column("parent_id", Name(MAX_ID)),  # empty for the first checkpoint
    sa.Column("revision", sa.BigInteger),
    sa.Column("writer", sa.Integer),  # `Run.token`, or 0 outside a run
    sa.Column("since", sa.BigInteger),  # `Run.since`
    sa.Column("hidden", sa.Integer),  # deleted, but for what a later checkpoint's delta channels need
    sa.Column("run_id", Name(MAX_ID)),
    sa.Column("channels", Blob),  # the names of the channels that have a value
    sa.Column("body", Blob),
)
_has_run = checkpoints.c.run_id.is_not(None)
sa.Index("rg_checkpoints_run", checkpoints.c.run_id, sqlite_where=_has_run, postgresql_where=_has_run)

# One row for a task's ordinary writes, at slot 0; later additions take the next slots.
# A special write, such as an interrupt, has a row at its negative index in `WRITES_IDX_MAP`.
writes = _table(
    "rg_writes",
    _key("thread", sa.BigInteger),
    _key("namespace", sa.BigInteger),
    _key("checkpoint_id", Name(MAX_ID)),
    _key("task_id", Name(MAX_ID)),
    _key("slot", sa.Integer),
    sa.Column("revision", sa.BigInteger),
    sa.Column("writer", sa.Integer),
    sa.Column("body", Blob),
    small_rows=True,
)

lineage = _table(
    "rg_lineage",
    _key("thread", sa.BigInteger),
    _key("kind", Name(MAX_ID)),
    _key("id", Name(MAX_ID)),
    sa.Column("copied", sa.Integer),  # came from another thread, where it counts
    sa.Column("data", sa.JSON().with_variant(postgresql.JSONB(), "postgresql")),
    small_rows=True,
)

store = _table(
    "rg_store",
    _key("digest", Name(32)),  # of the namespace and the key, which together can outgrow an index
    sa.Column("namespace", Name(MAX_NAME), index=True),
    sa.Column("created_at", sa.Double),
    sa.Column("updated_at", sa.Double),
    sa.Column("body", Blob),
)

THREAD_TABLES = (items, checkpoints, writes, lineage)


def upsert(dialect: str, table: sa.Table, replace: Iterable[str]) -> sa.Insert:
    """An insert that replaces the named columns of a row that is already there."""
    if dialect in ("mysql", "mariadb"):
        duplicate = mysql.insert(table)
        return duplicate.on_duplicate_key_update({name: duplicate.inserted[name] for name in replace})
    conflict = sqlite.insert(table) if dialect == "sqlite" else postgresql.insert(table)
    return conflict.on_conflict_do_update(
        index_elements=table.primary_key, set_={name: conflict.excluded[name] for name in replace}
    )
