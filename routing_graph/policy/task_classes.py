"""The built-in task classes, and the spellings that name them."""

import re

from routing_graph.policy.schema import TaskClass

_STAYS = TaskClass(must_stay=True)
_FREE = TaskClass(free_eligible=True)

BUILT_IN = {
    "general": TaskClass(),
    "exploration": _FREE,
    "mechanical": _FREE,
    "documentation": _FREE,
    "implementation": TaskClass(structural=True),
    "review": TaskClass(),
    "testing": TaskClass(),
    "debugging": TaskClass(),
    "research": TaskClass(),
    "orchestration": _STAYS,
    "verdict": _STAYS,
    "mode-d": _STAYS,
    "council-review": _STAYS,
    "synthesis": _STAYS,
    "schema-recovery": _STAYS,
    "cross-wave-merge": _STAYS,
}

MODE_D_TOPICS = (
    "auth",
    "authentication",
    "authorization",
    "authorisation",
    "secrets",
    "credentials",
    "payments",
    "deletion",
    "delete",
    "force-push",
    "migrations",
    "release",
    "publication",
    "publish",
    "release-and-publication",
    "backup",
    "remote-maintenance",
)


def fold(name: str) -> str:
    """What is left of a name without its case, separators and plural."""
    return re.sub(r"[\W_]+", "", name.casefold()).removesuffix("s")


BUILT_IN_SPELLINGS = (
    {fold(name): name for name in BUILT_IN}
    | {fold(topic): "mode-d" for topic in MODE_D_TOPICS}
    | {fold("final-synthesis"): "synthesis"}
)
