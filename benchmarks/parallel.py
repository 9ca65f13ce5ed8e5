"""Four independent assignments whose models take a second a call, one at a time and side by side."""

import time
from tempfile import TemporaryDirectory

from benchmarks.tables import head, row
from routing_graph import Limits, create_routing_graph, read_only
from routing_graph.checkpointers import SQLSaver
from routing_graph.testing import Request, ScriptedModel, assign, call, close, submit

GOALS = [assign(f"Read part {n}.", read_only=True) for n in range(4)]


def read(page: int) -> str:
    """Read a page."""
    return f"Page {page}."


def seconds(parallel: int, calls: int, lead_seconds: float) -> float:
    """Each assignment takes `calls` model calls, its return included."""

    def work(request: Request) -> object:
        time.sleep(1)
        done = len(request.refs) % (calls - 1)
        return submit()(request) if request.last.startswith("[e") and not done else call("read", page=done)

    def lead(request: Request) -> object:
        time.sleep(lead_seconds)
        return turns.pop(0)

    turns = [*(GOALS if parallel == 1 else [GOALS]), close()]
    with TemporaryDirectory() as folder, SQLSaver(f"sqlite:///{folder}/runs.db") as saver:
        graph = create_routing_graph(
            ScriptedModel(otherwise=lead),
            [read_only(read)],
            executor=ScriptedModel(otherwise=work),
            limits=Limits(parallel=parallel),
            checkpointer=saver,
        )
        start = time.perf_counter()
        output = graph.invoke({"messages": [("user", "Read it all.")]}, {"configurable": {"thread_id": "1"}})
        assert output["messages"][-1].text == "Done."
        return time.perf_counter() - start


def main() -> None:
    head("Calls per assignment", "Coordinator's seconds a call", "parallel=1", "parallel=4", "Sooner")
    for calls, lead_seconds in ((2, 0), (2, 1), (4, 1)):
        one, four = (seconds(parallel, calls, lead_seconds) for parallel in (1, 4))
        row(calls, lead_seconds, f"{one:.1f} s", f"{four:.1f} s", f"{one / four:.1f}x")


if __name__ == "__main__":
    main()
