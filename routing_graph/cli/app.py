"""The commands and their options. Each imports its work only when it runs, so that --help is quick."""

import atexit
import gc
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from routing_graph.cli.options import Days, Db, Flags, Json, Limit, NamedDb, OneThread, ThreadId, with_flags

app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)


def _version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"routing-graph {version('routing-graph')}")
        raise typer.Exit


@app.callback(context_settings={"help_option_names": ["--help", "-h"]})
def root(
    context: typer.Context,
    db: NamedDb = None,
    version: Annotated[bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")] = False,
) -> None:
    """A premium model plans and judges, while cheap models do the tool work."""
    if db and context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"db": db}}
        os.environ.pop("ROUTING_GRAPH_DB", None)  # it would outrank the default


@app.command()
@with_flags()
def run(
    flags: Flags,
    task: Annotated[str, Argument(help="What to do, or - to read it from standard input.")],
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Do one task in this folder."""
    from routing_graph.cli import running

    raise typer.Exit(running.run(flags, task, db, as_json))


@app.command()
@with_flags()
def chat(
    flags: Flags, thread: Annotated[str | None, Argument(help="A thread to carry on.")] = None, db: Db = None
) -> None:
    """Work in this folder, a message at a time."""
    from routing_graph.cli import running

    raise typer.Exit(running.chat(flags, thread, db))


@app.command()
@with_flags()
def resume(
    flags: Flags,
    thread: ThreadId,
    message: Annotated[str | None, Argument(help="An answer, a reason to reject, or a new request.")] = None,
    approve: Annotated[bool, Option("--approve", help="Approve what the thread waits for.")] = False,
    reject: Annotated[bool, Option("--reject", help="Reject it.")] = False,
    hold: Annotated[str | None, Option(metavar="ROLE", help="Hold a profile, or 'release'.")] = None,
    diff: Annotated[bool, Option("--diff", help="Show the changes in the thread's worktree.")] = False,
    apply: Annotated[bool, Option("--apply", help="Apply them to your files, accepted or not.")] = False,
    discard: Annotated[bool, Option("--discard", help="Delete them.")] = False,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Carry on a thread, with the settings that it had."""
    from routing_graph.cli import running

    actions = {"approve": approve, "reject": reject, "diff": diff, "apply": apply, "discard": discard}
    chosen = [name for name, given in actions.items() if given]
    if len(chosen) + bool(hold) > 1 or (message and chosen and not reject):
        raise ValueError(f"--{chosen[0]} goes alone. Give one action at a time.")
    raise typer.Exit(running.resume(flags, thread, message, next(iter(chosen), None), hold, db, as_json))


@app.command()
def threads(
    status: Annotated[Literal["idle", "unfinished", "interrupted", "error"] | None, Option(help="Only these.")] = None,
    limit: Limit = 20,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """List threads, the latest first."""
    from routing_graph.cli import database, reports

    with database.open_saver(db) as saver:
        reports.threads(saver, status, limit, as_json)


@app.command()
def show(
    thread: ThreadId,
    html: Annotated[Path | None, Option(metavar="FILE", help="Write it as one web page.")] = None,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Show a thread's lineage as a tree."""
    from routing_graph.cli import database

    with database.open_saver(db) as saver:
        if not html:
            from routing_graph.cli import showing

            return showing.show(saver, thread, as_json)
        with _review_extra():
            from routing_graph.review.export import thread_html
        database.require_thread(saver, thread)
        page = thread_html(saver, thread)
        html.touch(mode=0o600)
        html.write_text(page, encoding="utf-8")
    return None


@app.command()
def cost(
    thread: OneThread = None,
    days: Days = None,
    by: Annotated[Literal["profile", "model", "day"], Option(help="What each row sums.")] = "profile",
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Sum what was spent."""
    from routing_graph.cli import database, reports

    with database.open_saver(db) as saver:
        reports.cost(saver, thread, days, by, as_json)


@app.command()
def audit(
    task_class: Annotated[str | None, Option(metavar="CLASS", help="Only work of this class.")] = None,
    violations: Annotated[bool, Option("--violations", help="Only broken rules.")] = False,
    thread: OneThread = None,
    days: Days = None,
    limit: Limit = 50,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """List which model got which work, and why."""
    from routing_graph.cli import database, reports

    with database.open_saver(db) as saver:
        reports.audit(saver, thread, task_class, violations, days, limit, as_json)


@app.command()
@with_flags(without=("check", "budget", "allow", "allow_shell", "trust"))
def explain(
    flags: Flags,
    request: Annotated[str, Argument(help="The request to route.")],
    task_class: Annotated[str, Option(metavar="CLASS", help="The class of the workers' work.")] = "general",
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Say how a request would be routed. Calls no model."""
    from routing_graph.cli import explaining

    explaining.explain(flags, request, task_class, db, as_json)


@app.command()
def prune(
    threads: Annotated[list[str] | None, Argument(help="The threads to delete.")] = None,
    older_than: Annotated[
        float | None, Option(min=0, max=36_500, metavar="DAYS", help="Delete those unchanged for this long.")
    ] = None,
    yes: Annotated[bool, Option("--yes", help="Do not ask.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say which.")] = False,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Delete threads."""
    from routing_graph.cli import database, pruning

    with database.open_saver(db) as saver:
        pruning.prune(saver, threads or [], older_than, yes, dry_run, as_json)


@app.command("eval")
@with_flags(without=("check", "route", "budget", "isolate"))
def evaluate(
    flags: Flags,
    tasks: Annotated[Path, Argument(help='Lines such as {"task": "...", "check": "pytest -q", "workspace": "app"}.')],
    only: Annotated[list[str] | None, Option(metavar="NAME", help="A route, or a role's model alone.")] = None,
    dollars: Annotated[float, Option("--budget", metavar="USD", help="For the whole evaluation.")] = 5,
    train: Annotated[Path | None, Option(metavar="FILE", help="Train a triage scorer on the results.")] = None,
    restart: Annotated[bool, Option("--restart", help="Forget earlier results of these trials.")] = False,
    db: Db = None,
    as_json: Json = False,
) -> None:
    """Compare the routes, and each model alone, on your own tasks."""
    from routing_graph.cli import evaluating

    raise typer.Exit(evaluating.evaluate(flags, tasks, only or [], dollars, train, restart, db, as_json))


@app.command()
def init() -> None:
    """Write a commented routing.yaml here."""
    from routing_graph.config import find_config

    if found := find_config(Path()):
        raise ValueError(f"{found} exists already. Edit it, or delete it first.")
    with Path("routing.yaml").open("xb") as file:
        file.write(Path(__file__).with_name("routing.yaml").read_bytes())
    print("Wrote routing.yaml. Every setting in it is optional.")


@app.command()
def review(
    port: Annotated[int, Option(min=0, max=65_535, metavar="N", help="The port; 0 takes a free one.")] = 0,
    graph: Annotated[str | None, Option(metavar="FILE:NAME", help="An application's own graph.")] = None,
    db: Db = None,
) -> None:
    """Serve a local page for decisions, lineage and cost."""
    with _review_extra():
        from routing_graph.review.command import review as serve
        from routing_graph.review.source import Source, load_source
    from functools import partial

    from routing_graph.cli import database, reviewing, terminal

    if graph:
        source = load_source(graph, partial(database.open_saver, db, create=True))
    else:
        saver = database.open_saver(db)
        source = Source(saver, partial(reviewing.begin, saver))
    serve(source, port=port, announce=terminal.say)


@app.command()
def demo(
    scripted: Annotated[bool, Option("--scripted", help="Use scripted models even if a key is set.")] = False,
    db: NamedDb = None,
    as_json: Json = False,
) -> None:
    """Fix a failing test in a small scratch project."""
    from routing_graph.cli import running

    raise typer.Exit(running.demo(db, scripted, as_json))


@contextmanager
def _review_extra() -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        raise ImportError(f"The review page needs {error.name}. Run: pip install 'routing-graph[review]'") from None


def main() -> None:
    # Collecting during the imports, and again at exit, would take a third of a short command's time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    try:
        # Not standalone, since Typer would print a usage error with any password that it quotes.
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="routing-graph", standalone_mode=False))
    except Exception as error:
        if os.environ.get("ROUTING_GRAPH_DEBUG"):
            raise
        from routing_graph.cli import errors, terminal

        terminal.note(f"Error: {errors.describe(error)}", "red")
        sys.exit(getattr(error, "exit_code", errors.Exit.ERROR))
