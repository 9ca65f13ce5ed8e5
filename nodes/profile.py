"""The coordinator, executor and helper nodes: one model turn for each desk that is due."""

from dataclasses import dataclass, replace
from functools import partial

from routing_graph import journal as j
from routing_graph.answers import stop
from routing_graph.briefs import Brief
from routing_graph.nodes.dispatch import Reply, bill, dispatch, first_available
from routing_graph.nodes.hooks import Hooked, before_model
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
class Prompt:
    """What a model is about to be sent."""

    record: RoutingRecord
    view: View
    hooked: Hooked
    rewrites: list[j.Event]


async def think(visit: Visit, step: Think) -> None:
    ledger = visit.ledger
    # One at a time, so that each desk's hooks see the state that the last one's left.
    prompts = [await _prompt(visit, desk, desk.model) for desk in step.desks]
    if ending := next(filter(None, (prompt.hooked.ending for prompt in prompts)), None):
        ledger.record(stop(ledger, visit.rules, ending))
        return
    asks = [
        partial(first_available, visit, desk.model, desk.home or desk.model, partial(_ask, visit, desk, prompt))
        for desk, prompt in zip(step.desks, prompts, strict=True)
    ]
    for desk, outcome in zip(step.desks, await visit.io.gather(asks), strict=True):
        if not isinstance(outcome, Exception):
            _record(visit, desk, *outcome)
        elif len(step.desks) > 1:
            ledger.record([j.Parked(desk=desk.id)])
        else:
            raise outcome


async def _prompt(visit: Visit, desk: Desk, record: RoutingRecord, overflowed: View | None = None) -> Prompt:
    ledger, rules = visit.ledger, visit.rules
    seat = desk if record is desk.record else replace(desk, record=record)
    overhead = _brief(visit, desk, record).tokens
    view = overflowed or view_of(ledger, rules, seat, visit.setup.models.window(record))
    if overflowed:
        view = compacted(
            ledger, rules, seat, view, min(view.window or 10**9, view.tokens + overhead) * 3 // 4, overhead
        )
    elif view.window and is_full(view, ledger, overhead):
        view = compacted(ledger, rules, seat, view, view.window, overhead)
    return Prompt(record, view, *await before_model(visit, desk, view.messages))


async def _ask(visit: Visit, desk: Desk, prompt: Prompt, record: RoutingRecord) -> tuple[Prompt, Reply]:
    """Records nothing, since other desks are being asked meanwhile."""
    brief, config, overflows = _brief(visit, desk, record), visit.config_for(desk), 0
    if record.key != prompt.record.key:
        prompt = await _prompt(visit, desk, record)
    while True:
        try:
            return prompt, await dispatch(visit, record, brief, prompt.hooked.messages, config, prompt.view.previous)
        except Exception as error:
            if not is_overflow(error) or (overflows := overflows + 1) > OVERFLOWS:
                raise
        prompt = await _prompt(visit, desk, record, prompt.view)


def _brief(visit: Visit, desk: Desk, record: RoutingRecord) -> Brief:
    local = visit.rules.is_local(record)
    if desk.id == j.HOLD:
        brief = visit.setup.brief(desk.profile, "held")
        return replace(brief, tools=[], routing=[]) if local else brief
    return visit.setup.brief(desk.profile, "local" if local else "working")


def _record(visit: Visit, desk: Desk, prompt: Prompt, reply: Reply) -> None:
    ledger, view = visit.ledger, prompt.view
    if prompt.record.key != desk.model.key:
        ledger.record([visit.rules.rebind(desk, prompt.record, "fallback")])
    last = ledger.last_spent.get(view.key)
    if view.compaction and view.compaction is not ledger.compactions.get(view.key, (None, 0))[0]:
        ledger.record([view.compaction])
        last = None
    ledger.record(prompt.rewrites)
    message, problems = stored(reply.message, ledger.call_ids)
    ledger.record(
        bill(
            visit,
            prompt.record,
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
        about = {"usage_metadata": reply.message.usage_metadata, "response_metadata": reply.message.response_metadata}
        ledger.record([j.Proposed(desk=desk.id, turn=turn, about=about)])
    else:
        ledger.record([visit.gated(desk, j.Turn(desk=desk.id, **turn), view.messages)])
