"""The tools that a model gets for one folder. Their docstrings are what the model reads."""

import asyncio
import threading
from collections.abc import Callable, Collection, Mapping
from functools import wraps
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, InjectedToolCallId, StructuredTool, ToolException
from pydantic import PositiveInt

from routing_graph.checks import Check, CheckResult
from routing_graph.effects import declare, read_only
from routing_graph.workspace import editing, reading, shell
from routing_graph.workspace.changes import Snapshot
from routing_graph.workspace.errors import WorkspaceError
from routing_graph.workspace.files import confine, load, save
from routing_graph.workspace.guard import Guard
from routing_graph.workspace.hiding import masked, masks_in

# ValueError covers a NUL in a path or command, and text that cannot be encoded.
_FAILURES = (WorkspaceError, OSError, ValueError)


class Workspace:
    """File tools confined to `root`, and a shell that starts there. The shell is not a sandbox.

    Commands inherit the environment without its secrets and the names in `hide_env`, plus `env`.
    """

    def __init__(
        self,
        root: str | PathLike[str] = ".",
        *,
        timeout: float = 300,
        env: Mapping[str, str] | None = None,
        hide_env: Collection[str] = (),
    ) -> None:
        self.root = Path(root).expanduser().resolve()
        if not self.root.is_dir():
            raise WorkspaceError(f"{root} is not a folder. Give the folder to work in.")
        self._timeout, self._env, self._hidden = timeout, dict(env or {}), frozenset(hide_env)
        self._guard = Guard(self.root)
        self._editing = threading.Lock()  # calls in one response run side by side
        self._stops = 0

        def by_path(function: Callable[..., str]) -> BaseTool:
            return declare(_tool(function, self._shown), paths=["path"], root=self.root)

        self.read_tools = [read_only(by_path(f)) for f in (self._list_files, self._search, self._read_file)]
        run = declare(_tool(self._run, self._shown, self._arun), root=self.root)
        self.tools = [*self.read_tools, by_path(self._write_file), by_path(self._edit_file), run]

    def check(self, name: str, command: str, *, timeout: float = 600, cost: float = 0) -> Check:
        """A check that passes when the command exits with status 0."""

        def run() -> CheckResult:
            outcome, _ = self._execute(command, timeout, threading.Event())
            return CheckResult(outcome.succeeded, self._shown(outcome.text))

        return Check(name, run, cost)

    def stop(self) -> None:
        """Ends the commands and checks that are running now. Safe in any thread, and in a signal handler."""
        self._stops += 1

    def _list_files(self, path: str = ".", glob: str = "") -> str:
        """List the files under a folder, without git-ignored ones. glob filters them, as in "*.py"."""
        return reading.listing(self.root, path, glob)

    def _search(self, pattern: str, path: str = ".", glob: str = "") -> str:
        """Find lines matching a regular expression, as file:line:text. Start with (?i) to ignore case."""
        return reading.search(self.root, pattern, path, glob)

    def _read_file(self, path: str, start_line: PositiveInt = 1, max_lines: PositiveInt = 1000) -> str:
        """Read a text file. Paths are relative to the workspace root."""
        return reading.read(self.root, path, start_line, max_lines)

    def _write_file(self, path: str, content: str) -> str:
        """Create a file, or replace all of its content. To change part of a file, use edit_file."""
        file = confine(self.root, path)
        with self._editing:
            existed = file.exists()
            self._save(file, editing.rewritten(load(file, path) if existed else b"", content), path)
        return f"{'Replaced' if existed else 'Created'} {path}."

    def _edit_file(self, path: str, old_text: str, new_text: str, replace_all: bool = False) -> str:
        """Replace old_text in a file. It must match exactly, and only once unless replace_all is set."""
        file = confine(self.root, path)
        with self._editing:
            data, count = editing.edited(load(file, path), old_text, new_text, replace_all)
            self._save(file, data, path)
        return f"Edited {path} in {count} place{'s' * (count > 1)}."

    def _run(self, command: str, tool_call_id: Annotated[str, InjectedToolCallId]) -> ToolMessage:
        """Run a shell command in the workspace root. Each call is a new shell with no input and a time limit;
        background processes end with it."""
        return self._answer(command, tool_call_id, threading.Event())

    async def _arun(self, command: str, tool_call_id: str) -> ToolMessage:
        # Cancelling a task does not stop its thread, so the command is told separately.
        cancelled = threading.Event()
        try:
            return await asyncio.to_thread(self._answer, command, tool_call_id, cancelled)
        finally:
            cancelled.set()

    def _answer(self, command: str, call_id: str, cancelled: threading.Event) -> ToolMessage:
        """Builds the message itself, since LangChain drops the artifact of a tool that raises."""
        try:
            self._guard.check(command)
            outcome, changed = self._execute(command, self._timeout, cancelled)
        except _FAILURES as error:
            outcome, changed = shell.Outcome(False, str(error)), []
        return ToolMessage(
            self._shown(outcome.text),
            tool_call_id=call_id,
            name="run",
            status="success" if outcome.succeeded else "error",
            artifact=None if changed is None else {"changed_paths": [_printable(path) for path in changed]},
        )

    def _execute(
        self, command: str, timeout: float, cancelled: threading.Event
    ) -> tuple[shell.Outcome, list[str] | None]:
        stops = self._stops
        before = Snapshot.take(self.root)
        env = shell.environment(self._hidden) | self._env
        outcome = shell.execute(command, self.root, env, timeout, lambda: cancelled.is_set() or self._stops != stops)
        try:
            changed = before.changed()
        except _FAILURES:  # the command broke the repository: what it changed is unknown, which is not "nothing"
            return outcome, None
        self._guard.wrote(changed)
        return outcome, changed

    def _save(self, file: Path, data: bytes, shown: str) -> None:
        if masks := masks_in(data.decode(errors="replace"), self._hidden):
            raise WorkspaceError(f"{masks[0]} stands for a secret, which writing it would lose. Edit around it.")
        save(file, data, shown)
        self._guard.wrote([file.relative_to(self.root).as_posix()])

    def _shown(self, text: str) -> str:
        return _printable(masked(text, self._hidden))


def _tool(
    method: Callable[..., Any], shown: Callable[[str], str], coroutine: Callable[..., Any] | None = None
) -> BaseTool:
    @wraps(method)
    def answering(*arguments: Any, **keywords: Any) -> Any:
        try:
            result = method(*arguments, **keywords)
        except _FAILURES as error:
            raise ToolException(shown(str(error))) from error
        return shown(result) if isinstance(result, str) else result

    return StructuredTool.from_function(
        answering,
        coroutine,
        name=method.__name__.removeprefix("_"),
        description=" ".join(str(method.__doc__).split()),
        handle_tool_error=True,
        handle_validation_error=_bad_arguments,
    )


def _bad_arguments(error: Any) -> str:
    problems = (f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}" for problem in error.errors())
    return f"Bad arguments. {'; '.join(problems)}."


def _printable(text: str) -> str:
    """A file name that is not UTF-8 holds surrogates, which no provider or database accepts."""
    return text.encode(errors="backslashreplace").decode()
