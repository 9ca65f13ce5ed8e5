"""Starts a view anew when it nears its model's limit. The summary comes from the journal, so it costs nothing."""

from collections.abc import Iterator

from routing_graph import journal as j
from routing_graph.facts import call_line, effects, standing
from routing_graph.ledger import Ledger
from routing_graph.protocol.operations import ASK, REQUEST
from routing_graph.rules import Rules
from routing_graph.views.framing import clip, data, escape, fields, runtime, tokens
from routing_graph.views.view import View
from routing_graph.work import Desk

FULL, REQUEST_SHARE, SHORTEST_RESULT = 0.8, 0.6, 200
NOTICE = "Earlier history was compacted. Every result can still be cited or read by its ref."


def is_full(view: View, ledger: Ledger, overhead: int) -> bool:
    if view.window is None or not (view.turns or view.compaction is None):
        return False
    last = ledger.last_spent.get(view.key)
    # The provider's own count corrects our estimate, and includes the system text, the tools and any reasoning.
    measured = last and last.input_tokens and not (view.compaction and view.compaction.at > last.at)
    unseen = last.input_tokens - last.estimate if last and measured else overhead
    return view.tokens + unseen > FULL * view.window


def compacted(ledger: Ledger, rules: Rules, desk: Desk, view: View, window: int, overhead: int) -> View:
    """The user's request comes first. Of the room left, the latest turns take a third, and the summary another."""
    free = max(int(FULL * window) - overhead, window // 10)
    request = ledger.request.text if view.converses else ""
    request = clip(request, int(len(request) * REQUEST_SHARE * free / tokens(request)), REQUEST)
    room = (free - tokens(request)) // 3

    def starting_at(since: int, limit: int) -> View:
        parts = [runtime(NOTICE)]
        if view.converses:
            parts += _conversation(ledger, since, request, room * 3 // 2)
        parts += _state(ledger, rules, desk, since, room * 3 // 2)
        summary = "\n".join(parts)
        event = j.Compacted(desk=desk.id, view=view.key, summary=summary, since=since, window=window, clip=limit)
        fresh = View(rules, ledger, desk, view.stated_window, (event, len(ledger.history)))
        fresh.grow(ledger)
        return fresh

    # The model has not seen the results of its latest turn, so these are cut shorter before they are left out.
    fitting = [at for at, before in view.turns if view.tokens - before <= room]
    limit = min(view.limit, window // 2)
    for since in fitting[:1] or [at for at, _ in view.turns[-1:]]:
        while limit >= SHORTEST_RESULT:
            if (fresh := starting_at(since, limit)).tokens <= 0.9 * free:
                return fresh
            limit //= 2
    return starting_at(len(ledger.history), limit)


def _conversation(ledger: Ledger, since: int, request: str, room: int) -> list[str]:
    said, asked = [], False  # each with whether the user said it
    for event, _ in ledger.history[ledger.forgotten : since]:
        match event:
            case j.Heard(speaker="human") if event.text.strip() and event.text.strip() in ledger.request.text:
                asked = True
            case j.Heard(speaker="human" | "system"):
                said.append((True, escape(clip(event.text, room * 2 // 3))))
            case j.Result(status="answered") if event.name == ASK:
                said.append((True, escape(clip(event.text, room // 4))))
            case j.Heard() | j.Answered():
                said.append((False, data("an earlier answer", clip(event.text, room // 8))))
    return [*_latest(said, room), *([runtime("The current request:"), escape(request)] if asked else [])]


def _latest(said: list[tuple[bool, str]], room: int) -> list[str]:
    """As much as fits. The user's words come before answers, and their last and first before the others."""
    users = [index for index, (by_user, _) in enumerate(said) if by_user]
    order = dict.fromkeys([*users[-1:], *users[:1], *reversed(users), *reversed(range(len(said)))])
    kept = {}
    for index in order:
        if room > 200:
            kept[index] = clip(said[index][1], room) if said[index][0] else said[index][1]
            room -= len(kept[index])
    dropped = [runtime(f"{len(said) - len(kept)} earlier messages did not fit.")] if len(kept) < len(said) else []
    return dropped + [kept[index] for index in sorted(kept)]


def _state(ledger: Ledger, rules: Rules, desk: Desk, since: int, room: int) -> Iterator[str]:
    work = ledger.assignments.get(desk.id)
    known = ledger.history[ledger.forgotten :]
    past = [
        event
        for event, audience in known[: since - ledger.forgotten]
        if (audience, event.desk) == (desk.audience, desk.id)
    ]
    notes = [event for event in past if isinstance(event, j.Note)]
    if work:
        # Public notes are the contract and the coordinator's directions. The last note may be a failed check.
        yield from (runtime(clip(note.text, room)) for note in notes if note.public or note is notes[-1])
    else:
        yield runtime(standing(ledger, rules))
        for assignment in ledger.unit.assignments[-3:] if ledger.unit else ():
            yield data(f"the contract of {assignment.id}", clip(fields(assignment.assigned.contract), room // 8))
            for delivery in assignment.deliveries[-1:]:
                yield runtime(f"{clip(delivery.facts, room // 8)}\nIts evidence has left your view: recover it by ref.")
                yield data(f"the report on {assignment.id}", clip(fields(delivery.report), room // 6))
    calls = [ledger.evidence[e.ref] for e, _ in known if isinstance(e, j.Result) and e.ref and e.desk == desk.id]
    if calls:
        selected = f"\nSelected as evidence: {', '.join(work.selected)}." if work and work.selected else ""
        yield runtime("\n".join(effects(calls)) + selected)
        yield data("the list of your calls", clip("\n".join(map(call_line, calls)), room // 2))
    if thought := next((event.text for event in reversed(past) if isinstance(event, j.Turn) and event.text), ""):
        yield data("your last words before the turns below", clip(thought, room // 8))
