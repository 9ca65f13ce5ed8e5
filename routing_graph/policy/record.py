"""The resolver's answer."""

from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from routing_graph.policy.model_names import same_model
from routing_graph.policy.schema import Role

ScopeFlag = Literal["must-stay", "local", "free", "structural"]


class RoutingRecord(BaseModel):
    """One binding of work to a model. It holds all that a later fallback or escalation needs, and no secret."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    chosen_plugin_id: str = Field(description="The provider.")
    model: str = Field(description="The model's name at that provider.")
    effort: str | None = Field(description="The effort asked for, or None for the provider's default.")
    agent_type_id: Role = Field(description="The role that does the work.")
    invocation_template: Literal["tool-loop", "single-call"] = Field(description="A local model gets no tools.")
    scope_flags: tuple[ScopeFlag, ...]
    stage: int = Field(ge=0, description="The rung of the role's ladder: 0 until the work escalates.")
    validation_contract: Literal["checks", "schema", "independent"] = Field(description="What the result must pass.")
    continuity_mode: Literal["fresh", "resumed"]
    fallback_chain: tuple[str, ...] = Field(description="The rows to try, in order, if this one is unavailable.")
    reason: str
    task_class: str

    @property
    def key(self) -> str:
        return f"{self.chosen_plugin_id}:{self.model}"

    @property
    def name(self) -> str:
        """The key without the mark that tells two clients of one model apart."""
        return self.key.partition("#")[0]

    def is_model(self, name: str) -> bool:
        """Whether the name stands for this model, at any provider."""
        return same_model(self.name.partition(":")[2], name)
