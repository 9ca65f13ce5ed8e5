"""An agent that answers customers, and refunds only what a person approves."""

from collections.abc import Sequence
from typing import Any

from langgraph.graph.state import CompiledStateGraph

from routing_graph.effects import ToolLike, as_tool, read_only
from routing_graph.graph import ModelLike, create_routing_graph

PROMPT = """\
You answer a customer. Look facts up, and do not take them from the customer's word. Refund only what the policy \
allows, and only once. A person approves each refund, so promise none until the tool has confirmed it."""


def create_support_agent(
    coordinator: ModelLike,
    lookups: Sequence[ToolLike],
    refund: ToolLike,
    *,
    system_prompt: str = "",
    **options: Any,
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """`lookups` must change nothing. Every call to `refund` waits for a person. Put your policy in `system_prompt`."""
    refunding = as_tool(refund)
    return create_routing_graph(
        coordinator,
        [*map(read_only, lookups), refunding],
        interrupt_on=options.pop("interrupt_on", {}) | {refunding.name: True},
        system_prompt=f"{PROMPT}\n{system_prompt}",
        **options,
    )
