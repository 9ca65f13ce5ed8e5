"""The eval command."""

from pathlib import Path

from routing_graph.cli import terminal
from routing_graph.cli.database import open_saver
from routing_graph.cli.errors import CommandError, Exit, describe
from routing_graph.cli.options import Flags
from routing_graph.cli.settings import configure, folder_of
from routing_graph.cli.terminal import dollars, percent
from routing_graph.evaluation.configurations import Configuration, configurations
from routing_graph.evaluation.summary import Result, Summary, summarize
from routing_graph.evaluation.tasks import Task, load_tasks
from routing_graph.evaluation.trials import Evaluation, OutOfBudget
from routing_graph.triage import LearnedScorer
from routing_graph.triage.learned import FEWEST


def evaluate(
    flags: Flags,
    path: Path,
    only: list[str],
    budget: float,
    train: Path | None,
    restart: bool,
    db: str | None,
    as_json: bool,
) -> Exit:
    if not budget > 0:
        raise CommandError("--budget takes a number of dollars above 0.")
    tasks = load_tasks(path)
    compared = configurations(configure(flags, folder_of(flags)).with_models(), only)
    if train:
        _require_examples(compared, len(tasks))
    with open_saver(db, create=True) as saver:
        evaluation = Evaluation(saver, tasks, compared)
        evaluation.require_prices()
        if restart:
            evaluation.forget()
        status = _run(evaluation, budget)
    results = evaluation.results
    summaries = summarize(results, [each.name for each in compared])
    if as_json:
        about = {"complete": status == Exit.DONE, "spent": evaluation.spent}
        terminal.print_json(about | {"configurations": summaries, "results": results})
    elif summaries:
        _print(summaries)
    if train and status == Exit.DONE:
        _train(tasks, results).save(train)
        terminal.note(f"The scorer is trained. To use it, set triage.scorer to {train}.")
    return status


def _run(evaluation: Evaluation, budget: float) -> Exit:
    total, done = len(evaluation.trials), len(evaluation.results)
    terminal.note(f"{total - done} of {total} trials to run. Spent {dollars(evaluation.spent)} of {dollars(budget)}.")
    try:
        for number, result in enumerate(evaluation.run(budget), done + 1):
            verdict = "passed" if result.passed else "failed"
            about = f"{dollars(result.usd)}, {result.seconds:.1f} s, thread {result.thread}"
            terminal.note(
                terminal.brief(f"[{number}/{total}] {result.task}, {result.configuration}: {verdict} ({about})")
            )
    except OutOfBudget:
        terminal.note(f"Stopped at {dollars(evaluation.spent)}. Run it again with a larger --budget.", "yellow")
        return Exit.PAUSED
    except KeyboardInterrupt:
        terminal.note("Stopped. Run the same command to go on.", "yellow")
        return Exit.STOPPED
    except Exception as error:
        raise CommandError(f"A trial could not run. {describe(error)} Run the same command to go on.") from error
    return Exit.DONE


def _print(summaries: list[Summary]) -> None:
    terminal.print_table(
        ("Configuration", ">Passed", ">Rate", ">95% interval", ">Cost", ">Per accepted", ">Median time"),
        (
            (
                each.configuration,
                f"{each.passed}/{each.tasks}",
                percent(each.pass_rate),
                " to ".join(map(percent, each.interval)),
                dollars(each.usd),
                dollars(each.usd_per_accepted) if each.passed else "none",
                f"{each.median_seconds:.1f} s",
            )
            for each in summaries
        ),
    )


def _require_examples(compared: list[Configuration], tasks: int) -> None:
    if tasks < FEWEST:
        raise CommandError(f"--train needs at least {FEWEST} tasks, and the file has {tasks}. Add more.")
    if not {"planned", "fast"} <= {each.name for each in compared}:
        raise CommandError("--train compares the planned route with the fast one. Add: --only planned --only fast")


def _train(tasks: list[Task], results: list[Result]) -> LearnedScorer:
    strong = {each.task: each.passed for each in results if each.configuration == "planned"}
    # The fast route also passes by escalating, which shows that the cheap model did not suffice.
    weak = {each.task: each.passed and not each.escalated for each in results if each.configuration == "fast"}
    return LearnedScorer.fit((task.task, strong[task.id], weak[task.id]) for task in tasks)
