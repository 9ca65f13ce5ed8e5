"""From a URL or an engine to connections that are durable and safe behind a pooler."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from routing_graph.checkpointers.errors import StorageError

POOL_SIZE = 10
LOCK_WAIT_MS = 60_000
DRIVERS = {"sqlite": "pysqlite", "postgresql": "psycopg", "mysql": "pymysql", "mariadb": "pymysql"}
EXAMPLES = "sqlite:///runs.db, postgresql://user:password@host/database or mysql://user:password@host/database"


def create(url: str | sa.URL) -> sa.Engine:
    """An engine on the supported driver, whichever driver the URL names."""
    parsed = _parse(url)
    backend = parsed.get_backend_name()
    options: dict[str, Any] = {"pool_size": POOL_SIZE, "max_overflow": 0, "pool_timeout": None, "pool_use_lifo": True}
    if backend == "sqlite":
        if in_memory(parsed):
            options["pool_size"] = 1  # each connection would be a database of its own
        elif parsed.database and "uri" not in parsed.query:
            parsed = parsed.set(database=str(_private_file(Path(parsed.database).expanduser())))
        options["connect_args"] = {"check_same_thread": False}
    else:
        # On a SQL_ASCII database, which a server set up without a locale has, psycopg would give text as bytes.
        defaults = {"connect_timeout": "10"} | ({"client_encoding": "utf8"} if backend == "postgresql" else {})
        parsed = parsed.set(query=defaults | dict(parsed.query))
    try:
        return sa.create_engine(parsed, poolclass=sa.QueuePool, hide_parameters=True, **options)
    except ImportError as error:
        extra = "postgres" if backend == "postgresql" else "mysql"
        raise ImportError(f"The {backend} driver is missing. Run: pip install 'routing-graph[{extra}]'") from error


def in_memory(url: sa.URL) -> bool:
    name = url.database or ":memory:"
    return url.get_backend_name() == "sqlite" and (name.endswith(":memory:") or url.query.get("mode") == "memory")


def check(engine: object) -> sa.Engine:
    """The caller's own engine, if the saver can work on it."""
    if not isinstance(engine, sa.Engine):
        raise TypeError(
            f"SQLSaver takes a URL or a sync SQLAlchemy Engine, not {type(engine).__name__}. "
            f"Either serves async graphs too. A URL looks like {EXAMPLES}."
        )
    if DRIVERS.get(engine.name) != engine.driver or engine.dialect.is_async:
        supported = ", ".join(f"{name}+{driver}" for name, driver in DRIVERS.items())
        raise ValueError(f"SQLSaver cannot use a {engine.name}+{engine.driver} engine. Use one of {supported}.")
    if isinstance(engine.pool, sa.SingletonThreadPool):
        raise ValueError("This engine gives each thread its own in-memory database. Pass the URL 'sqlite://' instead.")
    if engine.get_execution_options().get("schema_translate_map"):  # statements run on the driver would ignore it
        raise ValueError("SQLSaver cannot follow a schema_translate_map. Set the connection's search_path instead.")
    return engine


def prepare(engine: sa.Engine) -> None:
    """Set up each connection once, including those that the pool holds already."""
    listener = {"sqlite": _prepare_sqlite, "postgresql": _prepare_postgres}.get(engine.name)
    if listener and not sa.event.contains(engine, "checkout", listener):
        sa.event.listen(engine, "checkout", listener)


def _once(set_up: Callable[[Any], None]) -> Callable[[Any, Any, object], None]:
    def listener(connection: Any, record: Any, _proxy: object) -> None:
        if "routing_graph" not in record.info:
            set_up(connection)
            record.info["routing_graph"] = True

    return listener


@_once
def _prepare_sqlite(connection: Any) -> None:
    for pragma in (f"busy_timeout = {LOCK_WAIT_MS}", "synchronous = FULL", "secure_delete = ON"):
        connection.execute(f"PRAGMA {pragma}").close()


@_once
def _prepare_postgres(connection: Any) -> None:
    # A pooler makes up the process id that it announces, and may lose prepared statements between transactions.
    (pid,) = connection.execute("SELECT pg_backend_pid()", prepare=False).fetchone()
    connection.commit()
    if pid != connection.info.backend_pid:
        connection.prepare_threshold = None


def _parse(url: str | sa.URL) -> sa.URL:
    # The URL stays out of these messages: once it is malformed, nothing tells which part is the password.
    try:
        parsed = sa.make_url(url.strip() if isinstance(url, str) else url)
    except (sa.exc.ArgumentError, ValueError):
        raise ValueError(f"That is not a database URL. A URL looks like {EXAMPLES}.") from None
    backend = "postgresql" if parsed.get_backend_name() == "postgres" else parsed.get_backend_name()
    if backend not in DRIVERS:
        raise ValueError(f"SQLSaver does not support {backend!r} databases. A URL looks like {EXAMPLES}.")
    if backend == "sqlite" and (parsed.host or parsed.username):
        raise ValueError("A SQLite URL has three slashes before its path: sqlite:///runs.db, sqlite:////tmp/runs.db.")
    if "@" in (parsed.host or "") or (backend != "sqlite" and "@" in (parsed.database or "")):
        raise ValueError("The database URL has a stray '@'. In a password, write '@' as %40 and '/' as %2F.")
    if backend in ("mysql", "mariadb") and not parsed.database:
        raise ValueError("The URL names no database. End it with one: mysql://user:password@host/database.")
    return parsed.set(drivername=f"{backend}+{DRIVERS[backend]}")


def _private_file(path: Path) -> Path:
    """Create the file for its owner alone; SQLite gives its side files the same mode."""
    path = path.resolve()  # later connections must open this file, wherever the process has moved to
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Never opens an existing file: closing it would drop the locks that SQLite holds in this process.
        os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
    except OSError as error:
        if not path.exists():
            raise StorageError(f"Cannot create {path}: {error.strerror}.") from None
    return path
