"""What a tool declares about its effects. A tool that declares nothing counts as writing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from os import PathLike, fspath
from typing import Any

from langchain_core.tools import BaseTool, tool

ToolLike = BaseTool | Callable[..., Any]


@dataclass(frozen=True)
class Effects:
    writes: bool = True
    paths: tuple[str, ...] = ()
    root: str = "."
    task_class: str | None = None


def as_tool(candidate: ToolLike) -> BaseTool:
    return candidate if isinstance(candidate, BaseTool) else tool(candidate)


def read_only(candidate: ToolLike) -> BaseTool:
    """A copy of the tool, marked as changing nothing."""
    return _tagged(as_tool(candidate), {"readOnlyHint": True})


def declare(
    candidate: ToolLike,
    *,
    paths: Sequence[str] = (),
    root: str | PathLike[str] = ".",
    task_class: str | None = None,
) -> BaseTool:
    """A copy of the tool that names its path arguments, the folder they are relative to, and its task class.

    A tool that only learns afterwards what it changed returns `{"changed_paths": [...]}` as its artifact.
    """
    declared = as_tool(candidate)
    if unknown := [name for name in paths if name not in declared.args]:
        raise ValueError(
            f"Tool {declared.name!r} has no argument {unknown[0]!r}. Choose from: {', '.join(declared.args)}."
        )
    return _tagged(declared, {"routing": {"paths": list(paths), "root": fspath(root), "task_class": task_class}})


def effects_of(declared: BaseTool) -> Effects:
    metadata = declared.metadata or {}
    routing = metadata.get("routing", {})
    # langchain-mcp-adapters puts MCP's hints at the top of the metadata, and langchain.mcp nests them.
    nested = metadata.get("mcp", {}).get("tool", {}).get("annotations", {})
    return Effects(
        writes=metadata.get("readOnlyHint", nested.get("read_only_hint")) is not True,
        paths=tuple(routing.get("paths", ())),
        root=routing.get("root", "."),
        task_class=routing.get("task_class"),
    )


def _tagged(original: BaseTool, metadata: dict[str, Any]) -> BaseTool:
    return original.model_copy(update={"metadata": {**(original.metadata or {}), **metadata}})
