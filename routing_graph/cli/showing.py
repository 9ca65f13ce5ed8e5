"""The show command: a thread's lineage as a tree."""

from rich.text import Text
from rich.tree import Tree

from routing_graph import stored
from routing_graph.checkpointers import SQLSaver
from routing_graph.cli import prompts, terminal
from routing_graph.cli.database import require_thread, titles
from routing_graph.cli.errors import CommandError
from routing_graph.cli.progress import subject
from routing_graph.cli.reports import spend_line
from routing_graph.history import AssignmentLineage, Execution, lineage


def show(saver: SQLSaver, thread: str, as_json: bool) -> None:
    require_thread(saver, thread)
    if not (journal := stored.journal(saver, thread)):
        raise CommandError(f"The thread {thread} has no lineage: it has not begun, or is another kind of graph's.")
    work = lineage({"journal": journal})
    said = [event for event in journal if event["type"] in ("Heard", "Answered")]
    messages = [{"role": event.get("speaker", "ai"), "text": event["text"]} for event in said]
    pauses = [each.value for each in saver.pending_interrupts(thread)]
    if as_json:
        terminal.print_json({"thread": thread, "messages": messages, "pauses": pauses, "usd": work.usd, **vars(work)})
        return
    tree = Tree(_label(f"Thread {thread}", titles(saver, [thread]).get(thread, ""), "bold"), guide_style="dim")
    for unit in work.units:
        style = "bold green" if unit.outcome == "accepted" else "bold yellow"
        branch = tree.add(_label(f"Unit {unit.id}, {unit.outcome} ({unit.completion})", unit.assessment, style))
        for assignment in unit.assignments:
            _assignment(branch, assignment)
    if own := [each for each in work.executions if each.assignment is None and each.results]:
        _calls(tree.add(_label("Outside any assignment", style="bold")), own, set())
    if answer := next((each["text"] for each in reversed(messages) if each["role"] == "ai"), None):
        tree.add(_label("Last answer", answer, "bold"))
    bill = tree.add(_label("Spend", spend_line(work.spend), "bold"))
    for profile, spend in work.by_profile.items():
        bill.add(_label(profile, spend_line(spend)))
    terminal.out.print(tree)
    for pause in (each for each in pauses if isinstance(each, dict) and "kind" in each):
        for action in pause["action_requests"]:
            prompts.show(pause, action)


def _assignment(unit: Tree, work: AssignmentLineage) -> None:
    head = f"{work.id} {work.worker} on {work.record.key}, {work.outcome or work.status}"
    branch = unit.add(_label(head, work.contract.get("goal", ""), "bold cyan"))
    _calls(branch, list(work.executions), {result.ref for result in work.evidence})
    for check in work.checks:
        verdict, style = ("passed", "green") if check.passed else ("failed", "red")
        branch.add(_label(f"check {check.name} {verdict}", style=style))
    for flag in work.flags:
        branch.add(_label("flag", flag, "yellow"))
    if work.report:
        branch.add(_label(f"report ({work.trust or 'undelivered'})", work.report.get("report", "")))
    branch.add(_label("spend", spend_line(work.spend), "dim"))


def _calls(branch: Tree, executions: list[Execution], evidence: set[str]) -> None:
    for result in (result for execution in executions for result in execution.results):
        marks = [result.status] * (result.status != "ok") + ["evidence"] * (result.ref in evidence)
        head = f"{result.ref} {result.tool}{''.join(f', {mark}' for mark in marks)}"
        branch.add(_label(head, subject(result.args), "cyan" if result.status == "ok" else "red"))


def _label(head: str, rest: str = "", style: str = "") -> Text:
    return Text.assemble((terminal.brief(head), style), f": {terminal.brief(rest, 400)}" if rest else "")
