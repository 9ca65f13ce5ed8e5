"""A thread whose tool appends to a file, for other processes to run."""

import re
import sqlite3
import time

from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.types import Command

from routing_graph import create_routing_graph
from routing_graph.checkpointers import SQLSaver
from routing_graph.testing import ScriptedModel, assign, call, close, submit
from tests.graph.world import CONFIG

WRITES = 12


def build(folder, saver, gated=False):
    def append(line: int) -> str:
        """Append a line."""
        time.sleep(0.002)
        with (folder / "lines").open("a") as lines:
            lines.write(f"{line}\n")
        time.sleep(0.002)
        return "appended"

    def work(request):
        done = len(request.refs)
        if done >= (1 if gated else WRITES):
            return submit()(request)
        return [call("append", line=done + extra) for extra in range(1 if gated else 2)]

    def lead(request):
        return close() if re.search(r"a1 \(executor\) returned", request.text) else assign()

    if saver == "official":
        checkpointer = SqliteSaver(sqlite3.connect(folder / "runs.db", check_same_thread=False))
    else:
        checkpointer = SQLSaver(f"sqlite:///{folder}/runs.db")
    return create_routing_graph(
        ScriptedModel(otherwise=lead),
        [append],
        executor=ScriptedModel(otherwise=work),
        interrupt_on={"append": gated},
        checkpointer=checkpointer,
    )


def finish(folder, saver, started):
    """Starts the thread, or resumes it."""
    graph = build(folder, saver)
    begun = graph.get_state(CONFIG).created_at
    started.set()
    graph.invoke(None if begun else {"messages": [("user", "Append.")]}, CONFIG)


def approve(folder, together, outcomes):
    graph = build(folder, "SQLSaver", gated=True)
    (pending,) = graph.get_state(CONFIG).interrupts
    together.wait()
    try:
        graph.invoke(Command(resume={pending.id: {"decisions": [{"type": "approve"}]}}), CONFIG)
        outcomes.put("finished")
    except Exception as error:
        outcomes.put(f"{type(error).__name__}: {error}")
