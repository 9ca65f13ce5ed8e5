"""Keeps keys and passwords out of what is printed and stored."""

import os
import re
from collections.abc import Iterable

from routing_graph.workspace.hiding import masked

_SHORTEST = 8  # local servers take keys such as "x" and "none", which are ordinary words too
_PASSWORD = re.compile(r"(://[^/@:\s]*:)\S+(?=@)|([?&]password=)[^&\s'\"]+")
_keys: set[str] = set()


def protect(names: Iterable[str]) -> None:
    """These variables hold keys. A pasted key often ends in a line break, which no HTTP header takes."""
    for name in set(names) & os.environ.keys():
        os.environ[name] = os.environ[name].strip()
        _keys.add(name)


def without_keys(text: str) -> str:
    for name in _keys:
        if len(os.environ.get(name, "")) >= _SHORTEST:
            text = text.replace(os.environ[name], f"[hidden: {name}]")
    return masked(text, _keys)


def without_passwords(text: str) -> str:
    """For our own messages, which may quote a URL. It would hide too much of a command that awaits approval."""
    return _PASSWORD.sub(lambda found: f"{found[1] or found[2]}***", text)
