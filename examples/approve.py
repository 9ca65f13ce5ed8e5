"""A person approves a tool call before it runs. The models are scripted; give model names to use real ones."""

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from routing_graph import create_routing_graph
from routing_graph.testing import ScriptedModel, assign, call, close, submit


def send_email(to: str, text: str) -> str:
    """Send an email."""
    return f"Sent to {to}."


graph = create_routing_graph(
    ScriptedModel(assign("Tell the team that the build is green."), close("The team has been told.")),
    [send_email],
    executor=ScriptedModel(call("send_email", to="team@example.com", text="The build is green."), submit()),
    interrupt_on={"send_email": True},
    checkpointer=InMemorySaver(),
)
config = {"configurable": {"thread_id": "1"}}

(pause,) = graph.invoke({"messages": [("user", "Tell the team.")]}, config)["__interrupt__"]
for action in pause.value["action_requests"]:
    print(action["description"], action["args"])

# Keyed by the interrupt's id, an answer that arrives late cannot land on another question.
result = graph.invoke(Command(resume={pause.id: {"decisions": [{"type": "approve"}]}}), config)
print(result["messages"][-1].text)
