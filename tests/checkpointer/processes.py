"""Real processes, forked from a server that has done the slow imports once."""

import multiprocessing
from concurrent.futures import ProcessPoolExecutor

context = multiprocessing.get_context("forkserver")
context.set_forkserver_preload(
    ["routing_graph.checkpointers", "tests.checkpointer.graphs", "psycopg", "pymysql", "pytest"]
)
_barrier = None


def _join(barrier):
    global _barrier
    _barrier = barrier


def meet():
    """Waits for every other process of `together`."""
    _barrier.wait(20)


def together(work, *arguments):
    """Runs `work` in one process for each tuple of arguments, and gives what each returned or raised."""
    with ProcessPoolExecutor(len(arguments), context, _join, (context.Barrier(len(arguments)),)) as pool:
        futures = [pool.submit(work, *each) for each in arguments]
        return [future.exception() or future.result() for future in futures]
