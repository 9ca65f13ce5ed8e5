"""The application's own deterministic checks. A model can name them, never write them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class CheckResult:
    passed: bool
    output: str = ""


@dataclass(frozen=True)
class Check:
    """`run` takes no arguments and may be async. Checks run in order of `cost`, then in the order given."""

    name: str
    run: Callable[[], CheckResult | bool | Awaitable[CheckResult | bool]]
    cost: float = 0
