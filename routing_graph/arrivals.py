"""What follows from input: messages, a hold, a mode, a route or a mark."""

from collections.abc import Collection, Iterator, Mapping
from typing import Any

from routing_graph import journal as j
from routing_graph.facts import effects, progress, recap, standing
from routing_graph.journal import Event
from routing_graph.ledger import Ledger
from routing_graph.profiles import choose
from routing_graph.protocol.results import UNCERTAIN, result
from routing_graph.rules import Rules
from routing_graph.triage import ROUTES, triage
from routing_graph.views.framing import quote

CONTROLS = ("hold", "mode", "route", "mark")
MARKS = ("human-approved", "published", "deployed")


def controls_in(state: Mapping[str, Any]) -> dict[str, Any]:
    return {key: state[key] for key in CONTROLS if state.get(key)}


def check_controls(rules: Rules, controls: Mapping[str, Any]) -> None:
    choices = {"hold": (*rules.profiles, "release"), "mode": rules.modes, "route": (*ROUTES, "auto")}
    for key in choices.keys() & controls.keys():
        if controls[key] is not None:
            choose(key, controls[key], choices[key])
    if (mark := controls.get("mark")) is not None:
        if not isinstance(mark, dict):
            raise ValueError('A mark maps units to completion states, as in {"u1": "published"}.')
        for completion in mark.values():
            choose("completion state", completion, MARKS)


def check_mark(ledger: Ledger, mark: Mapping[str, str]) -> None:
    accepted = [unit.id for unit in ledger.units if unit.outcome == "accepted"]
    if others := [unit for unit in mark if unit not in accepted]:
        choices = ", ".join(accepted) or "none"
        raise ValueError(f"Only an accepted unit can be marked, not {others[0]!r}. Accepted: {choices}.")


def is_cut_short(ledger: Ledger, heard: Collection[j.Heard], controls: Mapping[str, Any]) -> bool:
    """Whether the input stops the work in progress. A new mode or a mark does not."""
    return bool(heard) or _hold(ledger, controls) != ledger.held


def interrupt(ledger: Ledger, rules: Rules, why: str, started: Collection[str] = ()) -> Iterator[Event]:
    """Answers every open call without running it, and pauses the workers."""
    if ledger.pause:
        yield j.Decided(desk=ledger.pause.desk)
    for desk in ledger.active:
        for call in list(desk.open):
            if call.id in started:
                yield result(ledger, rules, desk, call, "uncertain", UNCERTAIN, wrote=True)
            else:
                yield result(ledger, rules, desk, call, "skipped", f"Not run: {why}.")
    yield j.Interrupted()
    for work in ledger.unfinished:
        if work.phase != "idle":
            yield j.Moved(desk=work.id, to="paused", reason=why)
            yield j.Note(text=progress(work))


def forget(ledger: Ledger) -> Iterator[Event]:
    """Starts every view anew, and tells the coordinator what it still has to deal with."""
    yield j.Forgotten()
    lines = []
    for work in ledger.unit.assignments[-3:] if ledger.unit else ():
        lines += [recap(work), *effects(work.calls)]
    if ledger.pause and ledger.pause.kind == "question":
        lines.append(f"You had asked: {quote(ledger.pause.request['action_requests'][0]['description'], 2_000)}")
    if lines:
        yield j.Note(text="\n".join(["Earlier history has left your view. Recover any result by its ref.", *lines]))


def arrive(
    ledger: Ledger, rules: Rules, heard: Collection[j.Heard], controls: Mapping[str, Any], started: Collection[str]
) -> Iterator[Event]:
    was_held, held = ledger.held, _hold(ledger, controls)
    if is_cut_short(ledger, heard, controls) and (ledger.request.owed or ledger.pause or ledger.unit):
        yield from interrupt(ledger, rules, "the user stepped in first", started)
    if held != was_held:
        yield j.Held(profile=held)
    if was_held and not held:
        meanwhile = [
            f"The user held the {was_held}, and has released it. During the hold:",
            *effects(ledger.held_calls),
        ]
        yield j.Note(text="\n".join(meanwhile))
    if (mode := controls.get("mode")) and mode != rules.mode(ledger.mode):
        yield j.ModeSet(mode=mode)
        tools = "Task tools are yours to call." if mode == "helper" else "Task tools need act_bounded."
        yield j.Note(text=f"The mode is now {mode}. New work goes to: {', '.join(rules.workers_in(mode))}. {tools}")
    if mark := controls.get("mark"):
        check_mark(ledger, mark)
        yield from (j.Marked(unit=unit, completion=completion) for unit, completion in mark.items())
    yield from heard


def request(ledger: Ledger, rules: Rules, asked: str | None, threshold: float) -> Iterator[Event]:
    """Opens a request on its route."""
    if ledger.held:
        yield j.Requested(reason="The user holds a profile.")
    elif ledger.unit or ledger.interrupted or ledger.request.owed:
        yield j.Requested(reason="Earlier work is unfinished.")
        if ledger.unit:
            yield j.Note(text=standing(ledger, rules))
    else:
        yield _routed(ledger, rules, asked, threshold)


def _routed(ledger: Ledger, rules: Rules, asked: str | None, threshold: float) -> j.Requested:
    wanted = {asked} if asked and rules.triage.allow_lighter else {rules.route, asked or rules.route}
    fixed = [route for route in ROUTES if route in wanted]
    if "auto" not in wanted or "planned" in wanted:
        return j.Requested(route=fixed[-1], learn=rules.learns)
    # A follow-up may point past an aside, so the heaviest route so far is its floor.
    previous = max(ledger.routes, key=ROUTES.index, default=None)
    verdict = triage(ledger.said, threshold=threshold, scorer=rules.triage.scorer, previous=previous)
    route = max([verdict.route, *fixed], key=ROUTES.index)
    reason = verdict.reason if route == verdict.route else f"{route.capitalize()}, as asked."
    return j.Requested(route=route, score=verdict.score, reason=reason, effort=verdict.effort, learn=rules.learns)


def _hold(ledger: Ledger, controls: Mapping[str, Any]) -> j.Role | None:
    wanted = controls.get("hold") or ledger.held
    return None if wanted == "release" else wanted
