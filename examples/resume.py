"""Run this twice: one process pauses, and the next finishes. The models are scripted, each with its half."""

from pathlib import Path

from langgraph.types import Command

from routing_graph import create_routing_graph
from routing_graph.checkpointers import SQLSaver
from routing_graph.testing import ScriptedModel, assign, call, close, submit


def publish(version: str) -> str:
    """Publish a release."""
    return f"Published {version}."


first = not Path("runs.db").exists()
graph = create_routing_graph(
    ScriptedModel(assign("Publish 1.0.") if first else close("Version 1.0 is out.")),
    [publish],
    executor=ScriptedModel(call("publish", version="1.0") if first else submit()),
    interrupt_on={"publish": True},
    checkpointer=SQLSaver("sqlite:///runs.db"),
)
config = {"configurable": {"thread_id": "release"}}

if first:
    graph.invoke({"messages": [("user", "Publish 1.0.")]}, config)
    print("Waiting for approval. Run this again.")
for pause in () if first else graph.get_state(config).interrupts:
    result = graph.invoke(Command(resume={pause.id: {"decisions": [{"type": "approve"}]}}), config)
    print(result["messages"][-1].text)
