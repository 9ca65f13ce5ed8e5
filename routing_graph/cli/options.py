"""The options that several commands share. Nothing here is slow to import."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, Option

DB_VARIABLE = "ROUTING_GRAPH_DB"
_DB_HELP = f"The database. Default: ${DB_VARIABLE}, or SQLite in your data folder."

Db = Annotated[str | None, Option(metavar="URL", envvar=DB_VARIABLE, show_envvar=False, help=_DB_HELP)]
NamedDb = Annotated[str | None, Option("--db", metavar="URL", help="The database.")]
Json = Annotated[bool, Option("--json", help="Print JSON.")]
ThreadId = Annotated[str, Argument(metavar="THREAD", help="The thread's id.")]
OneThread = Annotated[str | None, Option("--thread", metavar="THREAD", help="Only this thread.")]
Days = Annotated[int | None, Option(min=1, max=36_500, metavar="N", help="Only the last N days, in UTC.")]
Limit = Annotated[int, Option(min=1, max=1_000_000, metavar="N", help="Show at most this many.")]


def _text(metavar: str, help: str) -> Any:
    return Option(metavar=metavar, help=help, show_default=False)


@dataclass(frozen=True)
class Flags:
    """What the command line lays over routing.yaml."""

    check: Annotated[list[str] | None, _text("COMMAND", "A command that must pass. Repeatable.")] = None
    route: Annotated[Literal["planned", "reviewed", "fast", "auto"] | None, Option(help="Who starts the work.")] = None
    budget: Annotated[float | None, _text("USD", "Pause once this many dollars are spent.")] = None
    allow: Annotated[list[str] | None, _text("COMMAND", "Run this command without asking. Repeatable.")] = None
    allow_shell: Annotated[bool, Option("--allow-shell", help="Run any command without asking. No sandbox.")] = False
    isolate: Annotated[bool | None, Option(help="Work in a scratch worktree. Default: for risky requests.")] = None
    model: Annotated[str | None, _text("MODEL", "One model for all the work, as provider:name.")] = None
    coordinator: Annotated[str | None, _text("MODEL", "The model that plans and judges.")] = None
    executor: Annotated[str | None, _text("MODEL", "The model for work that needs ownership.")] = None
    helper: Annotated[str | None, _text("MODEL", "The model for gathering and mechanics.")] = None
    base_url: Annotated[str | None, _text("URL", "An OpenAI-compatible server that has these models.")] = None
    api_key_env: Annotated[str | None, _text("NAME", "The variable that holds that server's key.")] = None
    folder: Annotated[Path | None, Option("--folder", "-C", metavar="PATH", help="Work there, not here.")] = None
    config: Annotated[Path | None, _text("FILE", "Use this file in place of routing.yaml.")] = None
    trust: Annotated[bool, Option("--trust", help="Allow what routing.yaml asks for, and remember it.")] = False


def with_flags(*, without: tuple[str, ...] = ()) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Shows Typer the fields of `Flags` in place of the command's `flags` parameter."""
    shared = [each for each in inspect.signature(Flags).parameters.values() if each.name not in without]

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @wraps(command)
        def gathering(**given: Any) -> None:
            command(Flags(**{each.name: given.pop(each.name) for each in shared}), **given)

        own = list(inspect.signature(command).parameters.values())[1:]
        gathering.__signature__ = inspect.Signature([*own, *shared])  # type: ignore[attr-defined]
        gathering.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
        return gathering

    return decorate
