"""One sitting with a thread: sends input, answers its pauses at the prompt, and says how it ended."""

import shlex
import sys
from contextlib import nullcontext, redirect_stdout
from typing import Any

from langgraph.types import Command

from routing_graph import journal as j
from routing_graph.checkpointers import PendingInterrupt
from routing_graph.cli import hearing, isolation, prompts, terminal
from routing_graph.cli.driver import drive
from routing_graph.cli.errors import CommandError, Exit, describe
from routing_graph.cli.hiding import without_passwords
from routing_graph.cli.progress import Progress
from routing_graph.cli.reports import print_bill, spend_line
from routing_graph.cli.thread import Thread
from routing_graph.ledger import Ledger
from routing_graph.metrics import Spend
from routing_graph.queries import costs
from routing_graph.workspace import ApplyConflict, WorkspaceError, Worktree
from routing_graph.workspace.errors import some

HELP = """\
/hold ROLE   work with the coordinator, executor or helper alone
/release     end the hold
/mode MODE   send new work to: executor, helper or both
/cost        what this thread has cost
/continue    go on after Ctrl-C or an error
/diff, /apply, /discard   show, take or drop the changes in the worktree
/quit        leave; the thread is kept"""


class Session:
    def __init__(self, thread: Thread, *, db: str | None = None, as_json: bool = False) -> None:
        """`db` is the URL that later commands must be given."""
        self.thread, self._db, self._json = thread, db, as_json
        self._stopped = False
        self._applied: list[str] = []

    @property
    def pause(self) -> PendingInterrupt | None:
        return next(iter(self.thread.saver.pending_interrupts(self.thread.id)), None)

    def hint(self, command: str = "resume") -> str:
        db = f" --db {shlex.quote(without_passwords(self._db))}" if self._db else ""
        return f"routing-graph {command} {self.thread.id}{db}"

    def send(self, text: str, **controls: str) -> None:
        text = hearing.words(text)
        self.thread.title = self.thread.title or terminal.brief(text, 80)
        self.advance({"messages": [("user", text)], **controls}, text)

    def decide(self, pause: PendingInterrupt, answer: j.Data) -> None:
        answer, said = hearing.answer(answer)
        with self.thread.claimed():
            if self.pause != pause:
                raise CommandError(f"That was answered elsewhere, so yours was not taken. To go on: {self.hint()}")
            self._run(Command(resume={pause.id: answer}), said)

    def advance(self, given: j.Data, said: str = "") -> None:
        with self.thread.claimed():
            self._run(given, said)

    def _run(self, given: Any, said: str = "") -> None:
        thread = self.thread
        thread.graph.check_input(given)  # type: ignore[attr-defined]
        isolation.prepare(thread, said)
        progress = Progress(thread.ledger())
        answers: list[str] = []

        def watch(event: j.Event) -> None:
            progress(event)
            if isinstance(event, j.Answered):
                answers.append(event.text)

        try:
            with terminal.err.status("Working. Ctrl-C pauses.") if terminal.interactive() else nullcontext():
                self._stopped = not drive(thread, given, watch)
        except Exception as error:
            raise CommandError(f"The run failed. {describe(error)} To go on: {self.hint()}") from error
        for answer in () if self._json else answers:
            terminal.say(answer)
        self._settle()

    def _settle(self) -> None:
        try:
            self._applied += isolation.settle(self.thread)
        except ApplyConflict as conflict:
            terminal.note(str(conflict), "red")

    def attend(self) -> None:
        """Asks about each pause in turn, while a person is there to answer."""
        while terminal.interactive() and not self._stopped and (pause := self.pause) and pause.value["kind"] != "hold":
            try:
                self.decide(pause, prompts.answer(pause.value))
            except prompts.SlashCommand as typed:
                self.command(str(typed))
            except (KeyboardInterrupt, EOFError):
                terminal.note("")
                return

    def command(self, line: str) -> None:
        aside = redirect_stdout(sys.stderr if self._json else sys.stdout)  # JSON has standard output to itself
        try:
            match line.split():
                case ["/hold", *role] if len(role) < 2:
                    self.advance({"hold": role[0] if role else "coordinator"})
                case ["/release"]:
                    self.advance({"hold": "release"})
                case ["/mode", mode]:
                    self.advance({"mode": mode})
                case ["/cost"]:
                    with aside:
                        print_bill(costs(self.thread.saver.engine, thread=self.thread.id))
                case ["/continue"]:
                    self.go_on()
                case ["/diff" | "/apply" | "/discard" as action]:
                    with aside:
                        self.on_worktree(action[1:])
                case ["/quit" | "/exit"]:
                    raise SystemExit(self.report())
                case _:
                    terminal.note(HELP)
        except (ValueError, WorkspaceError) as error:
            terminal.note(describe(error), "red")

    def go_on(self) -> None:
        self._stopped = False
        with self.thread.claimed():
            self.thread.save()
            if not self.pause and self.thread.graph.get_state(self.thread.address).next:
                self._run(None)
            else:
                self._settle()

    def on_worktree(self, action: str, *, as_json: bool = False) -> None:
        if action == "diff":
            self.thread.refresh()
            patch = isolation.diff(self.thread)
            terminal.print_json({"diff": patch}) if as_json else terminal.say(patch or "Nothing has changed.")
            return
        with self.thread.claimed():
            if action == "apply":
                self._applied += isolation.apply(self.thread)
            else:
                isolation.discard(self.thread)
                terminal.note("The worktree is discarded.")

    def report(self) -> Exit:
        """Says where the thread stands and what its latest request has cost."""
        self.thread.refresh()
        thread, pause, ledger = self.thread, self.pause, self.thread.ledger()
        request, answer = ledger.request, ledger.request.answer
        if not ledger.history:
            return Exit.STOPPED if self._stopped else Exit.DONE
        events = _latest(ledger)
        spend = Spend.of([event for event in events if isinstance(event, j.Spent)])
        kept = thread.worktree if thread.worktree and thread.worktree.exists() else None
        unapplied = bool(kept and not request.owed and isolation.diff(thread))
        failed = answer and (answer.by == "runtime" or (answer.note and answer.completion == "candidate"))
        status = Exit.UNACCEPTED if failed or unapplied else Exit.DONE
        if pause or request.owed:
            status = Exit.PAUSED if pause else Exit.STOPPED
        if self._json:
            terminal.print_json(
                {
                    "thread": thread.id,
                    "status": status.name.lower(),
                    "answer": answer and answer.text,
                    "completion": answer and answer.completion,
                    "route": request.route,
                    "spend": spend,
                    "changed": _changed(events),
                    "applied": self._applied,
                    "worktree": kept and Worktree(kept).root,
                    "pause": pause and pause.value,
                    "resume": self.hint(),
                }
            )
        # What came before `since` was applied or discarded with a worktree.
        if not thread.worktree and (changed := _changed(_latest(ledger, thread.since))):
            terminal.note(f"Changed: {some(changed, 20)}.")
        state = f"{answer.completion}; " if answer and not request.owed else ""
        total = Spend.of([event for event, _ in ledger.history if isinstance(event, j.Spent)])
        in_all = f" for this request. In all: {spend_line(total)}" if total.calls > spend.calls else ""
        terminal.note(f"Thread {thread.id}: {state}{spend_line(spend)}{in_all}", "dim")
        if kept:
            terminal.note(f"The worktree is kept in {Worktree(kept).root}", "yellow")
        if kept and not request.owed:
            terminal.note(f"Add --diff, --apply or --discard to: {self.hint()}")
        if pause:
            self._explain(pause.value)
        elif request.owed:
            terminal.note(f"Paused. To go on: {self.hint()}", "yellow")
        return status

    def _explain(self, pause: j.Data) -> None:
        if pause["kind"] == "hold":
            terminal.note(f'Held. To go on: {self.hint()} "a message", or with --hold release', "yellow")
            return
        for action in () if terminal.interactive() else pause["action_requests"]:
            prompts.show(pause, action)
        how = '"your answer"' if pause["kind"] == "question" else "--approve (or --reject)"
        terminal.note(f"Paused. To go on: {self.hint()} {how}", "yellow")


def _latest(ledger: Ledger, since: int = 0) -> list[j.Event]:
    """The events of the latest request."""
    return [event for event, _ in ledger.history[since:] if event.at >= ledger.request.began.at]


def _changed(events: list[j.Event]) -> list[str]:
    return sorted({path for event in events if isinstance(event, j.Result) for path in event.paths})
