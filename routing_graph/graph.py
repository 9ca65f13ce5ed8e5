"""The factory."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

from langchain.agents.middleware import AgentMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import SystemMessage
from langgraph.graph import END, START, StateGraph
from langgraph.graph.state import CompiledStateGraph
from langgraph.prebuilt import ToolCallTransformer
from langgraph.store.base import BaseStore
from langgraph.types import Checkpointer, Command

from routing_graph import schemas
from routing_graph.arrivals import check_controls, check_mark
from routing_graph.checks import Check
from routing_graph.conversation import as_messages
from routing_graph.effects import ToolLike
from routing_graph.gates import InterruptOn
from routing_graph.internals import RoutingGraph
from routing_graph.journal import Data, Role
from routing_graph.ledger import Ledger
from routing_graph.nodes.advisor import advise
from routing_graph.nodes.assessment import assess
from routing_graph.nodes.experience import learn
from routing_graph.nodes.human import Human
from routing_graph.nodes.middleware import screen
from routing_graph.nodes.profile import think
from routing_graph.nodes.shell import Edge, Node
from routing_graph.nodes.tools import Tools
from routing_graph.policy import Registry
from routing_graph.profiles import Limits, Profile, Triage
from routing_graph.rules import Rules
from routing_graph.setup import Setup, assemble

ModelLike = str | BaseChatModel | Profile
RECURSION_LIMIT = 1_000_000  # `Limits` bounds every loop, and ends it with an answer


def create_routing_graph(
    coordinator: ModelLike,
    tools: Sequence[ToolLike | dict[str, Any]] | None = None,
    *,
    executor: ModelLike | None = None,
    helper: ModelLike | None = None,
    checks: Sequence[Check] = (),
    interrupt_on: InterruptOn | None = None,
    limits: Limits | None = None,
    route: Literal["planned", "reviewed", "fast", "auto"] = "planned",
    projection: bool = True,
    triage: Triage | None = None,
    policy: Registry | None = None,
    system_prompt: str | SystemMessage | None = None,
    middleware: Sequence[AgentMiddleware[Any, Any]] = (),
    response_format: Any = None,
    state_schema: type[Any] | None = None,
    context_schema: type[Any] | None = None,
    checkpointer: Checkpointer = None,
    store: BaseStore | None = None,
    name: str | None = None,
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """A graph in which the coordinator writes contracts and judges evidence, and the workers call the tools.

    Give at least one of `executor` and `helper`. The arguments from `system_prompt` on mean what they do in
    LangChain's `create_agent`.
    """
    given: dict[Role, ModelLike | None] = {
        "coordinator": coordinator or Profile(),
        "executor": executor,
        "helper": helper,
    }
    setup = assemble(
        {
            role: model if isinstance(model, Profile) else Profile(model)
            for role, model in given.items()
            if model is not None
        },
        tools or (),
        checks=checks,
        interrupt_on=interrupt_on or {},
        limits=limits or Limits(),
        route=route,
        projection=projection,
        triage=triage,
        policy=policy or Registry(),
        system_prompt=system_prompt,
        middleware=middleware,
        response_format=response_format,
    )
    state, inputs, outputs = schemas.combine(setup, state_schema)
    builder = StateGraph(state, context_schema, input_schema=inputs, output_schema=outputs)
    _wire(builder, setup)
    stacks = setup.middleware.values()
    transformers = [ToolCallTransformer, *(each for stack in stacks for one in stack for each in one.transformers)]
    compiled = builder.compile(
        checkpointer, store=store, name=name or "routing_graph", transformers=list(dict.fromkeys(transformers))
    )
    graph = RoutingGraph.of(compiled, partial(_check_input, setup.rules))
    return graph.with_config(recursion_limit=RECURSION_LIMIT, metadata={"lc_agent_name": name} if name else {})


def _wire(builder: StateGraph[Any, Any, Any, Any], setup: Setup) -> None:
    """Draws the usual ways on. Any rarer one leads through intake, which can go anywhere."""
    rules, workers = setup.rules, setup.rules.workers
    bodies: dict[str, Any] = {"intake": None} | {str(role): think for role in rules.profiles}
    bodies |= {"tools": Tools(setup), "assessment": assess}
    bodies |= {"advisor": advise} if any(profile.advisor for profile in rules.profiles.values()) else {}
    hooks = setup.hooked(None, "after_model") + setup.hooked(None, "after_agent")
    bodies |= {"middleware": screen} if hooks else {}
    bodies |= {"experience": learn} if rules.learns else {}
    end = "experience" if rules.learns else END
    ways: dict[str, list[str]] = {
        "intake": [*bodies.keys() - {"intake"}, "human", END],
        "coordinator": [*workers, "tools", "assessment", "human", "middleware", end],
        **{str(worker): ["tools", "assessment", "advisor", "human", "middleware"] for worker in workers},
        "tools": [*rules.profiles, "tools"],
        "assessment": [*rules.profiles, end],
        "advisor": list(workers),
        "middleware": [*rules.profiles, "tools", "assessment", "human", end],
        "experience": [END],
    }
    for name, body in bodies.items():
        labels = {"profile": name if name in rules.profiles else "runtime", "unit": None, "assignment": None}
        builder.add_node(name, Node(name, setup, builder.channels, body), metadata=labels)
        targets = sorted({way for way in (*ways[name], "intake") if way in (*bodies, "human", END)})
        builder.add_conditional_edges(name, Edge(setup, targets), targets)
    builder.add_node("human", Human(setup))
    builder.add_edge(START, "intake")
    builder.add_edge("human", "intake")


def _check_input(rules: Rules, given: Any) -> Callable[[Data], None] | None:
    """Refuses bad input before it is stored, while a pending interrupt still stands."""
    values = given.update if isinstance(given, Command) else given
    if isinstance(values, dict):
        check_controls(rules, values)
        as_messages(values.get("messages", []))
        if mark := values.get("mark"):
            return lambda state: check_mark(Ledger(state.get("journal", ())), mark)
    elif isinstance(values, str | list) and not isinstance(given, Command):
        raise TypeError('The input must be a dict, as in {"messages": [("user", "Hello")]}.')
    return None
