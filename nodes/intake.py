"""Takes in whatever people have sent: an answer to a pause, messages, a hold, a mode."""

import re
import time
from contextlib import suppress
from uuid import uuid4

from langchain_core.messages import HumanMessage

from routing_graph import arrivals, pauses
from routing_graph import journal as j
from routing_graph.conversation import unheard
from routing_graph.decisions import act_on, read_reply
from routing_graph.ledger import Ledger
from routing_graph.markers import Marker
from routing_graph.nodes.experience import remember
from routing_graph.nodes.hooks import around_agent
from routing_graph.nodes.visit import Visit
from routing_graph.protocol.results import is_task

SHORTCUT_SECONDS = 0.1
SHORTCUT_CHARS = 2_000


def has_message(state: j.Data, ledger: Ledger) -> bool:
    return any(message.id not in ledger.seen for message in state["messages"][-1:])


def has_input(state: j.Data, ledger: Ledger) -> bool:
    return has_message(state, ledger) or bool(arrivals.controls_in(state))


async def take_in(visit: Visit) -> None:
    ledger, rules, state = visit.ledger, visit.rules, visit.state
    controls = arrivals.controls_in(state)
    arrivals.check_controls(rules, controls)
    was_held = ledger.held
    controls |= _take_answer(visit)
    heard, ending = unheard(visit.conversation, ledger.seen), None
    if heard and visit.setup.hooked(None, "before_agent"):
        ending = await around_agent(visit, "before_agent")
        heard = unheard(visit.conversation, ledger.seen)
    started: list[str] = []
    if arrivals.is_cut_short(ledger, heard, controls):
        started = await _started(visit)
        if rules.learns and ledger.request.answer and not ledger.request.learned:
            await remember(visit, may_ask=False)
    if heard and ledger.seen.keys() - {j.plain(message.id) for message in visit.conversation}:
        ledger.record(arrivals.forget(ledger))
        heard = unheard(visit.conversation, ledger.seen)
    ledger.record(arrivals.arrive(ledger, rules, heard, controls, started))
    if ending:
        ledger.record([j.Requested(reason="Middleware answered."), j.Drafted(text=ending, by="middleware")])
    elif heard or (was_held and not ledger.held and (ledger.interrupted or ledger.unfinished)):
        await _open_request(visit, controls.get("route"), heard)


def _take_answer(visit: Visit) -> j.Data:
    """Acts on the answer that the human node passed on, and gives the controls in it."""
    ledger, answer = visit.ledger, visit.state.get("human_answer")
    if not (ledger.pause and answer and answer["pause"] == ledger.pause.id):
        return {}
    try:
        if answer["stale"] or (visit.run and visit.run == ledger.answering_run):
            raise pauses.BadAnswer("That answer was for an earlier pause. Key this one's answer by its interrupt id.")
        reply = read_reply(visit.rules, ledger.pause, answer["value"])
    except pauses.BadAnswer as problem:
        ledger.record([pauses.asked_again(ledger.pause, str(problem))])
        return {}
    if reply.decisions:
        ledger.record(act_on(ledger, visit.rules, ledger.pause, reply.decisions, visit.checkpoint, visit.run))
    if reply.message:
        visit.said.append(HumanMessage(j.plain(reply.message), id=str(uuid4())))
    return reply.controls


async def _started(visit: Visit) -> list[str]:
    """The open calls that may have run. Calls run in order, so only a desk's first can have."""
    pause = visit.ledger.pause
    return [
        call.id
        for desk in visit.ledger.active
        for call in desk.open[:1]
        if is_task(visit.rules, call) and visit.rules.effects_of(call.name).writes
        if not (pause and call.id in pause.subjects)
        if await Marker(visit.io, visit.config, desk, call).started()
    ]


async def _open_request(visit: Visit, asked: str | None, heard: list[j.Heard]) -> None:
    ledger, rules = visit.ledger, visit.rules
    idle = not (ledger.held or ledger.unit or ledger.request.owed or ledger.interrupted)
    plain_text = heard and heard[-1].speaker == "human" and not heard[-1].media
    if idle and plain_text and not (asked or rules.outputs) and (answer := await _shortcut(visit, ledger.said.strip())):
        began = j.Requested(route="fast", reason="A shortcut.", learn=rules.learns)
        ledger.record([began, j.Drafted(text=answer, by="shortcut")])
        return
    experience = visit.experience if "auto" in (rules.route, asked) and rules.triage.adapt else None
    threshold = await visit.io.call(experience.threshold) if experience else rules.triage.threshold
    ledger.record(arrivals.request(ledger, rules, asked, threshold))


async def _shortcut(visit: Visit, text: str) -> str | None:
    deadline = time.monotonic() + SHORTCUT_SECONDS
    for shortcut in visit.rules.triage.shortcuts if len(text) <= SHORTCUT_CHARS else ():
        if time.monotonic() < deadline and (match := re.fullmatch(shortcut.pattern, text)):
            with suppress(Exception):  # an error or an overrun falls through to a model
                answer = await visit.io.within(deadline - time.monotonic(), shortcut.answer, match)
                if isinstance(answer, str) and answer.strip():
                    return answer
    return None
