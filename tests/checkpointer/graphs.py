"""Small plain graphs. The saver must serve any graph, so few of its tests use the routing graph."""

from typing import Annotated, Any, TypedDict

from langchain_core.messages import AIMessage
from langgraph.channels import DeltaChannel
from langgraph.graph import START, StateGraph, add_messages
from langgraph.types import interrupt


def merge(messages, writes):
    for write in writes:
        messages = add_messages(messages, write)
    return messages


CHANNELS = {
    "plain": Annotated[list, add_messages],
    "delta": Annotated[list, DeltaChannel(merge, snapshot_frequency=10**9)],
    "snapshots": Annotated[list, DeltaChannel(merge, snapshot_frequency=3)],
}


def thread(name="1", **more):
    return {"configurable": {"thread_id": name, **more}}


def chain(saver, *nodes, channel="plain", **fields):
    """The nodes in a row, over `messages`, `value` and any further fields."""
    state = TypedDict("State", {"messages": CHANNELS[channel], "value": Any, **fields})
    return StateGraph(state).add_sequence(nodes).add_edge(START, nodes[0].__name__).compile(saver)


def echo(state):
    return {"messages": [AIMessage(f"re: {state['messages'][-1].text}")]}


def idle(state):
    return None


def ask(state):
    return {"value": interrupt("Go on?")}


def chat(saver, channel="plain"):
    return chain(saver, echo, channel=channel)


def say(graph, text, config=None, **options):
    return graph.invoke({"messages": [("user", text)]}, config or thread(), **options)


def texts(graph, config=None):
    return [message.text for message in graph.get_state(config or thread()).values.get("messages", [])]


def exchanges(*said):
    """What `chat` holds after these turns."""
    return [text for each in said for text in (each, f"re: {each}")]
