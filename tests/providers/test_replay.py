"""The cost benchmark, on a made-up recording. `play` itself requires that `lineage()` equals the provider's bill."""

import pytest

from benchmarks import recordings
from benchmarks.checkpointer import page
from benchmarks.replay import replay
from benchmarks.systems import SYSTEMS

pytestmark = pytest.mark.filterwarnings("ignore:.*(beta|moved)")
WORKER = "claude-haiku-5-5"
STEPS = [{"thought": "Next.", "tool": "bash", "args": {"command": f"cat {n}"}, "result": page(n)} for n in range(6)]


def test_a_repair_costs_less_than_under_a_peer_that_verifies():
    jobs = [recordings.coding({"id": task, "task": task, "steps": STEPS}, "repair") for task in ("Fix a.", "Fix b.")]
    names = [
        *(f"routing-graph, {route}" for route in ("fast", "reviewed", "planned")),
        "langgraph-supervisor, verified",
    ]
    warm, cold = zip(*(replay(SYSTEMS[name], jobs, WORKER) for name in names), strict=True)
    assert sorted(warm, key=lambda books: books.usd) == list(warm)
    assert [sum(bill.model != WORKER for bill in books.bills) for books in warm] == [0, 2, 4, 10]
    assert warm[2].usd < cold[2].usd


@pytest.mark.parametrize("name", [name for name in SYSTEMS if not name.endswith(" verified")])
def test_every_system_plays_a_dialogue(name):
    steps = [{"assistant": "Which?"}, {"user": "That one."}, STEPS[0], {"assistant": "Done."}, {"user": "Bye."}]
    run = {"id": "1", "system": "Be kind.", "task": "Help.", "steps": steps}
    warm, cold = replay(SYSTEMS[name], [recordings.dialogue(run, recordings.tools_of([run]))], WORKER)
    assert warm.usd == cold.usd > 0
