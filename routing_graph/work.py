"""What the journal adds up to: requests, units, assignments, and the desks at which turns are taken."""

import hashlib
import json
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from routing_graph.journal import (
    Answered,
    Assigned,
    Bound,
    Checked,
    Closed,
    Completion,
    Data,
    Delivered,
    Proposed,
    Recovery,
    Reported,
    Requested,
    Result,
    Role,
    Route,
    Turn,
)
from routing_graph.policy import RoutingRecord
from routing_graph.protocol.operations import Contract


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    args: Data
    approved: bool = False
    edited: bool = False

    @cached_property
    def fingerprint(self) -> str:
        return hashlib.sha256(json.dumps([self.name, self.args], sort_keys=True).encode()).hexdigest()[:32]


@dataclass(frozen=True)
class Evidence:
    """A task tool's result, with the call that gave it."""

    ref: str
    call: Call
    result: Result
    profile: Role
    writes_before: int


@dataclass
class Desk:
    id: str
    profile: Role
    binding: Bound | None = None
    record: RoutingRecord | None = None
    home: RoutingRecord | None = None  # the binding before any fallback
    proposed: Proposed | None = None
    turn: Turn | None = None
    open: list[Call] = field(default_factory=list)
    isolated: set[str] = field(default_factory=set)
    anchors: list[str] = field(default_factory=list)  # checkpoints that can hold the start markers of open calls
    just_taken: bool = False  # the latest turn was taken in this process, and not read from a saver
    handoffs: list[str] = field(default_factory=list)  # of the latest turn
    checks: list[Checked] = field(default_factory=list)  # run since the latest turn
    spoke: bool = False  # the latest turn made no call, and the runtime has yet to respond
    parked: bool = False
    reminders: int = 0
    turns: int = 0
    refusals: int = 0
    results: Counter[tuple[str, int]] = field(default_factory=Counter)
    repeats: int = 0
    attempts: int = 0

    @property
    def audience(self) -> str:
        return f"{self.profile}/{self.binding.scope if self.binding else 'shared'}"

    @property
    def model(self) -> RoutingRecord:
        assert self.record, "a desk is bound before it takes a turn"
        return self.record

    @property
    def view(self) -> str:
        return f"{self.audience}/{self.model.key}"

    def start_over(self) -> None:
        self.turns = self.refusals = self.repeats = self.reminders = self.attempts = 0
        self.spoke = False
        self.results.clear()


@dataclass
class Assignment:
    assigned: Assigned
    contract: Contract
    desk: Desk
    status: Literal["outstanding", "returned", "superseded"] = "outstanding"
    phase: Literal["working", "undelivered", "submitted", "idle"] = "working"
    saved: Reported | None = None
    recovery: Recovery | None = None
    selected: list[str] = field(default_factory=list)
    calls: list[Evidence] = field(default_factory=list)
    checks: list[Checked] = field(default_factory=list)
    deliveries: list[Delivered] = field(default_factory=list)
    directions: list[str] = field(default_factory=list)
    consultations: int = 0

    @property
    def id(self) -> str:
        return self.desk.id

    @property
    def unfinished(self) -> bool:
        return self.status == "outstanding" or self.recovery is not None

    @property
    def outcome(self) -> str | None:
        return self.deliveries[0].report["outcome"] if self.deliveries else None

    @property
    def trust(self) -> str | None:
        return self.deliveries[-1].trust if self.deliveries else None

    @property
    def failed(self) -> bool:
        return self.outcome in ("partial", "blocked") or any(not check.passed for check in self.checks[-1:])


@dataclass
class Unit:
    id: str
    opened: Assigned
    assignments: list[Assignment] = field(default_factory=list)
    writes: list[Evidence] = field(default_factory=list)
    suspended: bool = False
    closed: Closed | None = None
    completion: Completion = "candidate"

    @property
    def outcome(self) -> str:
        return self.closed.outcome if self.closed else "open"


@dataclass
class Request:
    began: Requested
    route: Route
    chosen: Route  # the route before any escalation
    text: str = ""
    owed: bool = True
    escalated: bool = False
    usd: float = 0
    unpriced: bool = False
    tokens: int = 0
    extra_usd: float = 0
    extra_tokens: int = 0
    waited: float = 0  # seconds for which the thread stood still
    assignments: list[Assignment] = field(default_factory=list)
    units: dict[str, Unit] = field(default_factory=dict)
    loose_writes: list[Evidence] = field(default_factory=list)  # those outside any unit that its answer accounted for
    rejected: set[str] = field(default_factory=set)
    decisions: dict[str, Data] = field(default_factory=dict)
    checks: dict[str, tuple[Checked, int]] = field(default_factory=dict)  # with the number of writes before each
    waived: dict[str, int] = field(default_factory=dict)
    answer: Answered | None = None
    finished: bool = False
    learned: bool = False
