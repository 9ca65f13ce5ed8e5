"""Server processes on loopback, from the environments that `make test-servers` installs."""

import os
import signal
import socket
import subprocess
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import pytest

ROOT = Path(__file__).parents[2]
QUIET = {"LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGGRAPH_NO_VERSION_CHECK": "true", "LANGSMITH_TRACING": "false"}


def programs(server):
    if not (folder := os.environ.get("ROUTING_GRAPH_TEST_SERVERS")):
        pytest.skip("run by `make test-servers`")
    return Path(folder, server, "bin").absolute()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def serving(server, command, port, folder, **settings):
    """The process, once it answers. It inherits no key and no tracing setting."""
    environment = {"PATH": f"{programs(server)}:{os.defpath}", "HOME": str(folder)} | QUIET | settings
    log = folder / f"{port}.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            list(map(str, command)), cwd=folder, env=environment, stdout=output, stderr=output, start_new_session=True
        )
    try:
        deadline = time.monotonic() + 120
        while not _answers(port):
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-3_000:]
            time.sleep(0.2)
        yield process
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def _answers(port):
    with suppress(httpx.TransportError):
        return httpx.post(f"http://127.0.0.1:{port}/assistants/search", json={}, trust_env=False).is_success
    return False
