"""What is kept of one request."""

import math
import time
from dataclasses import dataclass
from typing import Literal, get_args

from routing_graph.triage.features import Features
from routing_graph.triage.verdict import ROUTES, Route

Outcome = Literal["success", "failure", "escalated"]


@dataclass(frozen=True, kw_only=True)
class Record:
    """How one request was routed and how it went. It holds none of the request's text."""

    id: str
    at: float  # Unix time; it orders the feedback, so a repeat of a request must repeat it
    score: float | None  # None on a fixed route
    route: Route  # as first chosen
    outcome: Outcome
    latency: float  # seconds
    usd: float | None = None
    features: Features | None = None
    escalated: bool = False  # stays true when a later verdict replaces the outcome

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) or not self.id:
            raise ValueError(f"A record's id must be a non-empty string, not {self.id!r}.")
        for name, choices in (("route", ROUTES), ("outcome", get_args(Outcome))):
            if (value := getattr(self, name)) not in choices:
                raise ValueError(f"A record's {name} must be one of {', '.join(choices)}, not {value!r}.")
        for name in ("at", "latency", "score", "usd"):
            value = getattr(self, name)
            unknown = value is None and name in ("score", "usd")
            if not unknown and not (isinstance(value, int | float) and math.isfinite(value)):
                raise ValueError(f"A record's {name} must be a finite number, not {value!r}.")
        if self.outcome == "escalated":
            object.__setattr__(self, "escalated", True)

    @classmethod
    def of(
        cls,
        text: str,
        *,
        id: str,
        score: float | None,
        route: Route,
        outcome: Outcome,
        latency: float,
        usd: float | None = None,
        at: float | None = None,
    ) -> "Record":
        """A record with the hashed features of `text`, dated now unless `at` is given."""
        at = time.time() if at is None else at
        features = Features.of(text)
        return cls(id=id, at=at, score=score, route=route, outcome=outcome, latency=latency, usd=usd, features=features)

    @property
    def sufficed(self) -> bool:
        """Whether the route first chosen did the job."""
        return self.outcome == "success" and not self.escalated
