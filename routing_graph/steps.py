"""The steps that need a node, because they do I/O."""

from dataclasses import dataclass

from routing_graph.journal import Paused
from routing_graph.work import Call, Desk


@dataclass(frozen=True)
class Think:
    desks: tuple[Desk, ...]


@dataclass(frozen=True)
class Screen:
    """Middleware sees a proposed turn."""

    desk: Desk


@dataclass(frozen=True)
class Run:
    calls: tuple[tuple[Desk, Call], ...]


@dataclass(frozen=True)
class Assess:
    """Runs checks until one fails. For a worker's desk, the verdict on its return follows."""

    desk: Desk
    checks: tuple[str, ...]


@dataclass(frozen=True)
class Advise:
    desk: Desk
    call: Call


@dataclass(frozen=True)
class Wait:
    pause: Paused


@dataclass(frozen=True)
class Finish:
    """Middleware sees the answer."""


@dataclass(frozen=True)
class Learn:
    pass


@dataclass(frozen=True)
class End:
    pass


Step = Think | Screen | Run | Assess | Advise | Wait | Finish | Learn | End
