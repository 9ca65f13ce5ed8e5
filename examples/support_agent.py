"""Refunds an order, if you approve. Run it with no arguments for scripted models, or name two real ones:

python examples/support_agent.py anthropic:claude-opus-5-6 anthropic:claude-haiku-5-5
"""

import sys

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from routing_graph.templates import create_support_agent
from routing_graph.testing import ScriptedModel, assign, call, close, submit

ORDERS = {"A-17": {"item": "kettle", "paid": 40, "delivered": "3 days ago", "refunded": 0}}


def find_order(order: str) -> str:
    """Look up an order by its number."""
    return str(ORDERS.get(order, "There is no such order."))


def refund(order: str, dollars: int) -> str:
    """Pay money back to the customer."""
    ORDERS[order]["refunded"] += dollars
    return f"Refunded ${dollars}."


def reply(request):
    """The scripted coordinator answers from the evidence that it was shown."""
    if "Refunded $40" in request.last:
        return close("Sorry about the kettle. We have refunded $40.")
    return close("Sorry, we cannot refund this order.", outcome="cancelled", reason="The refund was not approved.")


coordinator, executor = sys.argv[1:] or (
    ScriptedModel(assign("Refund order A-17 if the policy allows it."), reply),
    ScriptedModel(
        call("find_order", order="A-17"), call("refund", order="A-17", dollars=40), submit("See the result.")
    ),
)
agent = create_support_agent(
    coordinator,
    [find_order],
    refund,
    executor=executor,
    system_prompt="Refund a broken item in full within 30 days of delivery.",
    checkpointer=InMemorySaver(),
)
config = {"configurable": {"thread_id": "1"}}

result = agent.invoke({"messages": [("user", "The kettle in order A-17 arrived broken.")]}, config)
while pauses := result.get("__interrupt__"):
    pause = pauses[0].value
    if pause["kind"] == "question":
        answer = input(f"{pause['action_requests'][0]['description']!r} ")
    else:
        typed = [input(f"Approve {each['name']} {each['args']}? [y/N] ") for each in pause["action_requests"]]
        answer = {"decisions": [{"type": "approve" if each == "y" else "reject"} for each in typed]}
    result = agent.invoke(Command(resume=answer), config)

print(result["messages"][-1].text)
print("Refunded so far:", ORDERS["A-17"]["refunded"])
