"""A record of each request, and the threshold that follows from them."""

import re
import time
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING
from uuid import uuid4

from routing_graph.triage.features import Features
from routing_graph.triage.feedback import Feedback, Signal
from routing_graph.triage.record import Record
from routing_graph.triage.shelf import Shelf, Value

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore

LOWEST, HIGHEST, STEP, STREAK = 0.1, 0.9, 0.05, 5


@lru_cache(maxsize=4096)  # old runs do not change, so each is replayed once
def _advance(threshold: float, streak: int, results: str) -> tuple[float, int]:
    for result in results:
        if result == "f":
            threshold, streak = max(LOWEST, round(threshold - STEP, 6)), 0
        elif (streak := streak + 1) == STREAK:
            threshold, streak = min(HIGHEST, round(threshold + STEP, 6)), 0
    return threshold, streak


def _signal(record: Record, revision: int = 0) -> Signal | None:
    if record.route != "fast" or record.score is None:
        return None
    # Microseconds survive any database's JSON, where a float's last digits may not.
    return Signal(round(record.at * 1e6), record.id, revision, record.sufficed)


def _dump(record: Record) -> Value:
    features = record.features and {"hashes": list(record.features.hashes), "length": record.features.length}
    return {**vars(record), "features": features}


def _load(value: Value, report: Value | None = None) -> Record:
    features = value["features"] and Features(tuple(value["features"]["hashes"]), value["features"]["length"])
    record = Record(**{**value, "features": features})
    return replace(record, outcome=report["outcome"]) if report else record


class Experience:
    """Routing experience in a LangGraph store. Any number of threads and processes may share one `name`."""

    def __init__(self, store: "BaseStore", name: str = "default", start: float = 0.4) -> None:
        if not re.fullmatch(r"[\w -]+", name):
            raise ValueError(f"An experience's name may hold letters, digits, spaces, _ and -, which {name!r} breaks.")
        if not LOWEST <= start <= HIGHEST:
            raise ValueError(f"The starting threshold must be from {LOWEST} to {HIGHEST}, not {start!r}.")
        self._root = Shelf(store, ("routing_graph", "experience", name))
        self._start = start

    def threshold(self) -> float:
        """The threshold after every scored fast request so far, taken in order of `at`."""
        return self._replay(Feedback(self._era()).results())

    def preview(self, record: Record) -> float:
        """The threshold that recording `record` would give."""
        era = self._era()
        known = (era / "records").get(record.id)
        return self._replay(Feedback(era).results(supposing=None if known else _signal(record)))

    def record(self, record: Record, *, adapt: bool = True) -> None:
        """Keep a record; an id's first one stands. With `adapt=False` it never bears on the threshold."""
        era = self._era()
        kept = (era / "records").get(record.id)
        if kept is None:
            kept = {"record": _dump(record), "adapt": adapt}
            (era / "records").put({record.id: kept})
        # Sent on a repeat too, in case the first attempt died between the two writes.
        if kept["adapt"] and (signal := _signal(_load(kept["record"]))):
            Feedback(era).add(signal)

    def report(self, id: str, success: bool) -> None:
        """Replace a request's outcome with the application's verdict. An escalation still counts against `fast`."""
        if not isinstance(success, bool):
            raise TypeError(f"success must be True or False, not {success!r}.")
        era = self._era()
        kept = (era / "records").get(id)
        if kept is None:
            raise LookupError(f"No request {id!r} is on record. Report after it has finished, with its own id.")
        earlier = (era / "reports").get(id)
        revision = max(time.time_ns() // 1000, earlier["revision"] + 1 if earlier else 0)
        report = {"outcome": "success" if success else "failure", "revision": revision}
        (era / "reports").put({id: report})
        if kept["adapt"] and (signal := _signal(_load(kept["record"], report), revision)):
            Feedback(era).add(signal)

    def records(self) -> list[Record]:
        """Every record, oldest first, with reported outcomes in place."""
        era = self._era()
        reports = (era / "reports").all()
        found = [_load(kept["record"], reports.get(id)) for id, kept in (era / "records").all().items()]
        return sorted(found, key=lambda record: (record.at, record.id))

    def reset(self) -> None:
        """Delete every record and go back to the starting threshold."""
        old = self._era()
        (self._root / "current").put({"era": {"id": uuid4().hex}})
        for part in ("runs", "pages", "reports", "records"):
            (old / part).put(dict.fromkeys((old / part).all()))

    def _era(self) -> Shelf:
        """Each reset starts a new namespace, so that a write under way cannot bring old feedback back."""
        current = (self._root / "current").get("era")
        return self._root / (current["id"] if current else "first")

    def _replay(self, runs: list[str]) -> float:
        threshold, streak = self._start, 0
        for results in runs:
            threshold, streak = _advance(threshold, streak, results)
        return threshold
