"""The journal's events, and the plain data that they are stored as."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cache
from secrets import token_hex
from typing import Any, ClassVar, Literal, dataclass_transform

from pydantic_core import to_jsonable_python

FORMAT = 1

Data = dict[str, Any]
Role = Literal["coordinator", "executor", "helper"]
Mode = Literal["helper", "executor", "both"]
Route = Literal["planned", "reviewed", "fast"]
Status = Literal["ok", "failed", "refused", "denied", "uncertain", "skipped", "answered"]
Completion = Literal["candidate", "machine-validated", "reviewed", "human-approved", "published", "deployed"]
PauseKind = Literal["approval", "question", "hold", "budget", "waiver", "route", "escalation", "threshold"]

# A desk is where turns are taken: the coordinator has one, so does a manual hold, and so does each assignment.
COORDINATOR = "coordinator"
HOLD = "hold"


class JournalError(ValueError):
    """The stored journal cannot be read."""


@dataclass_transform(frozen_default=True, kw_only_default=True, field_specifiers=(field,))
class _Declared:
    types: ClassVar[dict[str, type[Any]]] = {}

    def __init_subclass__(cls) -> None:
        _Declared.types[cls.__name__] = dataclass(frozen=True, kw_only=True)(cls)


class Event(_Declared):
    id: str = field(default_factory=lambda: token_hex(8))
    at: float = field(default_factory=time.time)
    desk: str = COORDINATOR


Events = Iterable[Event]


class Heard(Event):
    """A message that arrived in the conversation."""

    message: str
    digest: str
    speaker: str  # not "role": LangGraph would take the stored event for a message
    text: str
    media: list[Data] = field(default_factory=list)


class Requested(Event):
    """An answer is owed. Budgets and bounds count from here."""

    route: Route = "planned"
    score: float | None = None
    reason: str = ""
    effort: str | None = None
    learn: bool = False


class Interrupted(Event):
    """New input, a hold or a stop cuts into whatever was going on."""


class Resumed(Event):
    """The thread stood still since the last event: at a pause, or after a stop."""


class Forgotten(Event):
    """Messages were removed from the conversation. Every view starts anew, from those that remain."""


class Rerouted(Event):
    route: Route
    reason: str
    escalation: bool = True


class ModeSet(Event):
    mode: Mode


class Held(Event):
    profile: Role | None


class Bound(Event):
    """A desk gets a model. The scope names the history that its view shows."""

    profile: Role
    scope: str
    record: Data
    cause: Literal["decision", "fallback", "escalation", "must-stay"]
    selected: str
    runtime: str | None = None


class Turn(Event):
    view: str
    message: Data
    text: str = ""
    problems: dict[str, str] = field(default_factory=dict)
    gates: dict[str, str | None] = field(default_factory=dict)  # what a reviewer is told of a call; None spares it
    offered: list[str] = field(default_factory=list)  # tools that middleware added to the request
    checkpoint: str | None = None


class Proposed(Event):
    """A turn that middleware has yet to see."""

    turn: Data
    about: Data  # the response's usage and metadata


class Rewritten(Event):
    """Middleware changed messages in a view, by id. Those with a digest are in the conversation too."""

    contents: Data
    digests: dict[str, str] = field(default_factory=dict)


class Spent(Event):
    profile: Role
    purpose: Literal["turn", "advice"] = "turn"
    view: str = ""
    task_class: str = "general"
    selected: str
    configured: str
    dispatched: str
    observed: str | None = None
    input_tokens: int = 0  # cached ones included
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    output_tokens: int = 0
    usd: float | None = None
    guessed_usd: float = 0  # counts against the budget when the response states no usage
    baseline_usd: float | None = None
    handoff: bool = False
    violation: bool = False
    estimate: int = 0  # our own count of the view's tokens
    shared_estimate: int = 0
    new_tokens: int = 0
    shared_tokens: int = 0


class Result(Event):
    call: str
    name: str
    status: Status = "ok"
    text: str
    media: list[Data] = field(default_factory=list)
    artifact: Any = None
    ref: str | None = None
    wrote: bool = False
    paths: list[str] = field(default_factory=list)
    strayed: list[str] = field(default_factory=list)  # changed paths outside the contract's ownership
    shows: list[str] = field(default_factory=list)  # refs whose originals follow the text
    handoff: bool = False


class Isolated(Event):
    """A call paused itself while others ran beside it. It runs again alone."""

    call: str


class Parked(Event):
    """A desk's model call failed or paused beside others. It is made again alone, once they have stopped."""


class Note(Event):
    """The runtime tells a desk something. Other profiles that share history see a public note too."""

    text: str
    public: bool = False
    reminder: bool = False
    leads: bool = False  # shown ahead of the user's message, which it introduces


