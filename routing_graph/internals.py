"""Every use of a private LangGraph or LangChain hook. tests/test_internals.py pins each one."""

import asyncio
from collections.abc import Callable
from contextlib import aclosing
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolNode, ToolRuntime
from langgraph.runtime import Runtime

BARE_ANSWER = ("00000000-0000-0000-0000-000000000000", "__resume__")  # the task and channel that it is stored under
_FROM_RUNTIME = ("context", "store", "stream_writer", "execution_info", "server_info")

# Raises on bad input, and may give a further check for the thread's state.
InputCheck = Callable[[Any], Callable[[dict[str, Any]], None] | None]


class RoutingGraph(CompiledStateGraph[Any, Any, Any, Any]):
    """A compiled graph that stores each checkpoint before it goes on, and keeps its journal out of streamed values."""

    check_input: InputCheck

    @classmethod
    def of(cls, compiled: CompiledStateGraph[Any, Any, Any, Any], check_input: InputCheck) -> "RoutingGraph":
        # `copy` rebuilds a graph from its instance attributes, and would drop one that it does not know.
        compiled.__class__ = type(cls.__name__, (cls,), {"check_input": staticmethod(check_input)})
        assert isinstance(compiled, cls)
        return compiled

    def stream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        if check_state := self.check_input(input):
            check_state(self.get_state(config or {}).values)
        return super().stream(input, config, **kwargs)

    async def astream(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        if check_state := self.check_input(input):
            check_state((await self.aget_state(config or {})).values)
        parts: Any = super().astream(input, config, **kwargs)
        async with aclosing(parts):
            async for part in parts:
                yield part

    def _defaults(self, config: RunnableConfig, *, output_keys: Any, **options: Any) -> Any:
        modes = options["stream_mode"]
        if output_keys is None and "values" in ([modes] if isinstance(modes, str) else modes):
            output_keys = self.output_channels
        *settings, saver, store, cache, durability = super()._defaults(config, output_keys=output_keys, **options)
        return *settings, saver, store, cache, "sync" if saver else durability


class OneCallToolNode(ToolNode):
    """Runs a single call on the caller's thread. `ToolNode` would start a pool for it, at a fifth of a step's CPU."""

    def _func(self, input: Any, config: RunnableConfig, runtime: Runtime[Any]) -> Any:
        if asyncio._get_running_loop():  # as in a notebook, where a tool could not start a loop of its own
            return super()._func(input, config, runtime)
        call, config = input["tool_call"], ensure_config(config)
        config["metadata"]["lc_tool_call_id"] = call["id"]
        tool_runtime: ToolRuntime[Any, Any] = ToolRuntime(
            state=input["state"],
            tool_call_id=call["id"],
            config=config,
            tools=list(self.tools_by_name.values()),
            **{name: getattr(runtime, name) for name in _FROM_RUNTIME},
        )
        return self._combine_tool_outputs([self._run_one(call, "tool_calls", tool_runtime)], "tool_calls")


def saver_of(config: RunnableConfig) -> BaseCheckpointSaver[Any] | None:
    """The saver in effect: the graph's own, its parent's or a server's."""
    saver = config["configurable"].get("__pregel_checkpointer")
    return saver if isinstance(saver, BaseCheckpointSaver) else None


def parents_of(config: RunnableConfig) -> dict[str, str]:
    """The current checkpoints of the graphs that this one runs inside, by namespace, if they store theirs."""
    configurable = config["configurable"]
    if configurable.get("__pregel_durability") == "exit":
        return {}
    return {ns: id for ns, id in configurable.get("checkpoint_map", {}).items() if ns != namespace_of(config)}


def is_keyed(config: RunnableConfig) -> bool:
    """Whether the run was resumed with answers keyed by interrupt id."""
    return "__pregel_resume_map" in config["configurable"]


def namespace_of(config: RunnableConfig) -> str:
    """The namespace of the graph whose node has this config."""
    namespace: str = config["configurable"].get("checkpoint_ns", "").rpartition("|")[0]
    return namespace


def identify(model: BaseChatModel) -> tuple[str, str | None]:
    """The model's provider and name."""
    params = model._get_ls_params()
    return params.get("ls_provider") or type(model).__name__.lower(), params.get("ls_model_name")
