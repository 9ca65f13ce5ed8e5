"""A thread of the command line, with all that another process needs to carry it on."""

import json
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from secrets import token_hex
from typing import Any, Self

from filelock import FileLock, Timeout
from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig
from langgraph.graph.state import CompiledStateGraph

from routing_graph import stored
from routing_graph.checkpointers import SQLSaver
from routing_graph.checks import CheckResult
from routing_graph.cli import hiding
from routing_graph.cli.database import THREADS, lock_file, require_thread
from routing_graph.cli.errors import CommandError
from routing_graph.config import Config, TriageSection
from routing_graph.ledger import Ledger
from routing_graph.profiles import Limits
from routing_graph.workspace import Workspace, Worktree

Graph = CompiledStateGraph[Any, Any, Any, Any]


@dataclass
class Thread:
    saver: SQLSaver
    folder: Path
    config: Config
    id: str = field(default_factory=lambda: token_hex(6))
    title: str = ""
    risky: bool = False  # for good, since "yes, do it" does not look risky
    worktree: Path | None = None
    since: int = 0  # how many events the journal had when the worktree last held nothing unapplied
    is_copy: bool = False  # the folder is itself a scratch copy
    stand_ins: Mapping[str, BaseChatModel] = field(default_factory=dict)

    @classmethod
    def load(cls, saver: SQLSaver, id: str) -> Self:
        require_thread(saver, id)
        if not (item := saver.store.get(THREADS, id)):
            raise CommandError(
                f"The thread {id} belongs to another application. Resume it there, or with review --graph."
            )
        config = Config.model_validate(item.value["config"])
        hiding.protect(config.key_names())
        thread = cls(saver, Path(os.fsdecode(item.value["folder"])), config, id, item.value["title"])
        thread.refresh()
        return thread

    def refresh(self) -> None:
        """Another process, such as the review page, may have made or applied the thread's worktree meanwhile."""
        if item := self.saver.store.get(THREADS, self.id):
            self.risky, self.since = item.value["risky"], item.value["since"]
            self._enter(item.value["worktree"] and Path(os.fsdecode(item.value["worktree"])))

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Keeps this user's other processes out. The saver would let one take over from a command that still runs."""
        try:
            lock = FileLock(lock_file(self.id)).acquire(blocking=False)
        except Timeout:
            raise CommandError("Another process is running this thread, so nothing was done. Let it finish.") from None
        with lock:
            self.refresh()
            yield

    def save(self) -> None:
        config = self.config.model_dump(exclude_defaults=True)
        if hiding.without_keys(text := json.dumps(config)) != text:
            raise CommandError("The settings hold a key or password, and are stored with the thread. Use a variable.")
        paths = {"folder": bytes(self.folder), "worktree": self.worktree and bytes(self.worktree)}
        kept = {"title": self.title, "config": config, "risky": self.risky, "since": self.since}
        self.saver.store.put(THREADS, self.id, kept | paths)

    def move(self, worktree: Path | None) -> None:
        """Work goes on in the worktree, or in the user's own folder."""
        self._enter(worktree)
        self.since = len(self.ledger().history)
        self.save()

    def _enter(self, worktree: Path | None) -> None:
        for name in ("workspace", "graph") if worktree != self.worktree else ():
            vars(self).pop(name, None)
        self.worktree = worktree

    @property
    def address(self) -> RunnableConfig:
        return stored.config_of(self.id)

    def ledger(self) -> Ledger:
        return Ledger(stored.journal(self.saver, self.id))

    @cached_property
    def workspace(self) -> Workspace:
        if not self.folder.is_dir():
            raise CommandError(f"The thread works in {self.folder}, which is gone. Put it back, or start a new run.")
        if self.worktree and not self.worktree.exists():
            raise CommandError("The thread's worktree is gone. To go on without its changes, resume with --discard.")
        shell, root = self.config.shell, Worktree(self.worktree).root if self.worktree else self.folder
        env = {name: os.environ[name] for name in shell.pass_env if name in os.environ}
        env |= _python_path(root) if self.worktree or self.is_copy else {}
        return Workspace(root, timeout=shell.timeout, env=env, hide_env=hiding.protected)

    @cached_property
    def graph(self) -> Graph:
        from routing_graph.templates import create_coding_agent

        config = self.config
        if not self.stand_ins:
            config.require_providers()
        self._require_check_programs()
        profiles: dict[str, Any] = {
            role: replace(section.build(), model=self.stand_ins.get(role, section.model))
            for role, section in config.profiles.items()
        }
        try:
            return create_coding_agent(
                workspace=self.workspace,
                checks=config.checks,
                allow=config.shell.allow,
                ask=config.shell.ask,
                system_prompt=config.system_prompt,
                limits=Limits(**config.limits),
                route=config.route,
                triage=None if config.triage == TriageSection() else config.triage.build(),
                policy=config.policy(),
                checkpointer=self.saver,
                **profiles,
            )
        except ValueError as error:
            cause, _, fix = str(error).partition(" Give Profile(price=")
            if not fix:
                raise
            cause = cause.replace("Limits(usd=)", "A budget in dollars")
            raise CommandError(f"{cause} Give its profile a price in routing.yaml.") from None

    def _require_check_programs(self) -> None:
        """The models would be paid to repair a check that cannot pass. A path may name what they are yet to write."""
        for program in (command.split()[0] for command in self.config.checks.values()):
            if re.fullmatch(r"\w[\w.-]*", program) and not shutil.which(program):
                builtin = self.workspace.check("builtin", f"command -v {program}").run()
                if not (isinstance(builtin, CheckResult) and builtin.passed):
                    raise CommandError(f"The check's {program} is not on PATH. Install it, or give its full path.")


def _python_path(copy: Path) -> dict[str, str]:
    """An editable install points at the original, so a check would pass or fail on code that the run never touched."""
    if not any((copy / name).is_file() for name in ("pyproject.toml", "setup.py")):
        return {}
    code = copy / "src" if (copy / "src").is_dir() else copy
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(code), os.environ.get("PYTHONPATH")]))}
