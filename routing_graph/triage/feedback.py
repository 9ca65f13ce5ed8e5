"""The ordered history of fast-route results, shared by processes that cannot lock.

The history is a set of signals that only grows, kept as immutable *runs*. A new signal is a run of one. Readers
pack neighbouring runs into longer ones, writing the new before deleting the old. Since a signal that is held twice
counts once, no race or crash loses one. A packed run lists only its span and one letter per result, and keeps its
signals in a page that is opened when another run overlaps it, so a read stays small however long the history is.
"""

from collections.abc import Iterable
from typing import NamedTuple
from uuid import uuid4

from routing_graph.triage.shelf import Shelf, Value

PAGE = 1000  # signals in a packed run
LOOSE = 32  # single signals that may wait to be packed
_ATTEMPTS = 100

Runs = dict[str, Value]


class Signal(NamedTuple):
    at: int
    id: str
    revision: int  # a request's highest revision stands
    success: bool


class _Repacked(Exception):
    """Another reader replaced a run while this one was reading."""


def _run(signals: list[Signal]) -> Value:
    results = "".join("s" if signal.success else "f" for signal in signals)
    return {"first": list(signals[0][:2]), "last": list(signals[-1][:2]), "results": results}


def _loose(signal: Signal) -> Runs:
    return {uuid4().hex: {**_run([signal]), "signals": [list(signal)]}}


def _groups(runs: Runs, fill: int) -> Iterable[Runs]:
    """Runs in order, together where they overlap or where they fit in `fill` signals."""
    group: Runs = {}
    last: list[object] = []
    size = 0
    for key, run in sorted(runs.items(), key=lambda item: item[1]["first"]):
        if group and run["first"] > last and size + len(run["results"]) > fill:
            yield group
            group, size = {}, 0
        group[key] = run
        last, size = max(last, run["last"]), size + len(run["results"])
    if group:
        yield group


class Feedback:
    """Signals on a shelf."""

    def __init__(self, shelf: Shelf) -> None:
        self._runs, self._pages = shelf / "runs", shelf / "pages"

    def add(self, signal: Signal) -> None:
        self._runs.put(_loose(signal))

    def results(self, supposing: Signal | None = None) -> list[str]:
        """Every result in order, as strings of "s" and "f". With `supposing`, as if it were added; nothing is saved."""
        for _ in range(_ATTEMPTS):
            runs = self._runs.all() | (_loose(supposing) if supposing else {})
            crowded = sum("signals" in run for run in runs.values()) > LOOSE
            try:
                return [self._merge(group, save=not supposing) for group in _groups(runs, PAGE if crowded else 0)]
            except _Repacked:
                continue
        raise RuntimeError("Part of the routing experience is missing from the store. Restore it, or call reset().")

    def _merge(self, group: Runs, *, save: bool) -> str:
        if len(group) == 1:
            return str(next(iter(group.values()))["results"])
        held: list[Signal] = []
        for key, run in group.items():
            page = run if "signals" in run else self._pages.get(key)
            if page is None:
                raise _Repacked
            held += map(Signal._make, page["signals"])
        signals = list({signal[:2]: signal for signal in sorted(held)}.values())
        if save:
            pages = {uuid4().hex: signals[start : start + PAGE] for start in range(0, len(signals), PAGE)}
            self._pages.put({key: {"signals": list(map(list, page))} for key, page in pages.items()})
            self._runs.put({key: _run(page) for key, page in pages.items()})
            self._runs.put(dict.fromkeys(group))
            self._pages.put({key: None for key, run in group.items() if "signals" not in run})
        return str(_run(signals)["results"])
