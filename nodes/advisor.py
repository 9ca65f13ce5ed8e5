"""Puts a worker's question to the coordinator's model, which has no tools here and takes over nothing."""

from langchain_core.messages import HumanMessage

from routing_graph.answers import stop
from routing_graph.facts import effects
from routing_graph.nodes.dispatch import Reply, bill, dispatch, first_available
from routing_graph.nodes.hooks import run_hooks
from routing_graph.nodes.visit import Visit
from routing_graph.policy import RoutingRecord
from routing_graph.protocol.operations import Consult
from routing_graph.protocol.results import receipt
from routing_graph.steps import Advise
from routing_graph.views.framing import clip, data, fields, runtime


async def advise(visit: Visit, step: Advise) -> None:
    ledger, desk, asked = visit.ledger, step.desk, Consult.model_validate(step.call.args)
    work, limit = ledger.assignments[desk.id], visit.rules.limits.result_chars
    cited = [ledger.evidence[ref] for ref in dict.fromkeys(asked.refs)]
    parts = [
        data("the contract", clip(fields(work.assigned.contract), limit)),
        runtime("\n".join(effects(work.calls))),
        *(data(f"{each.ref} {each.call.name}", clip(each.result.text, limit // len(cited))) for each in cited),
        data(f"the {desk.profile}'s question", asked.question),
    ]
    question = HumanMessage("\n".join(parts), id=step.call.id)
    hooked = await run_hooks(visit, visit.setup.hooked("coordinator", "before_model"), "before_model", [question])
    if hooked.ending:
        ledger.record(stop(ledger, visit.rules, hooked.ending))
        return
    brief, config = visit.setup.brief("coordinator", "advisor"), visit.config_for(desk, profile="advisor")

    async def attempt(record: RoutingRecord) -> tuple[RoutingRecord, Reply]:
        return record, await dispatch(visit, record, brief, hooked.messages, config)

    home = visit.rules.resolve("coordinator", "orchestration")
    record, reply = await first_available(visit, home, home, attempt)
    ledger.record(bill(visit, record, reply, 0, desk=desk.id, purpose="advice"))
    stack = visit.setup.hooked("coordinator", "after_model")
    hooked = await run_hooks(visit, stack, "after_model", [*hooked.messages, reply.message])
    if hooked.ending:
        ledger.record(stop(ledger, visit.rules, hooked.ending))
    else:
        advice = hooked.messages[-1].text.strip() or "none"
        ledger.record([receipt(desk, step.call, f"Advice, for you to weigh: {advice}")])
