"""What is compared: each route with all the models, and each model alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from routing_graph.config import ROLES, Config
from routing_graph.profiles import choose

ROUTES = ("planned", "reviewed", "fast", "auto")


@dataclass(frozen=True)
class Configuration:
    name: str
    config: Config
    alone: bool = False  # one model has every tool, and no delegation or review


def configurations(config: Config, only: Sequence[str] = ()) -> list[Configuration]:
    """A model alone is named by its key, and may be asked for by its role."""
    # A fixed threshold makes each result independent of the others.
    config = config.changed(isolate=False, checks={}, triage=dict(config.triage) | {"adapt": False, "confirm": []})
    found = {route: Configuration(route, config.changed(route=route)) for route in ROUTES}
    aliases = {str(role): str(config.profiles[role].model) for role in ROLES if role in config.profiles}
    for role in reversed([role for role in ROLES if role in config.profiles]):
        profile = config.profiles[role].model_dump(include={"model", "effort", "cache", "context_window", "price"})
        registry = config.registry.model_dump(include={"models"})
        solo = config.changed(route="planned", profiles=dict.fromkeys(ROLES[:2], profile), registry=registry)
        found[aliases[role]] = Configuration(aliases[role], solo, alone=True)
    for name in only:
        choose("configuration", name, [*ROUTES, *aliases, *dict.fromkeys(aliases.values())])
    names = [aliases.get(name, name) for name in only or (*ROUTES, *aliases)]
    return [found[name] for name in dict.fromkeys(names)]
