"""What this process remembers about the threads that it has used lately.

A thread's memory can be forgotten at any time, and is not trusted until the thread's row confirms it.
Runs are kept until they end, since conflicts are judged by them.
"""

import os
import secrets
import sys
import threading
from collections import Counter, OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig

from routing_graph.checkpointers.nodes import Node
from routing_graph.checkpointers.records import Address, Write
from routing_graph.checkpointers.schema import Head

BUDGET = 64 << 20  # bytes, estimated, for all threads; the thread in use is kept whatever its size
MAX_THREADS = 2000
ENTRY = 200  # a small key and its slot in a dict
STEP = 2000  # with a few small writes
FEW_RUNS = 256


@dataclass(slots=True)
class Run:
    """One execution of a graph, known by the metadata object that LangGraph passes with each of its calls."""

    metadata: object  # held so that its id is not reused
    since: int = 0  # the thread's revision when the run read it
    thread: int | None = None  # the thread's key, which is new if the thread was deleted and begun again
    token: int = field(default_factory=lambda: secrets.randbits(31) or 1)
    lost: dict[str, set[str]] = field(default_factory=dict)  # by checkpoint, channels that another run wrote first

    def holders(self) -> int:
        return sys.getrefcount(self.metadata)


class Prefix(NamedTuple):
    """A list as it was last stored, so that an append needs no look at each earlier element."""

    length: int
    digest: bytes
    spans: list[int]


class Step(NamedTuple):
    """How a checkpoint came from its parent."""

    parent_id: str
    stored: list[str]  # the channels that the parent has a value for
    writes: list[Write]  # last first
    values: dict[str, Node]  # the parent's, once they are needed


class ThreadMemory:
    def __init__(self, thread_id: str) -> None:
        self.thread_id = thread_id
        self.lock = threading.RLock()
        self.synced = False
        self.head: Head | None = None
        self.counted = 0
        self.forget()

    def forget(self) -> None:
        self.ids: dict[bytes, int] = {}  # fingerprint -> item
        self.items: dict[int, Any] = {}  # item -> its content, once read
        self.prefixes: dict[tuple[Any, ...], Prefix] = {}
        self.loaded: set[int] = set()  # namespaces whose recent values are in `ids`
        self.tips: set[tuple[int, str]] = set()  # checkpoints with no child, as of `head`
        self.steps: dict[int, dict[str, Step | None]] = {}  # by namespace and checkpoint, as of `head`
        self.item_bytes = 0

    def sync(self, head: Head | None) -> None:
        """Take the thread's row as just read, and drop what others' changes have made doubtful."""
        old = self.head
        if old is not None and (head is None or head.epoch != old.epoch or head.revision < old.revision):
            self.forget()
        elif head != old:
            self.tips.clear()
            self.steps.clear()
        self.head, self.synced = head, True

    @property
    def size(self) -> int:
        entries = 10 + len(self.ids) + len(self.items) + 3 * len(self.prefixes) + len(self.loaded) + len(self.tips)
        return entries * ENTRY + sum(map(len, self.steps.values())) * STEP + self.item_bytes


class Memory:
    """The threads last used, within `BUDGET` and `MAX_THREADS`."""

    def __init__(self) -> None:
        self._reset()

    def _reset(self) -> None:
        self._pid = os.getpid()
        self._lock = threading.Lock()
        self._threads: OrderedDict[str, ThreadMemory] = OrderedDict()
        self._runs: dict[tuple[int, str, int], Run] = {}
        self._sweep_at = FEW_RUNS
        self.size = 0

    def run(self, config: RunnableConfig, at: Address) -> Run | None:
        return self._runs.get((id(config.get("metadata")), at.thread_id, at.namespace))

    def begin_run(self, config: RunnableConfig, at: Address, head: Head | None) -> None:
        if (metadata := config.get("metadata")) is None:
            return
        with self._lock:
            run = self._runs.setdefault((id(metadata), at.thread_id, at.namespace), Run(metadata))
            run.thread, run.since = (head.thread, head.revision) if head else (None, 0)
            if len(self._runs) > self._sweep_at:
                self._drop_ended_runs()

    def _drop_ended_runs(self) -> None:
        """LangGraph does not say when a run ends, and a dict takes no weak reference, so references are counted."""
        ours = Counter(key[0] for key in self._runs)
        unshared = Run({}).holders()
        self._runs = {key: run for key, run in self._runs.items() if run.holders() - unshared >= ours[key[0]]}
        self._sweep_at = max(FEW_RUNS, 2 * len(self._runs))

    @contextmanager
    def using(self, thread_id: str) -> Iterator[ThreadMemory]:
        """The thread's memory, for this caller alone."""
        if self._pid != os.getpid():
            self._reset()
        with self._lock:
            thread = self._threads.get(thread_id) or self._threads.setdefault(thread_id, ThreadMemory(thread_id))
            self._threads.move_to_end(thread_id)
        with thread.lock:
            try:
                yield thread
            finally:
                self._count(thread)

    def _count(self, thread: ThreadMemory) -> None:
        with self._lock:
            if self._threads.get(thread.thread_id) is thread:
                size = thread.size
                self.size, thread.counted = self.size + size - thread.counted, size
            while len(self._threads) > (1 if self.size > BUDGET else MAX_THREADS):
                self.size -= self._threads.popitem(last=False)[1].counted

    def drop(self, thread_id: str) -> None:
        with self._lock:
            if thread := self._threads.pop(thread_id, None):
                self.size -= thread.counted
