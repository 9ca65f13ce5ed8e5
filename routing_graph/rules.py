"""Everything about a graph that its rules depend on. No model or tool is in here."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal

from routing_graph.effects import Effects
from routing_graph.journal import COORDINATOR, HOLD, Bound, Data, Mode, Role, Route
from routing_graph.policy import Registry, RoutingRecord
from routing_graph.profiles import Limits, Profile, Triage
from routing_graph.work import Assignment, Desk


@dataclass(frozen=True)
class Rules:
    profiles: Mapping[Role, Profile]
    registry: Registry
    effects: Mapping[str, Effects]
    toolsets: Mapping[Role, frozenset[str]]  # the task tools that each profile is given
    own_tools: frozenset[str]  # those that the coordinator may use in any mode
    checks: tuple[str, ...]  # cheapest first
    gates: Mapping[Role, Mapping[str, Data]]  # each profile's review configs, by tool
    outputs: Mapping[str, Callable[[Data], Any]]  # the tools that give a structured response, with their parsers
    limits: Limits
    route: Route | Literal["auto"]
    triage: Triage
    learns: bool
    finishes: bool  # some middleware has an after_agent hook
    projection: bool
    durable: bool = True

    @property
    def workers(self) -> tuple[Role, ...]:
        return tuple(role for role in self.profiles if role != "coordinator")

    @property
    def modes(self) -> tuple[Mode, ...]:
        """The modes that these workers allow, the default first."""
        if len(self.workers) == 2:
            return ("both", "executor", "helper")
        return ("executor",) if "executor" in self.workers else ("helper",)

    def mode(self, chosen: Mode | None) -> Mode:
        return chosen if chosen and chosen in self.modes else self.modes[0]

    def workers_in(self, chosen: Mode | None) -> tuple[Role, ...]:
        """The workers that may take new assignments, the cheapest first."""
        mode = self.mode(chosen)
        return ("helper", "executor") if mode == "both" else (mode,)

    def scope(self, desk: str, record: RoutingRecord) -> str:
        if desk in (COORDINATOR, HOLD):
            return "held" if desk == HOLD else "shared"
        if record.stage:
            return f"{desk}.{record.stage}"
        return desk if self.is_alone(record) else "shared"

    def is_alone(self, record: RoutingRecord) -> bool:
        """Whether a worker is kept from the conversation and from others' work."""
        by_profile = self.profiles[record.agent_type_id].view == "contract"
        return by_profile or self.limits.parallel > 1 or self.is_local(record)

    def converses(self, desk: Desk, work: Assignment | None) -> bool:
        """Whether the desk is shown the conversation."""
        return work is None or work.assigned.direct or not self.is_alone(desk.model)

    def is_local(self, record: RoutingRecord) -> bool:
        by_profile = self.profiles[record.agent_type_id].local and not record.stage
        return record.invocation_template == "single-call" or (by_profile and "must-stay" not in record.scope_flags)

    def resolve(self, role: Role, task_class: str, *, resumed: bool = False) -> RoutingRecord:
        effort = self.profiles["coordinator" if self.registry.must_stay(task_class) else role].effort
        return self.registry.resolve(profile=role, task_class=task_class, effort=effort, resume_active=resumed)

    def bind(
        self, desk: str, record: RoutingRecord, cause: Literal["decision", "fallback", "escalation", "must-stay"]
    ) -> Bound:
        role = record.agent_type_id
        return Bound(
            desk=desk,
            profile=role,
            scope=self.scope(desk, record),
            record=record.model_dump(),
            cause=cause,
            selected=self.selected(role),
            runtime=self.registry.row(record.key).runtime,
        )

    def rebind(self, desk: Desk, record: RoutingRecord, cause: Literal["decision", "fallback", "must-stay"]) -> Bound:
        """Another model takes over the desk's history."""
        assert desk.binding
        return replace(self.bind(desk.id, record, cause), scope=desk.binding.scope)

    def knows(self, record: RoutingRecord) -> bool:
        """Whether the model of a stored binding can still be used."""
        listed = self.registry.models.get(record.model)
        usable = listed and record.chosen_plugin_id in listed.providers and self.registry.row(record.key).usable
        return bool(usable and record.agent_type_id in self.profiles)

    def successor(self, gone: RoutingRecord) -> RoutingRecord:
        """The model that now stands where one that is gone stood on its ladder."""
        if (role := gone.agent_type_id) not in self.profiles:
            raise ValueError(f"This thread has unfinished work for the {role}. Build the graph with {role}= to go on.")
        record = self.resolve(role, gone.task_class)
        while record.stage < gone.stage and (stronger := self.registry.escalate(record)):
            record = stronger
        return record

    def effects_of(self, tool: str) -> Effects:
        """A tool that middleware adds to a request declares nothing."""
        return self.effects.get(tool, Effects())

    def selected(self, role: Role) -> str:
        """The model that the application named for the role."""
        return self.registry.profiles[role].chain[0]

    def sensitive_class(self, tool: str) -> str | None:
        """The must-stay class that the tool declares."""
        declared = self.effects_of(tool).task_class
        return declared if declared and self.registry.must_stay(declared) else None

    def in_order(self, checks: list[str]) -> list[str]:
        return [name for name in self.checks if name in checks]
