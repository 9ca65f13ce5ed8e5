"""A call that edits a file, as a diff."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from routing_graph.effects import Effects
from routing_graph.workspace.errors import WorkspaceError
from routing_graph.workspace.files import confine, load
from routing_graph.workspace.hiding import masked

PAIRS = (("old_text", "new_text"), ("old_string", "new_string"), ("old_str", "new_str"))
PATHS = ("path", "file_path")
MATCHED_LINES = 600  # matching is at least quadratic; past this, the changed middle is shown as replaced whole


@dataclass(frozen=True)
class Diff:
    caption: str
    lines: list[tuple[str, str]]  # "same", "del" or "ins", and the text
    covers: tuple[str, ...]  # the arguments that it shows


def diff_of(args: Mapping[str, Any], effects: Effects | None = None) -> Diff | None:
    """Give `effects` only for a call that has yet to run, since the file that it writes is read as it is now."""
    texts = {key: value for key, value in args.items() if isinstance(value, str)}
    path = [key for key in PATHS if key in texts][:1]
    name = texts[path[0]] if path else "Change"
    for old, new in PAIRS:
        if old in texts and new in texts:
            return Diff(name, list(_compare(_lines(texts[old]), _lines(texts[new]))), (*path, old, new))
    if not (path and "content" in texts):
        return None
    before = _current(effects.root, name) if effects and path[0] in effects.paths else None
    caption = f"{name} (the whole file, in place of any that exists)" if before is None else name
    old_lines, new_lines = (_lines(re.sub(r"\r?\n\Z|\r(?=\n)", "", text)) for text in (before or "", texts["content"]))
    return Diff(caption, list(_compare(old_lines, new_lines)), (*path, "content"))


def _current(root: str, name: str) -> str | None:
    try:
        return masked(load(confine(Path(root).resolve(), name), name).decode("utf-8-sig"), ())
    except (WorkspaceError, OSError, ValueError):
        return None


def _lines(text: str) -> list[str]:
    return text.split("\n") if text else []


def _compare(old: list[str], new: list[str]) -> Iterator[tuple[str, str]]:
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    before, after = old[start : len(old) - end], new[start : len(new) - end]
    yield from (("same", line) for line in old[:start])
    small = len(before) + len(after) <= MATCHED_LINES
    whole = [("replace", 0, len(before), 0, len(after))]
    for change, a, b, c, d in SequenceMatcher(None, before, after).get_opcodes() if small else whole:
        yield from (("same" if change == "equal" else "del", line) for line in before[a:b])
        yield from (("ins", line) for line in after[c:d] if change != "equal")
    yield from (("same", line) for line in old[len(old) - end :])


def _shared(old: list[str], new: list[str]) -> int:
    return next((n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b), min(len(old), len(new)))
