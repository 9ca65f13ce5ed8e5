"""From routing.yaml and the command line to one config."""

from pathlib import Path
from typing import Any

from pydantic import ValidationError

from routing_graph.cli.errors import CommandError
from routing_graph.cli.hiding import protect
from routing_graph.cli.options import Flags
from routing_graph.cli.trust import require_trust
from routing_graph.config import ROLES, Config, ProfileSection, find_config, load_config

SERVER = "server"  # the provider that --base-url names


def folder_of(flags: Flags) -> Path:
    folder = (flags.folder or Path()).expanduser().resolve()
    if not folder.is_dir():
        raise CommandError(f"{folder} is not a folder. Give --folder the folder to work in.")
    return folder


def configure(flags: Flags, folder: Path, *, will_run: bool = True) -> Config:
    path = flags.config or find_config(folder)
    config = load_config(path)
    if path and will_run:
        require_trust(path, config, load_config(), granted=flags.trust)
    return overlay(config, flags)


def overlay(config: Config, flags: Flags) -> Config:
    if flags.budget is not None and not flags.budget > 0:
        raise CommandError("--budget takes a number of dollars above 0.")
    if flags.api_key_env and not flags.base_url:
        raise CommandError("--api-key-env names the key of a server. Give that server with --base-url.")
    changes: dict[str, Any] = {
        "checks": _checks(config.checks, flags.check or []),
        "route": flags.route or config.route,
        "isolate": config.isolate if flags.isolate is None else flags.isolate,
        "limits": config.limits | ({"usd": flags.budget} if flags.budget else {}),
        "shell": dict(config.shell)
        | {"allow": [*config.shell.allow, *(flags.allow or ())], "ask": config.shell.ask and not flags.allow_shell},
    }
    try:
        config = config.changed(**changes, **_models(config, flags))
    except ValidationError as error:
        fault = error.errors()[0]
        where = "".join(f"{part}: " for part in fault["loc"][-1:] if isinstance(part, str))
        raise CommandError(f"An option is not valid. {where}{fault['msg'].removeprefix('Value error, ')}") from None
    protect(config.key_names())
    return config


def _checks(named: dict[str, str], commands: list[str]) -> dict[str, str]:
    checks = dict(named)
    for command in commands:
        names = ("check", *(f"check{number}" for number in range(2, len(checks) + 2)))
        if command.strip() not in checks.values():
            checks[next(name for name in names if name not in checks)] = command
    return checks


def _models(config: Config, flags: Flags) -> dict[str, Any]:
    given = {role: name for role in ROLES if (name := getattr(flags, role))}
    if flags.base_url and not (given or flags.model):
        raise CommandError("--base-url needs the name of a model on that server. Give --model.")
    # These two leave no role on a model that was named elsewhere, so no file goes to a provider by surprise.
    alone = flags.model or flags.base_url
    if flags.model:
        given = dict.fromkeys(ROLES[:2], flags.model) | given
    profiles = {} if alone else dict(config.profiles)
    for role, name in given.items():
        model, known = f"{SERVER}:{name}" if flags.base_url else name, config.profiles.get(role, ProfileSection())
        profiles[role] = known if known.model in (model, None) else ProfileSection(system_prompt=known.system_prompt)
        profiles[role] = profiles[role].model_copy(update={"model": model})
    registry = config.registry.model_dump()
    if alone or "coordinator" in given:
        registry["primary"] = None
    if alone:
        registry["profiles"] = {}
        registry["task_classes"] = {name: each | {"chain": ()} for name, each in registry["task_classes"].items()}
    server = {SERVER: {"base_url": flags.base_url, "api_key_env": flags.api_key_env}} if flags.base_url else {}
    return {"profiles": profiles, "registry": registry, "endpoints": config.endpoints | server}
