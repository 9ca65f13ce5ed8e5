"""Empty databases on the servers that the environment names."""

import os
import uuid
from contextlib import contextmanager

import pytest
import sqlalchemy as sa

from routing_graph.checkpointers import blobs, engines, schema

BACKENDS = ["sqlite", "postgres", "mysql"]
EVERY_WAY = [*BACKENDS, "pgbouncer"]


def server(backend):
    variable = f"ROUTING_GRAPH_TEST_{backend.upper()}"
    if not os.environ.get(variable):
        (pytest.fail if os.environ.get("ROUTING_GRAPH_REQUIRE_SERVERS") == "1" else pytest.skip)(
            f"{variable} is not set"
        )
    return sa.make_url(os.environ[variable])


def administer(url, statement):
    engine = engines.create(url)
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql(statement)
    engine.dispose()


@contextmanager
def empty_database(backend, folder, options="ENCODING UTF8"):
    """The URL of a new database, dropped afterwards."""
    name = f"rg_test_{uuid.uuid4().hex}"
    if backend == "sqlite":
        yield f"sqlite:///{folder}/{name}.db"
        return
    url, direct = server(backend), server("postgres" if backend == "pgbouncer" else backend)
    administer(direct, f"CREATE DATABASE {name}" + ("" if backend == "mysql" else f" TEMPLATE template0 {options}"))
    try:
        yield url.set(database=name).render_as_string(hide_password=False)
    finally:
        administer(direct, f"DROP DATABASE {name}" + ("" if backend == "mysql" else " WITH (FORCE)"))


def empty_tables(engine):
    with engine.begin() as connection:
        for table in (*schema.THREAD_TABLES, schema.heads, schema.store):
            connection.execute(table.delete())


def query(saver, sql):
    with saver.engine.connect() as connection:
        return [tuple(row) for row in connection.execute(sa.text(sql))]


def readable(saver):
    """Every row of every table, decompressed: all that someone with SQL access can read."""
    tables = {table: query(saver, f"SELECT * FROM {table.name}") for table in schema.metadata.sorted_tables}
    bodies = [blobs.unpack(bytes(row[-1])) for table, rows in tables.items() if "body" in table.c for row in rows]
    return repr(
        [bodies, *(row[:-1] if "body" in table.c else row for table in tables for row in tables[table])]
    ).encode()
