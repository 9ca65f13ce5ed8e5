"""The commands that run a thread: run, chat, resume and demo."""

import os
import sys
from pathlib import Path
from tempfile import mkdtemp

from routing_graph.checkpointers import SQLSaver
from routing_graph.cli import prompts, terminal
from routing_graph.cli.database import data_folder, open_saver
from routing_graph.cli.errors import CommandError, Exit, describe
from routing_graph.cli.hearing import MAX_MESSAGE
from routing_graph.cli.options import DB_VARIABLE, Flags
from routing_graph.cli.reports import print_bill
from routing_graph.cli.session import Session
from routing_graph.cli.settings import configure, folder_of, overlay
from routing_graph.cli.thread import Thread
from routing_graph.config import PRESETS, Config, is_installed, keyed_provider
from routing_graph.queries import costs
from routing_graph.workspace import WorkspaceError


def run(flags: Flags, task: str, db: str | None, as_json: bool) -> Exit:
    text = sys.stdin.read(MAX_MESSAGE + 1) if task == "-" else task
    session = Session(_new_thread(flags, db), db=_needed(db), as_json=as_json)
    with session.thread.saver:
        session.send(text)
        session.attend()
        return session.report()


def chat(flags: Flags, thread_id: str | None, db: str | None) -> Exit:
    thread = _stored_thread(open_saver(db), thread_id, flags) if thread_id else _new_thread(flags, db)
    session = Session(thread, db=_needed(db))
    with thread.saver:
        thread.graph  # noqa: B018 (a missing key is reported before anything is typed)
        terminal.note(f"Thread {thread.id} in {thread.folder}. /help lists the commands.", "dim")
        line = "/continue" if thread_id else ""
        while True:
            try:
                if line:
                    session.command(line) if prompts.is_slash_command(line) else session.send(line)
                    session.attend()
            except (CommandError, WorkspaceError) as error:
                if not terminal.interactive():
                    raise
                terminal.note(describe(error).replace(session.hint(), "/continue"), "red")
            ledger = thread.ledger()
            if ledger.request.owed and not terminal.interactive():
                return session.report()
            if ledger.request.owed and line:
                terminal.note("Paused. Type /continue to go on, or a message to change course.", "yellow")
            elif thread.worktree and line and not ledger.held and not prompts.is_slash_command(line):
                terminal.note("The worktree is kept: /diff, /apply or /discard.", "yellow")
            try:
                line = terminal.ask(f"{ledger.held or ''}> ", fresh=False)
            except (KeyboardInterrupt, EOFError):
                terminal.note("")
                return session.report()


def resume(
    flags: Flags,
    thread_id: str,
    message: str | None,
    action: str | None,
    hold: str | None,
    db: str | None,
    as_json: bool,
) -> Exit:
    with open_saver(db) as saver:
        session = Session(_stored_thread(saver, thread_id, flags), db=_needed(db), as_json=as_json)
        pause = session.pause
        kind = pause.value["kind"] if pause else None
        if action in ("diff", "apply", "discard"):
            session.on_worktree(action, as_json=as_json)
            if as_json and action != "diff":
                session.report()
            return Exit.DONE
        if action:
            if not pause or kind == "hold" or (kind == "question" and action == "approve"):
                waits = "an answer in words" if kind == "question" else "no decision"
                raise CommandError(f'The thread waits for {waits}. Send a message: {session.hint()} "your words"')
            for each in pause.value["action_requests"]:
                terminal.note(f"You {action}: {terminal.brief(each['args'].get('command') or each['description'])}")
            session.decide(pause, prompts.for_all(pause.value, type=action, message=message))
        elif hold:
            session.send(message, hold=hold) if message else session.advance({"hold": hold})
        elif message is not None and pause and kind == "question":
            session.decide(pause, {"decisions": [prompts.reply(pause.value["action_requests"][0], message)]})
        elif message is not None:
            session.send(message)
        elif pause and kind == "budget" and flags.budget:
            session.decide(pause, prompts.nothing_more(pause.value))
        else:
            session.go_on()
        session.attend()
        return session.report()


def demo(db: str | None, scripted: bool, as_json: bool) -> Exit:
    from routing_graph import demo as project

    provider = None if scripted else keyed_provider()
    why = "" if scripted else "No API key is set. "
    if provider and not is_installed(provider):
        why = f"To use your key, run: pip install 'routing-graph[{PRESETS[provider].extra}]'. "
        provider = None
    stand_ins = {} if provider else project.scripted_models()
    config = Config.model_validate(
        {
            "profiles": {role: f"{model.provider}:{model.model}" for role, model in stand_ins.items()},
            "checks": {"tests": project.CHECK},
            "limits": {"usd": project.BUDGET},
        }
    )
    # Scripted dollars stay out of the database that `cost` sums.
    db = db or f"sqlite:///{data_folder() / 'demo.db'}"
    with open_saver(db, create=True) as saver:
        folder = Path(mkdtemp(prefix="routing-graph-demo-"))
        project.copy_project(folder)
        thread = Thread(saver, folder, overlay(config, Flags()).with_models(), stand_ins=stand_ins)
        if provider:
            terminal.note(f"Using your {provider} key. The run stops once it has spent ${project.BUDGET:.2f}.", "bold")
        else:
            terminal.note(f"{why}The models are scripted, and nothing is spent.", "bold")
            terminal.note("The tools and the check are real. The bill prices the scripted tokens as real models'.")
        terminal.note(f"{project.TASK} ({folder})\n")
        session = Session(thread, db=db, as_json=as_json)
        session.send(project.TASK)
        session.attend()
        while not terminal.interactive() and (pause := session.pause):
            session.decide(pause, prompts.unattended(pause.value))
        if not as_json:
            terminal.say("")
            print_bill(costs(saver.engine, thread=thread.id))
            terminal.say("")
        status = session.report()
        terminal.note(f"To see the lineage: {session.hint('show')}", "dim")
        return status


def _new_thread(flags: Flags, db: str | None) -> Thread:
    folder = folder_of(flags)
    config = configure(flags, folder).with_models()
    config.require_providers()
    return Thread(open_saver(db, create=True), folder, config)


def _stored_thread(saver: SQLSaver, thread_id: str, flags: Flags) -> Thread:
    """The thread's own settings, unless options change them."""
    thread = Thread.load(saver, thread_id)
    config = configure(flags, thread.folder) if flags.config else overlay(thread.config, flags)
    folder = folder_of(flags) if flags.folder else thread.folder
    if thread.worktree and (folder != thread.folder or flags.isolate is False):
        raise CommandError(
            f"The thread has a worktree of {thread.folder}, which it cannot leave. "
            "First resume it with --apply or --discard, and without --no-isolate or --folder."
        )
    thread.folder, thread.config = folder, config.with_models()
    return thread


def _needed(db: str | None) -> str | None:
    return None if db == os.environ.get(DB_VARIABLE) else db
