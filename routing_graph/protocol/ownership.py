"""Which paths a contract covers. Paths are resolved first, so `..`, absolute paths and links cannot slip out."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase

from routing_graph.effects import Effects
from routing_graph.journal import Data

_WILDCARD = re.compile(r"[*?\[]")


def named_paths(effects: Effects, args: Data) -> list[str]:
    """The call's path arguments. One that is left out stands for the root."""
    values = [args.get(name) or "." for name in effects.paths]
    return [str(path) for value in values for path in (value if isinstance(value, list) else [value])]


def outside(paths: Sequence[str], patterns: Sequence[str], root: str) -> list[str]:
    return [path for path in paths if not any(_covers(pattern, path, root) for pattern in patterns)]


def overlap(first: Sequence[str], second: Sequence[str], roots: Sequence[str]) -> bool:
    """Whether some path may match both. In doubt it does."""
    return any(_may_meet(_parts(a, root), _parts(b, root)) for a in first for b in second for root in roots)


def _covers(pattern: str, path: str, root: str) -> bool:
    if "\0" in path + pattern:
        return False
    target = os.path.realpath(os.path.join(root, path))  # noqa: PTH118
    fixed, wild = _parts(pattern, root)
    if not target.startswith(fixed) and f"{target}/" != fixed:
        return False
    rest = target[len(fixed) :]
    # A pattern covers what it names and all that is inside it. Brackets may be part of a name, as in [id].tsx.
    forms = {wild, wild.replace("**/", ""), wild.replace("[", "[[]")}
    return not wild or any(fnmatchcase(rest, form) or fnmatchcase(rest, f"{form}/*") for form in forms)


def _parts(pattern: str, root: str) -> tuple[str, str]:
    """The pattern's real leading folders, ending in a slash, and the rest from its first wildcard's folder."""
    names = os.path.normpath(pattern.replace("\0", "")).split("/")
    first = next((index for index, name in enumerate(names) if _WILDCARD.search(name)), len(names))
    fixed = os.path.realpath(os.path.join(root, "/".join(names[:first]) or ("/" if first else ".")))  # noqa: PTH118
    return fixed.rstrip("/") + "/", "/".join(names[first:])


def _may_meet(first: tuple[str, str], second: tuple[str, str]) -> bool:
    a, b = (fixed + _WILDCARD.split(wild)[0] for fixed, wild in (first, second))
    return a.startswith(b) or b.startswith(a)
