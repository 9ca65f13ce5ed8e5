"""The coordinator asks, and a person answers. The models are scripted; give model names to use real ones."""

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from routing_graph import create_routing_graph
from routing_graph.testing import ScriptedModel, call

graph = create_routing_graph(
    ScriptedModel(call("ask_user", question="Which database?", options=["SQLite", "PostgreSQL"]), "SQLite it is."),
    helper=ScriptedModel(),
    checkpointer=InMemorySaver(),
)
config = {"configurable": {"thread_id": "1"}}

(pause,) = graph.invoke({"messages": [("user", "Pick a database with me.")]}, config)["__interrupt__"]
print(pause.value["action_requests"][0]["description"])

print(graph.invoke(Command(resume={pause.id: "SQLite"}), config)["messages"][-1].text)
