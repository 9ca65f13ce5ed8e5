"""The fold over the journal. It records what happened and judges nothing."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from routing_graph import journal as j
from routing_graph.journal import COORDINATOR, HOLD, Data, Event, Events
from routing_graph.policy import RoutingRecord
from routing_graph.protocol.operations import ADVISOR, Contract, is_handoff
from routing_graph.steps import Step
from routing_graph.work import Assignment, Call, Desk, Evidence, Request, Unit


class Ledger:
    def __init__(self, journal: Sequence[Data] = ()) -> None:
        self.history: list[tuple[Event, str]] = []  # each event, with the audience of its desk at the time
        self.fresh: list[Data] = []
        self.seen: dict[str, str] = {}
        self.desks = {COORDINATOR: Desk(COORDINATOR, "coordinator")}
        self.units: list[Unit] = []
        self.assignments: dict[str, Assignment] = {}
        self.evidence: dict[str, Evidence] = {}
        self.call_ids: set[str] = set()
        self.shown: set[str] = set()  # refs in the coordinator's view
        self.writes = 0
        self.loose_writes: list[Evidence] = []  # the coordinator's, outside any unit, that no answer has accounted for
        self.deferred_writes: list[Evidence] = []  # the next unit inherits them
        self.size = 0  # characters of results
        self.request = Request(j.Requested(), "planned", "planned", owed=False, learned=True)
        self.said = ""  # by the user, since the last answer
        self.routes: set[j.Route] = set()  # those that the conversation has taken
        self.forgotten = 0  # where in the history views begin
        self.heard_before: dict[str, str] = {}
        self.answering_run: str | None = None
        self.mode: j.Mode | None = None
        self.held: j.Role | None = None
        self.held_calls: list[Evidence] = []
        self.interrupted = False  # a hold began while an answer was owed
        self.opened: j.Opened | None = None
        self.pause: j.Paused | None = None
        self.draft: j.Drafted | None = None
        self.last_spent: dict[str, j.Spent] = {}
        self.compactions: dict[str, tuple[j.Compacted, int]] = {}
        self.rewritten: dict[str, Data] = {}
        self.views: dict[Any, Any] = {}  # kept here so that they grow with the ledger
        self.settled: Step | None = None  # spares the edge that follows a node from deciding again
        self.replay(journal)

    @property
    def coordinator(self) -> Desk:
        return self.desks[COORDINATOR]

    @property
    def unit(self) -> Unit | None:
        return self.units[-1] if self.units and not self.units[-1].closed else None

    @property
    def unfinished(self) -> list[Assignment]:
        return [work for work in self.unit.assignments if work.unfinished] if self.unit else []

    @property
    def active(self) -> list[Desk]:
        """The desks that may have open calls."""
        if self.held:
            return [self.desks[HOLD]]
        return [self.coordinator, *(work.desk for work in self.unfinished)]

    def passed(self, check: str) -> bool:
        """Whether the check has passed since the last write."""
        checked, writes = self.request.checks.get(check, (None, -1))
        return bool(checked and checked.passed and writes == self.writes)

    def replay(self, journal: Sequence[Data]) -> None:
        for data in journal:
            self._apply(j.load(data))

    def record(self, events: Events) -> None:
        """Applies each event as it comes, so that a generator sees the effect of what it has yielded."""
        for event in events:
            # Times order events, so they only rise, whatever the clocks of the hosts that take turns.
            at = max(event.at, self.history[-1][0].at + 1e-6) if self.history else event.at
            self.fresh.append(j.dump(event, len(self.history)) | {"at": at})
            self.replay(self.fresh[-1:])
            if isinstance(event, j.Turn):
                self.desks[event.desk].just_taken = True

    def _apply(self, event: Event) -> None:
        if fold := getattr(self, f"_{type(event).__name__.lower()}", None):
            fold(event)
        self.settled = None
        self.history.append((event, self.desks[event.desk].audience))

    def _heard(self, event: j.Heard) -> None:
        again = self.heard_before.get(event.message) == event.digest
        if event.speaker == "human" and not again:
            self.said = f"{self.said}\n\n{event.text}".strip()
        elif event.speaker == "ai" and not again and event.message not in self.seen:
            self.said = ""
            self.routes.add("planned")  # how it came about is unknown
        self.seen[event.message] = event.digest

    def _resumed(self, event: j.Resumed) -> None:
        self.request.waited += event.at - self.history[-1][0].at

    def _forgotten(self, event: j.Forgotten) -> None:
        self.forgotten, self.heard_before = len(self.history), self.seen
        self.seen, self.views, self.compactions, self.last_spent, self.shown = {}, {}, {}, {}, set()

    def _requested(self, event: j.Requested) -> None:
        self.request = Request(event, event.route, event.route, self.said, learned=not event.learn)
        self.opened = None
        desk = self.desks[HOLD if self.held else COORDINATOR]
        desk.start_over()
        desk.record = None
        self.interrupted &= bool(self.held)

    def _rerouted(self, event: j.Rerouted) -> None:
        self.request.route = event.route
        self.request.escalated |= event.escalation
        if not event.escalation:
            self.request.chosen = event.route

    def _modeset(self, event: j.ModeSet) -> None:
        self.mode, self.opened = event.mode, None

    def _held(self, event: j.Held) -> None:
        if not self.held:
            self.interrupted, self.held_calls = self.request.owed, []
        self.held, self.opened = event.profile, None
        self.request.owed, self.request.learned = False, True
        if event.profile:
            self.desks[HOLD] = Desk(HOLD, event.profile)

    def _bound(self, event: j.Bound) -> None:
        desk = self.desks[event.desk]
        desk.binding, desk.record = event, RoutingRecord.model_validate(event.record)
        if event.cause != "fallback":
            desk.home = desk.record
        if event.cause == "escalation":
            desk.start_over()

    def _turn(self, event: j.Turn) -> None:
        desk = self.desks[event.desk]
        calls = [Call(call["id"], call["name"], call["args"]) for call in event.message.get("tool_calls", ())]
        self.call_ids.update(call.id for call in calls)
        desk.turn, desk.spoke, desk.proposed, desk.parked = event, not calls, None, False
        desk.open = sorted(calls, key=lambda call: is_handoff(call.name, call.args))
        desk.anchors = [event.checkpoint] if event.checkpoint else []
        desk.handoffs, desk.checks, desk.isolated, desk.just_taken = [], [], set(), False
        desk.turns += 1
        desk.refusals += 1  # until one of its calls is taken

    def _proposed(self, event: j.Proposed) -> None:
        self.desks[event.desk].proposed = event

    def _rewritten(self, event: j.Rewritten) -> None:
        self.rewritten.setdefault(self.desks[event.desk].audience, {}).update(event.contents)
        self.seen |= event.digests

    def _spent(self, event: j.Spent) -> None:
        self.request.usd += event.usd or event.guessed_usd
        self.request.unpriced |= event.usd is None
        self.request.tokens += event.input_tokens - event.cache_read_tokens + event.output_tokens
        self.last_spent[event.view] = event

    def _result(self, event: j.Result) -> None:
        desk, work = self.desks[event.desk], self.assignments.get(event.desk)
        call = next(call for call in desk.open if call.id == event.call)
        desk.open.remove(call)
        if event.status not in ("refused", "denied"):
            desk.refusals = 0
            desk.results[repeat := (call.fingerprint, hash(event.text))] += 1
            desk.repeats = max(desk.repeats, desk.results[repeat])
        if event.status == "denied":
            self.request.rejected.add(call.fingerprint)
        if event.handoff:
            desk.handoffs.append(call.args.get("operation", call.name))
        if work and call.name == ADVISOR and event.status == "ok":
            work.consultations += 1
        self.shown.update(event.shows)
        if event.ref:
            self._file(Evidence(event.ref, call, event, desk.profile, self.writes), work)

    def _file(self, evidence: Evidence, work: Assignment | None) -> None:
        result = evidence.result
        self.evidence[evidence.ref] = evidence
        self.size += len(result.text) + sum(len(block.get("base64", "")) for block in result.media)
        if work:
            work.calls.append(evidence)
        elif result.desk == HOLD:
            self.held_calls.append(evidence)
        else:
            self.shown.add(evidence.ref)
            if self.opened and result.name in self.opened.tools and result.status != "refused":
                self.opened = replace(self.opened, calls=self.opened.calls - 1) if self.opened.calls > 1 else None
        if result.wrote:
            self.writes += 1
            if self.unit or result.desk != HOLD:
                (self.unit.writes if self.unit else self.loose_writes).append(evidence)

    def _isolated(self, event: j.Isolated) -> None:
        self.desks[event.desk].isolated.add(event.call)

    def _parked(self, event: j.Parked) -> None:
        self.desks[event.desk].parked = True

    def _note(self, event: j.Note) -> None:
        if event.reminder:
            self.desks[event.desk].spoke = False
            self.desks[event.desk].reminders += 1

    def _assigned(self, event: j.Assigned) -> None:
        if not self.unit:
            self.units.append(Unit(event.unit, event, writes=self.deferred_writes + self.loose_writes))
            self.deferred_writes, self.loose_writes = [], []
        desk = self.desks[event.desk] = Desk(event.desk, event.worker)
        work = self.assignments[desk.id] = Assignment(event, Contract.model_validate(event.contract), desk)
        self.units[-1].assignments.append(work)
        self.request.assignments.append(work)
        self._take_up()

    def _take_up(self) -> None:
        unit = self.units[-1]
        self.request.units[unit.id] = unit
        self.opened, unit.suspended = None, False

    def _moved(self, event: j.Moved) -> None:
        work = self.assignments[event.desk]
        work.phase = "working" if event.to == "continued" else "idle"
        work.desk.spoke = False
        if event.to == "superseded":
            work.status = "superseded"
        if event.to == "continued":
            work.directions += [event.reason] if event.reason else []
            work.desk.refusals = work.desk.reminders = 0
            self._take_up()

    def _selected(self, event: j.Selected) -> None:
        self.assignments[event.desk].selected = event.refs

    def _reported(self, event: j.Reported) -> None:
        work = self.assignments[event.desk]
        work.saved, work.phase = event, "submitted" if event.ready else "undelivered"
        work.desk.spoke = False

    def _checked(self, event: j.Checked) -> None:
        self.desks[event.desk].checks.append(event)
        self.request.checks[event.name] = (event, self.writes)
        if work := self.assignments.get(event.desk):
            work.checks.append(event)

    def _bounced(self, event: j.Bounced) -> None:
        self.desks[event.desk].attempts += 1
        self.draft = None
        if work := self.assignments.get(event.desk):
            work.phase, work.saved = "working", None

    def _delivered(self, event: j.Delivered) -> None:
        work = self.assignments[event.assignment]
        work.status, work.phase, work.recovery, work.saved = "returned", "idle", None, None
        work.deliveries.append(event)
        self.shown.update(() if event.unseen else event.refs)

    def _recovery(self, event: j.Recovery) -> None:
        work = self.assignments[event.desk]
        work.recovery, work.phase = (event, "working") if event.question else (None, "idle")
        work.saved, work.selected = None, []
        work.desk.start_over()
        self._take_up()

    def _reassessed(self, event: j.Reassessed) -> None:
        self._take_up()

    def _opened(self, event: j.Opened) -> None:
        self.opened = event

    def _waived(self, event: j.Waived) -> None:
        self.request.waived[event.check] = self.writes

    def _closed(self, event: j.Closed) -> None:
        self._take_up()
        self.units[-1].closed, self.units[-1].completion = event, event.completion
        if event.outcome == "deferred":
            self.deferred_writes = self.units[-1].writes

    def _marked(self, event: j.Marked) -> None:
        next(unit for unit in self.units if unit.id == event.unit).completion = event.completion

    def _paused(self, event: j.Paused) -> None:
        self.pause = event

    def _decided(self, event: j.Decided) -> None:
        assert self.pause, "a decision follows a pause"
        pause, desk = self.pause, self.desks[self.pause.desk]
        self.pause = None
        decisions = dict(zip(pause.subjects, event.decisions, strict=False))
        self.request.decisions |= decisions
        self.answering_run = event.run
        if pause.kind == "approval" and decisions:
            desk.open = [_as_decided(call, decisions.get(call.id)) for call in desk.open]
            desk.anchors += [event.checkpoint] if event.checkpoint else []

    def _granted(self, event: j.Granted) -> None:
        self.request.extra_usd += event.usd or 0
        self.request.extra_tokens += event.tokens or 0

    def _compacted(self, event: j.Compacted) -> None:
        self.compactions[event.view] = (event, len(self.history))
        if event.desk == COORDINATOR:
            self.shown = set()

    def _drafted(self, event: j.Drafted) -> None:
        self.draft = event
        self.desks[event.desk].spoke = False

    def _answered(self, event: j.Answered) -> None:
        self.seen[event.message] = event.digest
        self.request.owed, self.request.answer, self.said = False, event, ""
        self.routes.add(self.request.route)
        if event.desk == COORDINATOR and event.by in ("coordinator", "tool"):
            self.request.loose_writes, self.loose_writes = self.loose_writes, []
        self.draft = self.opened = None

    def _interrupted(self, event: j.Interrupted) -> None:
        self.draft = self.opened = None
        for desk in self.active:
            desk.spoke, desk.proposed = False, None
        if self.unit and any(work.status == "returned" for work in self.unit.assignments):
            self.unit.suspended = True

    def _finished(self, event: j.Finished) -> None:
        self.request.finished = True

    def _learned(self, event: j.Learned) -> None:
        self.request.learned = True


def _as_decided(call: Call, decision: Data | None) -> Call:
    match decision:
        case {"type": "approve"}:
            return replace(call, approved=True)
        case {"type": "edit", "edited_action": {"name": name, "args": args}}:
            return Call(call.id, name, args, approved=True, edited=True)
    return call
