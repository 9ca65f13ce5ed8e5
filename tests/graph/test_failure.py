import asyncio

import httpx
import pytest
from langchain_core.messages import HumanMessage
from langgraph.errors import GraphDrained, GraphRecursionError
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import RunControl
from langgraph.types import Command, interrupt

from routing_graph import Limits, Profile, lineage, read_only
from routing_graph.checkpointers import ConflictError
from routing_graph.testing import ScriptedModel, assign, call, close, submit
from tests.graph.world import CONFIG, Thread, expect

READ, WRITE = call("read", path="a"), call("write", path="a")
CONTINUE = call("delegate_work", operation="continue")
APPROVE, REJECT = ({"decisions": [{"type": kind}]} for kind in ("approve", "reject"))


class Crash(BaseException):
    """Ends a run as abruptly as the death of its process."""


def crashing(log, times=1):
    def launch() -> str:
        """Launch."""
        log.append("launched")
        if len(log) <= times:
            raise Crash
        return "launched"

    return launch


def statuses(thread):
    return [result.status for execution in thread.work.executions for result in execution.results]


def test_an_outage_is_never_an_answer_and_resumes_on_the_same_assignment(saver):
    worker = [WRITE, TimeoutError(), TimeoutError(), expect("wrote a", submit())]
    thread = Thread([assign(), close()], worker, checkpointer=saver)
    with pytest.raises(TimeoutError):
        thread.say()
    assert len(thread.values["messages"]) == 1
    assert (thread.send(None).done(), thread.world.ran, thread.assignment.id) == ("Done.", ["write a"], "a1")


def test_a_write_that_may_have_started_is_uncertain_and_its_sibling_runs_normally(saver):
    log = []
    worker = [[call("launch"), WRITE], expect(["Uncertain", "wrote a"], submit())]
    thread = Thread([assign(), expect("Uncertain: 1", close())], worker, tools=[crashing(log)], checkpointer=saver)
    with pytest.raises(Crash):
        thread.say()
    thread.send(None).done()
    assert (log, statuses(thread), thread.assignment.trust) == (["launched"], ["uncertain", "ok"], "unverified")


def test_a_read_simply_runs_again(saver):
    log = []
    thread = Thread(
        [assign(), close()], [call("launch"), submit()], tools=[read_only(crashing(log))], checkpointer=saver
    )
    with pytest.raises(Crash):
        thread.say()
    thread.send(None).done()
    assert (len(log), statuses(thread)) == (2, ["ok"])


def test_new_input_after_a_crash_tells_started_calls_from_the_others(saver):
    coordinator = [assign(), expect(["Uncertain: 1 (e1)", "Not run: 1 (e2)", "Stop."], "Stopped.")]
    thread = Thread(coordinator, [[call("launch"), WRITE]], tools=[crashing([])], checkpointer=saver)
    with pytest.raises(Crash):
        thread.say()
    assert thread.say("Stop.").done().startswith("Stopped.") and thread.world.ran == []


def test_an_approved_write_that_crashed_is_not_repeated_by_a_second_approval(saver):
    log, options = [], {"interrupt_on": {"launch": True}, "checkpointer": saver}
    thread = Thread([assign(), close()], [call("launch"), submit()], tools=[crashing(log)], **options).say()
    with pytest.raises(Crash):
        thread.decide("approve")
    thread.decide("approve").done()
    assert (log, statuses(thread)) == (["launched"], ["uncertain"])


async def test_a_cancelled_run_resumes(sql_saver):
    began = asyncio.Event()

    async def launch() -> str:
        """Launch."""
        began.set()
        await asyncio.Event().wait()

    graph = Thread([assign(), close()], [call("launch"), submit()], tools=[launch], checkpointer=sql_saver).graph
    run = asyncio.create_task(graph.ainvoke({"messages": [("user", "Go.")]}, CONFIG))
    await began.wait()
    run.cancel()
    await asyncio.gather(run, return_exceptions=True)
    assert (await graph.ainvoke(None, CONFIG))["messages"][-1].text == "Done."
    assert lineage((await graph.aget_state(CONFIG)).values).executions[1].results[0].status == "uncertain"


