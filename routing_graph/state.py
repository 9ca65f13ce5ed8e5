"""The graph's channels."""

from typing import Annotated, Any, NotRequired

from langchain_core.messages import AnyMessage
from langgraph.channels import DeltaChannel, EphemeralValue
from typing_extensions import TypedDict

from routing_graph import conversation, journal

NEVER = 10**9  # periodic snapshots would make storage quadratic


class Output(TypedDict):
    messages: Annotated[list[AnyMessage], DeltaChannel(conversation.merge, snapshot_frequency=NEVER)]


class StructuredOutput(TypedDict):
    structured_response: NotRequired[Any]


class Input(Output):
    """A control is ephemeral, so that it neither lingers into the next run nor is lost in a crash."""

    hold: NotRequired[Annotated[str | None, EphemeralValue]]
    mode: NotRequired[Annotated[str | None, EphemeralValue]]
    route: NotRequired[Annotated[str | None, EphemeralValue]]
    mark: NotRequired[Annotated[dict[str, str] | None, EphemeralValue]]


class State(Input):
    journal: Annotated[list[dict[str, Any]], DeltaChannel(journal.append, snapshot_frequency=NEVER)]
    lineage_rows: NotRequired[Annotated[list[dict[str, Any]], EphemeralValue]]
    human_answer: NotRequired[Annotated[dict[str, Any] | None, EphemeralValue]]


RESERVED = frozenset(State.__annotations__)
