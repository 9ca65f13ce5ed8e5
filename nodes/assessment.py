"""Runs the application's checks, with no model, and passes the verdict on a return."""

from langgraph.errors import GraphBubbleUp

from routing_graph import journal as j
from routing_graph.assessment import verdict
from routing_graph.checks import Check, CheckResult
from routing_graph.nodes.visit import Visit
from routing_graph.steps import Assess
from routing_graph.views.framing import clip

KEPT_OUTPUT = 200_000


async def assess(visit: Visit, step: Assess) -> None:
    ledger = visit.ledger
    for name in step.checks:
        outcome = await _run(visit, visit.setup.checks[name])
        output = clip(str(outcome.output), KEPT_OUTPUT)
        ledger.record([j.Checked(desk=step.desk.id, name=name, passed=bool(outcome.passed), output=output)])
        if not outcome.passed:
            break
    if work := ledger.assignments.get(step.desk.id):
        ledger.record(verdict(ledger, visit.rules, work))


async def _run(visit: Visit, check: Check) -> CheckResult:
    try:
        outcome = await visit.io.call(check.run)
    except GraphBubbleUp:
        raise
    except Exception as error:
        return CheckResult(False, f"The check raised {type(error).__name__}: {error}")
    if isinstance(outcome, CheckResult):
        return outcome
    if isinstance(outcome, bool):
        return CheckResult(outcome)
    # An exit status of 1 or the tuple (False, "…") is truthy, and must not pass.
    return CheckResult(False, f"The check returned a {type(outcome).__name__}. It must return a CheckResult or a bool.")
