"""All output and prompts. Text is never read as markup, and no control character reaches the terminal."""

import json
import re
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from pydantic_core import to_jsonable_python
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from routing_graph.cli.hiding import without_keys

# Controls other than tab and line feed, marks that reorder or break a line, and lone surrogates.
_CONTROL = re.compile("[\0-\b\v-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_UNLIMITED = 10_000

out = Console(markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else _UNLIMITED)
err = Console(markup=False, emoji=False, highlight=False, stderr=True)


def safe(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], without_keys(text))


def exact(text: str) -> str:
    """For what a person approves: every character that would not show is spelled out."""
    return "".join(each if each.isprintable() or each == "\n" else ascii(each)[1:-1] for each in without_keys(text))


def brief(text: str, most: int = 160) -> str:
    line = " ".join(safe(text).split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def dollars(usd: float | None) -> str:
    return "unknown" if usd is None else f"${usd:,.2f}" if usd >= 10 else f"${usd:.4f}"


def percent(share: float | None) -> str:
    return "unknown" if share is None else f"{share:.0%}"


def say(text: str) -> None:
    """A result, on standard output."""
    print(safe(text.replace("\r\n", "\n")), flush=True)


def note(text: str, style: str = "") -> None:
    """Anything else, on standard error."""
    err.print(Text(safe(text), style), soft_wrap=True)


def print_json(data: Any) -> None:
    print(without_keys(json.dumps(to_jsonable_python(data, fallback=str, inf_nan_mode="null"), indent=2)), flush=True)


def print_table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """A column whose name starts with ">" is aligned right."""
    heads = (
        Column(Text(name.lstrip(">")), justify="right" if name.startswith(">") else "left", overflow="fold")
        for name in columns
    )
    table = Table(*heads, box=None, pad_edge=False, header_style="bold")
    for row in rows:
        table.add_row(*(Text(brief(cell, 300)) for cell in row))
    out.print(table)


def interactive() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def ask(prompt: str, *, fresh: bool = True) -> str:
    """With `fresh`, keys that were pressed before the question appeared do not answer it."""
    if not interactive():
        return input().strip()
    with suppress(ImportError):
        import readline
        import termios

        readline.parse_and_bind("set enable-bracketed-paste on")  # several pasted lines are one message
        if fresh:
            termios.tcflush(sys.stdin, termios.TCIFLUSH)
    if sys.stdout.isatty():
        return input(prompt).strip()
    print(prompt, end="", file=sys.stderr, flush=True)
    return input().strip()


def confirm(question: str) -> bool:
    try:
        return interactive() and ask(f"{question} [y/N] ").lower() in ("y", "yes")
    except EOFError:
        return False
