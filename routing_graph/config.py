"""`routing.yaml`, and the models to use when it names none. Needs no LangChain, and never holds a key."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PositiveInt,
    StringConstraints,
    TypeAdapter,
    model_validator,
)

from routing_graph.policy import (
    ConfigError,
    Lane,
    Nested,
    Offer,
    Registry,
    Role,
    Row,
    Section,
    load_yaml,
    user_registry_path,
)
from routing_graph.policy.schema import Url, Variable
from routing_graph.profiles import Limits, Price, Profile, Triage, choose
from routing_graph.triage import LearnedScorer

ROLES: tuple[Role, ...] = ("coordinator", "executor", "helper")
FILE_NAMES = ("routing.yaml", "routing.yml")
_NUMBERS = TypeAdapter(dict[str, float | None])  # YAML reads 5e6 as text


@dataclass(frozen=True)
class Preset:
    keys: tuple[str, ...]
    extra: str
    models: tuple[str, str, str]  # in the order of ROLES

    @property
    def has_key(self) -> bool:
        return any(os.environ.get(name, "").strip() for name in self.keys)


PRESETS = {
    "anthropic": Preset(
        ("ANTHROPIC_API_KEY",), "anthropic", ("claude-opus-5-6", "claude-sonnet-5-6", "claude-haiku-5-5")
    ),
    "openai": Preset(("OPENAI_API_KEY",), "openai", ("gpt-6.3-astra", "gpt-6.2-sol", "gpt-6-luna")),
    "google_genai": Preset(
        ("GOOGLE_API_KEY", "GEMINI_API_KEY"),
        "google",
        ("gemini-4-carbon", "gemini-4-hydrogen", "gemini-3.5-flash-lite"),
    ),
}


def keyed_provider() -> str | None:
    """A provider whose key is set. One whose package is installed goes first."""
    return max((name for name, preset in PRESETS.items() if preset.has_key), key=is_installed, default=None)


def is_installed(provider: str) -> bool:
    return find_spec(f"langchain_{provider}") is not None


def _valid_limits(given: dict[str, Any]) -> dict[str, Any]:
    for name in given:
        choose("limit", name, [limit.name for limit in fields(Limits)])
    numbers = {name: value for name, value in given.items() if value is not None}
    chosen = {name: int(value) if value.is_integer() else value for name, value in numbers.items()}
    Limits(**chosen)
    return chosen


def _typed_plainly(command: str) -> str:
    """A check that can never pass would only waste money."""
    if re.search("[\0\u00a0\u3000]", command):
        raise ValueError("Holds a no-break space, a wide space or a NUL, which a shell misreads. Type a plain space.")
    return command


Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
ShellCommand = Annotated[Text, AfterValidator(_typed_plainly)]
Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Seconds = Annotated[float, Field(gt=0, allow_inf_nan=False)]


class PriceSection(Section):
    input: Amount
    output: Amount
    cache_read: Amount | None = None
    cache_write: Amount | None = None


class ProfileSection(Section):
    model: Text | None = None
    fallbacks: list[Text] = Field(default_factory=list)
    escalate_to: list[Text] = Field(default_factory=list)
    effort: str | None = None
    system_prompt: str = ""
    view: Literal["shared", "contract"] | None = None
    advisor: bool = False
    local: bool = False
    cache: bool = True
    context_window: PositiveInt | None = None
    price: PriceSection | None = None

    def build(self) -> Profile:
        return Profile(**self.model_dump(exclude={"price"}), price=Price(**dict(self.price)) if self.price else None)


class Endpoint(Section):
    base_url: Url
    api_key_env: Variable | None = None


class Shell(Section):
    ask: bool = True
    allow: list[ShellCommand] = Field(default_factory=list)
    timeout: Seconds = 300
    pass_env: list[str] = Field(default_factory=list)


class TriageSection(Section):
    threshold: float = Field(default=0.4, ge=0.1, le=0.9)
    adapt: bool = True
    scorer: Text | None = None
    confirm: list[Literal["route", "escalation", "threshold"]] = Field(default_factory=list)
    min_confidence: float = Field(default=0.6, ge=0, le=1)
    seconds: Seconds = 600

    def build(self) -> Triage:
        scorer = LearnedScorer.load(self.scorer) if self.scorer else None
        return Triage(**self.model_dump(exclude={"scorer"}), scorer=scorer)


def _model_alone(given: Any) -> Any:
    return {"model": given} if isinstance(given, str) else given


class Config(Section):
    profiles: dict[Role, Annotated[ProfileSection, BeforeValidator(_model_alone)]] = Field(default_factory=dict)
    endpoints: dict[str, Endpoint] = Field(default_factory=dict)
    checks: dict[str, ShellCommand] = Field(default_factory=dict)
    shell: Shell = Shell()
    isolate: bool | None = None
    route: Literal["planned", "reviewed", "fast", "auto"] = "planned"
    limits: Annotated[dict[str, Any], BeforeValidator(_NUMBERS.validate_python), AfterValidator(_valid_limits)] = Field(
        default_factory=dict
    )
    triage: TriageSection = TriageSection()
    system_prompt: str = ""
    registry: Registry = Field(default_factory=Registry)

    @model_validator(mode="after")
    def _holds_no_key(self) -> Self:
        """A thread's config is stored with it."""
        for name, server in self.servers():
            url = urlsplit(server.base_url or "")
            if "@" in url.netloc or url.query:
                raise ValueError(f"The base_url of {name} has a login or a query. Name the key with api_key_env.")
        return self

    def changed(self, **values: Any) -> Self:
        return self.model_validate(self.model_dump() | values)

    def servers(self) -> Iterator[tuple[str, Endpoint | Offer]]:
        """Each provider's name, with what says where it is and which key it gets."""
        yield from self.endpoints.items()
        for model in self.registry.models.values():
            yield from model.providers.items()

    def key_names(self) -> set[str]:
        """Every variable that may hold a provider's key."""
        named = {server.api_key_env for _, server in self.servers() if server.api_key_env}
        return named | {name for preset in PRESETS.values() for name in preset.keys}

    def with_models(self) -> Self:
        """With a model for each role in use. Naming a model never brings in a second provider."""
        profiles = {role: ProfileSection() for role in ("coordinator", *self.registry.profiles)} | self.profiles
        named = {role: model for role in ROLES if (model := self._first_model(role))}
        if self.endpoints and not named:
            raise ConfigError("A server is named, but no model. Give --model, or list profiles in routing.yaml.")
        first = next(iter(named.values()), None)
        provider = first.partition(":")[0] if first else keyed_provider()
        if not provider:
            keys = ", ".join(preset.keys[0] for preset in PRESETS.values())
            raise ConfigError(f"No API key is set. Set one of {keys}, or name a server with --base-url and --model.")
        if provider in PRESETS and not any(server.base_url for name, server in self.servers() if name == provider):
            spare = {role: f"{provider}:{model}" for role, model in zip(ROLES, PRESETS[provider].models, strict=True)}
        else:
            spare = dict.fromkeys(ROLES[:2], str(first))
        roles = [role for role in ROLES if role in profiles or (role in spare and named.keys() <= {"coordinator"})]
        models = {role: {"model": named.get(role) or spare.get(role, first)} for role in roles}
        return self.changed(profiles={role: dict(profiles.get(role, ())) | models[role] for role in roles})

    def policy(self) -> Registry:
        """The registry, with a row for each model that a profile names. Call `with_models` first."""
        lanes = {
            role: Lane(chain=[str(profile.model), *profile.fallbacks], escalate_to=profile.escalate_to)
            for role, profile in self.profiles.items()
        }
        registry = self.registry.with_profiles(lanes)
        models = registry.model_dump()["models"]
        for model in models.values():
            for provider in model["providers"].keys() & self.endpoints.keys():
                if not model["providers"][provider]["base_url"]:
                    model["providers"][provider] |= dict(self.endpoints[provider])
        return registry.model_copy(update={"models": models})

    def require_providers(self) -> None:
        """Says which key or package is missing, before anything runs."""
        policy = self.policy()
        for role in self.profiles:
            for key in policy.resolve(profile=role).key, *policy.resolve(profile=role).fallback_chain:
                _require_provider(policy.row(key))

    def _first_model(self, role: Role) -> str | None:
        named = self.profiles.get(role, ProfileSection()).model
        primary = self.registry.primary if role == "coordinator" else None
        return named or next(iter(self.registry.profiles.get(role, Lane()).chain), primary)


def _require_provider(row: Row) -> None:
    provider = "openai" if row.base_url and row.provider not in (*PRESETS, "ollama") else row.provider
    if row.api_key_env and not os.environ.get(row.api_key_env):
        raise ConfigError(f"{row.key} needs its API key. Set {row.api_key_env}.")
    if preset := PRESETS.get(provider):
        if not (row.base_url or row.api_key_env or preset.has_key):
            raise ConfigError(f"{row.key} needs its API key. Set {preset.keys[0]}.")
        if not is_installed(provider):
            raise ConfigError(f"{row.key} needs its provider package. Run: pip install 'routing-graph[{preset.extra}]'")


def find_config(folder: Path) -> Path | None:
    return next((folder / name for name in FILE_NAMES if (folder / name).exists()), None)


def load_config(path: Path | None = None) -> Config:
    """The file, laid over the user's own registry. Raises `ConfigError` on a mistake."""
    user = user_registry_path()
    config = load_yaml(Config, *([Nested(user, "registry")] if user.exists() else []), *([path] if path else []))
    if path and config.triage.scorer:
        scorer = (path.parent / Path(config.triage.scorer).expanduser()).resolve()
        return config.changed(triage=dict(config.triage) | {"scorer": str(scorer)})
    return config
