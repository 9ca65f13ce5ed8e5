"""The user's data folder, and the database that threads are kept in."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from langchain_core.runnables import RunnableConfig
from langgraph.store.base import GetOp, Item
from platformdirs import user_data_path

from routing_graph.checkpointers import SQLSaver
from routing_graph.cli.errors import CommandError, describe
from routing_graph.cli.hiding import protect

THREADS = ("routing-graph", "cli", "threads")  # the store's namespace for what the command line keeps of each


class Saver(SQLSaver):
    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        """LangGraph stores a step's error, and a provider's error may quote the key."""
        kept = [(name, CommandError(describe(it)) if isinstance(it, Exception) else it) for name, it in writes]
        super().put_writes(config, kept, task_id, task_path)


def data_folder() -> Path:
    folder = user_data_path("routing-graph", appauthor=False)
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def lock_file(thread: str) -> Path:
    return data_folder() / "locks" / thread


def open_saver(url: str | None, *, create: bool = False) -> SQLSaver:
    """Without `create`, a mistyped SQLite path is an error, and not a new, empty database."""
    if not url:
        return Saver(sa.URL.create("sqlite", database=str(data_folder() / "runs.db")))
    with suppress(sa.exc.ArgumentError, ValueError):  # the saver says what is wrong with it
        parsed = sa.make_url(url.strip())
        if password := parsed.password or next(iter(parsed.normalized_query.get("password", ())), None):
            os.environ["ROUTING_GRAPH_DB_PASSWORD"] = password  # where the tools look for what to hide
            protect(["ROUTING_GRAPH_DB_PASSWORD"])
        is_file = parsed.get_backend_name() == "sqlite" and not parsed.host and "uri" not in parsed.query
        if is_file and not create and not Path(parsed.database or "").expanduser().is_file():
            raise CommandError(f"There is no database at {parsed.database or url}. Check --db.")
    return Saver(url)


def require_thread(saver: SQLSaver, thread: str) -> None:
    if not saver.get_tuple({"configurable": {"thread_id": thread}}):
        raise CommandError(f"There is no thread {thread!r} in this database. List them with: routing-graph threads")


def records(saver: SQLSaver, threads: Sequence[str]) -> dict[str, dict[str, Any]]:
    """What the command line keeps of those threads that are its own."""
    found = saver.store.batch([GetOp(THREADS, thread) for thread in threads])
    return {item.key: item.value for item in found if isinstance(item, Item)}


def titles(saver: SQLSaver, threads: Sequence[str]) -> dict[str, str]:
    return {thread: record["title"] for thread, record in records(saver, threads).items()}
