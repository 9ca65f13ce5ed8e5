"""A refund desk for `langgraph dev` or Aegra. Try "Refund order 1001", or just "I want a refund".

Set DESK_COORDINATOR and DESK_EXECUTOR to model strings to use real models. Without them, scripts stand in.
A refund is a line in refunds.log.
"""

import asyncio
import os
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from langchain.tools import ToolRuntime

from routing_graph import create_routing_graph, read_only
from routing_graph.checkpointers import SQLSaver
from routing_graph.testing import Request, Response, ScriptedModel, assign, call, close, submit

ORDERS = {"1001": "a kettle, $40", "1002": "a lamp, $65"}


def look_up(order: str) -> str:
    """Say what an order holds."""
    return f"Order {order} is {ORDERS[order]}." if order in ORDERS else f"There is no order {order}."


def refund(order: str, runtime: ToolRuntime) -> str:
    """Pay an order back."""
    with Path("refunds.log").open("a") as payments:
        print(runtime.config["configurable"]["thread_id"], order, file=payments)
    return f"Refunded order {order}."


def scripted_coordinator(request: Request) -> Response:
    if report := re.search(r"Scripted report: (.+?\.)", request.last):
        if "Refunded" in report[1]:
            return close(report[1])
        return close(report[1], outcome="cancelled", reason="Nothing was paid back.")
    if order := re.search(r"\b\d{4}\b", request.last):
        return assign(f"Refund order {order[0]}.", acceptance=["The order is paid back."])
    return call("ask_user", question="Which order?", options=list(ORDERS))


def scripted_executor(request: Request) -> Response:
    last = request.messages[-1]
    if not any(tool["function"]["name"] == "return_work" for tool in request.tools):
        return "You hold the executor. A real model would now work with you directly."
    if last.type != "tool":
        return call("look_up", order=re.findall(r"Refund order (\d+)", request.last)[-1])
    if found := re.search(r"Order (\d+) is", last.text):
        return call("refund", order=found[1])
    if done := re.search(r"Refunded order \d+\.", last.text):
        return submit(f"Scripted report: {done[0]}")(request)
    return submit("Scripted report: Nothing was paid back.", outcome="blocked")(request)


# A server brings its own checkpointer and store, so the graph is given neither.
graph = create_routing_graph(
    os.environ.get("DESK_COORDINATOR") or ScriptedModel(otherwise=scripted_coordinator),
    [read_only(look_up), refund],
    executor=os.environ.get("DESK_EXECUTOR") or ScriptedModel(otherwise=scripted_executor),
    interrupt_on={"refund": True},
    system_prompt="You handle refunds for a shop.",
)


@asynccontextmanager
async def checkpointer() -> AsyncIterator[SQLSaver]:
    """Named by deploy/langgraph-sql.json. Opening the database blocks, so it is kept off the event loop."""
    async with await asyncio.to_thread(SQLSaver, os.environ.get("DESK_DATABASE", "sqlite:///desk.db")) as saver:
        yield saver
