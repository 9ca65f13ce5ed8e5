"""Keeps the caller's secrets out of a command's environment, and out of what the tools show."""

import os
import re
from collections.abc import Collection

_SHORTEST = 16  # a shorter value, such as "postgres", may as well be an ordinary word
_SHORT_KEY = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[^/~.][^/]{7,}$")  # letters with digits are no ordinary word
_NAME = re.compile(
    r"(^|_)(KEYS?|PAT|PASS|DSN)$|_PWD$|(^|_)TOKEN(_|$)|(API|ACCESS|PRIVATE)_?(KEY|TOKEN)|AUTHTOKEN|SECRET|PASSW"
    r"|CREDENTIAL|CONNECTION_?STRING|(DATABASE|(^|_)DB)_?UR[LI]|^ROUTING_GRAPH_DB$|_CUSTOM_HEADERS$",
    re.IGNORECASE,
)
_DATABASE = re.compile(r"(jdbc:)?(postgres(ql)?|mysql|mariadb|mssql|oracle|sqlite|mongodb|rediss?)(\+\w+)?://", re.I)
_LOGIN = re.compile(r"://[^/@:\s]*:[^/@\s]+@")
_PLACE = re.compile(r"[/~.]|[\w+:]+://")


def secrets(named: Collection[str]) -> dict[str, str]:
    """The environment's variables that are named, or that look secret by name or by value."""
    return {
        name: value
        for name, value in os.environ.items()
        if name in named or _NAME.search(name) or _DATABASE.match(value) or _LOGIN.search(value)
    }


def masked(text: str, named: Collection[str]) -> str:
    """A secret that was exported is often in a file too, such as `.env`. A path or a plain URL is no secret."""
    for name, value in secrets(named).items():
        short_key = name in named and _SHORT_KEY.match(value)
        if _LOGIN.search(value) or short_key or (len(value) >= _SHORTEST and not _PLACE.match(value)):
            text = text.replace(value, _mask(name))
    return text


def masks_in(text: str, named: Collection[str]) -> list[str]:
    return [_mask(name) for name in secrets(named) if _mask(name) in text]


def _mask(name: str) -> str:
    return f"[hidden: {name}]"
