"""What the thread page shows."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from routing_graph import journal as j
from routing_graph import stored
from routing_graph.checkpointers import SQLSaver
from routing_graph.facts import ADVERSE
from routing_graph.history import Lineage, ToolResult, lineage
from routing_graph.review.asking import Asked
from routing_graph.review.timeline import Timeline, timeline

_DECIDED = {"approve": "Approved", "edit": "Approved as edited", "reject": "Rejected", "respond": "Replied to"}


@dataclass(frozen=True)
class Line:
    """A line of the conversation: something that a person said or decided, or an answer."""

    at: float
    speaker: str
    text: str
    completion: str = ""


@dataclass(frozen=True)
class Calls:
    """A desk's tool results. Each is in `seen` or `unseen`, and may be `adverse` too."""

    seen: list[ToolResult]
    unseen: list[ToolResult]
    adverse: list[ToolResult]
    paths: list[str]  # that they changed

    @classmethod
    def of(cls, results: Sequence[ToolResult]) -> "Calls":
        return cls(
            [result for result in results if result.seen],
            [result for result in results if not result.seen],
            [result for result in results if result.status in ADVERSE],
            sorted({path for result in results for path in result.paths}),
        )


@dataclass(frozen=True)
class Thread:
    id: str
    title: str
    position: stored.Position
    asked: list[Asked]
    work: Lineage
    timeline: Timeline
    conversation: list[Line]
    calls: dict[str, Calls]  # by assignment
    direct: list[ToolResult]  # the coordinator's own calls, and a held profile's
    told: dict[str, list[j.Delivered]]  # by assignment


def read_thread(saver: SQLSaver, thread_id: str) -> Thread:
    position = stored.position(saver, thread_id)
    asked = [Asked.of(pending) for pending in saver.pending_interrupts(thread_id)]
    journal = stored.journal(saver, thread_id, position.checkpoint_id)
    work, events = lineage({"journal": journal}), [j.load(data) for data in journal]
    results: dict[str | None, list[ToolResult]] = defaultdict(list)
    for execution in work.executions:
        results[execution.assignment] += execution.results
    told = defaultdict(list)
    for event in events:
        if isinstance(event, j.Delivered):
            told[event.assignment].append(event)
    return Thread(
        id=thread_id,
        title=stored.opening(journal),
        position=position,
        asked=asked,
        work=work,
        timeline=timeline(events),
        conversation=list(_conversation(events)),
        calls={each.id: Calls.of(results[each.id]) for unit in work.units for each in unit.assignments},
        direct=results[None],
        told=told,
    )


def _conversation(events: Sequence[j.Event]) -> Iterator[Line]:
    actions: list[j.Data] = []
    for event in events:
        match event:
            case j.Heard(speaker="human"):
                yield Line(event.at, "person", event.text)
            case j.Answered():
                yield Line(event.at, event.by, event.text, event.completion)
            case j.Paused():
                actions = event.request["action_requests"]
            case j.Decided():
                for action, decision in zip(actions, event.decisions, strict=False):
                    subject = f"“{action['args']['question']}”" if action["name"] == "ask_user" else action["name"]
                    said = f": {decision['message']}" if "message" in decision else ""
                    yield Line(event.at, "decision", f"{_DECIDED[decision['type']]} {subject}{said}")
            case j.Held():
                yield Line(event.at, "decision", f"Held the {event.profile}" if event.profile else "Released the hold")
            case j.Marked():
                yield Line(event.at, "decision", f"Marked {event.unit} as {event.completion}")
