"""What an application chooses: each role's profile, the limits, and how requests are routed."""

import math
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from langchain.agents.middleware import AgentMiddleware
    from langchain_core.language_models import BaseChatModel

    from routing_graph.effects import ToolLike
    from routing_graph.triage import Scorer


def choose(what: str, value: object, choices: Sequence[object]) -> None:
    if value not in choices:
        raise ValueError(f"Unknown {what} {value!r}. Choose from: {', '.join(map(str, choices))}.")


def _require_number(what: str, value: object, *, whole: bool = False, zero: bool = False) -> None:
    kinds = int if whole else (int, float)
    number = float(value) if isinstance(value, kinds) and not isinstance(value, bool) else math.nan
    if not (number > 0 or (zero and number == 0)):
        least = "0 or more" if zero else "above 0"
        raise ValueError(f"{what} must be a {'whole ' * whole}number {least}, not {value!r}.")


@dataclass(frozen=True)
class Price:
    """Dollars per million tokens. Cached tokens cost as much as other input unless you price them."""

    input: float
    output: float
    cache_read: float | None = None
    cache_write: float | None = None

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if value is not None:
                _require_number(f"Price({name}=)", value, zero=True)


@dataclass(frozen=True)
class Profile:
    """A role's model and settings. With no model, the registry's chain for the role applies."""

    model: "str | BaseChatModel | None" = None
    _: KW_ONLY
    tools: "Sequence[ToolLike]" = ()
    system_prompt: str = ""
    middleware: "Sequence[AgentMiddleware[Any, Any]]" = ()
    fallbacks: "Sequence[str | BaseChatModel]" = ()
    escalate_to: "Sequence[str | BaseChatModel]" = ()
    view: Literal["shared", "contract"] | None = None
    effort: str | None = None
    advisor: bool = False
    local: bool = False
    cache: bool = True
    context_window: int | None = None
    price: Price | Mapping[str, Price] | None = None  # a mapping prices fallbacks and stronger models too

    def __post_init__(self) -> None:
        if self.view is not None:
            choose("view", self.view, ("shared", "contract"))
        if self.context_window is not None:
            _require_number("context_window", self.context_window, whole=True)
        prices = self.price.values() if isinstance(self.price, Mapping) else [self.price]
        if not all(isinstance(price, Price | None) for price in prices):
            raise TypeError(f"price must be a Price, such as Price(input=3, output=15), not {self.price!r}.")
        for name in ("tools", "middleware", "fallbacks", "escalate_to"):
            if not isinstance(getattr(self, name), list | tuple):
                raise TypeError(f"Profile({name}=) takes a list. Put the value in brackets.")


class _DefaultDollars(float):
    """Tells the default dollar limit, which counts known cost only, from one that the application set."""


@dataclass(frozen=True, kw_only=True)
class Limits:
    """Budgets count per user request, and None lifts one. The rest bound every loop."""

    usd: float | None = _DefaultDollars(10)
    tokens: int | None = 5_000_000
    turns: int = 200
    assignments: int = 20
    refusals: int = 5
    repeats: int = 6
    attempts: int = 3
    bounded_calls: int = 10
    consultations: int = 3
    parallel: int = 1
    result_chars: int = 40_000

    def __post_init__(self) -> None:
        for name in (limit.name for limit in fields(self)):
            if getattr(self, name) is not None or name not in ("usd", "tokens"):
                _require_number(f"Limits({name}=)", getattr(self, name), whole=name != "usd")

    @property
    def needs_prices(self) -> bool:
        return self.usd is not None and not isinstance(self.usd, _DefaultDollars)


@dataclass(frozen=True)
class Shortcut:
    """Answers a request that matches `pattern` whole, with no model. `answer` gets the match; None is a miss."""

    pattern: str | re.Pattern[str]
    answer: Callable[[re.Match[str]], str | Awaitable[str | None] | None]

    def __post_init__(self) -> None:
        try:
            re.compile(self.pattern)
        except re.error as error:
            raise ValueError(f"The shortcut pattern {self.pattern!r} is no regular expression: {error}.") from None
        if not callable(self.answer):
            raise TypeError("A shortcut's answer must be a function that takes the match.")


@dataclass(frozen=True, kw_only=True)
class Triage:
    """How requests are routed, and when a fast route gives way."""

    scorer: "Scorer | None" = None
    threshold: float = 0.4
    adapt: bool = True
    experience: str = "default"
    shortcuts: Sequence[Shortcut] = ()
    confirm: Sequence[Literal["route", "escalation", "threshold"]] = ()
    allow_lighter: bool = False
    min_confidence: float = 0.6
    seconds: float = 600

    def __post_init__(self) -> None:
        if not 0.1 <= self.threshold <= 0.9:
            raise ValueError(f"Triage(threshold=) must be from 0.1 to 0.9, not {self.threshold!r}.")
        if not 0 <= self.min_confidence <= 1:
            raise ValueError(f"Triage(min_confidence=) must be from 0 to 1, not {self.min_confidence!r}.")
        _require_number("Triage(seconds=)", self.seconds)
        for name in ("shortcuts", "confirm"):
            if not isinstance(getattr(self, name), list | tuple):
                raise TypeError(f"Triage({name}=) takes a list. Put the value in brackets.")
        for kind in self.confirm:
            choose("confirmation", kind, ("route", "escalation", "threshold"))
        if not all(isinstance(shortcut, Shortcut) for shortcut in self.shortcuts):
            raise TypeError("Each shortcut must be a Shortcut(pattern, answer).")
