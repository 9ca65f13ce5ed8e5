"""Each mistake gives one line with its cause and its fix."""

import socket
import subprocess
import sys

import pytest

PASSWORD = "hunter2"


@pytest.fixture
def closed_port():
    """Bound by this test and not listening, so every connection is refused."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@pytest.mark.parametrize(
    ("arguments", "options", "expected"),
    [
        (["run", "Hi"], {"OPENAI_API_KEY": " "}, "No API key is set. Set one of ANTHROPIC_API_KEY"),
        (["chat", "--model", "anthropic:claude-haiku-5-5"], {}, "needs its API key. Set ANTHROPIC_API_KEY."),
        (["run", "Hi"], {"missing": ["langchain_openai"]}, "pip install 'routing-graph[openai]'"),
        (["review"], {"missing": ["starlette", "uvicorn"]}, "pip install 'routing-graph[review]'"),
        (["show", "x", "--html", "x.html"], {"missing": ["jinja2"]}, "pip install 'routing-graph[review]'"),
        (["resume", "nope"], {}, "no thread 'nope' in this database. List them with: routing-graph threads"),
        (["cost", "--thread", "nope"], {}, "no thread 'nope'"),
        (["threads", "--db", "sqlite:///typo.db"], {}, "no database at typo.db"),
        (["threads", "--db", "sqlite:///notes.txt"], {}, "not a database"),
        (["run", " "], {}, "The request is empty"),
        (["run", "Hi", "--budget", "nan"], {}, "dollars above 0"),
        (["run", "Hi", "--model", "openai:homemade", "--budget", "1"], {}, "a price in routing.yaml"),
        (["run", "Hi", "--model", "m", "--base-url", "localhost"], {}, "starts with http://"),
        (["run", "Hi", "-C", "nowhere"], {}, "nowhere is not a folder"),
        (["audit", "--task-class", "typo"], {}, "Choose from"),
    ],
)
def test_mistakes(cli, provider, arguments, options, expected):
    assert expected in cli(*arguments, **options).error
    assert not provider.requests


def test_a_bad_config(cli):
    (cli.project / "routing.yaml").write_text("shell:\n  alow: [ls]\n")
    assert "routing.yaml: shell.alow: Unknown key 'alow'. Choose from: ask, allow" in cli("run", "Hi").error


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_an_unreachable_database(cli, closed_port, scheme):
    line = cli("--db", f"{scheme}://me:{PASSWORD}@127.0.0.1:{closed_port}/runs", "threads").error
    assert "refused" in line and "Check that the database is running" in line and PASSWORD not in line


def test_bad_usage_shows_no_password(cli):
    done = cli("threads", f"postgresql://me:{PASSWORD}@127.0.0.1/runs")
    assert done.status == 2 and "unexpected extra argument" in done.err and PASSWORD not in done.err


def test_an_unreachable_model(cli, closed_port):
    line = cli("run", "Hi", "--base-url", f"http://127.0.0.1:{closed_port}", "--model", "m").error
    assert "server is running" in line and "routing-graph resume" in line


def test_help_imports_nothing_slow():
    command = [sys.executable, "-X", "importtime", "-m", "routing_graph.cli", "run", "--help"]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "--check" in done.stdout
    assert not [name for name in ("langchain", "langgraph", "sqlalchemy", "yaml") if name in done.stderr]
