"""Runs a graph until it ends or pauses. Ctrl-C stops it after the step in hand, and a second one at once."""

import asyncio
import signal
from collections.abc import Callable
from typing import Any

from langgraph.errors import GraphDrained
from langgraph.runtime import RunControl

from routing_graph import journal as j
from routing_graph.cli import terminal
from routing_graph.cli.thread import Thread

# One loop for the process, since providers' clients keep connections that belong to it.
_runner = asyncio.Runner()


def drive(thread: Thread, given: Any, watch: Callable[[j.Event], None] = lambda event: None) -> bool:
    """Gives whether the run went on to its end or its next pause without a Ctrl-C."""
    graph, control = thread.graph, RunControl()

    async def stream() -> None:
        async for chunk in graph.astream(given, thread.address, stream_mode="custom", control=control):
            if isinstance(chunk, dict) and "routing_graph" in chunk:
                watch(j.load(chunk["routing_graph"]))

    def interrupt() -> None:
        if control.drain_requested:
            task.cancel()
        else:
            control.request_drain()
            terminal.note("Pausing after this step. Press Ctrl-C again to cut it short.", "yellow")

    loop = _runner.get_loop()
    task = loop.create_task(stream())
    previous = signal.signal(signal.SIGINT, lambda *_: loop.call_soon_threadsafe(interrupt))
    try:
        loop.run_until_complete(task)
    except (GraphDrained, asyncio.CancelledError):
        return False
    finally:
        thread.workspace.stop()  # a check outlives the task that waited for it
        signal.signal(signal.SIGINT, previous)
    return not control.drain_requested
