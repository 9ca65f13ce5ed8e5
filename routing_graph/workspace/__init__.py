"""File and shell tools confined to one folder, and a scratch copy of a repository to use them in."""

from routing_graph.workspace.errors import ApplyConflict, WorkspaceError
from routing_graph.workspace.tools import Workspace
from routing_graph.workspace.worktree import Worktree

__all__ = ["ApplyConflict", "Workspace", "WorkspaceError", "Worktree"]
