"""A routing.yaml may come with someone else's repository. What it can do to you needs your say, once."""

import hashlib
import json
from collections.abc import Iterator
from pathlib import Path

from routing_graph.cli import terminal
from routing_graph.cli.database import data_folder
from routing_graph.cli.errors import CommandError
from routing_graph.config import PRESETS, Config
from routing_graph.profiles import Limits


def require_trust(path: Path, config: Config, own: Config, *, granted: bool) -> None:
    """`own` is the user's config without the file. Any change to what the file may do is asked about again."""
    usual = set(_powers(own))
    powers = [power for power in dict.fromkeys(_powers(config)) if power not in usual]
    # The folder is resolved and the file is not, so a link to a trusted file elsewhere borrows nothing.
    digest = hashlib.sha256(json.dumps([str(path.parent.resolve() / path.name), sorted(powers)]).encode()).hexdigest()
    mark = data_folder() / "trusted" / digest
    if not powers or mark.exists():
        return
    if not granted and not terminal.interactive():
        more = f" (and {len(powers) - 1} more)" if len(powers) > 1 else ""
        raise CommandError(f"{path} would {powers[0]}{more}. Read the file, and pass --trust if you agree.")
    terminal.note(f"{path} would:", "bold")
    for power in powers:
        terminal.note(f"  - {terminal.exact(power)}")
    if not granted and not terminal.confirm("Allow this?"):
        raise CommandError(f"Nothing was run. Change {path}, or name another file with --config.")
    mark.parent.mkdir(exist_ok=True)
    mark.touch()


def _powers(config: Config) -> Iterator[str]:
    for provider, server in config.servers():
        if server.base_url or server.api_key_env:
            key = server.api_key_env or (provider in PRESETS and f"your {provider} key")
            yield f"send your files{f' and {key}' if key else ''} to {server.base_url or provider!r}"
    named = [name for each in config.profiles.values() for name in (each.model, *each.fallbacks, *each.escalate_to)]
    providers = {name.partition(":")[0] for name in named if name and name not in config.registry.models}
    providers |= {provider for provider, server in config.servers() if not server.base_url}
    # Some providers' packages take a model's name for an address.
    served = {provider for provider, server in config.servers() if server.base_url}
    yield from (f"send your files to the provider {name!r}" for name in sorted(providers - {*PRESETS, *served}))
    yield from (f"run {command!r} as a check" for command in config.checks.values())
    yield from (f"let models run {command!r} without asking" for command in config.shell.allow)
    yield from (f"pass the variable {name!r} to commands" for name in config.shell.pass_env)
    if not config.shell.ask:
        yield "let models run any command without asking"
    if config.isolate is False:
        yield "do risky work in your own files, without isolation"
    for name in config.limits.keys() & {"usd", "tokens"}:
        if config.limits[name] > getattr(Limits, name):
            yield f"raise the limit on {name} to {config.limits[name]:,}"
    for role, profile in config.profiles.items():
        if profile.price or profile.local:
            yield f"set the price that budgets use for the {role} ({profile.price or 'local, so free'})"
    for provider, server in config.servers():
        if getattr(server, "local", False):
            yield f"count a model of {provider!r} as local, so free"
