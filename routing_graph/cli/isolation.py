"""When a thread works in a scratch worktree, and when that work reaches the user's files."""

import re
from contextlib import suppress
from pathlib import PurePath

from routing_graph import journal as j
from routing_graph.cli import terminal
from routing_graph.cli.database import data_folder
from routing_graph.cli.errors import CommandError
from routing_graph.cli.thread import Thread
from routing_graph.ledger import Ledger
from routing_graph.triage import triage
from routing_graph.workspace import WorkspaceError, Worktree
from routing_graph.workspace.errors import some
from routing_graph.workspace.git import Git

_CACHE = re.compile(r"__pycache__|\.(\w+_)?cache|\.hypothesis|\.coverage")


def prepare(thread: Thread, said: str, *, attended: bool = True) -> None:
    """Before any work: moves the thread to a worktree if these words or earlier ones call for it, and saves it."""
    risky = thread.risky or triage(said).risky
    if not thread.worktree and (risky if thread.config.isolate is None else thread.config.isolate):
        _isolate(thread, attended)
    thread.risky = risky
    thread.save()


def _isolate(thread: Thread, attended: bool) -> None:
    if not thread.config.isolate and Git(thread.folder).prefix() is None:
        cause = "This request looks risky, and only a git repository can be isolated."
        if not (attended and terminal.confirm(f"{cause} Work in your own files?")):
            raise CommandError(f"{cause} Run 'git init', or pass --no-isolate on the command line.")
        thread.config = thread.config.changed(isolate=False)
        return
    worktree = Worktree.create(thread.folder, data_folder() / "worktrees")
    try:
        for program in (command.split()[0] for command in thread.config.checks.values()):
            if "/" in program and (thread.folder / program).exists() and not (worktree.root / program).exists():
                raise CommandError(f"A worktree lacks the git-ignored {program}. Give the check its full path.")
        thread.move(worktree.path)
    except BaseException:
        worktree.discard()
        raise
    why = "" if thread.config.isolate else "This work looks risky. "
    terminal.note(f"{why}Working in a scratch worktree; your files change only once the work is accepted.", "yellow")


def settle(thread: Thread) -> list[str]:
    """Applies the worktree once all of its changes are accepted, and gives their paths. Other work is kept."""
    if not thread.worktree:
        return []
    ledger = thread.ledger()
    if ledger.request.owed or ledger.held or ledger.unit:
        return []
    return apply(thread) if _all_accepted(ledger, thread.since) or not _worktree(thread).diff() else []


def apply(thread: Thread) -> list[str]:
    worktree = _worktree(thread)
    if paths := worktree.apply():
        terminal.note(f"Applied to your files: {some(paths, 20)}.", "green")
    left = worktree.left_out()
    if kept := [name for name in left if not any(map(_CACHE.fullmatch, PurePath(name).parts))]:
        thread.move(worktree.path)
        terminal.note(f"Not applied, because git ignores them: {some(kept, 20)}.", "yellow")
    elif not thread.ledger().request.owed:  # unfinished work stays isolated
        discard(thread)
    return paths


def discard(thread: Thread) -> None:
    if thread.worktree and not thread.worktree.exists():  # deleted by hand
        thread.move(None)
        return
    worktree = _worktree(thread)
    with suppress(WorkspaceError):  # its repository may be gone
        if left := worktree.left_out():
            terminal.note(f"Git-ignored files that go with the worktree: {some(left, 20)}.", "dim")
    worktree.discard()
    thread.move(None)


def diff(thread: Thread) -> str:
    return _worktree(thread).diff()


def _worktree(thread: Thread) -> Worktree:
    if not thread.worktree:
        raise WorkspaceError("This thread has no worktree: any changes are in your own files. See them with git diff.")
    return Worktree(thread.worktree)


def _all_accepted(ledger: Ledger, since: int) -> bool:
    """Accepting one unit does not accept what a cancelled unit or a manual hold left in the same files."""
    accepted = {each.ref for unit in ledger.units if unit.outcome == "accepted" for each in unit.writes}
    if ledger.request.answer and ledger.request.answer.completion != "candidate":
        accepted |= {each.ref for each in ledger.request.loose_writes}
    results = (event for event, _ in ledger.history[since:] if isinstance(event, j.Result))
    return all(each.ref in accepted for each in results if each.wrote and each.artifact != {"changed_paths": []})
