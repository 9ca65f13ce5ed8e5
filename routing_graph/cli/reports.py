"""The commands that read across threads: threads, cost and audit. None of them loads a graph."""

from datetime import UTC, date, datetime, timedelta

from routing_graph import queries
from routing_graph.checkpointers import SQLSaver
from routing_graph.checkpointers.threads import Status
from routing_graph.cli import terminal
from routing_graph.cli.database import require_thread, titles
from routing_graph.cli.terminal import dollars, percent
from routing_graph.metrics import Spend


def threads(saver: SQLSaver, status: Status | None, limit: int, as_json: bool) -> None:
    found = saver.list_threads(status=status, limit=limit)
    named = titles(saver, [each.thread_id for each in found])
    if as_json:
        terminal.print_json(
            [
                {"thread": each.thread_id, "status": each.status, "title": named.get(each.thread_id)}
                | {"created_at": each.created_at, "updated_at": each.updated_at}
                for each in found
            ]
        )
    elif found:
        rows = ((each.thread_id, each.status, _local(each.updated_at), named.get(each.thread_id, "")) for each in found)
        terminal.print_table(("Thread", "Status", "Updated", "Request"), rows)
    else:
        terminal.note(f"No thread is {status}." if status else 'No threads yet. Start one: routing-graph run "a task"')


def cost(saver: SQLSaver, thread: str | None, days: int | None, by: str, as_json: bool) -> None:
    if thread:
        require_thread(saver, thread)
    found = queries.costs(saver.engine, thread=thread, since=_since(days))
    if as_json:
        terminal.print_json({name: value for name, value in vars(found).items() if name != "by_day_and_profile"})
        return
    print_bill(found, by)
    if (metrics := found.metrics).tokens_per_accepted is not None:
        terminal.say(
            f"Per accepted outcome: {dollars(metrics.usd_per_accepted)}, {metrics.tokens_per_accepted:,.0f} tokens.\n"
            f"Returns accepted: {percent(metrics.returns_accepted)}. "
            f"Acceptances verified by checks: {percent(metrics.independently_verified)}.\n"
            f"Spend on handoffs: {percent(metrics.handoff_spend)}. "
            f"Context sent to more than one profile: {percent(metrics.shared_context)}."
        )


def audit(
    saver: SQLSaver,
    thread: str | None,
    task_class: str | None,
    violations: bool,
    days: int | None,
    limit: int,
    as_json: bool,
) -> None:
    if thread:
        require_thread(saver, thread)
    kinds = ("violation",) if violations else queries.KINDS
    found = queries.findings(
        saver.engine, thread=thread, task_class=task_class, kinds=kinds, since=_since(days), limit=limit
    )
    if as_json:
        terminal.print_json(found)
    elif found:
        rows = (
            (_local(row.at), row.thread_id, row.finding, f"{row.profile} {row.task_class}", _models(row), row.cause)
            for row in found
        )
        terminal.print_table(("When", "Thread", "Finding", "Work", "Model", "Cause"), rows)
    else:
        terminal.say("No violations." if violations else "No routing decisions.")


def print_bill(found: queries.Costs, by: str = "profile") -> None:
    total = found.spend
    if not total.calls:
        terminal.say("No model has been called.")
        return
    rows = [*getattr(found, f"by_{by}").items(), ("total", total)]
    terminal.print_table(
        (by.capitalize(), ">Calls", ">Tokens in", ">Cached", ">Tokens out", ">Cost"),
        (
            (
                str(name),
                f"{each.calls:,}",
                f"{each.input_tokens:,}",
                percent(queries.cache_share(each)),
                f"{each.output_tokens:,}",
                dollars(each.usd),
            )
            for name, each in rows
        ),
    )
    if total.usd is None and total.known_usd:
        terminal.say(f"Some models have no known price. The others cost {dollars(total.known_usd)}.")
    if total.estimated_unrouted_usd:
        terminal.say(f"On the coordinator's model alone: an estimated {dollars(total.estimated_unrouted_usd)}.")


def spend_line(spend: Spend) -> str:
    cost = "cost unknown" if spend.usd is None else dollars(spend.usd)
    tokens = spend.input_tokens + spend.output_tokens
    return f"{cost}, {spend.calls} model call{'s' * (spend.calls != 1)}, {tokens:,} tokens"


def _models(row: queries.AuditRow) -> str:
    """Each step from the model that was selected to the one that answered, where it differs."""
    return " -> ".join(dict.fromkeys(filter(None, (row.selected, row.configured, row.dispatched, row.observed))))


def _since(days: int | None) -> date | None:
    return datetime.now(UTC).date() - timedelta(days - 1) if days else None


def _local(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M}"
