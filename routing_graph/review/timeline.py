"""A thread's steps in lanes, in the order that they happened. Waiting for a person takes no room."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from routing_graph import journal as j
from routing_graph.facts import ADVERSE

LANES = ("person", "coordinator", "executor", "helper", "checks")
COLUMNS = 160  # a longer thread puts several steps in a column


@dataclass(frozen=True)
class Mark:
    x: float  # in percent, like the width
    width: float
    adverse: bool
    label: str


@dataclass(frozen=True)
class Timeline:
    lanes: dict[str, list[Mark]]
    starts: list[tuple[float, str]]  # where assignments begin
    steps: int


@dataclass
class _Step:
    lane: str
    desk: str
    label: str
    adverse: bool = False


def timeline(events: Sequence[j.Event]) -> Timeline:
    steps = list(_steps(events))
    columns = min(len(steps), COLUMNS)
    width = 100 / max(columns, 12)
    lanes: dict[str, list[Mark]] = {lane: [] for lane in LANES}
    starts: dict[str, float] = {}
    for column, numbered in groupby(enumerate(steps), lambda pair: pair[0] * columns // len(steps)):
        together = [step for _, step in numbered]
        for lane in {step.lane for step in together}:
            own = [step for step in together if step.lane == lane]
            label = own[0].label if len(own) == 1 else f"{len(own)} steps, from: {own[0].label}"
            lanes[lane].append(Mark(column * width, width * 0.86, any(step.adverse for step in own), label))
        for step in together:
            if step.desk not in (j.COORDINATOR, j.HOLD):
                starts.setdefault(step.desk, column * width)
    spaced: list[tuple[float, str]] = []
    for desk, x in starts.items():
        if not spaced or x - spaced[-1][0] >= 12:
            spaced.append((x, desk))
    return Timeline({lane: marks for lane, marks in lanes.items() if marks}, spaced, len(steps))


def _steps(events: Sequence[j.Event]) -> Iterator[_Step]:
    """A turn is given at once, and marked adverse later, when a result of it comes."""
    turns: dict[str, _Step] = {}
    for event in events:
        match event:
            case j.Heard(speaker="human"):
                yield _Step("person", event.desk, event.text)
            case j.Decided() if event.decisions:
                yield _Step("person", event.desk, ", ".join(decision["type"] for decision in event.decisions))
            case j.Held():
                yield _Step("person", event.desk, f"hold the {event.profile}" if event.profile else "release")
            case j.Turn():
                calls = ", ".join(call["name"] for call in event.message.get("tool_calls", ()))
                turns[event.desk] = _Step(event.view.partition("/")[0], event.desk, calls or event.text)
                yield turns[event.desk]
            case j.Result() if event.status in ADVERSE and event.desk in turns:
                turns[event.desk].adverse = True
            case j.Checked():
                verdict = "passed" if event.passed else "failed"
                yield _Step("checks", event.desk, f"{event.name} {verdict}", not event.passed)
