"""How a workspace says no."""

from collections.abc import Sequence


class WorkspaceError(Exception):
    """A request that cannot be carried out. The message names the cause and the fix."""


class ApplyConflict(WorkspaceError):
    """The user and the run changed these paths in ways that do not merge."""

    def __init__(self, message: str, paths: Sequence[str] = ()) -> None:
        super().__init__(message)
        self.paths = list(paths)


def some(names: Sequence[str], most: int = 5) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
