"""File and shell tools confined to one folder, and a scratch copy of a repository to use them in."""

from typing import TYPE_CHECKING, Any

from routing_graph.workspace.errors import ApplyConflict, WorkspaceError
from routing_graph.workspace.worktree import Worktree

if TYPE_CHECKING:
    from routing_graph.workspace.tools import Workspace

__all__ = ["ApplyConflict", "Workspace", "WorkspaceError", "Worktree"]


def __getattr__(name: str) -> Any:
    """Only the tools need LangChain, which is slow to import."""
    if name != "Workspace":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from routing_graph.workspace.tools import Workspace

    return Workspace
