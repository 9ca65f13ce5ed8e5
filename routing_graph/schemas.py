"""Joins the graph's own channels with the application's and its middleware's."""

from typing import Any, get_args, get_type_hints

from langchain.agents import AgentState
from langchain.agents.middleware.types import OmitFromSchema
from typing_extensions import TypedDict

from routing_graph import state
from routing_graph.setup import Setup


def combine(setup: Setup, state_schema: type[Any] | None) -> tuple[Any, Any, Any]:
    """The state, input and output schemas."""
    declared = [each.state_schema for stack in setup.middleware.values() for each in stack]
    extra = {
        key: hint
        for schema in (*declared, *([state_schema] if state_schema else []))
        for key, hint in _hints(schema).items()
        if key not in AgentState.__annotations__
    }
    if taken := sorted(extra.keys() & state.RESERVED):
        raise ValueError(f"The state key {taken[0]!r} is the graph's own. Avoid: {', '.join(sorted(state.RESERVED))}.")
    structured = _hints(state.StructuredOutput) if setup.rules.outputs else {}
    return (
        _schema("State", _hints(state.State) | extra | structured),
        _schema("Input", _hints(state.Input) | {key: hint for key, hint in extra.items() if not _omits(hint, "input")}),
        _schema(
            "Output",
            _hints(state.Output)
            | structured
            | {key: hint for key, hint in extra.items() if not _omits(hint, "output")},
        ),
    )


def _hints(schema: type[Any]) -> dict[str, Any]:
    return get_type_hints(schema, include_extras=True)


def _schema(name: str, hints: dict[str, Any]) -> Any:
    return TypedDict(name, hints)  # type: ignore[operator]


def _omits(hint: Any, side: str) -> bool:
    if isinstance(hint, OmitFromSchema):
        return bool(getattr(hint, side))
    return any(_omits(part, side) for part in get_args(hint))
