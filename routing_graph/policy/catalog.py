"""A registry's rows and classes, indexed by every name that they go by."""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from routing_graph.policy.errors import PolicyError, unknown
from routing_graph.policy.schema import Model, Row, TaskClass
from routing_graph.policy.task_classes import BUILT_IN, BUILT_IN_SPELLINGS, fold


class Catalog:
    def __init__(self, models: Mapping[str, Model], task_classes: Mapping[str, TaskClass]) -> None:
        self.rows: dict[str, Row] = {}
        self.by_model: dict[str, tuple[str, ...]] = {}
        for name, model in models.items():
            offers = sorted(model.providers.items(), key=lambda item: (item[1].priority, item[0]))
            rows = [Row(provider=provider, model=name, status=model.status, **dict(o)) for provider, o in offers]
            self.rows |= {row.key: row for row in rows}
            self.by_model[name] = tuple(row.key for row in rows)

        # The rows by what they can do, so that a long chain is filtered by set operations.
        self.in_use = {key for key, row in self.rows.items() if row.usable}
        self.deterministic = {key for key, row in self.rows.items() if row.deterministic}
        self.any_effort = {key for key, row in self.rows.items() if row.efforts is None}
        self.by_effort: dict[str, set[str]] = defaultdict(self.any_effort.copy)
        self.by_capability: dict[str, set[str]] = defaultdict(set)
        self.by_provider: dict[str, set[str]] = defaultdict(set)
        for key, row in self.rows.items():
            self.by_provider[row.provider].add(key)
            for effort in row.efforts or ():
                self.by_effort[effort].add(key)
            for capability in row.capabilities:
                self.by_capability[capability].add(key)

        self.spellings = {fold(name): name for name in task_classes} | BUILT_IN_SPELLINGS
        self.classes = dict(BUILT_IN)
        for spelling, given in task_classes.items():
            name = self.task_class(spelling)
            self.classes[name] = BUILT_IN.get(name, given).model_copy(update=given.model_dump(exclude_none=True))

    def __contains__(self, name: str) -> bool:
        return name in self.rows or name in self.by_model

    def task_class(self, name: str) -> str:
        if name in self.classes:
            return name
        if (found := self.spellings.get(fold(name))) is None:
            raise PolicyError(unknown("task class", name, self.classes))
        return found

    def keys(self, name: str) -> tuple[str, ...]:
        """A key names its row. A model's name alone names all its rows, lowest priority number first."""
        if name not in self:
            raise PolicyError(unknown("model", name, self.rows))
        return (self.rows[name].key,) if name in self.rows else self.by_model[name]

    def expand(self, chain: Iterable[str]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(key for name in chain for key in self.keys(name)))

    def usable(self, name: str) -> tuple[str, ...]:
        """The rows of a model that was asked for by name, so that passing over it would be a substitution."""
        keys = self.keys(name)
        if found := tuple(key for key in keys if self.rows[key].usable):
            return found
        state = "deprecated" if self.rows[keys[0]].status == "deprecated" else "disabled"
        raise PolicyError(f"{name!r} is {state} in the registry. Name another model, or change its entry.")
