"""Ready-made agents. Each factory passes its other keywords on to `create_routing_graph`."""

from routing_graph.templates.coding import create_coding_agent
from routing_graph.templates.research import create_research_agent
from routing_graph.templates.support import create_support_agent

__all__ = ["create_coding_agent", "create_research_agent", "create_support_agent"]
