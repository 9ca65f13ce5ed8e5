"""`interrupt_on`: which calls wait for a person, and what that person is told."""

from collections.abc import Mapping
from typing import Any

from langchain.agents.middleware import InterruptOnConfig, ToolCallRequest
from langchain.tools import ToolRuntime
from langchain_core.runnables import RunnableConfig
from langgraph.runtime import Runtime

from routing_graph.journal import Data
from routing_graph.profiles import choose

DECISIONS = ("approve", "edit", "reject", "respond")
InterruptOn = Mapping[str, bool | InterruptOnConfig]


def review_configs(interrupt_on: InterruptOn, tools: list[str]) -> dict[str, Data]:
    configs = {}
    for name, given in interrupt_on.items():
        choose("tool in interrupt_on", name, tools)
        if given is False:
            continue
        if not isinstance(given, bool | dict):
            raise TypeError(f"interrupt_on[{name!r}] must be True, False or a dict with allowed_decisions.")
        config: Data = {} if isinstance(given, bool) else dict(given)
        for key in config:
            choose(f"key in interrupt_on[{name!r}]", key, list(InterruptOnConfig.__annotations__))
        allowed = config.get("allowed_decisions", DECISIONS)
        for decision in allowed or [None]:
            choose("decision", decision, DECISIONS)
        schema = {"args_schema": config["args_schema"]} if "args_schema" in config else {}
        configs[name] = {"action_name": name, "allowed_decisions": list(allowed), **schema}
    return configs


def describe(
    given: bool | InterruptOnConfig, call: Any, state: Any, runtime: Runtime[Any], config: RunnableConfig
) -> str | None:
    """What the reviewer is told, or None if the config's `when` spares this call."""
    if isinstance(given, bool):
        return ""
    if when := given.get("when"):
        tool_runtime: ToolRuntime[Any, Any] = ToolRuntime(
            state=state,
            context=runtime.context,
            config=config,
            stream_writer=runtime.stream_writer,
            tool_call_id=call["id"],
            store=runtime.store,
        )
        try:
            if not when(ToolCallRequest(tool_call=call, tool=None, state=state, runtime=tool_runtime)):
                return None
        except Exception:  # models send arguments that a predicate does not expect; in doubt, a person decides
            return ""
    description = given.get("description", "")
    try:
        return description(call, state, runtime) if callable(description) else description
    except Exception:
        return ""
