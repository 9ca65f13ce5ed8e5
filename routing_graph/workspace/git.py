"""Calls git on the workspace's own behalf."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from routing_graph.workspace.errors import WorkspaceError

# Set inside a git hook, these would aim every command at the hook's repository and index.
LOCATION_VARIABLES = {"GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_OBJECT_DIRECTORY"}


@dataclass(frozen=True)
class Git:
    """Git as run in `folder`, on the repository that it finds there or on `git_dir`."""

    folder: Path
    git_dir: Path | None = None

    def __call__(self, *arguments: str | Path, stdin: bytes = b"", stdout: BinaryIO | None = None) -> bytes:
        env = {name: value for name, value in os.environ.items() if name not in LOCATION_VARIABLES}
        if self.git_dir:
            env |= {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.folder)}
        # Without --no-optional-locks even `git status` rewrites the user's index.
        options = ["--no-optional-locks", "-c", f"core.hooksPath={os.devnull}", "-c", "core.fsmonitor=false"]
        try:
            done = subprocess.run(
                ["git", "-C", self.folder, *options, *arguments],
                input=stdin,
                env=env,
                stdout=stdout or subprocess.PIPE,
                stderr=subprocess.PIPE,
                start_new_session=True,  # Ctrl-C is the caller's to handle
            )
        except FileNotFoundError:
            raise WorkspaceError("git is not installed, or not on PATH. Install it.") from None
        if done.returncode:
            cause = " ".join(done.stderr.decode(errors="replace").split())
            raise WorkspaceError(f"git {arguments[0]} failed in {self.folder}: {cause}")
        return done.stdout

    def line(self, *arguments: str | Path) -> str:
        return os.fsdecode(self(*arguments)).removesuffix("\n")

    def maybe(self, *arguments: str) -> str | None:
        """For questions that git answers with "no" by failing."""
        try:
            return self.line(*arguments)
        except WorkspaceError:
            return None

    def names(self, command: str, *arguments: str) -> list[str]:
        return os.fsdecode(self(command, "-z", *arguments)).split("\0")[:-1]

    def save_blob(self, blob: str, path: Path) -> None:
        with path.open("wb") as file:
            self("cat-file", "blob", blob, stdout=file)

    def head(self) -> str | None:
        return self.maybe("rev-parse", "--verify", "--quiet", "HEAD")

    def prefix(self) -> str | None:
        """The folder's path inside its repository. None if it is in none, or in one that ignores it."""
        inside, _, prefix = (self.maybe("rev-parse", "--is-inside-work-tree", "--show-prefix") or "").partition("\n")
        if inside != "true" or (prefix and self.maybe("check-ignore", "--quiet", ".") is not None):
            return None
        return prefix
