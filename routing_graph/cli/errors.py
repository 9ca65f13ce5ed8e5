"""Every failure reaches the user as one line, with the cause and the fix."""

from enum import IntEnum

from routing_graph.cli.hiding import without_keys, without_passwords

_LONGEST = 600
# By name, since importing these classes would slow every command.
_FIXES = {
    "StorageError": "Check that the database is running and that --db names it.",
    "ConflictError": "Another process is running this thread. Let it finish.",
}


class Exit(IntEnum):
    DONE = 0
    ERROR = 1
    PAUSED = 3
    UNACCEPTED = 4
    STOPPED = 130


class CommandError(Exception):
    """The message is for the user as it stands."""


def describe(error: BaseException) -> str:
    cause, fix = _one_line(_cause(error)), _fix(error)
    return f"{cause}{'' if cause.endswith(('.', '?')) else '.'} {fix}" if fix else cause


def _cause(error: BaseException) -> str:
    if isinstance(error, OSError) and error.strerror and error.filename:
        return f"{error.filename}: {error.strerror}. Check the path and its permissions."
    if hasattr(error, "format_message"):  # a usage error
        return str(error.format_message())
    ours = type(error).__module__.startswith("routing_graph") or type(error) in (ValueError, ImportError, LookupError)
    return str(error) if ours else f"{type(error).__name__}: {error}"


def _one_line(text: str) -> str:
    line = " ".join(without_passwords(without_keys(text)).split())
    return line if len(line) <= _LONGEST else f"{line[: _LONGEST // 2]} … {line[-_LONGEST // 2 :]}"


def _fix(error: BaseException) -> str:
    if hasattr(error, "format_message"):
        return "See --help."
    status = getattr(error, "status_code", None)
    if status in (401, 403):
        return "Check the API key."
    if status == 404:
        return "Check the model's name and the server's URL."
    if "Connect" in type(error).__name__:
        return "Check the network, and that the model's server is running."
    return _FIXES.get(type(error).__name__, "")
