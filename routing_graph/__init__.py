"""A LangGraph graph in which a premium model plans and judges while cheap models do the tool work."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from routing_graph.checks import Check, CheckResult
    from routing_graph.effects import declare, read_only
    from routing_graph.graph import create_routing_graph
    from routing_graph.history import Lineage, lineage
    from routing_graph.profiles import Limits, Price, Profile, Shortcut, Triage

__all__ = [
    "Check",
    "CheckResult",
    "Limits",
    "Lineage",
    "Price",
    "Profile",
    "Shortcut",
    "Triage",
    "create_routing_graph",
    "declare",
    "lineage",
    "read_only",
]


def __getattr__(name: str) -> Any:
    """Imports on first use, so that the command line starts without LangChain."""
    for module in ("checks", "profiles", "effects", "history", "graph") if name in __all__ else ():
        if found := getattr(import_module(f"routing_graph.{module}"), name, None):
            return found
    raise AttributeError(f"module 'routing_graph' has no attribute {name!r}")
