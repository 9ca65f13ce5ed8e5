"""What a node has at hand while it runs."""

from dataclasses import dataclass, field
from typing import Any

from langchain_core.messages import AnyMessage
from langchain_core.runnables import RunnableConfig
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.types import Command

from routing_graph.internals import saver_of
from routing_graph.io import Async
from routing_graph.journal import Data
from routing_graph.ledger import Ledger
from routing_graph.rules import Rules
from routing_graph.setup import Setup
from routing_graph.state import RESERVED
from routing_graph.triage import Experience
from routing_graph.work import Desk


@dataclass
class Visit:
    io: Async
    setup: Setup
    rules: Rules
    ledger: Ledger
    state: Data
    config: RunnableConfig
    runtime: Runtime[Any]
    said: list[AnyMessage] = field(default_factory=list)  # joins the conversation
    commands: list[Command[Any]] = field(default_factory=list)  # from tools and middleware

    @property
    def checkpoint(self) -> str | None:
        return self.runtime.execution_info.checkpoint_id if self.runtime.execution_info else None

    @property
    def experience(self) -> Experience | None:
        store = self.runtime.store or getattr(saver_of(self.config), "store", None)
        triage = self.rules.triage
        return Experience(store, triage.experience, triage.threshold) if isinstance(store, BaseStore) else None

    def agent_state(self, messages: list[AnyMessage]) -> Any:
        """The state as tools and middleware see it: the application's keys, and the profile's view as messages."""
        return {key: value for key, value in self.state.items() if key not in RESERVED} | {"messages": messages}

    def config_for(self, desk: Desk, **more: Any) -> RunnableConfig:
        """Labels traces and streamed chunks."""
        work, unit = self.ledger.assignments.get(desk.id), self.ledger.unit
        labels = {"profile": desk.profile, "unit": unit and unit.id, "assignment": work and work.id}
        return {**self.config, "metadata": self.config.get("metadata", {}) | labels | more}

    def keep(self, command: Command[Any]) -> None:
        """Takes a command's changes to the application's state. The graph's own channels are not theirs to write."""
        pairs = command.update.items() if isinstance(command.update, dict) else command.update or ()
        if update := [(key, value) for key, value in pairs if key not in RESERVED]:
            self.commands.append(Command(update=update))
