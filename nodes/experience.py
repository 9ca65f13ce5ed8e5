"""Records how a request went, so that triage can learn from it."""

from functools import partial

from routing_graph import journal as j
from routing_graph import pauses
from routing_graph.nodes.visit import Visit
from routing_graph.steps import Learn
from routing_graph.triage import Outcome, Record


async def learn(visit: Visit, step: Learn) -> None:
    await remember(visit, may_ask=visit.rules.durable)


async def remember(visit: Visit, may_ask: bool) -> None:
    ledger, triage, experience = visit.ledger, visit.rules.triage, visit.experience
    request, answer = ledger.request, ledger.request.answer
    if experience and answer:
        failed = answer.note or answer.by == "runtime"
        outcome: Outcome = "escalated" if request.escalated else "failure" if failed else "success"
        record = Record.of(
            request.text,
            id=request.began.id,
            at=answer.at,
            score=request.began.score,
            route=request.chosen,
            outcome=outcome,
            latency=max(0, answer.at - request.began.at - request.waited),
            usd=None if request.unpriced else request.usd,
        )
        adapt = triage.adapt
        if adapt and "threshold" in triage.confirm:
            old, new = await visit.io.call(experience.threshold), await visit.io.call(experience.preview, record)
            decision = request.decisions.get("threshold")
            if old != new and not decision and may_ask:
                text = f"Move the fast route's threshold from {old:.2f} to {new:.2f}?"
                ledger.record([pauses.confirmation("threshold", "threshold", {"from": old, "to": new}, text)])
                return
            adapt = decision["type"] == "approve" if decision else old == new
        await visit.io.call(partial(experience.record, record, adapt=adapt))
    ledger.record([j.Learned()])
