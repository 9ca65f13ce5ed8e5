"""From a request to a route."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

from routing_graph.triage.followup import continues
from routing_graph.triage.formula import Reading, read
from routing_graph.triage.lexicon import normalize

Route = Literal["fast", "reviewed", "planned"]
ROUTES: tuple[Route, ...] = ("fast", "reviewed", "planned")  # from least oversight to most
PLANNED_ABOVE = 0.6
_EFFORTS = {"ultrathink": "max", "think-hard": "high", "think": "medium"}  # deepest first
# Phones and word processors turn two hyphens into a dash.
_FLAG = re.compile(r"(?<![\w-])(?:--|\u2014|\u2013)(ultrathink|think-hard|think)(?![a-z0-9_-])", re.IGNORECASE)


class Scorer(Protocol):
    """Says, from 0 to 1, how much a request needs the strong model. A plain function will do."""

    def __call__(self, text: str, /) -> float: ...


@dataclass(frozen=True)
class Verdict:
    """A route and its grounds. `triggers` holds any of "risk", "domains", a flag such as "--think", and "follow-up"."""

    route: Route
    score: float
    factors: Mapping[str, float]
    reason: str
    triggers: tuple[str, ...] = ()
    risky: bool = False
    effort: str | None = None


def _hard_triggers(reading: Reading, flag: str | None) -> dict[str, str]:
    causes = {}
    if reading.dangers:
        causes["risk"] = f"looks risky ({', '.join(reading.dangers[:4])})"
    if len(reading.domains) >= 3:
        causes["domains"] = f"spans {len(reading.domains)} domains ({', '.join(reading.domains)})"
    if flag:
        causes[f"--{flag}"] = f"asks for --{flag}"
    return causes


def _by_score(score: float, threshold: float) -> tuple[Route, str]:
    if score < threshold:
        return "fast", f"scores {score:.3g}, below the threshold of {threshold:g}"
    if score <= PLANNED_ABOVE:
        return "reviewed", f"scores {score:.3g}, between the threshold of {threshold:g} and {PLANNED_ABOVE}"
    return "planned", f"scores {score:.3g}, above {max(threshold, PLANNED_ABOVE):g}"


def triage(
    text: str, *, threshold: float = 0.4, scorer: Scorer | None = None, previous: Route | None = None
) -> Verdict:
    """Choose a route. Hard triggers override any scorer, and a follow-up never goes lighter than `previous`."""
    if not isinstance(text, str):
        raise TypeError(f"Triage reads a str, not {type(text).__name__}. For a message, pass its .text.")
    if not 0 <= threshold <= 1:
        raise ValueError(f"The threshold must be from 0 to 1, not {threshold!r}.")
    if previous is not None and previous not in ROUTES:
        raise ValueError(f"previous must be None or one of {', '.join(ROUTES)}, not {previous!r}.")
    plain = normalize(text)
    reading = read(plain)
    score = reading.score if scorer is None else float(scorer(text))
    if not 0 <= score <= 1:
        raise ValueError(f"The scorer returned {score!r}. Make it return a number from 0 to 1.")

    flags = {flag.lower() for flag in _FLAG.findall(plain)}
    flag = next((flag for flag in _EFFORTS if flag in flags), None)
    causes = _hard_triggers(reading, flag)
    route, why = _by_score(score, threshold)
    if causes:
        route, why = "planned", " and ".join(causes.values())
    triggers = tuple(causes)
    if previous and ROUTES.index(previous) > ROUTES.index(route) and continues(plain):
        route, why, triggers = previous, f"may continue work that was {previous}", ("follow-up",)
    return Verdict(
        route=route,
        score=score,
        factors=reading.factors,
        reason=f"{route.capitalize()}, because the request {why}.",
        triggers=triggers,
        risky="risk" in causes,
        effort=_EFFORTS[flag] if flag else None,
    )