class Assigned(Event):
    unit: str
    worker: Role
    contract: Data
    direct: bool = False  # the user's request itself is the contract


class Moved(Event):
    """An assignment is paused, handed back to its worker, or superseded."""

    to: Literal["paused", "continued", "superseded"]
    reason: str = ""


class Selected(Event):
    refs: list[str]
    reason: str = ""


class Reported(Event):
    report: Data
    ready: bool = True
    by_runtime: bool = False
    structured: Any = None


class Checked(Event):
    name: str
    passed: bool
    output: str = ""


class Bounced(Event):
    """A failed check sends the work back."""

    check: str


class Delivered(Event):
    """A return, or a supplement to it, reaches the coordinator."""

    assignment: str
    report: Data
    refs: list[str]
    facts: str
    trust: str
    flags: list[str] = field(default_factory=list)
    supplement: bool = False
    projected: bool = True  # otherwise the coordinator sees all the worker's results, and not only `refs`
    unseen: bool = False  # on the fast route the report goes to the user instead


class Recovery(Event):
    """A question goes to the worker of a returned assignment. No question ends the recovery."""

    question: str | None
    paths: list[str] = field(default_factory=list)


class Reassessed(Event):
    """The coordinator takes up an assessment that new input had suspended."""


class Opened(Event):
    """Task tools are opened to the coordinator for a number of calls."""

    tools: list[str]
    calls: int


class Waived(Event):
    check: str


class Closed(Event):
    outcome: Literal["accepted", "cancelled", "deferred"]
    assessment: str
    reason: str = ""
    effects: str = ""
    verified: bool = False
    completion: Completion = "candidate"


class Marked(Event):
    unit: str
    completion: Completion


class Paused(Event):
    kind: PauseKind
    request: Data
    subjects: list[str] = field(default_factory=list)


class Decided(Event):
    """The answer to the pause, one decision for each subject. No decisions means that the pause was dropped."""

    decisions: list[Data] = field(default_factory=list)
    run: str | None = None  # the server's run that brought the answer
    checkpoint: str | None = None


class Granted(Event):
    usd: float | None
    tokens: int | None


class Compacted(Event):
    view: str
    summary: str
    since: int
    window: int
    clip: int  # the characters shown of each result that is carried over


class Drafted(Event):
    """An answer that the runtime has yet to check and send."""

    text: str
    message: str | None = None
    structured: Any = None
    by: str = COORDINATOR


class Answered(Event):
    message: str
    digest: str
    text: str
    by: str
    note: str = ""
    completion: Completion = "candidate"
    unit: str | None = None
    structured: Any = None


class Finished(Event):
    """Middleware has seen the answer."""


class Learned(Event):
    """The request's outcome is in the store."""


def dump(event: Event, position: int) -> Data:
    defaults = _defaults(type(event).__name__)
    changed = {name: plain(value) for name, value in vars(event).items() if value != defaults[name]}
    return {"v": FORMAT, "n": position, "type": type(event).__name__, **changed}


def load(data: Mapping[str, Any]) -> Event:
    values = dict(data)
    if (version := values.pop("v")) != FORMAT:
        raise JournalError(f"This thread's journal has format {version}, not {FORMAT}. Upgrade routing-graph.")
    del values["n"]
    event: Event = _Declared.types[values.pop("type")](**values)
    return event


def append(journal: Sequence[Data], writes: Sequence[Sequence[Data]]) -> list[Data]:
    """The channel's reducer. Events go to their recorded position, over any that a discarded step had left there."""
    grown = list(journal)
    for events in filter(None, writes):
        if events[0]["n"] > len(grown):
            raise JournalError("Part of this thread's journal is missing. Restore the checkpoints that were deleted.")
        grown[events[0]["n"] :] = events
    return grown


def plain(value: Any) -> Any:
    """The value as JSON data that every serializer can carry: no lone surrogate, and no integer past 64 bits."""
    match value:
        case None | bool() | float():
            return value
        case str():
            return str(value) if value.isascii() else value.encode(errors="replace").decode()
        case int():
            return value if value.bit_length() < 64 else str(value)
        case dict():
            return {plain(str(key)): plain(item) for key, item in value.items()}
        case list() | tuple():
            return [plain(item) for item in value]
    return plain(to_jsonable_python(value, bytes_mode="base64", fallback=repr))


@cache
def _defaults(kind: str) -> Data:
    """The values that are left out of a stored event."""
    empty: dict[Any, Any] = {list: [], dict: {}}
    return {
        declared.name: empty.get(declared.default_factory, declared.default)
        for declared in fields(_Declared.types[kind])
    }
