"""Runs threads on a reviewer's behalf, one run to a thread at a time."""

import copy
import logging
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.errors import GraphDrained
from langgraph.runtime import RunControl

from routing_graph import stored
from routing_graph.checkpointers import ConflictError, SQLSaver
from routing_graph.review.source import Graph, Refused, Source

LATE = "Too late: this was already answered, or the thread has moved on. Nothing was run."
FIRST_STEP_SECONDS = 2
_OF_ONE_RUN = ("source", "step", "parents", "run_id", "counters_since_delta_snapshot")

log = logging.getLogger(__name__)


@dataclass
class _Run:
    control: RunControl = field(default_factory=RunControl)
    launched: threading.Event = field(default_factory=threading.Event)
    moved: threading.Event = field(default_factory=threading.Event)
    ended: threading.Event = field(default_factory=threading.Event)
    refusal: Exception | None = None


class Runs:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._lock = threading.Lock()
        self._active: dict[str, _Run] = {}
        self._failures: dict[str, tuple[str, str]] = {}

    def is_running(self, thread_id: str) -> bool:
        return thread_id in self._active

    def failure(self, thread_id: str, checkpoint_id: str) -> str:
        """Why a run that was started here stopped at this checkpoint."""
        at, why = self._failures.get(thread_id, ("", ""))
        return why if at == checkpoint_id else ""

    def start(self, thread_id: str, given: Callable[[], Any]) -> None:
        """Returns once the graph has taken the input, and lets the run go on.

        `given` makes the input, or raises if the thread is no longer as the reviewer saw it.
        """
        run, first = _Run(), given()
        with self._lock:
            if self._active.setdefault(thread_id, run) is not run:
                raise Refused(LATE)
            self._failures.pop(thread_id, None)
        threading.Thread(target=self._work, args=(thread_id, first, given, run), daemon=True).start()
        run.launched.wait()
        run.moved.wait(FIRST_STEP_SECONDS)
        if run.refusal:
            raise run.refusal

    def stop(self) -> None:
        """Lets each run finish its current step. The thread can be continued from there."""
        with self._lock:
            runs = list(self._active.values())
        for run in runs:
            run.control.request_drain()
        for run in runs:
            run.ended.wait()

    def _work(self, thread_id: str, input: Any, check: Callable[[], Any], run: _Run) -> None:
        try:
            self._stream(thread_id, input, check, run)
        except GraphDrained:
            pass
        except Exception as error:
            if not run.moved.is_set():
                run.refusal = _refusal(error)
            if run.launched.is_set() and not isinstance(error, ConflictError):
                self._note_failure(thread_id, error)
        finally:
            with self._lock:
                del self._active[thread_id]
            for event in (run.launched, run.moved, run.ended):
                event.set()

    def _note_failure(self, thread_id: str, error: Exception) -> None:
        why = str(error)
        if not isinstance(error, Refused):
            log.exception("The run of thread %r failed.", thread_id)
            why = f"{type(error).__name__}: {error}"
        self._failures[thread_id] = stored.position(self._source.saver, thread_id).checkpoint_id, why

    def _stream(self, thread_id: str, given: Any, check: Callable[[], Any], run: _Run) -> None:
        context_for = self._source.context_for
        with self._source.begin(thread_id, given) as (graph, input):
            if graph.context_schema and not context_for:
                raise Refused(
                    "This graph takes a run context, which is not stored. "
                    "Serve Source.of(graph, context_for), where context_for(thread_id) gives it."
                )
            context, config = context_for(thread_id) if context_for else None, self._config(thread_id)
            checked = _checking(graph, check)
            events = checked.stream(input, config, context=context, stream_mode="custom", control=run.control)
            run.launched.set()
            for _ in events:
                run.moved.set()

    def _config(self, thread_id: str) -> RunnableConfig:
        """LangGraph stores a config's plain values, such as a user id, with each checkpoint. Tools may need them."""
        latest = self._source.saver.get_tuple(stored.config_of(thread_id))
        kept = {key: value for key, value in (latest.metadata if latest else {}).items() if key not in _OF_ONE_RUN}
        return {"configurable": kept | {"thread_id": thread_id}}


def _checking(graph: Graph, check: Callable[[], Any]) -> Graph:
    """The graph, with a check just after it has read its thread.

    Another process that moves first fails the check, and one that moves later meets the saver's `ConflictError`.
    Checking before the read would leave a gap, in which a late answer would carry on the other's run as its own.
    """
    saver, checks = graph.checkpointer, [check]
    assert isinstance(saver, SQLSaver), "a reviewed graph stores its threads where the page finds them"

    def get_tuple(config: RunnableConfig) -> CheckpointTuple | None:
        found = saver.get_tuple(config)
        if checks:
            checks.pop()()
        return found

    checking = copy.copy(saver)
    vars(checking)["get_tuple"] = get_tuple
    return graph.copy({"checkpointer": checking})


def _refusal(error: Exception) -> Exception:
    if isinstance(error, ConflictError):
        return Refused(LATE)
    return error if isinstance(error, Refused) else Refused(str(error) or type(error).__name__)
