"""Whether a desk may call a task tool. This is checked when the call is due, whatever tools its model was shown."""

from routing_graph.facts import listed
from routing_graph.journal import COORDINATOR, HOLD
from routing_graph.ledger import Ledger
from routing_graph.protocol.ownership import named_paths, outside
from routing_graph.protocol.results import require
from routing_graph.rules import Rules
from routing_graph.views.framing import quote
from routing_graph.work import Assignment, Call, Desk


def permit(ledger: Ledger, rules: Rules, desk: Desk, call: Call) -> None:
    """Raises `Refusal` unless the call is within the desk's authority."""
    given = rules.effects.keys() if desk.id == HOLD else rules.toolsets[desk.profile]
    names = ", ".join(sorted(given)) or "none"
    offered = desk.turn and call.name in desk.turn.offered
    require(call.name in given or offered, f"You have no tool {quote(call.name, 64)}. Your task tools: {names}.")
    if desk.id == COORDINATOR:
        opened = ledger.opened and call.name in ledger.opened.tools
        require(
            opened or call.name in rules.own_tools or rules.mode(ledger.mode) == "helper",
            "In this mode tool work belongs to a worker. Delegate it, or open the tool with act_bounded.",
        )
    elif desk.id != HOLD:
        _within_contract(rules, ledger.assignments[desk.id], call)


def _within_contract(rules: Rules, work: Assignment, call: Call) -> None:
    effects, contract = rules.effects_of(call.name), work.contract
    paths = named_paths(effects, call.args)
    require(not rules.is_local(work.desk.model), "A local worker has no tools. Reply with your report.")
    require(work.phase == "working", "You have returned. Fix the evidence with select_evidence, then retry the return.")
    if work.recovery:
        granted = work.recovery.paths
        paths = paths or [value for value in call.args.values() if isinstance(value, str)]  # any of them may be one
        require(
            not effects.writes and paths and not outside(paths, granted, effects.root),
            f"In recovery you may only select evidence and read these paths: {listed(granted) or 'none'}. "
            "Answer with return_work supplement.",
        )
    elif effects.writes:
        require(not contract.read_only, "This contract is read-only. If it needs a write, return it as blocked.")
        stray = outside(paths, contract.ownership, effects.root) if contract.ownership else []
        require(
            not stray,
            f"{listed(stray)} is outside your ownership ({listed(contract.ownership)}). "
            "If the work needs it, return as blocked and say why.",
        )
