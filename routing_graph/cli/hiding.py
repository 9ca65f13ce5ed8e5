"""Keeps keys and passwords out of what is printed and stored."""

import os
import re
from collections.abc import Iterable

from routing_graph.workspace.hiding import masked

_PASSWORD = re.compile(r"(://[^/@:\s]*:)\S+(?=@)|([?&]password=)[^&\s'\"]+")
protected: set[str] = set()


def protect(names: Iterable[str]) -> None:
    """These variables hold secrets. A pasted key often ends in a line break, which no HTTP header takes."""
    for name in set(names) & os.environ.keys():
        os.environ[name] = os.environ[name].strip()
        protected.add(name)


def without_keys(text: str) -> str:
    return masked(text, protected)


def without_passwords(text: str) -> str:
    """For our own messages, which may quote a URL. It would hide too much of a command that awaits approval."""
    return _PASSWORD.sub(lambda found: f"{found[1] or found[2]}***", text)
