"""The few store operations that experience needs, under one namespace."""

import threading
from collections.abc import Iterable, Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from langgraph.store.base import BaseStore, Op

Value = dict[str, Any]
_EVERYTHING = 2**31 - 1
_MEMORY_LOCK = threading.Lock()


@dataclass(frozen=True)
class Shelf:
    """One namespace of a store. LangGraph is imported on use, since it loads LangChain and triage needs neither."""

    store: "BaseStore"
    namespace: tuple[str, ...]

    def __truediv__(self, label: str) -> "Shelf":
        return Shelf(self.store, (*self.namespace, label))

    def _run(self, ops: Iterable["Op"]) -> list[Any]:
        from langgraph.store.memory import InMemoryStore

        # InMemoryStore raises if one thread writes while another searches.
        with _MEMORY_LOCK if isinstance(self.store, InMemoryStore) else nullcontext():
            return self.store.batch(ops)

    def get(self, key: str) -> Value | None:
        from langgraph.store.base import GetOp

        (item,) = self._run([GetOp(self.namespace, key, refresh_ttl=False)])
        return item.value if item else None

    def all(self) -> dict[str, Value]:
        """Every item, in one query: pages would shift under a concurrent write."""
        from langgraph.store.base import SearchOp

        (items,) = self._run([SearchOp(self.namespace, limit=_EVERYTHING, refresh_ttl=False)])
        # Some stores match a prefix with LIKE, under which "a_b" also finds "A-b".
        return {item.key: item.value for item in items if tuple(item.namespace) == self.namespace}

    def put(self, values: Mapping[str, Value | None]) -> None:
        """Write items that never expire and are never embedded. None deletes."""
        from langgraph.store.base import PutOp

        ops = [PutOp(self.namespace, key, value, index=False, ttl=None) for key, value in values.items()]
        for start in range(0, len(ops), 500):  # databases limit a statement's parameters
            self._run(ops[start : start + 500])
