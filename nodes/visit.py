"""What a node has at hand while it runs."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field, replace
from typing import Any

from langchain_core.messages import AIMessage, AnyMessage, BaseMessage
from langchain_core.runnables import RunnableConfig
from langgraph.channels import BaseChannel, EphemeralValue, LastValue, UntrackedValue
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.types import Command

from routing_graph.conversation import merge
from routing_graph.gates import describe
from routing_graph.internals import is_keyed, saver_of
from routing_graph.io import Async
from routing_graph.journal import Data, Turn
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
    channels: Mapping[str, BaseChannel[Any, Any, Any]]
    state: Data
    config: RunnableConfig
    runtime: Runtime[Any]
    said: list[BaseMessage] = field(default_factory=list)  # joins the conversation
    writes: list[tuple[str, Any]] = field(default_factory=list)  # to the application's state

    @property
    def checkpoint(self) -> str | None:
        return self.runtime.execution_info.checkpoint_id if self.runtime.execution_info else None

    @property
    def run(self) -> str | None:
        """The id that a server gives a run, and keeps when it retries it. Keyed answers are safe without it."""
        run = self.config["configurable"].get("run_id")
        return str(run) if run and not is_keyed(self.config) else None

    @property
    def conversation(self) -> list[BaseMessage]:
        return merge(self.state["messages"], [[message] for message in self.said])

    @property
    def experience(self) -> Experience | None:
        store = self.runtime.store or getattr(saver_of(self.config), "store", None)
        triage = self.rules.triage
        return Experience(store, triage.experience, triage.threshold) if isinstance(store, BaseStore) else None

    def agent_state(self, messages: list[Any]) -> Any:
        """The state as tools and middleware see it: the application's keys, and the profile's view as messages."""
        return {key: value for key, value in self.state.items() if key not in RESERVED} | {"messages": messages}

    def config_for(self, desk: Desk, **more: Any) -> RunnableConfig:
        """Labels traces and streamed chunks."""
        work, unit = self.ledger.assignments.get(desk.id), self.ledger.unit
        labels = {"profile": desk.profile, "unit": unit and unit.id, "assignment": work and work.id}
        return {**self.config, "metadata": self.config.get("metadata", {}) | labels | more}

    def changes(self, command: Command[Any]) -> list[tuple[str, Any]]:
        """A command's changes to the application's state. The graph's own channels are not its to write."""
        pairs = command.update.items() if isinstance(command.update, dict) else command.update or ()
        return [(key, value) for key, value in pairs if key in self.channels and key not in RESERVED]

    def is_plain(self, key: str) -> bool:
        """Whether the key has no reducer, and so takes one write in a step."""
        return isinstance(self.channels[key], LastValue | UntrackedValue | EphemeralValue)

    def keep(self, command: Command[Any]) -> None:
        """Writes the changes when the node ends, and shows them to hooks that run before then."""
        for key, value in self.changes(command):
            channel = self.channels[key]
            if self.is_plain(key):
                self.writes = [write for write in self.writes if write[0] != key]
                self.state = self.state | {key: value}
            else:
                channel = channel.from_checkpoint(copy(self.state[key])) if key in self.state else channel.copy()
                channel.update([value])
                self.state = self.state | {key: channel.get()}
            self.writes.append((key, value))

    def gated(self, desk: Desk, turn: Turn, view: list[AnyMessage]) -> Turn:
        """The turn, with what a reviewer will be told of each call that needs approval."""
        configs = self.setup.interrupt_on[desk.profile]
        calls = [call for call in turn.message["tool_calls"] if call["name"] in self.rules.gates[desk.profile]]
        state = self.agent_state([*view, AIMessage(**turn.message)]) if calls else None
        gates = {call["id"]: describe(configs[call["name"]], call, state, self.runtime, self.config) for call in calls}
        return replace(turn, gates=gates)
