"""The coordinator, executor and helper nodes: one model turn for each desk that is due."""

from dataclasses import dataclass, replace
from functools import partial

from langgraph.errors import GraphBubbleUp

from routing_graph import journal as j
from routing_graph.answers import stop
from routing_graph.briefs import Brief
from routing_graph.nodes.dispatch import Reply, bill, dispatch, first_available
from routing_graph.nodes.hooks import before_model
from routing_graph.nodes.visit import Visit
from routing_graph.policy import RoutingRecord
from routing_graph.protocol.operations import DELEGATE, RETURN, SELECT, UNIT
from routing_graph.responses import is_overflow, stored
from routing_graph.steps import Think
from routing_graph.views.compaction import compacted, is_full
from routing_graph.views.view import View, view_of
from routing_graph.work import Desk

OVERFLOWS = 3


@dataclass(frozen=True)
class Exchange:
    record: RoutingRecord
    view: View
    rewrites: list[j.Event]
    reply: Reply | str  # text means that middleware ended the run instead


async def think(visit: Visit, step: Think) -> None:
    asks = [
        partial(first_available, visit, desk.model, desk.home or desk.model, partial(_ask, visit, desk))
        for desk in step.desks
    ]
    outcomes = await visit.io.gather(asks)
    failures = [outcome for outcome in outcomes if isinstance(outcome, Exception)]
    # A desk that failed beside others is simply due again, and raises once it is alone.
    if len(failures) == len(outcomes) or any(isinstance(failure, GraphBubbleUp) for failure in failures):
        raise max(failures, key=lambda failure: isinstance(failure, GraphBubbleUp))
    exchanges = [(desk, each) for desk, each in zip(step.desks, outcomes, strict=True) if isinstance(each, Exchange)]
    for desk, exchange in exchanges:
        _record(visit, desk, exchange)
    if ending := next((each.reply for _, each in exchanges if isinstance(each.reply, str)), None):
        visit.ledger.record(stop(visit.ledger, visit.rules, ending))


async def _ask(visit: Visit, desk: Desk, record: RoutingRecord) -> Exchange:
    """Records nothing, since other desks are being asked meanwhile."""
    ledger, rules, seat = visit.ledger, visit.rules, replace(desk, record=record)
    brief, view = _brief(visit, seat), view_of(ledger, rules, seat, visit.setup.models.window(record))
    if view.window and is_full(view, ledger, brief.tokens):
        view = compacted(ledger, rules, seat, view, view.window, brief.tokens)
    overflows = 0
    while True:
        hooked, rewrites = await before_model(visit, desk, view.messages)
        try:
            reply = hooked.ending or await dispatch(
                visit, record, brief, hooked.messages, visit.config_for(desk), view.previous
            )
            return Exchange(record, view, rewrites, reply)
        except Exception as error:
            if not is_overflow(error) or (overflows := overflows + 1) > OVERFLOWS:
                raise
        window = min(view.window or 10**9, view.tokens + brief.tokens) * 3 // 4
        view = compacted(ledger, rules, seat, view, window, brief.tokens)


def _brief(visit: Visit, desk: Desk) -> Brief:
    local = visit.rules.is_local(desk.model)
    if desk.id == j.HOLD:
        brief = visit.setup.brief(desk.profile, "held")
        return replace(brief, tools=[]) if local else brief
    return visit.setup.brief(desk.profile, "local" if local else "working")


def _record(visit: Visit, desk: Desk, exchange: Exchange) -> None:
    ledger, view, reply = visit.ledger, exchange.view, exchange.reply
    if exchange.record.key != desk.model.key:
        ledger.record([visit.rules.rebind(desk, exchange.record, "fallback")])
    last = ledger.last_spent.get(view.key)
    if view.compaction and view.compaction is not ledger.compactions.get(view.key, (None, 0))[0]:
        ledger.record([view.compaction])
        last = None
    ledger.record(exchange.rewrites)
    if isinstance(reply, str):
        return
    message, problems = stored(reply.message, ledger.call_ids)
    ledger.record(
        bill(
            visit,
            exchange.record,
            reply,
            last.input_tokens if last else 0,
            desk=desk.id,
            view=view.key,
            handoff=any(call["name"] in (DELEGATE, UNIT, RETURN, SELECT) for call in message["tool_calls"]),
            estimate=view.tokens,
            shared_estimate=view.shared_tokens,
            new_tokens=max(0, view.tokens - (last.estimate if last else 0)),
            shared_tokens=max(0, view.shared_tokens - (last.shared_estimate if last else 0)),
        )
    )
    turn: j.Data = {"view": view.key, "message": message, "text": reply.message.text, "problems": problems}
    turn |= {"checkpoint": visit.checkpoint, "offered": reply.offered}
    if visit.setup.hooked(desk.profile, "after_model"):
        ledger.record([j.Proposed(desk=desk.id, turn=turn)])
    else:
        ledger.record([visit.gated(desk, j.Turn(desk=desk.id, **turn), view.messages)])
