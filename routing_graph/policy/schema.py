"""The parts of a registry."""

import re
import sys
from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from routing_graph.policy.yaml_files import Section

Role = Literal["coordinator", "executor", "helper"]
Status = Literal["active", "preview", "deprecated"]
Names = Annotated[Sequence[str], AfterValidator(tuple)]  # takes a list, and stays frozen


def _matching(pattern: str, advice: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(advice)
        return value

    return AfterValidator(check)


Provider = Annotated[str, _matching(r"[^:]+", "Give the provider's name alone, with no colon, such as openai.")]
Url = Annotated[str, _matching(r"https?://\S+", "Give a URL that starts with http:// or https://.")]
Variable = Annotated[str, _matching(r"[A-Z_][A-Z0-9_]*", "Give the variable's name in capitals, not the key itself.")]


class Offer(Section):
    """A model as one provider serves it. `efforts=None` means unknown, so any effort is allowed."""

    enabled: bool = True
    priority: int = 100
    allowance: Literal["metered", "shared", "unlimited"] = "metered"
    capabilities: Names = ()
    deterministic: bool = True
    local: bool = False
    efforts: Names | None = None
    base_url: Url | None = None
    api_key_env: Variable | None = None
    runtime: str | None = None


class Model(Section):
    status: Status = "active"
    providers: dict[Provider, Offer] = Field(min_length=1)


class Row(Offer):
    """An offer together with the model and provider that it belongs to."""

    provider: str
    model: str
    status: Status

    @property
    def key(self) -> str:
        return sys.intern(f"{self.provider}:{self.model}")  # sets then compare keys by identity

    @property
    def usable(self) -> bool:
        return self.enabled and self.status != "deprecated"


class TaskClass(Section):
    """A flag left as None keeps its built-in value, which is false for a class of your own."""

    chain: Names = ()
    needs: Names = ()
    free_eligible: bool | None = None
    structural: bool | None = None
    must_stay: bool | None = None


class Lane(Section):
    """A role's model followed by its fallbacks, and its ladder of ever stronger models."""

    chain: Names = ()
    escalate_to: Names = ()
