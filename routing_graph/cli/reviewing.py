"""The command line's threads, as the review page runs them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from langgraph.errors import GraphDrained
from langgraph.types import Command

from routing_graph.checkpointers import ConflictError, SQLSaver
from routing_graph.cli import hearing, isolation
from routing_graph.cli.errors import describe
from routing_graph.cli.thread import Graph, Thread
from routing_graph.review.source import Refused


@contextmanager
def begin(saver: SQLSaver, thread_id: str, given: Any) -> Iterator[tuple[Graph, Any]]:
    """The page's input is treated as the prompt's is. Work that is accepted in the block reaches the user's files."""
    try:
        thread, said = Thread.load(saver, thread_id), ""
        thread.config.require_providers()
        if isinstance(given, Command):
            [(pause, answer)] = dict(given.resume or {}).items()
            answer, said = hearing.answer(answer)
            given = Command(resume={pause: answer})
        with thread.claimed():
            isolation.prepare(thread, said, attended=False)
            yield thread.graph, given
            isolation.settle(thread)
            ledger = thread.ledger()
    except (ConflictError, GraphDrained):
        raise
    except Exception as error:
        raise Refused(describe(error)) from None
    if thread.worktree and not (ledger.request.owed or ledger.held):
        raise Refused(f"Some changes are not in your files. See them with: routing-graph resume {thread.id} --diff")
