"""The coordinator, executor and helper nodes: one model turn for each desk that is due."""

from dataclasses import replace
from functools import partial

from langchain_core.messages import AIMessage
from langgraph.errors import GraphBubbleUp

from routing_graph import journal as j
from routing_graph.briefs import Brief
from routing_graph.gates import describe
from routing_graph.nodes.dispatch import Reply, bill, dispatch, first_available, is_overflow
from routing_graph.nodes.visit import Visit
from routing_graph.policy import RoutingRecord
from routing_graph.protocol.operations import DELEGATE, RETURN, SELECT, UNIT
from routing_graph.responses import stored
from routing_graph.steps import Think
from routing_graph.views.compaction import compact, is_full
from routing_graph.views.view import View, view_of
from routing_graph.work import Desk

OVERFLOWS = 3


async def think(visit: Visit, step: Think) -> None:
    outcomes = await visit.io.gather([partial(_ask, visit, desk) for desk in step.desks])
    failures = [outcome for outcome in outcomes if isinstance(outcome, Exception)]
    # A desk that failed beside others is simply due again, and raises once it is alone.
    if len(failures) == len(outcomes) or any(isinstance(failure, GraphBubbleUp) for failure in failures):
        raise max(failures, key=lambda failure: isinstance(failure, GraphBubbleUp))
    for desk, outcome in zip(step.desks, outcomes, strict=True):
        if not isinstance(outcome, Exception):
            _record(visit, desk, *outcome)


async def _ask(visit: Visit, desk: Desk) -> tuple[RoutingRecord, View, Reply]:
    """Records nothing, since other desks are being asked meanwhile."""
    ledger, rules = visit.ledger, visit.rules

    async def attempt(record: RoutingRecord) -> tuple[RoutingRecord, View, Reply]:
        seat = replace(desk, record=record)
        brief, view = _brief(visit, seat), view_of(ledger, rules, seat, visit.setup.models.window(record))

        def compacted(window: int) -> View:
            fresh = View(
                rules,
                ledger,
                seat,
                window,
                (compact(ledger, rules, seat, view, window, brief.tokens), len(ledger.history)),
            )
            fresh.grow(ledger)
            return fresh

        if view.window and is_full(view, ledger, brief.tokens):
            view = compacted(view.window)
        overflows = 0
        while True:
            try:
                return (
                    record,
                    view,
                    await dispatch(visit, record, brief, view.messages, visit.config_for(desk), view.previous),
                )
            except Exception as error:
                if not is_overflow(error) or (overflows := overflows + 1) > OVERFLOWS:
                    raise
            view = compacted(min(view.window or 10**9, view.tokens + brief.tokens) * 3 // 4)

    return await first_available(visit, desk.model, desk.home or desk.model, attempt)


def _brief(visit: Visit, desk: Desk) -> Brief:
    if desk.id == j.HOLD:
        brief = visit.setup.brief(desk.profile, "held")
        return replace(brief, tools=[]) if visit.rules.is_local(desk.model) else brief
    return visit.setup.brief(desk.profile, "local" if visit.rules.is_local(desk.model) else "working")


def _record(visit: Visit, desk: Desk, record: RoutingRecord, view: View, reply: Reply) -> None:
    ledger, rules = visit.ledger, visit.rules
    if record.key != desk.model.key:
        assert desk.binding
        ledger.record([replace(rules.bind(desk.id, record, "fallback"), scope=desk.binding.scope)])
    last = ledger.last_spent.get(view.key)
    if view.compaction and view.compaction is not ledger.compactions.get(view.key, (None, 0))[0]:
        ledger.record([view.compaction])
        last = None
    message, problems = stored(reply.message, ledger.call_ids)
    calls = message["tool_calls"]
    state = visit.agent_state([*view.messages, AIMessage(**message)]) if visit.setup.interrupt_on else None
    gates = {
        call["id"]: describe(visit.setup.interrupt_on[call["name"]], call, state, visit.runtime, visit.config)
        for call in calls
        if call["name"] in rules.gates[desk.profile]
    }
    spent = bill(
        visit,
        record,
        reply,
        last.input_tokens if last else 0,
        desk=desk.id,
        view=view.key,
        handoff=any(call["name"] in (DELEGATE, UNIT, RETURN, SELECT) for call in calls),
        estimate=view.tokens,
        shared_estimate=view.shared_tokens,
        new_tokens=max(0, view.tokens - (last.estimate if last else 0)),
        shared_tokens=max(0, view.shared_tokens - (last.shared_estimate if last else 0)),
    )
    turn = j.Turn(
        desk=desk.id,
        view=view.key,
        message=message,
        text=reply.message.text,
        problems=problems,
        gates=gates,
        checkpoint=visit.checkpoint,
    )
    ledger.record([*spent, turn])
