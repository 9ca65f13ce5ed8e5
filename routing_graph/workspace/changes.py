"""Finds what a command changed, by comparing a snapshot taken before it with the folder after it."""

import os
from dataclasses import dataclass
from pathlib import Path

from routing_graph.workspace.git import Git
from routing_graph.workspace.listing import expand, files_in

Stamp = tuple[int, ...] | None


@dataclass(frozen=True)
class Snapshot:
    """In a repository only the uncommitted files are stamped: `head` stands for all the others."""

    root: Path
    prefix: str | None
    head: str | None
    stamps: dict[str, Stamp]

    @classmethod
    def take(cls, root: Path) -> "Snapshot":
        git = Git(root)
        if (prefix := git.prefix()) is None:
            return cls(root, None, None, {name: _stamp(root, name) for name in files_in(root)})
        names = [name.removeprefix(prefix) for name in uncommitted(git, ".")]
        return cls(root, prefix, git.head(), {name: _stamp(root, name) for name in _with_nested(root, names)})

    def changed(self) -> list[str]:
        """The paths written, made or deleted since, relative to the root."""
        if self.prefix is None:  # also when the command made the folder a repository
            suspects = set(files_in(self.root))
        else:
            now = Snapshot.take(self.root)
            suspects = {*now.stamps, *self._committed(now.head)}
        restamped = {name for name, stamp in self.stamps.items() if _stamp(self.root, name) != stamp}
        return sorted(restamped | (suspects - self.stamps.keys()))

    def _committed(self, head: str | None) -> list[str]:
        if head in (self.head, None):
            return []
        git = Git(self.root)
        before = self.head or git.line("hash-object", "-t", "tree", "--stdin")
        return git.names("diff-tree", "-r", "--name-only", "--relative", before, "HEAD")


def uncommitted(git: Git, *within: str) -> list[str]:
    """Modified, staged, deleted and untracked paths, relative to the top of the repository."""
    entries = git.names("status", "--porcelain", "--no-renames", "--untracked-files=all", "--", *within)
    return [entry[3:] for entry in entries]


def _with_nested(root: Path, names: list[str]) -> set[str]:
    """Status names a changed submodule, or a repository within the repository, but not its files."""
    found: set[str] = set()
    for name in names:
        if (root / name / ".git").exists() and not (root / name).is_symlink():
            found |= {f"{name.rstrip('/')}/{inner}" for inner in Snapshot.take(root / name).stamps}
        else:
            found |= set(expand(root, [name])) or {name}
    return found


def _stamp(root: Path, name: str) -> Stamp:
    try:
        status = os.lstat(f"{root}/{name}")
    except OSError:
        return None
    return status.st_mtime_ns, status.st_ctime_ns, status.st_size, status.st_ino, status.st_mode
