"""Fixtures and hooks that `run` adds to the conftest of LangGraph's tests."""

import os
from collections import Counter, defaultdict
from contextlib import ExitStack

import pytest
from databases import empty_database, empty_tables
from langgraph.checkpoint.serde.encrypted import EncryptedSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from routing_graph.checkpointers import SQLSaver

SERVERS = [name for name in ("postgres", "mysql") if os.environ.get(f"ROUTING_GRAPH_TEST_{name.upper()}")]
SAVERS = ["official", *(f"sqlsaver_{name}" for name in ("sqlite", "encrypted", *SERVERS))]
_outcomes = defaultdict(dict)


@pytest.fixture(scope="session")
def sqlsaver_urls(tmp_path_factory):
    with ExitStack() as stack:
        folder = tmp_path_factory.mktemp("databases")
        yield {name: stack.enter_context(empty_database(name, folder)) for name in ("sqlite", *SERVERS)}


def _sqlsaver(name, urls):
    serde = EncryptedSerializer.from_pycryptodome_aes(key=b"k" * 16) if name == "sqlsaver_encrypted" else None
    saver = SQLSaver(urls.get(name.removeprefix("sqlsaver_"), urls["sqlite"]), serde=serde)
    empty_tables(saver.engine)
    return saver


@pytest.fixture(params=SAVERS)
def sync_checkpointer(request, sqlsaver_urls):
    official = request.param == "official"
    with SqliteSaver.from_conn_string(":memory:") if official else _sqlsaver(request.param, sqlsaver_urls) as saver:
        yield saver


@pytest.fixture(params=SAVERS)
async def async_checkpointer(request, sqlsaver_urls):
    official = request.param == "official"
    opened = AsyncSqliteSaver.from_conn_string(":memory:") if official else _sqlsaver(request.param, sqlsaver_urls)
    async with opened as saver:
        yield saver


def pytest_collection_modifyitems(items):
    items[:] = [item for item in items if {"sync_checkpointer", "async_checkpointer"} & set(item.fixturenames)]


def pytest_runtest_logreport(report):
    if report.when == "call" or not report.passed:
        saver = next(name for name in SAVERS if name in report.nodeid.partition("[")[2])
        _outcomes[report.nodeid.replace(saver, "*")][saver] = report.outcome


def _regressions():
    """Failures of SQLSaver where the official saver passed, or was not selected."""
    return [
        test.replace("*", saver)
        for test, outcomes in _outcomes.items()
        for saver, outcome in outcomes.items()
        if outcome == "failed" and outcomes.get("official", "passed") == "passed"
    ]


def pytest_sessionfinish(session, exitstatus):
    if exitstatus == pytest.ExitCode.TESTS_FAILED and _outcomes and not _regressions():
        session.exitstatus = pytest.ExitCode.OK


def pytest_terminal_summary(terminalreporter):
    for saver in SAVERS:
        counts = Counter(outcomes[saver] for outcomes in _outcomes.values() if saver in outcomes)
        terminalreporter.line(f"{saver}: {dict(counts)}")
    terminalreporter.line(f"Failed where the official saver passed: {len(_regressions())}")
    for test in _regressions():
        terminalreporter.line(f"  {test}")
