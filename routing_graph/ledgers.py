"""Keeps each thread's ledger between steps, so that a step folds only what is new."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from threading import Lock

from routing_graph.journal import Data
from routing_graph.ledger import Ledger

KEPT = 1_024
IDLE_CHARS = 32_000_000  # of results, in the threads that are not running
_ledgers: OrderedDict[str, Ledger] = OrderedDict()
_lock = Lock()


@contextmanager
def open_ledger(journal: Sequence[Data]) -> Iterator[Ledger]:
    """The journal's ledger, for the caller alone. One whose caller raises is not kept."""
    with _lock:
        ledger = _ledgers.pop(journal[0]["id"], None) if journal else None
    known = len(ledger.history) if ledger else 0
    if ledger and known <= len(journal) and journal[known - 1]["id"] == ledger.history[-1][0].id:
        ledger.replay(journal[known:])
    else:
        ledger = Ledger(journal)
    ledger.fresh = []
    yield ledger
    if ledger.history:
        with _lock:
            _ledgers[ledger.history[0][0].id] = ledger
            if len(_ledgers) > KEPT:
                _ledgers.popitem(last=False)
            if _is_idle(ledger):
                _drop_idle()


def _drop_idle() -> None:
    room = IDLE_CHARS
    for key, ledger in reversed(list(_ledgers.items())):
        if _is_idle(ledger) and (room := room - ledger.size) < 0:
            del _ledgers[key]


def _is_idle(ledger: Ledger) -> bool:
    return bool(ledger.pause) or not ledger.request.owed
