"""Carries a set of file changes into a folder that may have moved on: all of them, or none."""

import hashlib
import os
import shutil
import stat
from collections.abc import Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from routing_graph.workspace.errors import ApplyConflict, WorkspaceError, some
from routing_graph.workspace.git import Git

ABSENT, FILE, PROGRAM, LINK = "000000", "100644", "100755", "120000"


@dataclass(frozen=True)
class Version:
    """A path's state, as git records it."""

    mode: str = ABSENT
    blob: str = ""


@dataclass(frozen=True)
class Change:
    path: str
    before: Version
    after: Version


def merge_into(top: Path, changes: Sequence[Change], store: Git) -> None:
    """`store` holds the blobs, with the new ones in its index. All is prepared aside, so a conflict touches nothing."""
    # Inside the folder, since a rename is atomic only within one file system.
    with TemporaryDirectory(prefix=".routing-graph-", dir=top) as aside, ExitStack() as undo:
        Path(aside, ".gitignore").write_text("*\n")
        written = b"".join(os.fsencode(change.path) + b"\0" for change in changes if change.after.mode != ABSENT)
        store("checkout-index", f"--prefix={aside}/new/", "-z", "--stdin", stdin=written)
        hashing = store.line("rev-parse", "--show-object-format")
        steps: list[tuple[Path, Path]] = []
        conflicts = []
        for number, change in enumerate(changes):
            target, draft = top / change.path, Path(aside, str(number))
            if (theirs := _version(target, hashing)) == change.after:
                continue
            if change.after.mode != ABSENT:  # a deletion has no draft
                Path(aside, "new", change.path).rename(draft)
            if mode := _merge(change, theirs, target, draft, store):
                if mode in (FILE, PROGRAM):
                    _set_mode(draft, mode, target)
                steps.append((target, draft))
            else:
                conflicts.append(change.path)
        if conflicts:
            raise ApplyConflict(f"You and the run both changed {some(conflicts)}.", conflicts)
        # Deletions go first, to make way where a file became a folder or a folder a file.
        for target, draft in sorted(steps, key=lambda step: os.path.lexists(step[1])):
            _put(top, target, draft, undo)
        undo.pop_all()


def _version(path: Path, hashing: str) -> Version:
    """Hashed here, since a git process per file would take most of the time."""
    if _behind_link(path) or not (path.is_symlink() or path.is_file()):
        return Version()
    if path.is_symlink():
        link = os.fsencode(path.readlink())
        return Version(LINK, hashlib.new(hashing, b"blob %d\0%s" % (len(link), link)).hexdigest())
    status = path.stat()
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, lambda: hashlib.new(hashing, b"blob %d\0" % status.st_size))
    return Version(PROGRAM if status.st_mode & stat.S_IXUSR else FILE, digest.hexdigest())


def _merge(change: Change, theirs: Version, target: Path, draft: Path, store: Git) -> str | None:
    """Brings the user's edits into the draft. Gives the mode that the path should have, or None on a conflict."""
    before, after = change.before, change.after
    if theirs == before:
        return after.mode
    if not {before.mode, after.mode, theirs.mode} <= {FILE, PROGRAM}:
        return None
    store.save_blob(before.blob, base := draft.with_suffix(".before"))
    try:
        store("merge-file", "--quiet", draft, base, target)
    except WorkspaceError:  # overlapping edits, or a binary file
        return None
    return theirs.mode if after.mode == before.mode else after.mode


def _set_mode(draft: Path, wanted: str, target: Path) -> None:
    """Git records only the executable bit, so the other permissions come from the file that is replaced."""
    mode = stat.S_IMODE((target if target.is_file() and not target.is_symlink() else draft).stat().st_mode)
    if bool(mode & stat.S_IXUSR) != (wanted == PROGRAM):
        mode = mode | (mode & 0o444) >> 2 if wanted == PROGRAM else mode & ~0o111
    draft.chmod(mode)


def _put(top: Path, target: Path, draft: Path, undo: ExitStack) -> None:
    """Makes one change, and registers how to take it back."""
    name = target.relative_to(top)
    folders = [top / folder for folder in name.parents[:-1]]
    if target.is_dir() and not target.is_symlink():
        raise ApplyConflict(f"The run made {name} a file, and you have a folder there.", [str(name)])
    if any(folder.is_symlink() or folder.is_file() for folder in folders):
        raise ApplyConflict(f"The run wrote {name}, and you have a file or link in place of its folder.", [str(name)])
    for folder in reversed(folders):
        if not folder.exists():
            folder.mkdir()
            undo.callback(folder.rmdir)
    if os.path.lexists(target):
        backup = Path(shutil.copy2(target, draft.with_suffix(".backup"), follow_symlinks=False))
        undo.callback(backup.replace, target)
    else:
        undo.callback(target.unlink, missing_ok=True)
    if os.path.lexists(draft):
        draft.replace(target)
        return
    target.unlink()
    with suppress(OSError):  # stops at the first folder that still holds something
        for folder in folders:
            if Path.cwd().is_relative_to(folder):
                break
            mode = stat.S_IMODE(folder.stat().st_mode)
            folder.rmdir()
            undo.callback(folder.mkdir, mode)


def _behind_link(path: Path) -> bool:
    return os.path.realpath(path.parent) != str(path.parent)
