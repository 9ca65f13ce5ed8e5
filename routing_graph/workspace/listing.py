"""Which files a folder holds, leaving out what git ignores."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from routing_graph.workspace.git import Git

# Outside git nothing says what is generated, so the usual folders are left out by name.
GENERATED = {".git", ".venv", "node_modules", "__pycache__", ".mypy_cache", ".pytest_cache", ".ruff_cache", ".tox"}


def files_in(folder: Path) -> list[str]:
    """Files and links, sorted and relative to the folder. Links are never followed."""
    git = Git(folder)
    names = [] if git.prefix() is None else git.names("ls-files", "--cached", "--others", "--exclude-standard")
    # Inside a submodule that is not checked out, git lists only the folder itself.
    if names == ["./"] or (not names and git.prefix() is None):
        return sorted(_walk(folder))
    return sorted(set(expand(folder, names)))


def expand(folder: Path, names: Iterable[str]) -> Iterator[str]:
    """Git's names as files that exist: it lists deleted files, and a repository within a repository as one name."""
    for name in names:
        path = f"{folder}/{name}"
        if os.path.isfile(path) or os.path.islink(path):  # noqa: PTH113, PTH114 (pathlib triples the time)
            yield name
        elif Path(path).is_dir():
            yield from (f"{name.rstrip('/')}/{inner}" for inner in files_in(Path(path)))


def _walk(folder: Path) -> Iterator[str]:
    for parent, folders, files in os.walk(folder):
        folders[:] = [name for name in folders if name not in GENERATED]
        links = [name for name in folders if Path(parent, name).is_symlink()]
        prefix = "".join(f"{part}/" for part in Path(parent).relative_to(folder).parts)
        yield from (prefix + name for name in (*files, *links) if name != ".git")
