"""Checks the factory's arguments, and assembles what the nodes work with."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

from langchain.agents.structured_output import OutputToolBinding, ToolStrategy
from langchain_core.messages import SystemMessage
from langchain_core.tools import BaseTool

from routing_graph.briefs import Brief, Kind, brief
from routing_graph.checks import Check
from routing_graph.cost import Tokens
from routing_graph.effects import ToolLike, as_tool, effects_of
from routing_graph.gates import InterruptOn, review_configs
from routing_graph.journal import Data, Role
from routing_graph.middleware import NOTEPADS, Middleware, admit, approvals, has_hook, tools_of
from routing_graph.models import Models
from routing_graph.policy import Registry
from routing_graph.profiles import Limits, Profile, Triage, choose
from routing_graph.protocol.operations import BOUNDED, DELEGATE, OPERATIONS
from routing_graph.rules import Rules


@dataclass(frozen=True)
class Setup:
    rules: Rules
    models: Models
    tools: Mapping[str, BaseTool]
    checks: Mapping[str, Check]
    interrupt_on: Mapping[Role, InterruptOn]
    middleware: Mapping[Role, Sequence[Middleware]]
    brief: Callable[[Role, Kind], Brief]

    @cached_property
    def rules_without_saver(self) -> Rules:
        return replace(self.rules, durable=False)

    def hooked(self, role: Role | None, hook: str) -> list[Middleware]:
        """The middleware with this hook: one role's, or everyone's."""
        stacks = [self.middleware[role]] if role else self.middleware.values()
        return list({id(each): each for stack in stacks for each in stack if has_hook(each, hook)}.values())


def assemble(
    profiles: Mapping[Role, Profile],
    tools: Sequence[ToolLike | Data],
    *,
    checks: Sequence[Check],
    interrupt_on: InterruptOn,
    limits: Limits,
    route: Any,
    projection: bool,
    triage: Triage | None,
    policy: Registry,
    system_prompt: str | SystemMessage | None,
    middleware: Sequence[Middleware],
    response_format: Any,
) -> Setup:
    choose("route", route, ("planned", "reviewed", "fast", "auto"))
    choose("projection", projection, (True, False))
    _require_kinds(limits=(limits, Limits), triage=(triage, Triage | None), policy=(policy, Registry))
    _require_kinds(system_prompt=(system_prompt, str | SystemMessage | None))
    _require_kinds(tools=(tools, list | tuple), checks=(checks, list | tuple), middleware=(middleware, list | tuple))
    _check_profiles(profiles, limits)

    stacks = {role: [*middleware, *profile.middleware] for role, profile in profiles.items()}
    for each in (each for stack in stacks.values() for each in stack):
        admit(each)
    shared = _tools([tool for tool in tools if not isinstance(tool, dict)], middleware)
    own = {role: _tools(profile.tools, profile.middleware) for role, profile in profiles.items()}
    toolsets = {role: frozenset(tool.name for tool in (*shared, *own[role])) for role in profiles}
    outputs = _outputs(response_format)
    by_name = _by_name([*shared, *(tool for given in own.values() for tool in given)], [*OPERATIONS, *outputs])

    models = Models(profiles, policy)
    _require_kinds(interrupt_on=(interrupt_on, Mapping))
    # A held profile gets the other roles' tools, and with them their approvals.
    anyones = approvals(each for stack in stacks.values() for each in stack)
    gated = {
        role: {name: config for name, config in anyones.items() if name in by_name.keys() - toolsets[role]}
        | {**approvals(stack), **interrupt_on}
        for role, stack in stacks.items()
    }
    rules = Rules(
        profiles=profiles,
        registry=models.registry,
        effects={name: effects_of(tool) for name, tool in by_name.items()},
        toolsets=toolsets,
        own_tools=frozenset(tool.name for tool in own["coordinator"]) | (toolsets["coordinator"] & NOTEPADS),
        checks=_check_names(checks),
        gates={role: review_configs(given, [*by_name, DELEGATE, BOUNDED]) for role, given in gated.items()},
        outputs={name: binding.parse for name, binding in outputs.items()},
        limits=limits,
        route=route,
        triage=triage or Triage(),
        learns=route != "planned" or triage is not None,
        finishes=any(has_hook(each, "after_agent") for stack in stacks.values() for each in stack),
        projection=projection,
    )
    _check_bindings(rules, models)
    system = SystemMessage(system_prompt) if isinstance(system_prompt, str) else system_prompt
    native = [tool for tool in tools if isinstance(tool, dict)]

    @cache
    def brief_of(role: Role, kind: Kind) -> Brief:
        answers = role == "coordinator" or kind == "held" or route in ("fast", "auto") or rules.triage.allow_lighter
        return brief(rules, role, kind, system, by_name, native, [each.tool for each in outputs.values() if answers])

    return Setup(rules, models, by_name, {check.name: check for check in checks}, gated, stacks, brief_of)


def _require_kinds(**arguments: tuple[Any, Any]) -> None:
    for name, (value, kind) in arguments.items():
        if not isinstance(value, kind):
            kinds = " or ".join(each.__name__ for each in getattr(kind, "__args__", (kind,)) if each is not type(None))
            raise TypeError(f"{name} takes a {kinds}, not a {type(value).__name__}.")


def _check_profiles(profiles: Mapping[Role, Profile], limits: Limits) -> None:
    if len(profiles) < 2:
        raise ValueError("The coordinator needs a worker. Give executor=, helper= or both.")
    for setting in ("escalate_to", "view", "advisor", "local"):
        if getattr(profiles["coordinator"], setting):
            raise ValueError(f"Profile({setting}=) is for the executor or the helper. Remove it from the coordinator.")
    for role, profile in profiles.items():
        if limits.parallel > 1 and profile.view == "shared":
            raise ValueError(f"Parallel assignments need contract-only views. Set view='contract' for the {role}.")
        if profile.local and (profile.tools or profile.advisor or profile.view == "shared"):
            raise ValueError(f"The {role} is local, so it has no tools, advisor or shared view. Remove them.")


def _tools(given: Sequence[ToolLike], middleware: Sequence[Middleware]) -> list[BaseTool]:
    """The given tools and the middleware's. A marked copy among the given ones takes its original's place."""
    for tool in given:
        if not isinstance(tool, BaseTool) and not callable(tool):
            raise TypeError(f"A tool must be a LangChain tool or a function with a docstring, not {tool!r}.")
    tools = [as_tool(tool) for tool in given]
    listed = [(tool.name, _code(tool)) for tool in tools]
    return tools + [tool for each in middleware for tool in tools_of(each) if (tool.name, _code(tool)) not in listed]


def _code(tool: BaseTool) -> object:
    return getattr(tool, "func", None) or getattr(tool, "coroutine", None) or tool


def _by_name(tools: list[BaseTool], reserved: list[str]) -> dict[str, BaseTool]:
    by_name: dict[str, BaseTool] = {}
    for tool in tools:
        if tool.name in reserved:
            raise ValueError(f"The tool name {tool.name!r} is reserved. Avoid: {', '.join(reserved)}.")
        known = by_name.setdefault(tool.name, tool)
        if _code(known) != _code(tool) or effects_of(known) != effects_of(tool):
            raise ValueError(f"Two different tools are named {tool.name!r}. Rename one.")
    return by_name


def _check_names(checks: Sequence[Check]) -> tuple[str, ...]:
    for check in checks:
        if not isinstance(check, Check) or not callable(check.run):
            raise TypeError(f"A check is Check(name, function), not {check!r}.")
    names = [check.name for check in sorted(checks, key=lambda check: check.cost)]
    if twice := [name for name in names if names.count(name) > 1]:
        raise ValueError(f"Two checks are named {twice[0]!r}. Rename one.")
    return tuple(names)


def _outputs(response_format: Any) -> dict[str, OutputToolBinding[Any]]:
    """Every strategy becomes tools, because a provider's own format would bind the coordinator's other turns too."""
    if response_format is None:
        return {}
    if isinstance(response_format, ToolStrategy) and response_format.handle_errors is not True:
        raise ValueError("An invalid structured response is always sent back to the model. Leave out handle_errors.")
    schema = (
        response_format
        if isinstance(response_format, type | dict)
        else getattr(response_format, "schema", response_format)
    )
    return {spec.name: OutputToolBinding.from_schema_spec(spec) for spec in ToolStrategy(schema).schema_specs}


def _check_bindings(rules: Rules, models: Models) -> None:
    for role in rules.profiles:
        rules.resolve(role, "orchestration" if role == "coordinator" else "general")
    for name in rules.effects:
        rules.sensitive_class(name)
    for role, key in models.reachable() if rules.limits.needs_prices else ():
        if models.cost(role, key, Tokens(1, 1)) is None:
            raise ValueError(
                f"Limits(usd=) cannot hold, because the price of {key} is unknown. "
                f"Give Profile(price={{{key!r}: Price(input=…, output=…)}}), or use Limits(tokens=) instead."
            )
