import threading
from typing import NotRequired

import pytest
from langchain.agents import AgentState, middleware
from langchain.tools import ToolRuntime
from langchain_core.messages import ToolMessage
from langgraph.types import Command, interrupt

from routing_graph import Limits, read_only
from routing_graph.testing import ScriptedModel, assign, call, close, submit
from tests.graph.world import Thread, expect

READ, WRITE = call("read", path="a"), call("write", path="a")


def side_by_side(scripts, coordinator, **options):
    """Each assignment's goal names its script."""

    def respond(request):
        step = next(steps for goal, steps in scripts.items() if f"Goal: {goal}" in request.text).pop(0)
        return step(request) if callable(step) else step

    return Thread(coordinator, ScriptedModel(otherwise=respond), **{"limits": Limits(parallel=4)} | options)


def owning(*names):
    return [assign(f"Do {name}.", ownership=[name]) for name in names]


@pytest.mark.parametrize("asynchronous", [False, True])
def test_four_assignments_run_at_once_and_see_only_their_own_work(asynchronous):
    together = threading.Barrier(4, timeout=20)

    def script(name):
        def first(request):
            together.wait()
            return call("write", path=name)

        return [first, expect(f"wrote {name}", submit(), absent=[f"Do {other}." for other in "wxyz" if other != name])]

    coordinator = [owning(*"wxyz"), expect([f"wrote {name}" for name in "wxyz"], close())]
    thread = side_by_side({f"Do {name}.": script(name) for name in "wxyz"}, coordinator, asynchronous=asynchronous)
    assert thread.say().done() == "Done."


def test_parallel_work_needs_disjoint_ownership_and_distinct_goals():
    turn = [
        assign("Do a.", ownership=["src/*"]),
        assign("Do b.", ownership=["src/b.py"]),
        assign("do  A.", read_only=True),
        assign("Do c."),
    ]
    told = expect(["overlaps that of a1", "a1 has this goal", "need read_only or ownership"], close())
    assert side_by_side({"Do a.": [submit()]}, [turn, told]).say().done() == "Done."


def test_a_parallel_pause_loses_nothing_of_the_others(saver):
    scripts = {"Do a.": [WRITE, submit()], "Do b.": [call("run", command="b"), submit()]}
    thread = side_by_side(scripts, [owning("a", "b"), close()], interrupt_on={"run": True}, checkpointer=saver).say()
    thread.decide("approve").done()
    assert sorted(thread.world.ran) == ["run b", "write a"]


def test_a_parallel_outage_loses_nothing_of_the_others(saver):
    scripts = {"Do a.": [WRITE, submit()], "Do b.": [ValueError("400")] * 2 + [submit()]}
    thread = side_by_side(scripts, [owning("a", "b"), close()], checkpointer=saver)
    with pytest.raises(ValueError, match="400"):
        thread.say()
    assert (thread.send(None).done(), thread.world.ran) == ("Done.", ["write a"])


def test_new_input_pauses_every_parallel_assignment():
    scripts = {f"Do {name}.": [call("run", command=name), submit()] for name in "ab"}
    again = [call("delegate_work", operation="continue", assignment=name) for name in ("a1", "a2")]
    coordinator = [owning("a", "b"), expect(["a1 (executor) is paused", "a2 (executor) is paused"], again), close()]
    thread = side_by_side(scripts, coordinator, interrupt_on={"run": True}).say().say("Skip the commands.")
    assert (thread.done(), thread.world.ran) == ("Done.", [])


def test_a_late_success_does_not_hide_a_parallel_failure():
    scripts = {"Do a.": [submit(outcome="blocked")], "Do b.": [READ, submit()]}
    coordinator = [owning("a", "b"), close(), expect("a1 returned as blocked", close(reason="Not needed."))]
    assert side_by_side(scripts, coordinator).say().done() == "Done."


def test_every_return_is_checked_before_any_repair_begins():
    scripts = {"Do b.": [submit(), READ, submit()], "Do a.": [submit(), WRITE, submit()]}
    turn = [assign(f"Do {name}.", ownership=[name], checks=["tests"]) for name in "ba"]
    thread = side_by_side(scripts, [turn, close()], checked=True).say()
    assert [[check.passed for check in work.checks] for work in thread.work.units[0].assignments] == [[False, True]] * 2


class Counted(AgentState):
    count: NotRequired[int]


def test_hooks_of_parallel_workers_lose_no_state():
    count = middleware.before_model(state_schema=Counted)(lambda state, _: {"count": state.get("count", 0) + 1})
    scripts = {f"Do {name}.": [READ, submit()] for name in "ab"}
    assert side_by_side(scripts, [owning("a", "b"), close()], middleware=[count]).say().output["count"] == 6


def test_one_workers_pause_in_middleware_wastes_no_other_call():
    @middleware.wrap_model_call
    def ask(request, handler):
        if "Goal: Do b." in request.messages[-1].text:
            interrupt("Go on?")
        return handler(request)

    scripts = {"Do a.": [READ, submit()], "Do b.": [submit()]}
    thread = side_by_side(scripts, [owning("a", "b"), close()], middleware=[ask]).say().resume("Yes.")
    assert (thread.done(), thread.work.spend.calls) == ("Done.", 5)


def test_a_tool_whose_update_clashes_with_anothers_is_told_so():
    def bump(runtime: ToolRuntime) -> Command:
        """Count."""
        return Command(update={"count": 1, "messages": [ToolMessage("Counted.", tool_call_id=runtime.tool_call_id)]})

    worker = [[call("bump"), call("bump")], expect(["Counted.", "another call changed count"], submit())]
    assert Thread([assign(), close()], worker, tools=[read_only(bump)], state_schema=Counted).say().done() == "Done."
