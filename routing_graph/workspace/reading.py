"""What the read-only tools show. Each answer is bounded, and says so when it is cut."""

import io
import math
import os
import re
import time
from collections import Counter
from collections.abc import Iterable, Iterator
from fnmatch import translate
from functools import cache
from itertools import islice, product
from pathlib import Path

import regex

from routing_graph.workspace.editing import is_utf8
from routing_graph.workspace.errors import WorkspaceError, some
from routing_graph.workspace.files import confine, load
from routing_graph.workspace.listing import files_in

MAX_CHARS = 30_000
MAX_NAMES = 300
MAX_MATCHES = 100
MAX_MATCH_CHARS = 240
SEARCH_SECONDS = 20.0


def read(root: Path, path: str, start_line: int, max_lines: int) -> str:
    shown: list[str] = []
    size, notes = 0, ""
    data = load(confine(root, path), path)
    for number, line in enumerate(islice(io.StringIO(_text(data)), start_line - 1, None), start_line):
        size += len(line)
        if shown and (size > MAX_CHARS or len(shown) == max_lines):
            notes += f"[Lines {start_line}-{number - 1}. Continue with start_line={number}.]"
            break
        if len(line) > MAX_CHARS:
            line = f"{line[:MAX_CHARS]}\n[Line {number} is cut here, at {MAX_CHARS:,} characters.]\n"
        shown.append(line)
    if not shown and start_line > 1:
        raise WorkspaceError(f"{path} has fewer than {start_line} lines. Use a lower start_line.")
    if any("\ufffd" in line for line in shown) and not is_utf8(data):
        notes += "\n[The file is not UTF-8. \ufffd stands for bytes that could not be read.]"
    return "".join(shown) + notes or "[The file is empty.]"


def listing(root: Path, path: str, glob: str) -> str:
    names = _select(root, path, glob)
    if len(names) <= MAX_NAMES:
        return "\n".join(names) or "No files."
    depth = len(confine(root, path).relative_to(root).parts) + 1
    counts = Counter("/".join(parts[:depth]) + "/" * (len(parts) > depth) for parts in (n.split("/") for n in names))
    lines = (f"{name} ({count} files)" if name.endswith("/") else name for name, count in counts.items())
    return (
        _first(lines, MAX_NAMES, "entries") + f"\n[{len(names):,} files in all. Give a folder or a glob to see more.]"
    )


def search(root: Path, pattern: str, path: str, glob: str) -> str:
    skipped: list[str] = []
    try:
        # Unlike `re`, `regex` can give up on a pattern that backtracks without end.
        compiled = regex.compile(pattern, regex.MULTILINE)
        found = _first(_matches(root, compiled, _select(root, path, glob), skipped), MAX_MATCHES, "matches")
    except regex.error as error:
        raise WorkspaceError(f"The pattern is not a regular expression: {error}. Escape ( [ * with \\.") from None
    except TimeoutError:
        raise WorkspaceError("The search took too long. Simplify the pattern, or narrow path or glob.") from None
    note = f"\n[Not searched, being binary, too large or out of reach: {some(skipped, 3)}.]" if skipped else ""
    return (found or "No matches.") + note


def _matches(root: Path, pattern: regex.Pattern[str], names: list[str], skipped: list[str]) -> Iterator[str]:
    deadline = time.monotonic() + SEARCH_SECONDS
    confined = cache(lambda path: str(confine(root, path)))  # once per folder, and once per link
    for name in names:
        try:
            folder, base = os.path.split(name)
            file = f"{confined(folder)}/{base}"
            text = _text(load(confined(name) if os.path.islink(file) else file, name))  # noqa: PTH114
        except (WorkspaceError, OSError):
            skipped.append(name)
            continue
        number, position = 1, 0
        while position < len(text):
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            if not (match := pattern.search(text, position, timeout=left)):
                break
            start = text.rfind("\n", 0, match.start()) + 1
            if start == len(text):
                break
            end = text.find("\n", match.start()) + 1 or len(text)
            number += text.count("\n", position, start)
            if end - start > MAX_MATCH_CHARS:
                start = max(start, match.start() - MAX_MATCH_CHARS // 2)
            yield f"{name}:{number}:{text[start : min(end, start + MAX_MATCH_CHARS)].rstrip()}"
            number, position = number + 1, end


def _text(data: bytes) -> str:
    text = data.decode("utf-8-sig", errors="replace")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def _select(root: Path, path: str, glob: str) -> list[str]:
    """The files under the path, relative to the root. The glob may match from the root or from any folder."""
    place = confine(root, path)
    if not place.exists():
        raise WorkspaceError(f"{path} does not exist. List the folder above it.")
    here = place.relative_to(root).as_posix()
    prefix = "" if place == root else f"{here}/"
    names = [prefix + name for name in files_in(place)] if place.is_dir() else [here]
    if not glob:
        return names
    forms = {form for choice in _choices(glob.removeprefix("./")) for form in (choice, choice.replace("**/", ""))}
    wanted = re.compile("|".join(translate(f"*/{form}") for form in forms))
    return [name for name in names if wanted.match(f"/{name}")]


def _choices(glob: str) -> list[str]:
    """The globs that "*.{ts,tsx}" stands for."""
    parts = [part.split(",") if n % 2 else [part] for n, part in enumerate(re.split(r"\{([^{},]*,[^{}]*)\}", glob))]
    if math.prod(map(len, parts)) > MAX_NAMES:
        raise WorkspaceError(f"The glob stands for more than {MAX_NAMES} patterns. Use fewer braces.")
    return ["".join(choice) for choice in product(*parts)]


def _first(lines: Iterable[str], most: int, kind: str) -> str:
    shown = list(islice(lines, most + 1))
    if len(shown) > most:
        shown[most] = f"[Only the first {most} {kind} are shown. Narrow the request.]"
    return "\n".join(shown)
