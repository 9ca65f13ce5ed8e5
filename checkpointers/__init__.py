"""A SQL checkpointer and store for any LangGraph graph."""

from routing_graph.checkpointers.errors import ConflictError, SchemaVersionError, StorageError
from routing_graph.checkpointers.saver import SQLSaver
from routing_graph.checkpointers.store import SQLStore
from routing_graph.checkpointers.threads import PendingInterrupt, ThreadInfo

__all__ = [
    "ConflictError",
    "PendingInterrupt",
    "SQLSaver",
    "SQLStore",
    "SchemaVersionError",
    "StorageError",
    "ThreadInfo",
]
