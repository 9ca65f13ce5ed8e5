"""Refuses the obvious git commands that would revert, stage or commit the user's own changes.

It catches a model's habits. It reads only the command line, so it is no barrier to a script or an alias.
"""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePath

from routing_graph.workspace.changes import uncommitted
from routing_graph.workspace.errors import WorkspaceError, some
from routing_graph.workspace.git import Git

_WORD = re.compile(r"""(?:"[^"\n]*"|'[^'\n]*'|[^\s;&|()`])+|[;&|()`\n]""")
_SEPARATORS = set(";&|()`\n")
_SHELLS = {"sh", "bash", "dash", "zsh", "eval"}
_ONLY_MENTION = {"echo", "printf", "grep", "rg", "man"}
_OPTIONS_WITH_VALUE = {"-C", "-c", "--git-dir", "--work-tree", "--namespace"}

_RISKY = {"add", "stage", "commit", "reset", "restore", "checkout", "stash", "clean", "rm", "mv"}
_RISKY |= {"update-index", "read-tree", "checkout-index"}
_RISKY_WITH = {
    "switch": {"-f", "--force", "--discard-changes"},
    "apply": {"--cached", "--index", "--3way", "-3", "-R", "--reverse"},
}
_ALWAYS_RISKY = {"--autostash", "--abort"}
_HARMLESS_WITH = {"stash": {"list", "show"}, "clean": {"-n", "-nd", "-dn", "--dry-run"}}


class Guard:
    """The user's changes are those there at the start, and any since that the tools did not make."""

    def __init__(self, root: Path) -> None:
        self._git = Git(root)
        self._prefix = self._git.prefix()
        self._at_start = self._uncommitted()
        self._stashed = self._prefix is not None and self._git.maybe("rev-parse", "--verify", "--quiet", "refs/stash")
        self._own: set[str] = set()

    def wrote(self, paths: Iterable[str]) -> None:
        self._own.update(f"{self._prefix}{path}" for path in paths)

    def check(self, command: str) -> None:
        if not (risky := [name for name, arguments in _git_calls(command) if _is_risky(name, arguments)]):
            return
        now = self._uncommitted()
        theirs = sorted((now & self._at_start) | (now - self._own))
        if theirs or (self._stashed and "stash" in risky):
            raise WorkspaceError(
                f"Not run: 'git {risky[0]}' could revert, stage or commit changes that the user made "
                f"({some(theirs) or 'their stash'}). Leave staging and committing to the user, "
                "and undo your own edits with edit_file."
            )

    def _uncommitted(self) -> set[str]:
        return set() if self._prefix is None else set(uncommitted(self._git))


def _is_risky(name: str, arguments: list[str]) -> bool:
    if _ALWAYS_RISKY.union(_RISKY_WITH.get(name, ())).intersection(arguments):
        return True
    if name == "checkout" and len(arguments) == 2 and arguments[0] == "-b":
        return False
    return name in _RISKY and not _HARMLESS_WITH.get(name, set()).intersection(arguments[:1])


def _git_calls(command: str) -> Iterator[tuple[str, list[str]]]:
    for words in _simple_commands(command):
        if words and words[0] in _ONLY_MENTION:
            continue
        for position, word in enumerate(words):
            if PurePath(word).name in _SHELLS:
                yield from _git_calls(" ".join(words[position + 1 :]))
                break
            if PurePath(word).name == "git":
                rest = words[position + 1 :]
                while rest and rest[0].startswith("-"):
                    del rest[: 2 if rest[0] in _OPTIONS_WITH_VALUE else 1]
                if rest:
                    yield rest[0], rest[1:]
                break


def _simple_commands(command: str) -> list[list[str]]:
    """Not `shlex`, which gives up at a lone apostrophe in a comment. Here a quote ends with its line."""
    commands: list[list[str]] = [[]]
    for word in _WORD.findall(command.replace("\\\n", " ")):
        if word in _SEPARATORS:
            commands.append([])
        else:
            commands[-1].append(word[1:-1] if word[0] == word[-1] and word[0] in "'\"" else word.strip("'\""))
    return commands
