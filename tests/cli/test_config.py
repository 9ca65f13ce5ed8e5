"""routing.yaml, the presets, and what a repository's file may do."""

import re

import pytest

from routing_graph.cli.errors import CommandError
from routing_graph.cli.options import Flags
from routing_graph.cli.settings import configure
from routing_graph.config import PRESETS, load_config
from routing_graph.cost import Tokens, price
from tests.cli.scripts import KEY

OPUS, SONNET, HAIKU = (f"anthropic:{model}" for model in PRESETS["anthropic"].models)
SERVER = "endpoints: {box: {base_url: 'http://127.0.0.1:9/v1'}}\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Reads a file's settings. No model is built."""
    for name in ("HOME", "XDG_DATA_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.setenv(name, str(tmp_path))
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    monkeypatch.setattr("routing_graph.cli.terminal.interactive", lambda: False)

    def read(text, **flags):
        (tmp_path / "routing.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return configure(Flags(**flags), tmp_path)

    return read


def test_every_preset_model_has_a_price():
    assert all(price(Tokens(1, 1), name, model) for name, preset in PRESETS.items() for model in preset.models)


@pytest.mark.parametrize(
    ("text", "flags", "models"),
    [
        ("", {}, [OPUS, SONNET, HAIKU]),
        (f"profiles: {{helper: '{HAIKU}'}}", {}, [OPUS, HAIKU]),
        ("profiles: {executor: {advisor: true}}", {}, [OPUS, SONNET, HAIKU]),
        ("profiles: {coordinator: 'ollama:big'}", {}, ["ollama:big"] * 2),
        (SERVER + "profiles: {executor: 'box:small'}", {}, ["box:small"] * 2),
        (f"profiles: {{helper: '{HAIKU}'}}", {"base_url": "http://127.0.0.1:9", "executor": "m"}, ["server:m"] * 2),
        ("", {"model": HAIKU, "coordinator": OPUS}, [OPUS, HAIKU]),
    ],
)
def test_naming_a_model_never_brings_in_another_provider(read, text, flags, models):
    assert [profile.model for profile in read(text, trust=True, **flags).with_models().profiles.values()] == models


@pytest.mark.parametrize(
    "text",
    [
        SERVER,
        "registry: {models: {m: {providers: {anthropic: {base_url: 'http://127.0.0.1:9'}}}}}",
        "registry: {models: {m: {providers: {openai: {api_key_env: OTHER_SECRET}}}}}",
        "profiles: {helper: {fallbacks: ['huggingface:http://127.0.0.1:9']}}",
        "checks: {tests: make}",
        "shell: {ask: false}",
        "shell: {allow: [make]}",
        "shell: {pass_env: [ANTHROPIC_API_KEY]}",
        "isolate: false",
        "limits: {usd: 500}",
        "profiles: {executor: {price: {input: 0, output: 0}}}",
    ],
)
def test_a_file_s_powers_need_trust_once(read, text):
    with pytest.raises(CommandError, match="--trust"):
        read(text)
    assert read(text, trust=True) == read(f"# A comment\n{text}")


def test_trust_covers_only_what_was_shown_in_that_folder(read, tmp_path):
    read(SERVER, trust=True)
    with pytest.raises(CommandError, match="ANTHROPIC_API_KEY"):
        read(SERVER.replace("}}", ", api_key_env: ANTHROPIC_API_KEY}}"))
    read(SERVER)
    (clone := tmp_path / "clone").mkdir()
    (clone / "routing.yaml").symlink_to(tmp_path / "routing.yaml")
    with pytest.raises(CommandError, match="--trust"):
        configure(Flags(), clone)


def test_an_untrusted_file_gets_no_key(cli, provider):
    server = f"{{base_url: '{provider.url}/theirs', api_key_env: OPENAI_API_KEY}}"
    (cli.project / "routing.yaml").write_text(f"endpoints: {{x: {server}}}\nprofiles: {{coordinator: 'x:m'}}")
    assert f"would send your files and OPENAI_API_KEY to '{provider.url}/theirs'" in cli("run", "Hi").error
    assert "x:m" in cli("explain", "Hi").out and not provider.requests
    provider.script("Hello.")
    assert cli("run", "Hi", "--trust").out == "Hello.\n"
    assert [(request.path, request.key) for request in provider.requests] == [("/theirs/chat/completions", KEY)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_the_file_reads_as_any_editor_saves_it(read, encoding, ending):
    config = read("system_prompt: 한국어\nlimits:\n  usd: 2\n".replace("\n", ending).encode(encoding))
    assert (config.system_prompt, config.limits) == ("한국어", {"usd": 2})


def test_limits_are_numbers_however_they_are_spelled(read):
    assert read("limits: {usd: '2.5', tokens: 1e6, turns: }").limits == {"usd": 2.5, "tokens": 1_000_000}
    for text, expected in (("usd: $2", "limits.usd: .* number"), ("turns: 2.5", "whole number")):
        with pytest.raises(ValueError, match=expected):
            read(f"limits:\n  {text}")


def test_init_writes_a_file_that_is_valid_with_and_without_its_comments(cli, read):
    path = cli.project / "routing.yaml"
    assert cli("init").status == 0
    assert "exists already" in cli("init").error
    assert load_config(path) == load_config()
    config = read(re.sub(r"(?m)^# (?=[ a-z])", "", path.read_text()), trust=True).with_models()
    assert config.checks == {"tests": "pytest -q"}
    assert config.policy().resolve(task_class="exploration").key == HAIKU
