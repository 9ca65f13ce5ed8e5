"""A person talks to the executor directly. The models are scripted; give model names to use real ones."""

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from routing_graph import create_routing_graph
from routing_graph.testing import ScriptedModel

graph = create_routing_graph(
    ScriptedModel("You and the executor settled on a cache."),
    executor=ScriptedModel("The query is slow.", "A cache would help."),
    checkpointer=InMemorySaver(),
)
config = {"configurable": {"thread_id": "1"}}

for given in (
    {"messages": [("user", "What is slow?")], "hold": "executor"},
    Command(resume="What would help?"),
    Command(resume={"hold": "release", "message": "Sum that up."}),
):
    answer = graph.invoke(given, config)["messages"][-1]
    print(f"{answer.response_metadata['by']}: {answer.text}")
