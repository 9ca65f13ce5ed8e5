from contextlib import ExitStack
from functools import cache

import pytest

from routing_graph.checkpointers import SQLSaver
from tests.checkpointer.databases import BACKENDS, empty_database, empty_tables


@pytest.fixture(scope="session")
def shared(tmp_path_factory):
    """One database for each backend, and an engine on it, since creating them costs more than most tests."""
    with ExitStack() as stack:

        @cache
        def get(backend):
            url = stack.enter_context(empty_database(backend, tmp_path_factory.mktemp("databases")))
            return url, stack.enter_context(SQLSaver(url)).engine

        yield get


@pytest.fixture(params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture
def url(backend, shared):
    """A database with the tables and no rows."""
    url, engine = shared(backend)
    empty_tables(engine)
    return url


@pytest.fixture
def new_url(backend, tmp_path):
    """A database with no tables."""
    with empty_database(backend, tmp_path) as url:
        yield url


@pytest.fixture
def saver(url):
    with SQLSaver(url) as saver:
        yield saver


@pytest.fixture
def other(url):
    """A second saver on the same database. Like another process, it shares no memory with the first."""
    with SQLSaver(url) as saver:
        yield saver
