import os
import shutil
import subprocess
import uuid
from contextlib import contextmanager

import pytest

from tests.checkpointer.databases import empty_database
from tests.servers.processes import ROOT, free_port, programs, serving


@contextmanager
def langgraph_dev(folder, config):
    """The server runs on a copy, since it writes beside its config."""
    shutil.copytree(ROOT / "deploy", folder / "deploy")
    (folder / "examples").mkdir()
    for name in ("langgraph.json", "examples/server.py"):
        shutil.copy(ROOT / name, folder / name)
    port = free_port()
    options = ["--config", config, "--host", "127.0.0.1", "--port", port, "--no-browser", "--no-reload"]
    with serving("dev", ["langgraph", "dev", *options], port, folder):
        yield f"http://127.0.0.1:{port}"


@contextmanager
def aegra_cluster(folder):
    """A function that starts a process. All of them share a new database, and Redis keys of their own."""
    python, redis = programs("aegra") / "python", os.environ["ROUTING_GRAPH_TEST_REDIS"]
    prefix = f"rg_test_{uuid.uuid4().hex}:"
    with empty_database("postgres", folder) as database:
        shared = {"DATABASE_URL": database, "REDIS_URL": redis}
        shared |= {"REDIS_CHANNEL_PREFIX": prefix, "WORKER_QUEUE_KEY": f"{prefix}jobs"}

        @contextmanager
        def start(**settings):
            port = free_port()
            with serving("aegra", [ROOT / "deploy/aegra", port], port, folder, **shared | settings) as process:
                yield f"http://127.0.0.1:{port}", process

        try:
            yield start
        finally:
            sweep = f"import redis; r = redis.from_url({redis!r}); [r.delete(k) for k in r.scan_iter('{prefix}*')]"
            subprocess.run([python, "-c", sweep], check=True)


@pytest.fixture(scope="module", params=["langgraph.json", "deploy/langgraph-sql.json", "aegra"])
def desk(request, tmp_path_factory):
    """The example's URL, on each server, and the folder that the server runs in."""
    folder = tmp_path_factory.mktemp("server")
    if request.param == "aegra":
        with aegra_cluster(folder) as start, start() as (url, _):
            yield url, folder
    else:
        with langgraph_dev(folder, request.param) as url:
            yield url, folder


@pytest.fixture
def start_aegra(tmp_path):
    with aegra_cluster(tmp_path) as start:
        yield start
