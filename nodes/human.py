"""Waits for a person. It runs nothing and writes no journal, since LangGraph runs it again on every resume."""

from langchain_core.runnables import RunnableConfig
from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from routing_graph import pauses
from routing_graph.arrivals import controls_in
from routing_graph.io import Async
from routing_graph.journal import Data, plain
from routing_graph.ledgers import open_ledger
from routing_graph.nodes.intake import has_input
from routing_graph.nodes.shell import Shell
from routing_graph.parents import erase_bare_answer, is_stale


class Human(Shell):
    name = "human"

    async def run(self, io: Async, state: Data, config: RunnableConfig) -> Data:
        with open_ledger(state["journal"]) as ledger:
            pause, steered = ledger.pause, has_input(state, ledger)
        passed = controls_in(state)
        try:
            if pause:
                answer = interrupt(pauses.payload(pause))
                stale = await is_stale(io, config)
                passed["human_answer"] = {"pause": pause.id, "value": plain(answer), "stale": stale}
        except GraphInterrupt:
            if not steered:
                await erase_bare_answer(io, config)
                raise
        return passed
