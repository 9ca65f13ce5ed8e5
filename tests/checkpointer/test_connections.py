"""URLs, engines, dropped connections, and use from many threads and event loops."""

import asyncio
import socket
import sqlite3
import stat
import sys
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sa

from routing_graph.checkpointers import SchemaVersionError, SQLSaver, SQLStore, StorageError, engines, schema
from tests.checkpointer.databases import empty_database, query, server
from tests.checkpointer.graphs import chain, chat, echo, exchanges, say, texts, thread


class Cable:
    """Carries connections to the test's database server, and cuts them when told to."""

    def __init__(self, url):
        self._target, self._listener = sa.make_url(url), socket.create_server(("127.0.0.1", 0))
        direct = self._target.difference_update_query(["unix_socket"])
        self.url = direct.set(host="127.0.0.1", port=self._listener.getsockname()[1])
        self.answers_left, self.cuts = -1, 0
        threading.Thread(target=self._accept, daemon=True).start()

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _dial(self):
        if path := self._target.query.get("unix_socket"):
            far = socket.socket(socket.AF_UNIX)
            far.connect(path)
            return far
        port = self._target.port or (5432 if self._target.drivername.startswith("postgres") else 3306)
        return socket.create_connection((self._target.host, port))

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], self._dial()
                threading.Thread(target=self._carry, args=(near, far, False), daemon=True).start()
                threading.Thread(target=self._carry, args=(far, near, True), daemon=True).start()

    def _carry(self, source, sink, answers):
        with source, suppress(OSError):
            if sink.family != socket.AF_UNIX:
                sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                self.answers_left -= answers
                if answers and self.answers_left == 0:
                    self.cuts += 1
                    break
                sink.sendall(data)
        with suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


@pytest.mark.parametrize("backend", ["postgres", "mysql", "pgbouncer"])
def test_a_connection_may_drop_at_any_answer_even_a_commits(url, other):
    with closing(Cable(url)) as cable, SQLSaver(cable.url) as saver:
        graph, direct = chat(saver, "delta"), chat(other, "delta")
        for answer in range(1, 100):
            cable.answers_left = answer
            say(graph, "long " * 40, thread(answer), durability="sync")
            cable.answers_left = -1
            assert texts(direct, thread(answer)) == exchanges("long " * 40)
            assert len(list(other.list(thread(answer)))) == 3
            if cable.cuts < answer:
                break
        assert 5 < cable.cuts < 99


def test_reads_and_writes_work_inside_a_list_loop(saver):
    graph = chat(saver)
    for number in range(7):
        say(graph, str(number))
    seen = 0
    for each in saver.list(thread()):
        assert saver.get_tuple(each.config).checkpoint == each.checkpoint
        saver.put_writes(each.config, [("seen", True)], "reader")
        seen += 1
    assert seen == 21


def test_one_saver_serves_any_thread_and_any_event_loop(saver):
    graph = chat(saver)

    async def mixed(name):
        await graph.ainvoke({"messages": [("user", "async")]}, thread(name))
        say(graph, "sync", thread(name))
        async for each in saver.alist(thread(name), limit=2):
            assert await saver.aget_tuple(each.config) == saver.get_tuple(each.config)
        return texts(graph, thread(name))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(lambda name: asyncio.run(mixed(name)), range(8))) == [exchanges("async", "sync")] * 8


@pytest.mark.parametrize("backend", ["postgres"])
async def test_200_async_threads_run_at_once_with_no_database_call_on_the_loop(saver, monkeypatch):
    callers, everyone = set(), asyncio.Barrier(200)
    execute = psycopg.Cursor.execute

    def noting(*args, **kwargs):
        callers.add(threading.current_thread())
        return execute(*args, **kwargs)

    monkeypatch.setattr(psycopg.Cursor, "execute", noting)

    async def gather(state):
        await everyone.wait()
        return echo(state)

    graph = chain(saver, gather, channel="delta")
    await asyncio.gather(*(graph.ainvoke({"messages": [("user", str(n))]}, thread(n)) for n in range(200)))
    states = await asyncio.gather(*(graph.aget_state(thread(n)) for n in range(200)))
    assert [state.values["messages"][-1].text for state in states] == [f"re: {n}" for n in range(200)]
    assert callers and threading.current_thread() not in callers


@pytest.mark.parametrize("backend", ["sqlite"])
async def test_the_loop_runs_on_while_a_write_waits(url, saver):
    with closing(sqlite3.connect(sa.make_url(url).database)) as blocker:
        blocker.execute("BEGIN IMMEDIATE")
        run = asyncio.create_task(chat(saver).ainvoke({"messages": [("user", "hi")]}, thread()))
        assert not (await asyncio.wait([run], timeout=0.2))[0]
    assert len((await run)["messages"]) == 2


def test_the_callers_engine_is_used_and_left_as_it_was(url):
    engine = sa.create_engine(engines.create(url).url)
    with SQLSaver(engine) as saver:
        say(chat(saver), "hi")
    with engine.connect() as connection:
        connection.execute(schema.heads.delete())  # and never committed
    assert query(saver, "SELECT thread_id FROM rg_threads") == [("1",)]
    engine.dispose()


