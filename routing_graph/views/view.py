"""A profile's view of the journal. It only ever grows, so each request extends the one before."""

import json
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, HumanMessage, ToolMessage

from routing_graph import journal as j
from routing_graph.ledger import Ledger
from routing_graph.protocol.operations import ASK
from routing_graph.rules import Rules
from routing_graph.views.framing import clip, data, escape, fields, quote, runtime, tokens
from routing_graph.work import Desk, Evidence

MEDIA_TOKENS = 1_500


class View:
    def __init__(
        self, rules: Rules, ledger: Ledger, desk: Desk, window: int | None, compaction: tuple[j.Compacted | None, int]
    ) -> None:
        profile, scope = desk.audience.split("/")
        work = ledger.assignments.get(desk.id)
        self.key, self.audience, self.projection = desk.view, desk.audience, rules.projection
        self.converses = rules.converses(desk, work)
        self.overhears = scope == "held" or (scope == "shared" and (profile != "coordinator" or not rules.projection))
        self.compaction, self.compacted_at = compaction
        self.window = self.compaction.window if self.compaction else window
        self.stated_window, self._result_chars = window, rules.limits.result_chars
        self.messages: list[AnyMessage] = []
        self.tokens = 0
        self.shared_tokens = 0  # those that another profile was sent too
        self.turns: list[tuple[int, int]] = []  # where each own turn is in the history, and the tokens before it
        self.previous = 0  # the number of messages in the previous request
        self._open: set[str] = set()
        self._waiting: list[AnyMessage] = []
        self._position = self.compaction.since if self.compaction else ledger.forgotten
        self._rewritten = ledger.rewritten.setdefault(self.audience, {})
        self._event, self._count = self.compaction.id if self.compaction else "", 0
        if self.compaction:
            self._say(self.compaction.summary)

    @property
    def limit(self) -> int:
        """The characters shown of one result: at most about a seventh of the window."""
        if self.compaction and self._position < self.compacted_at:
            return self.compaction.clip
        return min(self._result_chars, (self.window or 10**9) // 2)

    def grow(self, ledger: Ledger) -> None:
        for event, audience in ledger.history[self._position :]:
            self._event, self._count = event.id, 0
            if isinstance(event, j.Requested) and self._position >= self.compacted_at:
                self.window = self.stated_window  # an overflow error narrows it for one request only
            if audience == self.audience:
                self._own(ledger, event)
            elif self.overhears:
                self._overheard(ledger, event, audience.partition("/")[0])
            if self.converses:
                self._conversation(event, own=audience == self.audience)
            self._position += 1

    def _conversation(self, event: j.Event, own: bool) -> None:
        shared = not self.audience.startswith("coordinator")
        match event:
            case j.Heard(speaker="human" | "system"):
                self._say(escape(event.text) if event.text.strip() else "(no text)", event.media, shared, event.message)
            case j.Heard():
                self._say(data(f"an earlier {event.speaker} message", event.text), event.media, shared)
            case j.Answered() if not own or event.by not in self.audience:
                self._say(data(f"the {event.by}'s answer to the user", event.text), shared=True)

    def _own(self, ledger: Ledger, event: j.Event) -> None:
        match event:
            case j.Turn():
                self._turn(event)
            case j.Result() if event.call in self._open:
                self._result(ledger, event)
            case j.Rewritten():
                self.messages = [self._as_rewritten(message) for message in self.messages]
            case j.Note():
                self._say(runtime(event.text))
                if event.leads and len(self.messages) > 1 and self.messages[-2].id in ledger.seen:
                    self.messages[-2:] = self.messages[:-3:-1]  # guardrails look for the request in the last message
            case j.Delivered(unseen=False):
                self._delivery(ledger, event)

    def _overheard(self, ledger: Ledger, event: j.Event, author: str) -> None:
        match event:
            case j.Turn() if event.text.strip() and event.message.get("tool_calls"):
                self._say(data(f"the {author}", event.text), shared=True)
            case j.Result(ref=str(ref)):
                self._say(self._quoted(ledger.evidence[ref]), event.media, shared=True)
            case j.Result(status="answered") if event.name == ASK:
                self._say(escape(event.text), shared=True)
            case j.Note(public=True):
                self._say(data(f"the runtime, to the {author}", event.text), shared=True)
            case j.Delivered(unseen=False):
                self._say(data(f"the report on {event.assignment}", fields(event.report)), shared=True)

    def _turn(self, turn: j.Turn) -> None:
        calls = turn.message.get("tool_calls", [])
        if not calls and not turn.text.strip():
            return
        untouched = turn.view == self.key and self._position >= self.compacted_at
        message = turn.message if untouched else {"content": turn.text.strip(), "tool_calls": calls}
        self.previous = len(self.messages)
        self.turns.append((self._position, self.tokens))
        self.messages.append(self._as_rewritten(AIMessage(**message | {"id": message.get("id") or turn.id})))
        self.tokens += tokens(turn.text + json.dumps(calls, ensure_ascii=False))
        self._open = {call["id"] for call in calls}

    def _result(self, ledger: Ledger, result: j.Result) -> None:
        text = escape(clip(result.text, self.limit, result.ref) if result.ref else result.text) or "(no output)"
        shown = [ledger.evidence[ref] for ref in result.shows]
        text = "\n".join([f"[{result.ref}] {text}" if result.ref else text, *map(self._quoted, shown)])
        self.messages.append(
            self._as_rewritten(
                ToolMessage(
                    self._content(text, result.media),
                    id=result.id,
                    tool_call_id=result.call,
                    name=result.name,
                    status="success" if result.status in ("ok", "answered") else "error",
                )
            )
        )
        self._open.remove(result.call)
        if not self._open:
            self.messages += self._waiting
            self._waiting = []
        for evidence in shown:
            if evidence.result.media:  # some providers take no image in a tool result
                self._say(runtime(f"Attached to {evidence.ref}:"), evidence.result.media)

    def _delivery(self, ledger: Ledger, event: j.Delivered) -> None:
        worker = ledger.assignments[event.assignment].desk.profile
        report = data(f"the {worker}'s report", clip(fields(event.report), self.limit))
        self._say(f"{runtime(event.facts)}\n{report}", shared=True)
        for evidence in (ledger.evidence[ref] for ref in event.refs if self.projection or self.compaction):
            self._say(self._quoted(evidence), evidence.result.media, shared=True)

    def _quoted(self, evidence: Evidence) -> str:
        call, result = evidence.call, evidence.result
        head = f"[{evidence.ref}] {call.name} {quote(call.args, self.limit // 4)}"
        status = "" if result.status == "ok" else f", {result.status}"
        return data(f"the {evidence.profile}'s call{status}", f"{head}\n{clip(result.text, self.limit, evidence.ref)}")

    def _say(self, text: str, media: list[j.Data] | None = None, shared: bool = False, id: str = "") -> None:
        before, self._count = self.tokens, self._count + 1
        message = HumanMessage(self._content(text, media or []), id=id or f"{self._event}.{self._count}")
        (self._waiting if self._open else self.messages).append(self._as_rewritten(message))
        self.shared_tokens += (self.tokens - before) * shared

    def _as_rewritten(self, message: AnyMessage) -> AnyMessage:
        content = self._rewritten.get(message.id or "")
        return message if content is None else message.model_copy(update={"content": content})

    def _content(self, text: str, media: list[j.Data]) -> Any:
        self.tokens += tokens(text) + MEDIA_TOKENS * len(media)
        return [{"type": "text", "text": text}, *media] if media else text


def view_of(ledger: Ledger, rules: Rules, desk: Desk, window: int | None) -> View:
    key = (desk.view, rules.projection, rules.limits.result_chars, window)
    view: View | None = ledger.views.get(key)
    compaction = ledger.compactions.get(desk.view, (None, 0))
    if view is None or view.compaction is not compaction[0]:
        view = ledger.views[key] = View(rules, ledger, desk, window, compaction)
    view.grow(ledger)
    return view