def drained(saver, coordinator, worker):
    control = RunControl()
    thread = Thread(coordinator, [lambda request: control.request_drain() or WRITE, *worker], checkpointer=saver)
    with pytest.raises(GraphDrained):
        thread.send({"messages": [("user", "Go.")]}, control=control)
    assert thread.world.ran == []
    return thread


def test_after_a_drain_a_write_that_had_not_started_runs_normally(saver):
    thread = drained(saver, [assign(), close()], [submit()])
    assert (thread.send(None).done(), statuses(thread)) == ("Done.", ["ok"])


@pytest.mark.parametrize("as_update", [False, True])
def test_a_hold_can_be_taken_after_a_drain(saver, as_update):
    thread = drained(saver, [assign(), expect("paused", CONTINUE), close()], [expect("Not run", submit())])
    hold = {"hold": "executor"}
    assert thread.send(Command(update=hold) if as_update else hold).asked == ["manual_hold"]
    assert (thread.resume({"hold": "release"}).done(), statuses(thread)) == ("Done.", ["skipped"])


@pytest.mark.parametrize("limit", [1, 2, 3, 100])
def test_a_recursion_limit_stops_resumably_and_loses_nothing(saver, limit):
    writes = [call("write", path=str(n)) for n in range(60 if limit == 100 else 3)]
    thread, given = Thread([assign(), close()], [*writes, submit()], checkpointer=saver), {"messages": [("user", "Go")]}
    stops = 0
    while not thread.output:
        try:
            thread.send(given, CONFIG | {"recursion_limit": limit})
        except GraphRecursionError:
            given, stops = None, stops + 1
    assert stops and thread.done() == "Done."
    assert statuses(thread) == ["ok"] * len(writes) == ["ok" for _ in thread.world.ran]


def test_a_result_whose_checkpoint_was_lost_stays_on_record_after_new_input(saver, monkeypatch):
    thread = Thread([assign(), expect("1 may have written", "Stopped.")], [WRITE], checkpointer=saver)
    put = saver.put

    def failing(*arguments):
        if thread.world.ran:
            raise Crash
        return put(*arguments)

    with monkeypatch.context() as patched, pytest.raises(Crash):
        patched.setattr(saver, "put", failing)
        thread.say()
    assert thread.say("Stop.").done().startswith("Stopped.") and thread.world.ran == ["write a"]


def test_a_fork_inherits_its_past_and_leaves_the_other_branch_alone(saver):
    coordinator = [assign(), close("Ran."), close("Did not run.")]
    worker = [WRITE, call("run", command="x"), submit(), expect("rejected", submit())]
    thread = Thread(coordinator, worker, interrupt_on={"run": True}, checkpointer=saver).say()
    paused = thread.graph.get_state(CONFIG).config
    thread.resume(APPROVE)
    first = thread.graph.get_state(CONFIG)
    assert thread.send(None, paused).asked == ["run"]
    assert thread.resume(REJECT).done() == "Did not run."
    assert (statuses(thread), thread.world.ran) == (["ok", "denied"], ["write a", "run x"])
    assert thread.graph.get_state(first.config).values == first.values


def test_a_fork_with_another_message_forgets_the_first_branch(saver):
    thread = Thread(["One.", "Two.", expect("Other.", "Three.", absent="Second.")], checkpointer=saver).say("First.")
    after_one = thread.graph.get_state(CONFIG).config
    thread.say("Second.").send({"messages": [HumanMessage("Other.")]}, after_one).done()
    assert [message.text for message in thread.values["messages"]] == ["First.", "One.", "Other.", "Three."]


def test_a_rival_that_read_the_same_pause_gets_a_clear_error(sql_saver, monkeypatch):
    thread = Thread([assign(), close()], [WRITE, submit()], interrupt_on={"write": True}, checkpointer=sql_saver).say()
    get_tuple = sql_saver.get_tuple

    def overtaken(config):
        stale = get_tuple(config)
        monkeypatch.undo()
        thread.resume(APPROVE)
        return stale

    monkeypatch.setattr(sql_saver, "get_tuple", overtaken)
    with pytest.raises(ConflictError):
        thread.resume(REJECT)
    assert (thread.world.ran, statuses(thread)) == (["write a"], ["ok"])
    assert [event["decisions"] for event in thread.events("Decided")] == [APPROVE["decisions"]]


