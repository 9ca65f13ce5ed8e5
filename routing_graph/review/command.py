"""Serves the page on loopback."""

import gc
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import uvicorn

from routing_graph.review.app import create_app
from routing_graph.review.runs import Runs
from routing_graph.review.source import Graph, Source

HOST = "127.0.0.1"


class Server:
    """Listens at `url` from the start. `run` answers until `stop` or Ctrl-C."""

    def __init__(self, graph: Graph | Source, port: int = 0) -> None:
        source = graph if isinstance(graph, Source) else Source.of(graph)
        if not 0 <= port <= 65_535:
            raise ValueError(f"A port is a number up to 65535, not {port}.")
        try:
            self._socket = socket.create_server((HOST, port))
        except OSError as error:
            raise ValueError(f"Port {port} cannot be used: {error.strerror}. Choose another.") from None
        # asyncio sets this only on sockets of its own making; without it a small response waits 40 ms.
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        token = secrets.token_urlsafe(24)
        self.url = f"http://{HOST}:{self._socket.getsockname()[1]}/{token}/"
        self._runs = Runs(source)
        # An access log would hold the token.
        config = uvicorn.Config(
            create_app(source, self._runs, token),
            access_log=False,
            log_config=None,
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
        )
        self._server = uvicorn.Server(config)

    def run(self) -> None:
        try:
            with self._socket:
                self._server.run([self._socket])
        finally:
            self._runs.stop()

    def stop(self) -> None:
        self._server.should_exit = True


_print = partial(print, flush=True)


def review(graph: Graph | Source, *, port: int = 0, announce: Callable[[str], None] = _print) -> None:
    """Gives `announce` the address, token included, and serves until Ctrl-C. Port 0 takes a free one."""
    server = Server(graph, port)
    gc.freeze()  # or the collector walks every imported module several times for one long thread
    with suppress(KeyboardInterrupt):
        announce(server.url)
        server.run()
