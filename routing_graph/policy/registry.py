"""The registry: which models exist, and which work goes to which."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self

from platformdirs import user_config_path
from pydantic import Field, ValidationError, model_validator
from pydantic_core import InitErrorDetails

from routing_graph.policy.catalog import Catalog
from routing_graph.policy.errors import PolicyError, unknown
from routing_graph.policy.record import RoutingRecord
from routing_graph.policy.resolver import ROLES, Resolver
from routing_graph.policy.schema import Lane, Model, Offer, Role, Row, TaskClass
from routing_graph.policy.task_classes import BUILT_IN, fold
from routing_graph.policy.yaml_files import Key, Section, load_yaml


class Registry(Section):
    models: dict[str, Model] = Field(default_factory=dict)
    primary: str | None = None
    task_classes: dict[str, TaskClass] = Field(default_factory=dict)
    profiles: dict[Role, Lane] = Field(default_factory=dict)

    def resolve(
        self,
        model: str | None = None,
        provider: str | None = None,
        effort: str | None = None,
        profile: str = "executor",
        task_class: str = "general",
        resume_active: bool = False,
    ) -> RoutingRecord:
        """Binds work to a model, or raises `PolicyError`. The same arguments always give the same record."""
        return self._resolver.resolve(model, provider, effort, profile, task_class, resume_active)

    def fall_back(self, record: RoutingRecord) -> RoutingRecord | None:
        """The binding to use when the record's model is unavailable, or None at the end of its chain."""
        return self._resolver.fall_back(record)

    def escalate(self, record: RoutingRecord) -> RoutingRecord | None:
        """The binding on the next rung of the role's ladder, or None at the top and for must-stay work."""
        return self._resolver.escalate(record)

    @property
    def classes(self) -> tuple[str, ...]:
        return tuple(self._catalog.classes)

    def task_class(self, name: str) -> str:
        """The class's own name, from any spelling of it."""
        return self._catalog.task_class(name)

    def must_stay(self, name: str) -> bool:
        return bool(self._catalog.classes[self.task_class(name)].must_stay)

    def row(self, key: str) -> Row:
        if key not in self._catalog.rows:
            raise PolicyError(unknown("model", key, self._catalog.rows))
        return self._catalog.rows[key]

    def with_profiles(self, profiles: Mapping[Role, Lane] | Mapping[str, Lane]) -> Self:
        """A registry in which the roles use these lanes, with a row added for each model that is not listed.

        A lane that gives no fallbacks, or no ladder, keeps the ones that the registry has for its role.
        """
        models, lanes = dict(self.models), dict(self.profiles)
        for role, lane in profiles.items():
            if role not in ROLES:
                raise PolicyError(unknown("profile", role, ROLES))
            for name in (*lane.chain, *lane.escalate_to):
                if name in self._catalog:
                    self._catalog.usable(name)
                else:
                    models |= _listed(name, models)
            kept = lanes.get(ROLES[role], Lane())
            chain = lane.chain if len(lane.chain) > 1 else tuple(dict.fromkeys((*lane.chain, *kept.chain)))
            lanes[ROLES[role]] = Lane(chain=chain, escalate_to=lane.escalate_to or kept.escalate_to)
        primary = self.primary or next(iter(lanes.get("coordinator", Lane()).chain), None)
        if primary:
            Catalog(models, {}).usable(primary)
        return self.model_copy(update={"models": models, "profiles": lanes, "primary": primary})

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Validates the copy, since pydantic's own would carry over the original's indexes."""
        return self.model_validate(self.model_dump() | dict(update or {}))

    def __reduce__(self) -> tuple[Any, ...]:
        return self.model_validate, (self.model_dump(),)

    @cached_property
    def _catalog(self) -> Catalog:
        return Catalog(self.models, self.task_classes)

    @cached_property
    def _resolver(self) -> Resolver:
        return Resolver(self._catalog, self.primary, self.profiles)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        """Raises a `ValidationError` itself, because a plain error would lose the key at fault."""
        for key, message in self._mistakes():
            detail = InitErrorDetails(type="value_error", loc=key, input=None, ctx={"error": message})
            raise ValidationError.from_exception_data("Registry", [detail], hide_input=True)
        _ = self._resolver  # indexed now, so that the first resolve is as quick as any other
        return self

    def _mistakes(self) -> Iterator[tuple[Key, str]]:
        spelled: dict[str, str] = {}
        for spelling, given in self.task_classes.items():
            at, name = ("task_classes", spelling), self.task_class(spelling)
            if not fold(spelling):
                yield at, "Give the class a name with letters or digits in it."
            if spelled.setdefault(name, spelling) != spelling:
                yield at, f"This is another spelling of {spelled[name]!r}. Use that one."
            if given.must_stay is False and BUILT_IN.get(name, given).must_stay:
                yield (*at, "must_stay"), f"{name} always stays on the primary model. Remove this key."
            for field in ("chain", "needs"):
                if getattr(given, field) and self.must_stay(name):
                    yield (*at, field), f"{name} always stays on the primary model. Remove this key."

        sections: dict[Key, Section] = {("task_classes", name): task for name, task in self.task_classes.items()}
        sections |= {("profiles", role): lane for role, lane in self.profiles.items()}
        for place, section in sections.items():
            for field in ("chain", "escalate_to"):
                for index, name in enumerate(getattr(section, field, ())):
                    if name not in self._catalog:
                        yield (*place, field, index), unknown("model", name, self._catalog.rows)

        if self.primary is not None:
            try:
                self._catalog.usable(self.primary)
            except PolicyError as error:
                yield ("primary",), str(error)


def _listed(key: str, models: Mapping[str, Model]) -> dict[str, Model]:
    """The entry of the key's model, with the key's provider in it."""
    provider, _, name = key.partition(":")
    if not provider or not name:
        raise PolicyError(f"{key!r} is not in the registry. Name it as provider:model, such as openai:gpt-5.")
    if name not in models:
        return {name: Model(providers={provider: Offer()})}
    if models[name].status == "deprecated":
        raise PolicyError(f"{key!r} is deprecated in the registry. Name another model, or change its entry.")
    return {name: Model(status=models[name].status, providers={provider: Offer()} | models[name].providers)}


def user_registry_path() -> Path:
    return user_config_path("routing-graph", appauthor=False) / "registry.yaml"


def load_registry(project_path: str | PathLike[str] | None = None) -> Registry:
    """The user's registry file, if there is one, overlaid with the project's. Raises `ConfigError` on a mistake."""
    user = user_registry_path()
    return load_yaml(Registry, *([user] if user.exists() else []), *([] if project_path is None else [project_path]))