def test_a_model_error_that_is_no_outage_is_not_retried():
    coordinator = ScriptedModel(ValueError("400"), "Unused.")
    with pytest.raises(ValueError, match="400"):
        Thread(coordinator).say()
    assert len(coordinator.requests) == 1


def test_a_drain_inside_a_tools_own_graph_does_not_repeat_the_tool(saver):
    control, log = RunControl(), []
    inner = (
        StateGraph(MessagesState)
        .add_sequence([(name, lambda state: {}) for name in "ab"])
        .add_edge(START, "a")
        .compile()
    )

    def charge() -> str:
        """Charge."""
        log.append("charged")
        control.request_drain()
        return str(inner.invoke({"messages": []}))

    thread = Thread([assign(), close()], [call("charge"), submit()], tools=[charge], checkpointer=saver)
    with pytest.raises(GraphDrained):
        thread.send({"messages": [("user", "Go.")]}, control=control)
    assert (thread.send(None).done(), log, statuses(thread)) == ("Done.", ["charged"], ["uncertain"])


def test_a_write_that_paused_itself_is_uncertain_after_new_input(saver):
    def migrate() -> str:
        """Migrate."""
        return interrupt("Half done. Go on?")

    thread = Thread(
        [assign(), expect("Uncertain: 1", "Stopped.")], [call("migrate")], tools=[migrate], checkpointer=saver
    )
    assert thread.say().say("Stop.").done().startswith("Stopped.")


def test_a_servers_retry_of_an_answer_approves_nothing_else():
    worker = [call("run", command="one"), call("run", command="two")]
    thread = Thread([assign()], worker, interrupt_on={"run": True}).say()
    for _ in range(3):
        thread.send(Command(resume=APPROVE), {"configurable": {"thread_id": "1", "run_id": "same"}})
    assert (thread.world.ran, thread.asked) == (["run one"], ["run"])


def test_a_thread_resumes_on_a_model_that_replaced_its_own():
    thread = Thread([assign(), close()], ScriptedModel(READ, ValueError("retired"), model="old"))
    with pytest.raises(ValueError, match="retired"):
        thread.say()
    thread.executor = ScriptedModel(expect("alpha", submit()), model="new")
    assert (thread.send(None).done(), thread.assignment.record.model) == ("Done.", "new")


def test_escalated_work_stays_on_its_rung_when_that_model_is_replaced():
    def worker(strong):
        return Profile(ScriptedModel(submit(), model="weak"), escalate_to=[strong])

    options = {"checked": True, "limits": Limits(attempts=1), "interrupt_on": {"write": True}}
    thread = Thread([assign(checks=["tests"]), close()], worker(ScriptedModel(WRITE, model="old")), **options).say()
    thread.executor = worker(ScriptedModel(submit(), model="new"))
    assert thread.decide("approve").assignment.record.model == "new"


def test_work_for_a_role_that_is_gone_waits_with_a_clear_error():
    thread = Thread([assign(worker="helper"), "Stopped."], helper=[WRITE], interrupt_on={"write": True}).say()
    helper, thread.helper = thread.helper, None
    with pytest.raises(ValueError, match="Build the graph with helper="):
        thread.say("Stop.")
    thread.helper = helper
    assert thread.send(None).done().startswith("Stopped.")


async def test_a_sync_tool_may_start_a_loop_though_the_caller_has_one():
    def fetch() -> str:
        """Fetch."""
        return asyncio.run(asyncio.sleep(0, "fetched"))

    assert Thread([assign(), close()], [call("fetch"), expect("fetched", submit())], tools=[fetch]).say().done()


@pytest.mark.parametrize("asynchronous", [False, True])
def test_a_tool_that_exits_has_failed(asynchronous):
    def leave() -> str:
        """Leave."""
        raise SystemExit(2)

    worker = [call("leave"), expect("status 2", submit())]
    assert Thread([assign(), close()], worker, tools=[leave], asynchronous=asynchronous).say().done() == "Done."


def test_an_http_error_from_a_model_of_ones_own_is_an_outage():
    busy = httpx.HTTPStatusError("busy", request=httpx.Request("GET", "/"), response=httpx.Response(503))
    assert Thread([busy, "Hello.", httpx.ConnectError("down"), "Again."]).say().say("Hi.").done() == "Again."
