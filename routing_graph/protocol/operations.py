"""The routing tools: what a model may ask of the runtime."""

from collections.abc import Mapping
from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, model_validator

DELEGATE, UNIT, ASK, BOUNDED = "delegate_work", "routing_unit", "ask_user", "act_bounded"
RETURN, SELECT, ADVISOR, READ = "return_work", "select_evidence", "consult_advisor", "read_result"
REQUEST = "request"  # the ref under which a message too long for a view can be read


class Operation(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _without_nulls(cls, data: Any) -> Any:
        """Models write null for an argument that they mean to leave out."""
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


class Contract(Operation):
    goal: str = Field(default="", description="The outcome wanted.")
    acceptance: list[str] = Field(default=[], description="Conditions that evidence can show to hold.")
    inputs: str = Field(default="", description="Facts and settled decisions that the worker cannot see.")
    constraints: list[str] = []
    ownership: list[str] = Field(default=[], description="The only paths that may change, as globs.")
    read_only: bool = False
    checks: list[str] = Field(default=[], description="Registered checks that must pass before the work returns.")
    evidence: list[str] = Field(default=[], description="What you want to see.")
    stop_when: list[str] = []
    task_class: str = "general"


class Report(Operation):
    outcome: Literal["completed", "partial", "blocked"] | None = None
    report: str = Field(default="", description="What was done and found.")
    limitations: str = ""
    uncertainty: str = ""
    scope_deviations: str = ""
    confidence: float | None = Field(default=None, ge=0, le=1)


class Delegate(Contract):
    """Hand work to a worker. assign: a new contract, with goal and acceptance. continue: resume a paused assignment.
    replace: supersede a paused assignment with a new contract, giving a reason."""

    operation: Literal["assign", "replace", "continue"]
    worker: Literal["executor", "helper"] | None = None
    assignment: str = ""
    reason: str = ""
    direction: str = Field(default="", description="New direction, for continue.")


class Judge(Operation):
    """Judge the open unit. close: with outcome and assessment; reply answers the user in the same call.
    recover: fetch results by refs, or put a question to the worker, who may read the given paths.
    inspect: the lineage, or an assignment's contract, report and calls. assess: resume a suspended assessment."""

    operation: Literal["close", "recover", "cancel-recovery", "inspect", "assess"]
    outcome: Literal["accepted", "cancelled", "deferred"] | None = None
    assessment: str = ""
    reason: str = Field(
        default="", description="Needed to cancel, defer, waive, or accept a partial or blocked return."
    )
    reply: str = ""
    waive: list[str] = Field(default=[], description="Failing checks that you ask a person to waive.")
    assignment: str = ""
    refs: list[str] = []
    question: str = ""
    paths: list[str] = []
    offset: int = Field(default=0, ge=0)


class Ask(Operation):
    """Ask the user for a decision that is theirs, and wait for the answer."""

    question: str = Field(min_length=1)
    options: list[str] = []


class ActBounded(Operation):
    """Open task tools to yourself for a few calls, for work that cannot be delegated or that the user asked of you."""

    tools: list[str] = Field(min_length=1)
    scope: str = Field(min_length=1)
    result: str = Field(min_length=1)
    authority: str = Field(min_length=1)
    stop_condition: str = Field(min_length=1)
    reason: str = Field(min_length=1, description="Why it cannot be delegated.")
    calls: int | None = Field(default=None, ge=1)


class Return(Report):
    """Return your work, in a turn with no task calls. submit: with outcome, report and evidence.
    retry: deliver a saved report again. supplement: answer the coordinator's question about a return."""

    operation: Literal["submit", "retry", "supplement"]
    evidence: list[str] = Field(default=[], description="Refs of the results that decide the claim, such as e12.")


class Select(Operation):
    """Choose the results that the coordinator will see. Removing one needs a reason."""

    operation: Literal["add", "remove", "inspect"]
    refs: list[str] = []
    reason: str = ""


class Consult(Operation):
    """Ask a stronger model about architecture, security, hard debugging or cross-domain impact. It has no tools,
    and sees your contract, your question and the results that you name."""

    question: str = Field(min_length=1)
    refs: list[str] = []


class Read(Operation):
    """Read on in a long result, from a character offset."""

    ref: str
    offset: int = Field(default=0, ge=0)


OPERATIONS: dict[str, type[Operation]] = {
    DELEGATE: Delegate,
    UNIT: Judge,
    ASK: Ask,
    BOUNDED: ActBounded,
    RETURN: Return,
    SELECT: Select,
    ADVISOR: Consult,
    READ: Read,
}


def is_handoff(name: str, args: Mapping[str, Any]) -> bool:
    """Whether the call gives up control, and so must come last in its turn."""
    return name in (DELEGATE, RETURN, ASK) or (name == UNIT and bool(args.get("reply") or args.get("question")))


def tool_schema(name: str, without: frozenset[str] = frozenset()) -> dict[str, Any]:
    """The tool as every provider takes it: one flat object, with no unions."""
    schema = _json_schema(name)
    properties = {
        key: {k: v for k, v in (spec | spec.get("anyOf", [{}])[0]).items() if k in _KEPT_KEYWORDS}
        for key, spec in sorted(schema["properties"].items(), key=lambda item: item[0] != "operation")
        if key not in without
    }
    parameters = {"type": "object", "properties": properties, "required": schema["required"]}
    description = " ".join(schema["description"].split())
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


@cache
def _json_schema(name: str) -> dict[str, Any]:
    return OPERATIONS[name].model_json_schema()


_KEPT_KEYWORDS = ("type", "enum", "items", "description")
