"""How the policy says no."""

from collections.abc import Iterable
from difflib import get_close_matches

MOST_CHOICES = 30


class PolicyError(ValueError):
    """A request that the registry cannot serve."""


def unknown(kind: str, name: object, choices: Iterable[str]) -> str:
    """A message for a name that is not among the choices. A long list is cut to the nearest ones."""
    names, given = list(choices), str(name)[:200]
    if not names:
        return f"Unknown {kind} {given!r}: the registry lists none. Add it under 'models'."
    shown = names if len(names) <= MOST_CHOICES else get_close_matches(given, names, MOST_CHOICES, cutoff=0)
    rest = f" and {len(names) - len(shown)} more" if len(shown) < len(names) else ""
    return f"Unknown {kind} {given!r}. Choose from: {', '.join(shown)}{rest}."
