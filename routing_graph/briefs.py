"""The part of a request that never changes: the system text and the tools."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from importlib.resources import files
from typing import Any, Literal

from langchain_core.messages import SystemMessage
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from routing_graph.journal import Data, Role
from routing_graph.protocol import operations as ops
from routing_graph.rules import Rules
from routing_graph.views.framing import tokens

Kind = Literal["working", "held", "local", "advisor"]
# Read now, since a brief is first needed inside a node, perhaps on an event loop.
PROMPTS = {
    file.name.removesuffix(".md"): file.read_text(encoding="utf-8").strip()
    for file in (files("routing_graph") / "prompts").iterdir()
}


@dataclass(frozen=True)
class Brief:
    """Middleware sees, and may replace, the application's `system` and `tools`. The role's own parts always stay."""

    role: str
    system: SystemMessage | None
    tools: list[BaseTool | Data] = field(default_factory=list)
    routing: list[BaseTool | Data] = field(default_factory=list)
    bound: dict[int, Any] = field(default_factory=dict)  # models with these tools bound, which is slow to repeat

    @cached_property
    def tokens(self) -> int:
        schemas = [convert_to_openai_tool(tool) for tool in (*self.tools, *self.routing)]
        return tokens(self.before(self.system).text + json.dumps(schemas, default=repr))

    def before(self, application: SystemMessage | None) -> SystemMessage:
        """The role's text, followed by the application's."""
        if application is None or isinstance(application.content, str):
            return SystemMessage(f"{self.role}\n\n{application.text}".strip() if application else self.role)
        return SystemMessage([{"type": "text", "text": self.role}, *application.content])


def brief(
    rules: Rules,
    role: Role,
    kind: Kind,
    system_prompt: SystemMessage | None,
    tools: Mapping[str, BaseTool],
    native: Sequence[Data],
    outputs: Sequence[BaseTool],
) -> Brief:
    """`native` tools are a provider's own, and `outputs` give a structured response."""
    own = rules.profiles[role].system_prompt
    if kind in ("local", "advisor"):
        return Brief(_join(PROMPTS[kind], own if kind == "local" else ""), system_prompt)
    if kind == "held":
        text = _join(PROMPTS["held"], own)
        return Brief(text, system_prompt, [*tools.values(), *native], [*outputs, ops.tool_schema(ops.READ)])
    if role == "coordinator":
        parts = [PROMPTS["coordinator"], PROMPTS[f"mode-{rules.mode(None)}"], _setting(rules), own]
        names = [ops.DELEGATE, ops.UNIT, ops.ASK, *([ops.BOUNDED] if "executor" in rules.workers else [])]
    else:
        parts = [PROMPTS[role], PROMPTS["worker"], own]
        names = [
            ops.RETURN,
            *([ops.SELECT] if rules.projection else []),
            *([ops.ADVISOR] if rules.profiles[role].advisor else []),
        ]
    unused = frozenset(() if rules.checks else ("checks", "waive")) | frozenset(("reply",) if rules.outputs else ())
    given = [tool for name, tool in tools.items() if name in rules.toolsets[role]]
    routing = [ops.tool_schema(name, unused) for name in (*names, ops.READ)]
    return Brief(_join(*parts), system_prompt, [*given, *native], [*outputs, *routing])


def _setting(rules: Rules) -> str:
    lines = ["## This application", f"Registered checks: {', '.join(rules.checks) or 'none'}."]
    for role in rules.workers:
        record = rules.resolve(role, "general")
        if rules.is_local(record):
            lines.append(f"The {role} has no tools and sees only its contract, which must hold all its material.")
        elif not rules.is_alone(record):
            lines.append(f"The {role} sees the conversation and all earlier work.")
        else:
            lines.append(f"The {role} sees only its contract, so put in it what the user said that matters.")
        if extra := sorted(rules.toolsets[role] - rules.toolsets["coordinator"]):
            lines.append(f"The {role} also has these tools: {', '.join(extra)}.")
    if rules.own_tools:
        lines.append(f"In any mode you may call: {', '.join(sorted(rules.own_tools))}.")
    if rules.registry.task_classes:
        lines.append(f"Task classes: {', '.join(rules.registry.classes)}.")
    if rules.limits.parallel > 1:
        lines.append(
            f"Up to {rules.limits.parallel} assignments made in one turn run side by side. "
            "Each needs its own goal, and read_only or an ownership that overlaps no other."
        )
    if rules.outputs:
        lines.append(f"Answer the user by calling {' or '.join(rules.outputs)}, in the same turn as any close.")
    return "\n".join(lines)


def _join(*parts: str) -> str:
    return "\n\n".join(filter(None, parts))
