"""The explain command: how a request would be routed. It calls no model and needs no key."""

from routing_graph.cli import terminal
from routing_graph.cli.database import open_saver
from routing_graph.cli.options import Flags
from routing_graph.cli.settings import configure, folder_of
from routing_graph.config import Config
from routing_graph.policy import ConfigError, RoutingRecord
from routing_graph.triage import Experience, triage


def explain(flags: Flags, request: str, task_class: str, db: str | None, as_json: bool) -> None:
    config = configure(flags, folder_of(flags), will_run=False)
    settings = config.triage.build()
    threshold = settings.threshold
    if settings.adapt:
        with open_saver(db) as saver:
            threshold = Experience(saver.store, settings.experience, threshold).threshold()
    verdict = triage(request, threshold=threshold, scorer=settings.scorer)
    route = verdict.route if config.route == "auto" else config.route
    isolated = verdict.risky if config.isolate is None else config.isolate
    try:
        records, problem = _bindings(config.with_models(), task_class), None
    except ConfigError as error:
        records, problem = {}, str(error)
    if as_json:
        about = {"route": route, "isolated": isolated, "threshold": threshold}
        terminal.print_json(about | {"triage": verdict, "models": records, "problem": problem})
        return
    fixed = "" if config.route == "auto" else ", as configured. With --route auto, triage would decide"
    terminal.say(f"Route: {route}{fixed}.")
    terminal.say(f"Triage: {verdict.reason}")
    factors = ", ".join(f"{name} {value:.2f}" for name, value in verdict.factors.items())
    terminal.say(f"Score: {verdict.score:.2f} ({factors}); threshold {threshold:.2f}.")
    terminal.say(f"Work: {'in a scratch worktree' if isolated else 'in your own files'}.\n")
    if problem:
        terminal.say(f"Models: none. {problem}")
        return
    rows = (
        (role, each.key, each.task_class, ", ".join(each.fallback_chain) or "none", each.reason)
        for role, each in records.items()
    )
    terminal.print_table(("Profile", "Model", "Task class", "Fallbacks", "Why"), rows)


def _bindings(config: Config, task_class: str) -> dict[str, RoutingRecord]:
    policy, records = config.policy(), {}
    for role in config.profiles:
        work = "orchestration" if role == "coordinator" else task_class
        effort = config.profiles["coordinator" if policy.must_stay(work) else role].effort
        records[str(role)] = policy.resolve(profile=role, task_class=work, effort=effort)
    return records