def test_an_engine_that_translates_schemas_is_refused(tmp_path):
    engine = sa.create_engine(f"sqlite:///{tmp_path}/runs.db").execution_options(schema_translate_map={None: "tenant"})
    with pytest.raises(ValueError, match="search_path"):
        SQLSaver(engine)


async def test_an_in_memory_database_is_shared_by_all_threads():
    async with SQLSaver("sqlite://") as saver:
        await chat(saver).ainvoke({"messages": [("user", "hi")]}, thread())
        assert texts(chat(saver)) == exchanges("hi")


def test_a_new_sqlite_file_is_durable_and_its_owners_alone(tmp_path):
    with SQLSaver(f"sqlite:///{tmp_path}/new folder/runs.db") as saver:
        say(chat(saver), "hi")
        modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (tmp_path / "new folder").iterdir()}
        assert query(saver, "PRAGMA synchronous") == [(2,)]
    assert modes == {"runs.db": 0o600, "runs.db-wal": 0o600, "runs.db-shm": 0o600}


@pytest.mark.parametrize("opener", [SQLSaver, SQLStore])
def test_a_newer_schema_is_refused_untouched(new_url, opener):
    engine = engines.create(new_url)
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE rg_schema (version INTEGER)")
        connection.exec_driver_sql("INSERT INTO rg_schema VALUES (2)")
    file = Path(engine.url.database)
    before = engine.name == "sqlite" and file.read_bytes()
    with pytest.raises(SchemaVersionError, match=r"version 2.*Upgrade"):
        opener(new_url)
    assert (sa.inspect(engine).get_table_names(), sa.inspect(engine).get_view_names()) == (["rg_schema"], [])
    assert not before or file.read_bytes() == before
    engine.dispose()


def test_a_postgres_database_without_an_encoding_works(tmp_path):
    with empty_database("postgres", tmp_path, "ENCODING SQL_ASCII LOCALE 'C'") as url, SQLSaver(url) as saver:
        say(chat(saver), "안녕", thread("대화"))
        assert texts(chat(saver), thread(saver.list_threads()[0].thread_id)) == exchanges("안녕")


def test_a_file_that_is_no_database_is_refused_untouched(tmp_path):
    (notes := tmp_path / "notes.txt").write_text("my notes\n" * 100)
    with pytest.raises(StorageError, match=r"notes\.txt.*not a database"):
        SQLSaver(f"sqlite:///{notes}")
    assert notes.read_text() == "my notes\n" * 100


@pytest.mark.parametrize(
    ("scheme", "module", "extra"), [("postgresql", "psycopg", "postgres"), ("mysql", "pymysql", "mysql")]
)
def test_a_missing_driver_names_its_extra(monkeypatch, tmp_path, scheme, module, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ImportError, match=rf"\[{extra}\]"):
        SQLSaver(f"{scheme}:///runs?host={tmp_path}&unix_socket={tmp_path}/none")


@pytest.fixture
def closed_port():
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        yield reserved.getsockname()[1]


def full_report(error):
    return "".join(traceback.format_exception(error)) + repr(error)


@pytest.mark.parametrize(
    ("template", "cause"),
    [
        ("postgresql://me:{}@{}/runs", "refused"),
        ("postgres://me@{1}/runs?password={0}", "refused"),
        ("mysql://me:{}@{}/runs", "refused"),
        ("mysql://me:{}@{}", "names no database"),
        ("postgresql://me:a@{}@{}/runs", "%40"),
        ("postgresql://me:{}/runs", "not a database URL"),
        ("postgresql://me:{}@{}/runs?sslmod=require", "sslmod"),
        ("mysql://me:{}@{}/runs?sslmod=require", "sslmod"),
        ("password={} dbname=runs", "not a database URL"),
        ("oracle://me:{}@{}/runs", "does not support 'oracle'"),
        ("sqlite://runs.db", "three slashes"),
    ],
)
def test_a_bad_url_gets_its_cause_and_never_shows_the_password(closed_port, template, cause):
    password = "hunter2"
    with pytest.raises((StorageError, TypeError, ValueError), match=cause) as caught:
        SQLSaver(template.format(password, f"127.0.0.1:{closed_port}"))
    assert password not in full_report(caught.value)


@pytest.mark.parametrize("backend", ["postgres", "mysql"])
def test_a_refused_login_never_shows_the_password(backend):
    password = "hunter2"
    with pytest.raises(StorageError, match="rg_nobody") as caught:
        SQLSaver(server(backend).set(username="rg_nobody", password=password))
    assert password not in full_report(caught.value)


def test_the_saver_imports_nothing_else_from_the_package():
    for path in Path(schema.__file__).parent.glob("*.py"):
        imports = [line for line in path.read_text().splitlines() if "import " in line and "routing_graph" in line]
        assert all("routing_graph.checkpointers" in line for line in imports), path
