"""A graph for a server to load. Its worker makes numbered writes, and never asks for one twice."""

import asyncio
import os
from pathlib import Path

from langchain.tools import ToolRuntime

from routing_graph import create_routing_graph
from routing_graph.testing import ScriptedModel, assign, call, close, submit

WRITES = 6


async def write(number: int, runtime: ToolRuntime) -> str:
    """Make one write."""
    Path("waiting", runtime.config["configurable"]["thread_id"]).touch()
    while not Path("go").exists():  # until every thread is under way
        await asyncio.sleep(0.2)
    with Path("writes.log").open("a") as log:
        print(runtime.config["configurable"]["thread_id"], number, os.getpid(), file=log)
    await asyncio.sleep(0.5)  # a kill in here finds the write made and its result not stored
    return f"Made write {number}."


def coordinate(request):
    return close("All written.") if "Done." in request.last else assign()


def work(request):
    made = len(request.refs)
    return call("write", number=made) if made < WRITES else submit()(request)


graph = create_routing_graph(ScriptedModel(otherwise=coordinate), [write], executor=ScriptedModel(otherwise=work))
