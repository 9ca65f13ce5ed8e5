import pytest

from routing_graph.checkpointers import SQLSaver
from tests.checkpointer.databases import BACKENDS, empty_database, empty_tables


@pytest.fixture(scope="session")
def shared_urls(tmp_path_factory, request):
    """One database for each backend, since creating one costs more than most tests."""
    urls = {}

    def get(backend):
        if backend not in urls:
            database = empty_database(backend, tmp_path_factory.mktemp("databases"))
            urls[backend] = database.__enter__()
            request.addfinalizer(lambda: database.__exit__(None, None, None))
        return urls[backend]

    return get


@pytest.fixture(params=BACKENDS)
def backend(request):
    return request.param


@pytest.fixture
def url(backend, shared_urls):
    """A database with the tables and no rows."""
    with SQLSaver(shared_urls(backend)) as saver:
        empty_tables(saver.engine)
    return shared_urls(backend)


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
