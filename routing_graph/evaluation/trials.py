"""Runs each task under each configuration. Results are kept in the database, so a second run goes on from there."""

import hashlib
import shutil
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from langgraph.store.base import GetOp, Item, PutOp
from langgraph.types import Command

from routing_graph.checkpointers import SQLSaver
from routing_graph.checks import CheckResult
from routing_graph.cli import prompts
from routing_graph.cli.driver import drive
from routing_graph.cli.hiding import without_keys
from routing_graph.cli.thread import Thread
from routing_graph.evaluation.configurations import Configuration
from routing_graph.evaluation.summary import Result
from routing_graph.evaluation.tasks import Task
from routing_graph.profiles import Limits
from routing_graph.queries import costs
from routing_graph.responses import is_overflow

TRIALS = ("routing-graph", "cli", "trials")


class OutOfBudget(Exception):
    """The evaluation's budget ran out. The trial in hand says nothing about its models, so it has no result."""


@dataclass(frozen=True)
class Trial:
    task: Task
    configuration: Configuration

    @property
    def key(self) -> str:
        """A changed task or setting is a new trial."""
        parts = (self.task.model_dump_json(), self.configuration.name, self.configuration.config.model_dump_json())
        return hashlib.sha256("\0".join(parts).encode()).hexdigest()


class Evaluation:
    def __init__(self, saver: SQLSaver, tasks: Sequence[Task], compared: Sequence[Configuration]) -> None:
        # Task by task, so that a budget that runs out leaves the configurations with the same tasks.
        trials = (Trial(task, configuration) for task in tasks for configuration in compared)
        self.saver, self.trials = saver, {trial.key: trial for trial in trials}
        stored = saver.store.batch([GetOp(TRIALS, key) for key in self.trials])
        self._kept: dict[str, dict[str, Any]] = {item.key: item.value for item in stored if isinstance(item, Item)}
        self.spent = sum(map(self._cost, self._kept.values()))

    @property
    def results(self) -> list[Result]:
        return [Result(**result) for key in self.trials if (result := self._kept.get(key, {}).get("result"))]

    def forget(self) -> None:
        self.saver.store.batch([PutOp(TRIALS, key, None) for key in self._kept])
        self._kept, self.spent = {}, 0

    def run(self, budget: float) -> Iterator[Result]:
        """Raises `OutOfBudget`, or `KeyboardInterrupt`. The budget covers earlier runs, and trials that were cut."""
        for key, trial in self.trials.items():
            if self._kept.get(key, {}).get("result"):
                continue
            if self.spent >= budget:
                raise OutOfBudget
            wasted = self._cost(self._kept[key]) if key in self._kept else 0
            with _fresh_copy(trial.task.workspace) as folder:
                own = Limits(**trial.configuration.config.limits).usd or budget
                thread = self._thread(trial, folder, float(min(own, budget - self.spent)))
                self._keep(key, wasted=wasted, thread=thread.id)  # before any money is spent
                try:
                    with thread.claimed():
                        result = _attempt(trial, thread, cut_by_budget=thread.config.limits["usd"] < own)
                finally:
                    self.spent += self._cost(self._kept[key]) - wasted
            self._keep(key, wasted=wasted, result=asdict(result))
            yield result

    def require_prices(self) -> None:
        """Builds each configuration's graph, so that none fails after the others have spent money."""
        for trial in {trial.configuration.name: trial for trial in self.trials.values()}.values():
            self._thread(trial, trial.task.workspace, 1.0).graph  # noqa: B018

    def _thread(self, trial: Trial, folder: Path, usd: float) -> Thread:
        config = trial.configuration.config
        config = config.changed(checks={"check": trial.task.check}, limits=config.limits | {"usd": usd})
        return Thread(
            self.saver, folder, config, is_copy=True, title=f"eval {trial.task.id}, {trial.configuration.name}"
        )

    def _keep(self, key: str, **record: Any) -> None:
        self.saver.store.put(TRIALS, key, record)
        self._kept[key] = record

    def _cost(self, record: dict[str, Any]) -> float:
        result = record.get("result")
        usd = result["known_usd"] if result else costs(self.saver.engine, thread=record["thread"]).spend.known_usd
        return float(record["wasted"] + usd)


def _attempt(trial: Trial, thread: Thread, *, cut_by_budget: bool) -> Result:
    thread.graph  # noqa: B018 (building it is not the models' time)
    thread.save()
    began, cut = time.monotonic(), False
    given: Any = {"messages": [("user", without_keys(trial.task.task))]}
    given |= {"hold": "coordinator"} if trial.configuration.alone else {}
    try:
        while given:
            if not drive(thread, given):
                raise KeyboardInterrupt
            given = None
            for pause in thread.saver.pending_interrupts(thread.id):
                kind = pause.value["kind"]
                cut |= kind == "budget" and cut_by_budget and thread.ledger().request.usd >= thread.config.limits["usd"]
                answer = {"hold": "release"} if kind == "hold" else prompts.unattended(pause.value)
                given = Command(resume={pause.id: answer})
    except Exception as error:
        if not is_overflow(error):  # an outage is not the model's failure
            raise
    if cut:
        raise OutOfBudget
    seconds, spend = time.monotonic() - began, costs(thread.saver.engine, thread=thread.id).spend
    _restore(trial.task, thread.folder)
    checked = thread.workspace.check("check", trial.task.check).run()
    assert isinstance(checked, CheckResult)
    name, escalated = trial.configuration.name, thread.ledger().request.escalated
    return Result(trial.task.id, name, thread.id, checked.passed, escalated, spend.usd, spend.known_usd, seconds)


@contextmanager
def _fresh_copy(workspace: Path) -> Iterator[Path]:
    def left_out(folder: str, names: list[str]) -> list[str]:
        """A `.git` file points at the original repository, and a socket or pipe cannot be copied."""
        paths = (path for name in names if not (path := Path(folder, name)).is_symlink() and not path.is_dir())
        return [path.name for path in paths if path.name == ".git" or not path.is_file()] + [
            name for name in names if Path(folder, name) == scratch
        ]

    with TemporaryDirectory(prefix="routing-graph-eval-") as made:
        scratch = Path(made).resolve()
        yield shutil.copytree(workspace, scratch / (workspace.name or "root"), symlinks=True, ignore=left_out)


def _restore(task: Task, folder: Path) -> None:
    """New files go too, since an added conftest.py passes a check as surely as an edited test."""
    for copy in _protected(task, folder):
        if _is_inside(copy, folder):
            copy.unlink()
    for original in _protected(task, task.workspace):
        if _is_inside(copy := folder / original.relative_to(task.workspace), folder):
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(original, copy, follow_symlinks=original.is_file())


def _protected(task: Task, folder: Path) -> set[Path]:
    matches = [match for pattern in task.protected for match in folder.glob(pattern)]
    paths = (path for match in matches for path in (match, *(() if match.is_symlink() else match.rglob("*"))))
    return {path for path in paths if path.is_file() or path.is_symlink()}


def _is_inside(path: Path, folder: Path) -> bool:
    """A link may lead out of the copy."""
    return path.parent.resolve().is_relative_to(folder)
