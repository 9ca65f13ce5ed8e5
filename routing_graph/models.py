"""The chat models behind the registry's rows."""

import os
from collections.abc import Mapping
from typing import Any

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel

from routing_graph.cost import Tokens, price
from routing_graph.internals import identify
from routing_graph.journal import Role
from routing_graph.policy import Lane, Registry, RoutingRecord, same_model
from routing_graph.profiles import Price, Profile


def effort_settings(model: BaseChatModel, effort: str | None) -> dict[str, Any]:
    if not effort:
        return {}
    reasoning = getattr(model, "reasoning", None)  # OpenAI's client cannot take `reasoning_effort` beside these
    return (
        {"reasoning": reasoning | {"effort": effort}} if isinstance(reasoning, dict) else {"reasoning_effort": effort}
    )


def _metered(model: BaseChatModel) -> BaseChatModel:
    """With an address of its own, OpenAI's client streams no usage unless asked, and dollar limits would not count."""
    return model.model_copy(update={"stream_usage": True}) if getattr(model, "stream_usage", False) is None else model


class Models:
    """Turns the profiles' models into rows of the registry, so that one resolver binds them all."""

    def __init__(self, profiles: Mapping[Role, Profile], policy: Registry) -> None:
        self._profiles, self._policy = profiles, policy
        self._given: dict[tuple[Role, str], BaseChatModel] = {}
        self._built: dict[str, BaseChatModel] = {}
        lanes = {role: self._lane(role, profile) for role, profile in profiles.items()}
        self._given = {place: _metered(model) for place, model in self._given.items()}
        self.registry = policy.with_profiles(lanes)
        self.registry = self._with_known_efforts()

    def get(self, record: RoutingRecord) -> BaseChatModel:
        return self.named("coordinator" if "must-stay" in record.scope_flags else record.agent_type_id, record.key)

    def named(self, role: Role, key: str) -> BaseChatModel:
        for owner in (role, *self._profiles):
            if (owner, key) in self._given:
                return self._given[owner, key]
        if key not in self._built:
            self._built[key] = self._build(key)
        return self._built[key]

    def reachable(self) -> list[tuple[Role, str]]:
        """Every usable row that a profile's lane or a task class names."""
        named = [(role, name) for role in self._profiles for name in self._names(self.registry.profiles[role])]
        named += [("coordinator", name) for task in self.registry.task_classes.values() for name in task.chain]
        return [(role, key) for role, name in named for key in self._keys(name) if self.registry.row(key).usable]

    def window(self, record: RoutingRecord) -> int | None:
        profile = self._profile_of(record.agent_type_id, record.key)
        return (profile and profile.context_window) or (self.get(record).profile or {}).get("max_input_tokens")

    def cost(self, role: Role, key: str, tokens: Tokens, answered_by: str | None = None) -> float | None:
        """Prices a call as the model that answered it. A profile's own price holds for that profile's model alone."""
        row, profile = self.registry.row(key), self._profile_of(role, key)
        name = row.model.partition("#")[0]
        as_asked = answered_by is None or same_model(name, answered_by)
        own = self._own_price(profile, key) or (Price(0, 0) if row.local or (profile and profile.local) else None)
        usd = price(tokens, row.provider, answered_by or name, own if as_asked else None)
        if usd is None and (as_asked or own):
            return price(tokens, row.provider, name, own)
        return usd

    def _own_price(self, profile: Profile | None, key: str) -> Price | None:
        if profile and isinstance(profile.price, Price):
            return profile.price
        lists = (each.price for each in self._profiles.values() if isinstance(each.price, Mapping))
        return next((prices[key] for prices in lists if key in prices), None)

    def _profile_of(self, role: Role, key: str) -> Profile | None:
        """The profile whose first-choice model this is."""
        heads = {owner: self._keys(self.registry.profiles[owner].chain[0]) for owner in self._profiles}
        return next((self._profiles[owner] for owner in (role, *self._profiles) if key in heads[owner]), None)

    def _keys(self, name: str) -> list[str]:
        listed = self.registry.models.get(name)
        return [f"{provider}:{name}" for provider in listed.providers] if listed else [name]

    @staticmethod
    def _names(lane: Lane) -> tuple[str, ...]:
        return (*lane.chain, *lane.escalate_to)

    def _lane(self, role: Role, profile: Profile) -> Lane:
        listed = self._policy.profiles.get(role, Lane()).chain or (
            (self._policy.primary,) if role == "coordinator" and self._policy.primary else ()
        )
        if profile.model is None and not listed:
            raise ValueError(f"The {role} has no model. Give its Profile one, or list its chain in the registry.")
        first = listed[:1] if profile.model is None else [self._key(role, profile.model)]
        return Lane(
            chain=[*first, *(self._key(role, model) for model in profile.fallbacks)],
            escalate_to=[self._key(role, model) for model in profile.escalate_to],
        )

    def _key(self, role: Role, model: str | BaseChatModel) -> str:
        if isinstance(model, str) and (":" in model or model in self._policy.models):
            return model
        if not isinstance(model, str | BaseChatModel):
            raise TypeError(
                f"The {role} must be a model string such as 'anthropic:claude-haiku-4-5', a chat model or a Profile, "
                f"not {type(model).__name__}. Pass a chat model without bound tools."
            )
        instance = init_chat_model(model) if isinstance(model, str) else model
        provider, name = identify(instance)
        key = f"{provider}:{name or role}"
        if isinstance(model, str) and provider == "openai":
            return key  # `_build` chooses between its two APIs
        if self._given.get((role, key), instance) is not instance:  # one model, behind two clients
            key += f"#{sum(owner == role for owner, _ in self._given) + 1}"
        self._given[role, key] = instance
        return key

    def _build(self, key: str) -> BaseChatModel:
        row = self.registry.row(key)
        options: dict[str, Any] = {"base_url": row.base_url} if row.base_url else {}
        if row.api_key_env:
            if not os.environ.get(row.api_key_env):
                raise ValueError(f"{key} needs its API key. Set {row.api_key_env}.")
            options["api_key"] = os.environ[row.api_key_env]
        compatible = row.base_url and row.provider not in ("anthropic", "google_genai", "ollama")
        if compatible or row.provider == "openai":
            # OpenAI's recent models reason with tools only on its Responses API, which other servers seldom have.
            custom = row.base_url or os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE")
            options |= {"use_responses_api": not custom, "stream_usage": True}
        if compatible:
            options.setdefault("api_key", "unused")  # so that OPENAI_API_KEY never goes to another server
        model: BaseChatModel = init_chat_model(
            row.model, model_provider="openai" if compatible else row.provider, **options
        )
        return model

    def _with_known_efforts(self) -> Registry:
        """Builds each model now, so that a bad name fails early, and fills in the efforts that it says it takes."""
        models = self.registry.model_dump()["models"]
        for role, key in self.reachable():
            row, levels = self.registry.row(key), (self.named(role, key).profile or {}).get("reasoning_effort_levels")
            if row.efforts is None and levels:
                models[row.model]["providers"][row.provider]["efforts"] = levels
        return self.registry.model_copy(update={"models": models})
