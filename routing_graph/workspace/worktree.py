"""A scratch git worktree in which a run works, so that the user's files change only once the work is accepted.

Its folder holds the worktree and a private git store. The store records the files byte for byte as they were at
the start, which tells the run's changes from the user's whatever the run commits, and adds nothing to their history.
"""

import json
import os
import shutil
from contextlib import ExitStack, suppress
from os import PathLike
from pathlib import Path
from tempfile import mkdtemp
from typing import Self

from routing_graph.workspace.errors import ApplyConflict, WorkspaceError
from routing_graph.workspace.git import Git
from routing_graph.workspace.listing import expand, files_in
from routing_graph.workspace.merging import ABSENT, Change, Version, merge_into

STATE = "routing-graph-worktree.json"
BASELINE = "refs/baseline"


class Worktree:
    """`Worktree.create(...)` makes one. `Worktree(path)` reopens it, in any process, from its `path` or `root`."""

    def __init__(self, path: str | PathLike[str]) -> None:
        given = Path(path).resolve()
        self.path = next((folder for folder in (given, *given.parents) if (folder / STATE).is_file()), given)
        missing = WorkspaceError(f"There is no worktree at {path}. It may have been discarded: start a new run.")
        try:
            state = json.loads((self.path / STATE).read_bytes())
        except (OSError, ValueError):
            raise missing from None
        self._repository = Path(state["repository"])
        self._top = self.path / "files" / self._repository.name
        self._store = Git(self._top, self.path / "store")
        self.root: Path = self._top / state["prefix"]
        self.source: Path = self._repository / state["prefix"]
        if given not in (self.path, self.root):
            raise missing

    @classmethod
    def create(cls, root: str | PathLike[str], folder: str | PathLike[str]) -> Self:
        """Copies the repository that holds `root`, as it is now, to a new place under `folder`."""
        source = Git(Path(root).expanduser().resolve())
        try:
            repository = Path(source.line("rev-parse", "--show-toplevel")).resolve()
        except WorkspaceError as error:
            raise WorkspaceError(
                f"Isolation needs a git repository: run 'git init' in {root}, or work without isolation. ({error})"
            ) from None
        if (prefix := source.prefix()) is None:
            raise WorkspaceError(f"Git ignores {root}. Run 'git init' there, or work without isolation.")
        try:
            with ExitStack() as undo:
                (parent := Path(folder).expanduser()).mkdir(parents=True, exist_ok=True)
                home = Path(mkdtemp(prefix="worktree-", dir=parent))
                (home / ".gitignore").write_text("*\n")  # the folder may be inside the repository
                (home / STATE).write_text(json.dumps({"repository": str(repository), "prefix": prefix}))
                worktree = cls(home)
                undo.callback(worktree.discard)
                worktree._populate()
                undo.pop_all()
        except OSError as error:
            raise WorkspaceError(
                f"Could not make a worktree under {folder}: {error}. Check access and space."
            ) from None
        return worktree

    def diff(self) -> str:
        """The run's changes that are not applied yet, as a patch for reading. Binary files are only named."""
        return self._store("diff-tree", "-p", "-M", BASELINE, self._record()).decode(errors="replace")

    def apply(self) -> list[str]:
        """Merges the run's changes into the user's files, and returns their paths from the top of the repository."""
        tree = self._record()
        fields = self._store.names("diff-tree", "-r", "--no-renames", BASELINE, tree)
        changes = [_change(summary, path) for summary, path in zip(fields[::2], fields[1::2], strict=True)]
        kept = f"Nothing was applied, and the run's work is kept in {self.root}."
        try:
            merge_into(self._repository, changes, self._store)
        except ApplyConflict as conflict:
            raise ApplyConflict(f"{conflict} {kept} Make the two agree, then apply again.", conflict.paths) from None
        except OSError as error:
            raise WorkspaceError(f"{error}. {kept} Fix that, then apply again.") from None
        self._store("update-ref", BASELINE, tree)
        return [change.path for change in changes]

    def left_out(self) -> list[str]:
        """The git-ignored files and folders that the run made. `apply` skips them, and `discard` deletes them."""
        self._record()
        return self._store.names("ls-files", "--others", "--ignored", "--exclude-standard", "--directory")

    def discard(self) -> None:
        """Deletes the worktree with whatever was not applied. Safe to repeat."""
        for parent, folders, _ in os.walk(self.path):  # build tools leave read-only folders
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(0o700)
        with suppress(FileNotFoundError):
            shutil.rmtree(self._top)
        # Not `worktree prune`, which would also forget the user's worktrees on unmounted drives.
        Git(self._repository).maybe("worktree", "remove", "--force", str(self._top))
        with suppress(FileNotFoundError):
            shutil.rmtree(self.path)

    def _populate(self) -> None:
        user = Git(self._repository)
        names = files_in(self._repository)
        user("worktree", "add", "--detach", "--no-checkout", self._top, user.head() or _empty_commit(user))
        # Copied, not checked out: git's filters and line-ending rules would change the bytes.
        for name in names:
            (self._top / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(self._repository / name, self._top / name, follow_symlinks=False)
        self.root.mkdir(parents=True, exist_ok=True)
        Git(self._top)("reset", "--quiet")

        store = self.path / "store"
        hashing = user.line("rev-parse", "--show-object-format")
        Git(self.path)("init", "--quiet", "--bare", "--template=", f"--object-format={hashing}", store)
        (store / "info").mkdir()
        (store / "info/attributes").write_text("* -text -filter -ident -working-tree-encoding\n")
        if (excludes := self._repository / user.line("rev-parse", "--git-path", "info/exclude")).is_file():
            shutil.copyfile(excludes, store / "info/exclude")
        # Borrowing the user's objects saves a second copy of every committed file.
        objects = self._repository / user.line("rev-parse", "--git-path", "objects")
        (store / "objects/info/alternates").write_bytes(os.fsencode(objects))
        self._store("update-ref", BASELINE, self._tree_with(names))

    def _record(self) -> str:
        """The worktree's files as they are now, as a tree in the store."""
        if not self._top.is_dir():
            raise WorkspaceError(f"The worktree at {self.path} was discarded. Start a new run.")
        if not self._repository.is_dir():  # the store borrows its objects
            raise WorkspaceError(f"{self._repository} is gone. Put it back, or copy the work from {self.root}.")
        self._store("add", "--update")
        return self._tree_with(list(expand(self._top, self._store.names("ls-files", "-o", "--exclude-standard"))))

    def _tree_with(self, names: list[str]) -> str:
        listed = b"".join(os.fsencode(name) + b"\0" for name in names)
        self._store("update-index", "--add", "--replace", "-z", "--stdin", stdin=listed)
        return self._store.line("write-tree")


def _empty_commit(git: Git) -> str:
    """A worktree needs a commit to stand on. No branch points to this one."""
    identity = ["-c", "user.name=routing-graph", "-c", "user.email=routing-graph@localhost"]
    return git.line(*identity, "commit-tree", "--no-gpg-sign", "-m", "Empty start", git.line("mktree"))


def _change(summary: str, path: str) -> Change:
    old_mode, new_mode, old_blob, new_blob, _ = summary.removeprefix(":").split()
    before = Version() if old_mode == ABSENT else Version(old_mode, old_blob)
    return Change(path, before, Version() if new_mode == ABSENT else Version(new_mode, new_blob))
