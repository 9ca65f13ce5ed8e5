"""Creates the schema, once, however many processes start together."""

import sqlalchemy as sa

from routing_graph.checkpointers import schema
from routing_graph.checkpointers.database import Database
from routing_graph.checkpointers.errors import SchemaVersionError
from routing_graph.checkpointers.views import VIEWS

LOCK = 0x72675F736368  # any number that other programs do not use


def open_database(target: str | sa.URL | sa.Engine) -> Database:
    """The database, with its tables. A newer one is refused before anything is written to it."""
    database = Database(target)
    try:
        _install(database)
    except BaseException:
        database.close()
        raise
    return database


def _install(database: Database) -> None:
    present = database.read(_is_installed)
    database.reached = True
    if database.name == "sqlite":
        database.direct(lambda connection: connection.execute("PRAGMA journal_mode = WAL").fetchall())
    if not present:
        database.write(_create_alone)


def _is_installed(connection: sa.Connection) -> bool:
    if not sa.inspect(connection).has_table(schema.version.name):
        return False
    found = connection.scalar(sa.select(sa.func.max(schema.version.c.version)))
    if found is not None and found > schema.VERSION:
        raise SchemaVersionError(
            f"This database has schema version {found}, and this release reads up to version {schema.VERSION}. "
            "Upgrade routing-graph. The database was not changed."
        )
    return found is not None


def _create_alone(connection: sa.Connection) -> None:
    # SQLite's write transaction is a lock already.
    mysql = connection.dialect.name in ("mysql", "mariadb")
    name = sa.func.concat("rg_", sa.func.crc32(sa.func.database()))
    if connection.dialect.name == "postgresql":
        connection.execute(sa.select(sa.func.pg_advisory_xact_lock(LOCK)))
    elif mysql:
        connection.execute(sa.select(sa.func.get_lock(name, 3600)))
    try:
        if not _is_installed(connection):
            _create(connection)
    finally:
        if mysql and not connection.invalidated:
            connection.exec_driver_sql("COMMIT")
            connection.execute(sa.select(sa.func.release_lock(name)))


def _create(connection: sa.Connection) -> None:
    # MySQL commits each statement, so every one can be repeated after a crash, and the version comes last.
    schema.metadata.create_all(connection)
    create = "CREATE VIEW IF NOT EXISTS" if connection.dialect.name == "sqlite" else "CREATE OR REPLACE VIEW"
    for name, query in VIEWS.items():
        connection.exec_driver_sql(
            f"{create} {name} AS {query.compile(connection, compile_kwargs={'literal_binds': True})}"
        )
    connection.execute(schema.version.insert().values(version=schema.VERSION))
