"""The prune command: deletes threads, with their content and lineage."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from langgraph.store.base import PutOp

from routing_graph.checkpointers import SQLSaver
from routing_graph.cli import terminal
from routing_graph.cli.database import THREADS, lock_file, records, require_thread
from routing_graph.cli.errors import CommandError
from routing_graph.workspace.errors import some


def prune(saver: SQLSaver, named: list[str], days: float | None, agreed: bool, dry_run: bool, as_json: bool) -> None:
    if bool(named) == (days is not None):
        raise CommandError("Name the threads to delete, or give --older-than DAYS, but not both.")
    for thread in named:
        require_thread(saver, thread)
    if days is not None:
        before = datetime.now(UTC) - timedelta(days)
        named = [each.thread_id for each in saver.list_threads(limit=None) if each.updated_at < before]
    own = records(saver, named)
    # A worktree holds work that is nowhere else.
    kept = [
        name for name, record in own.items() if record["worktree"] and Path(os.fsdecode(record["worktree"])).exists()
    ]
    doomed = sorted({*named} - {*kept})
    count = f"{len(doomed):,} thread{'s' * (len(doomed) != 1)}"
    if doomed and not dry_run:
        if not agreed and not terminal.confirm(f"Delete {count} and their record of spend?"):
            raise CommandError(f"Nothing was deleted. Pass --yes to delete {count}.")
        saver.prune(doomed, strategy="delete")
        saver.store.batch([PutOp(THREADS, thread, None) for thread in doomed if thread in own])
        for thread in own.keys() - kept:
            lock_file(thread).unlink(missing_ok=True)
    if as_json:
        terminal.print_json({"would_delete" if dry_run else "deleted": doomed, "kept": kept})
        return
    terminal.say(f"{'Would delete' if dry_run else 'Deleted'} {count}{': ' * bool(doomed)}{some(doomed, 10)}.")
    if kept:
        terminal.say(f"Kept, until you resume them with --apply or --discard, for their worktrees: {some(kept, 10)}.")
