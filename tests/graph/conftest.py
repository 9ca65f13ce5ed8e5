import sqlite3

import pytest
from langgraph.checkpoint.sqlite import SqliteSaver

from routing_graph.checkpointers import SQLSaver
from routing_graph.nodes import dispatch


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(dispatch, "RETRY_SECONDS", 0)


@pytest.fixture
def sql_saver(tmp_path):
    with SQLSaver(f"sqlite:///{tmp_path}/runs.db") as saver:
        yield saver


@pytest.fixture(params=["SQLSaver", "official"])
def saver(request, tmp_path):
    if request.param == "SQLSaver":
        yield request.getfixturevalue("sql_saver")
    else:
        connection = sqlite3.connect(tmp_path / "official.db", check_same_thread=False)
        yield SqliteSaver(connection)
        connection.close()
