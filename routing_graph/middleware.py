"""Which of LangChain's middleware can work here. What cannot is refused when the graph is built."""

from collections.abc import Iterable, Iterator
from typing import Any

from langchain.agents.middleware import AgentMiddleware, HumanInTheLoopMiddleware
from langchain_core.tools import BaseTool

from routing_graph.effects import as_tool, read_only

Middleware = AgentMiddleware[Any, Any]
HOOKS = ("before_agent", "before_model", "after_model", "after_agent")

_REWRITES = "it rewrites history, which breaks refs and the prompt cache. Views are compacted without it"
_CHANGES_TOOLS = "it changes the tool list between calls, which breaks the prompt cache. Use Profile(tools=)"
# By the end of a class's name, so that other packages' versions of the same thing are caught too.
REFUSED = {
    "SummarizationMiddleware": _REWRITES,
    "SummarizationToolMiddleware": _REWRITES,
    "ContextEditingMiddleware": _REWRITES,
    "LLMToolSelectorMiddleware": _CHANGES_TOOLS,
    "ToolSearchMiddleware": _CHANGES_TOOLS,
    "ModelFallbackMiddleware": "it would send one model's reasoning to another, unrecorded. Use Profile(fallbacks=)",
    "ModelRouterMiddleware": "the resolver binds each model, and keeps must-stay work on the primary. Use policy=",
}
_ALLOWED = ("ProviderToolSearchMiddleware",)  # the provider searches, so the request's tool list stays the same
# Tools that change nothing outside the graph's state, by the middleware that brings them.
READING = {
    "FilesystemFileSearchMiddleware": ("glob_search", "grep_search"),
    "FilesystemMiddleware": ("ls", "read_file", "glob", "grep"),
    "TodoListMiddleware": ("write_todos",),
}
NOTEPADS = frozenset({"write_todos"})  # no task work, so the coordinator may use them in any mode


def tools_of(middleware: Middleware) -> list[BaseTool]:
    reading = {name for kind in type(middleware).__mro__ for name in READING.get(kind.__name__, ())}
    tools = map(as_tool, getattr(middleware, "tools", ()))
    return [read_only(tool) if tool.name in reading else tool for tool in tools]


def admit(middleware: object) -> None:
    if not isinstance(middleware, AgentMiddleware):
        raise TypeError(f"Middleware must be an AgentMiddleware instance, not {middleware!r}.")
    if reason := next(_objections(middleware), None):
        raise ValueError(f"{middleware.name} cannot work in a routing graph: {reason}.")


def has_hook(middleware: Middleware, hook: str) -> bool:
    """Approvals become `interrupt_on`, so that a rejected call stays rejected and an approved one runs once."""
    return bool(forms_of(middleware, hook)) and not is_approval(middleware)


def forms_of(middleware: Middleware, hook: str) -> list[str]:
    """Those that it defines of the hook's sync and async methods."""
    return [
        name for name in (hook, f"a{hook}") if getattr(type(middleware), name) is not getattr(AgentMiddleware, name)
    ]


def is_approval(middleware: Middleware) -> bool:
    return type(middleware) is HumanInTheLoopMiddleware


def approvals(stack: Iterable[Middleware]) -> dict[str, Any]:
    return {
        name: {"description": f"{each.description_prefix}: {name}", **config}
        for each in stack
        if isinstance(each, HumanInTheLoopMiddleware)
        for name, config in each.interrupt_on.items()
    }


def _objections(middleware: Middleware) -> Iterator[str]:
    for name in (kind.__name__ for kind in type(middleware).__mro__):
        yield from (why for suffix, why in REFUSED.items() if name.endswith(suffix) and name not in _ALLOWED)
    if isinstance(middleware, HumanInTheLoopMiddleware) and (
        not is_approval(middleware) or middleware.interrupt_mode != "batched"
    ):
        yield "approvals here are batched and enforced by the graph itself. Use interrupt_on="
    for hook in (*HOOKS, *(f"a{hook}" for hook in HOOKS)):
        if jumps := set(getattr(getattr(type(middleware), hook), "__can_jump_to__", ())) - {"end"}:
            yield f"{hook} jumps to {min(jumps)}, but only the protocol decides whose turn it is. It may jump to end"
