"""Runs a shell command with a time limit, bounded output and no secrets in its environment."""

import os
import selectors
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from routing_graph.workspace.errors import WorkspaceError
from routing_graph.workspace.git import LOCATION_VARIABLES
from routing_graph.workspace.hiding import secrets

MAX_COMMAND = 100_000
KEPT_HEAD, KEPT_TAIL = 10_000, 20_000
POLL_SECONDS = 0.05


@dataclass(frozen=True)
class Outcome:
    succeeded: bool
    text: str


def environment(hidden: Collection[str]) -> dict[str, str]:
    dropped = {*secrets(hidden), *LOCATION_VARIABLES}
    return {name: value for name, value in os.environ.items() if name not in dropped}


def execute(command: str, folder: Path, env: Mapping[str, str], timeout: float, stopped: Callable[[], bool]) -> Outcome:
    if os.name != "posix":
        raise WorkspaceError("Commands need Linux or macOS. On Windows, use WSL.")
    if len(os.fsencode(command)) > MAX_COMMAND:
        raise WorkspaceError(f"The command is over {MAX_COMMAND:,} bytes long. Write it to a file and run that.")
    supervisor = [sys.executable, "-I", "-S", str(Path(__file__).with_name("supervisor.py"))]
    output, deadline, cut_short = _Output(), time.monotonic() + timeout, ""
    # Leaving this block by any way, KeyboardInterrupt included, closes the supervisor's stdin.
    with (
        subprocess.Popen(
            [*supervisor, shutil.which("bash") or "/bin/sh", command],
            cwd=folder,
            env=env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process,
        selectors.DefaultSelector() as selector,
    ):
        assert process.stdin and process.stdout
        selector.register(process.stdout, selectors.EVENT_READ)
        while True:
            exited = process.poll() is not None
            if selector.select(POLL_SECONDS):
                if not output.add(os.read(process.stdout.fileno(), 1 << 16)):
                    break
            elif exited:  # a process that got away may hold the pipe open for ever
                break
            if cut_short and exited and time.monotonic() > deadline:
                break
            if not cut_short and (stopped() or time.monotonic() > deadline):
                cut_short = "Stopped before it finished." if stopped() else f"Timed out after {timeout:g} seconds."
                deadline = time.monotonic() + 1
                process.stdin.close()
    verdict = cut_short or (f"Exit status {process.returncode}." if process.returncode else "")
    text = "\n".join(filter(None, [output.text(), verdict]))
    return Outcome(not verdict, text or "Done, with no output.")


class _Output:
    """The start and the end of a stream of any length."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._total = 0

    def add(self, chunk: bytes) -> int:
        self._kept += chunk
        del self._kept[KEPT_HEAD:-KEPT_TAIL]
        self._total += len(chunk)
        return len(chunk)

    def text(self) -> str:
        lost = self._total - len(self._kept)
        gap = f"\n[{lost:,} bytes left out]\n".encode() if lost else b""
        whole = self._kept[:KEPT_HEAD] + gap + self._kept[KEPT_HEAD:]
        return whole.decode(errors="replace").replace("\0", "\ufffd").rstrip()
