"""What every node and edge does around its own work: read the journal, settle it, and write what is new."""

import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from typing import Any

from langchain_core.messages import AIMessage
from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.graph import END
from langgraph.runtime import get_runtime
from langgraph.types import Command

from routing_graph import journal as j
from routing_graph import steps
from routing_graph.arrivals import controls_in
from routing_graph.flow import decide, settle
from routing_graph.internals import saver_of
from routing_graph.io import ASYNC, BLOCKING, Async, drive
from routing_graph.ledgers import open_ledger
from routing_graph.nodes.intake import has_input, has_message, take_in
from routing_graph.nodes.visit import Visit
from routing_graph.rows import rows
from routing_graph.rules import Rules
from routing_graph.setup import Setup

STANDSTILL_SECONDS = 1.0
_NODES: dict[type, str] = {
    steps.Screen: "middleware",
    steps.Finish: "middleware",
    steps.Run: "tools",
    steps.Assess: "assessment",
    steps.Advise: "advisor",
    steps.Wait: "human",
    steps.Learn: "experience",
    steps.End: END,
}


def node_of(step: object) -> str:
    return step.desks[0].profile if isinstance(step, steps.Think) else _NODES.get(type(step), "intake")


class Shell(Runnable[Any, Any]):
    """One body for `invoke` and `ainvoke`."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup

    async def run(self, io: Async, state: j.Data, config: RunnableConfig) -> Any:
        raise NotImplementedError

    def rules(self, config: RunnableConfig) -> Rules:
        return self.setup.rules if saver_of(config) else self.setup.rules_without_saver

    def invoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return drive(self.run(BLOCKING, input, config or {}))

    async def ainvoke(self, input: Any, config: RunnableConfig | None = None, **kwargs: Any) -> Any:
        return await self.run(ASYNC, input, config or {})


class Edge(Shell):
    name = "next_step"

    def __init__(self, setup: Setup, targets: Collection[str]) -> None:
        super().__init__(setup)
        self.targets = targets

    async def run(self, io: Async, state: j.Data, config: RunnableConfig) -> str:
        with open_ledger(state["journal"]) as ledger:
            if has_message(state, ledger):
                return "intake"
            target = node_of(ledger.settled or decide(ledger, self.rules(config)))
        return target if target in self.targets else "intake"


class Node(Shell):
    def __init__(
        self, name: str, setup: Setup, channels: Mapping[str, Any], body: Callable[[Visit, Any], Awaitable[None]] | None
    ) -> None:
        super().__init__(setup)
        self.name, self.channels, self.body = name, channels, body

    async def run(self, io: Async, state: j.Data, config: RunnableConfig) -> Any:
        rules = self.rules(config)
        with open_ledger(state["journal"]) as ledger:
            visit = Visit(io, self.setup, rules, ledger, self.channels, state, config, get_runtime())
            if ledger.request.owed and time.time() - ledger.history[-1][0].at > STANDSTILL_SECONDS:
                ledger.record([j.Resumed()])
            # `Command(update=...)` skips the entry node, so any node may be the first to see new input.
            if self.body is None or has_input(state, ledger):
                await take_in(visit)
            elif node_of(step := settle(ledger, rules)) == self.name:
                await self.body(visit, step)
            settle(ledger, rules)
            update = _update(visit)
        if controls_in(state):
            update.setdefault("messages", [])  # a run that writes no output channel would return None
        for event in update.get("journal", ()):
            if event["type"] != "Proposed":  # middleware may yet redact it
                visit.runtime.stream_writer({"routing_graph": event})
        return Command(update=[*update.items(), *visit.writes]) if visit.writes else update


def _update(visit: Visit) -> j.Data:
    ledger, rules = visit.ledger, visit.rules
    events = [event for event, _ in ledger.history[len(ledger.history) - len(ledger.fresh) :]]
    update: j.Data = {}
    for event in events:
        if isinstance(event, j.Requested) and rules.outputs:
            update["structured_response"] = None
        if isinstance(event, j.Answered):
            request = ledger.request
            about = {
                "completion": event.completion,
                "route": request.route,
                "unit": event.unit,
                "request": request.began.id,
                "by": event.by,
            }
            name = visit.config.get("metadata", {}).get("lc_agent_name")
            visit.said.append(AIMessage(event.text, id=event.message, name=name, response_metadata=about))
            if event.structured:
                update["structured_response"] = rules.outputs[event.structured["name"]](event.structured["args"])
    written = {"journal": ledger.fresh, "messages": visit.said, "lineage_rows": list(rows(ledger, events))}
    return update | {key: value for key, value in written.items() if value}
