"""The middleware node. Its hooks may pause, so what they look at is in the journal before they run."""

from dataclasses import replace

from langchain_core.messages import AIMessage, ToolMessage

from routing_graph import journal as j
from routing_graph.answers import stop
from routing_graph.assessment import SAID
from routing_graph.conversation import unheard
from routing_graph.nodes.hooks import ENDED, around_agent, run_hooks
from routing_graph.nodes.visit import Visit
from routing_graph.protocol.operations import OPERATIONS
from routing_graph.responses import stored
from routing_graph.steps import Finish, Screen
from routing_graph.views.view import view_of
from routing_graph.work import Desk


async def screen(visit: Visit, step: Screen | Finish) -> None:
    if isinstance(step, Screen):
        await _after_model(visit, step.desk)
    else:
        await around_agent(visit, "after_agent")
        visit.ledger.record([*unheard(visit.conversation, visit.ledger.seen), j.Finished()])


async def _after_model(visit: Visit, desk: Desk) -> None:
    """Hooks see the task calls, and as the text whatever may reach the user. Routing calls are not theirs to count."""
    ledger, rules = visit.ledger, visit.rules
    assert desk.proposed
    turn, fast = j.Turn(desk=desk.id, **desk.proposed.turn), ledger.request.route == "fast"
    routing = [dict(call) for call in turn.message["tool_calls"] if call["name"] in (*OPERATIONS, *rules.outputs)]
    speaker, keys = _speech(routing, ("reply", "question", *(SAID if fast else SAID[:1])))
    shown = AIMessage(
        "\n\n".join(speaker["args"][key] for key in keys) if speaker else turn.text,
        id=turn.message["id"] or turn.id,
        tool_calls=[call for call in turn.message["tool_calls"] if call not in routing],
        **desk.proposed.about,
    )
    view = view_of(ledger, rules, desk, visit.setup.models.window(desk.model)).messages
    hooked = await run_hooks(visit, visit.setup.hooked(desk.profile, "after_model"), "after_model", [*view, shown])

    # As in `create_agent`, the last AI message is the one that counts.
    final = next(message for message in reversed(hooked.messages) if isinstance(message, AIMessage))
    if final != shown and hooked.ending is None:
        if speaker:
            speaker["args"] = {k: v for k, v in speaker["args"].items() if k not in keys} | {keys[0]: final.text}
        text, kept = "" if speaker else final.text, routing if speaker or final.id == shown.id else []
        message, _ = stored(AIMessage(text, tool_calls=[*final.tool_calls, *kept]), ledger.call_ids)
        turn = replace(turn, message=message, text=text)
    blocked = {m.tool_call_id: m.text for m in hooked.added if isinstance(m, ToolMessage)}
    ledger.record([visit.gated(desk, replace(turn, problems=turn.problems | blocked), view)])

    answers = (fast or desk.id not in ledger.assignments) and not final.tool_calls and (speaker or not routing)
    if hooked.ending is None:
        ledger.record(j.Note(desk=desk.id, text=m.text) for m in hooked.added if m.type not in ("ai", "tool"))
    elif hooked.ending != ENDED or not answers:  # a bare jump to the end lets an answer stand
        ledger.record(stop(ledger, rules, hooked.ending))


def _speech(calls: list[j.Data], spoken: tuple[str, ...]) -> tuple[j.Data | None, list[str]]:
    """The first call that carries words for a person, and the arguments that hold them."""
    for call in calls:
        if keys := [key for key in spoken if call["name"] in OPERATIONS and isinstance(call["args"].get(key), str)]:
            return call, keys
    return None, []
