"""Pins each private hook in routing_graph/internals.py, so that an upgrade which moves one fails here."""

from langchain_anthropic import ChatAnthropic
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.store.memory import InMemoryStore

from routing_graph import create_routing_graph
from routing_graph.internals import OneCallToolNode, identify, namespace_of, parents_of, saver_of
from routing_graph.testing import ScriptedModel, assign, call, close, submit

HELLO, CONFIG = {"messages": [("user", "Hello.")]}, {"configurable": {"thread_id": "1"}}


def probed(checkpointer=None):
    """A graph, and the list that gets the config of its tool call."""
    configs = []

    def probe(config: RunnableConfig) -> str:
        """Probe."""
        configs.append(config)
        return "ok"

    coordinator, worker = ScriptedModel(assign(), close()), ScriptedModel(call("probe"), submit())
    return create_routing_graph(coordinator, [probe], executor=worker, checkpointer=checkpointer), configs


def test_durability_is_sync_whatever_the_caller_or_a_servers_copy_asks():
    saver = InMemorySaver()
    graph, configs = probed()
    graph.copy({"checkpointer": saver}).invoke(HELLO, CONFIG, durability="exit")
    assert saver_of(configs[0]) is saver
    assert len(list(saver.list(CONFIG))) > 5


def test_without_a_saver_there_is_none():
    graph, configs = probed()
    graph.invoke(HELLO)
    assert (saver_of(configs[0]), namespace_of(configs[0])) == (None, "")


def test_a_subgraph_knows_its_namespace_and_the_parents_that_store_checkpoints():
    for durability, stored in (("async", [""]), ("exit", [])):
        saver, (graph, configs) = InMemorySaver(), probed()
        parent = StateGraph(MessagesState).add_node("inner", graph).add_edge(START, "inner").compile(saver)
        parent.invoke(HELLO, CONFIG, durability=durability)
        assert namespace_of(configs[0]).startswith("inner:") and list(parents_of(configs[0])) == stored


def test_streamed_values_leave_out_the_journal():
    assert {key for values in probed()[0].stream(HELLO, stream_mode="values") for key in values} == {"messages"}


def test_a_model_is_identified():
    assert identify(ChatAnthropic(model="claude-haiku-4-5", api_key="unused")) == ("anthropic", "claude-haiku-4-5")


def test_a_tool_gets_the_same_runtime_as_from_the_stock_tool_node():
    runtimes = []

    def probe(runtime: ToolRuntime) -> str:
        """Probe."""
        runtimes.append(vars(runtime) | {"config": runtime.config["metadata"]})
        return "ok"

    def both(state, config):
        given = {"__type": "tool_call_with_context", "tool_call": call("probe") | {"id": "1"}, "state": state}
        stock, ours = (kind([probing]).invoke(given, config) for kind in (ToolNode, OneCallToolNode))
        assert ours == stock

    probing = tool(probe)
    StateGraph(MessagesState).add_node(both).add_edge(START, "both").compile(store=InMemoryStore()).invoke(HELLO)
    assert runtimes[0] == runtimes[1]
