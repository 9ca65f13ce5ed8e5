"""Whole files inside a root: finding, loading and replacing them."""

import os
import secrets
import stat
from contextlib import suppress
from pathlib import Path

from routing_graph.workspace.errors import WorkspaceError

MAX_FILE = 20_000_000


def confine(root: Path, path: str) -> Path:
    """The real place that the path leads to, which must be inside the root and outside git's own files."""
    real = Path(os.path.realpath(root / path))
    # After a loop of links, realpath leaves the rest unresolved. Only then does a second pass differ.
    if not real.is_relative_to(root) or os.path.realpath(real) != str(real):
        raise WorkspaceError(f"{path} is outside the workspace. Give a path inside it, relative to its root.")
    if ".git" in (part.casefold() for part in real.relative_to(root).parts):
        raise WorkspaceError(f"{path} is one of git's own files. Use git commands instead.")
    return real


def load(file: str | Path, shown: str) -> bytes:
    """Uses `os`, since pathlib would double the time of a search."""
    try:
        status = os.stat(file)  # noqa: PTH116
    except FileNotFoundError:
        raise WorkspaceError(f"{shown} does not exist. Find the right path with list_files.") from None
    if not stat.S_ISREG(status.st_mode):
        raise WorkspaceError(f"{shown} is not a regular file. If it is a folder, use list_files.")
    if status.st_size > MAX_FILE:
        raise WorkspaceError(f"{shown} is over the limit of {MAX_FILE:,} bytes. Use a command such as head or grep.")
    with open(file, "rb", buffering=0) as stream:  # noqa: PTH123
        data = stream.readall()
    if b"\0" in data:
        raise WorkspaceError(f"{shown} is binary or UTF-16, not UTF-8 text. Use a command such as file or iconv.")
    return data


def save(file: Path, data: bytes, shown: str) -> None:
    """Replaces the file in one step, so that a reader or a crash sees the old content or the new."""
    if len(data) > MAX_FILE:
        raise WorkspaceError(f"{shown} would be over the limit of {MAX_FILE:,} bytes. Split it.")
    before = file.stat() if file.exists() else None
    if before and not before.st_mode & stat.S_IWUSR:
        raise WorkspaceError(f"{shown} is read-only. Leave it, or make it writable first if the task calls for that.")
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{secrets.token_hex(8)}.tmp")
    try:
        with draft.open("xb") as stream:
            if before:
                with suppress(PermissionError, AttributeError):  # not ours to give away, or Windows
                    os.chown(draft, before.st_uid, before.st_gid)
                draft.chmod(stat.S_IMODE(before.st_mode))
            stream.write(data)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
