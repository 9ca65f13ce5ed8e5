"""The commands that read, and the demo."""

import re
from pathlib import Path

import pytest

from routing_graph.cli.app import app
from routing_graph.config import PRESETS
from routing_graph.cost import Tokens, price
from routing_graph.testing import call, close, submit
from tests.cli.scripts import CHECK, EDIT, delegate, shell

PREMIUM, MIDDLE, _ = PRESETS["openai"].models


def test_threads_show_cost_audit_and_prune(cli, provider):
    provider.script(delegate(checks=["check"], ownership=["notes.txt"]), shell("touch stray"), EDIT, submit(), close())
    first = cli("run", "Update the notes", "--check", CHECK, "--allow-shell", "--json").json["thread"]
    provider.script(call("ask_user", question="Which?"))
    second = cli("run", "Something else", "--json").json["thread"]

    listed = [(each["thread"], each["status"], each["title"]) for each in cli("threads", "--json").json]
    assert listed == [(second, "interrupted", "Something else"), (first, "idle", "Update the notes")]

    tree = cli("show", first).out
    for line in ("Unit u1, accepted", f"a1 executor on openai:{MIDDLE}", "write_file, evidence: notes.txt"):
        assert line in tree
    assert cli("show", first, "--html", "page.html").status == 0
    assert "Update the notes" in (cli.project / "page.html").read_text()

    usd = 3 * sum(price(Tokens(1000, 100), "openai", model) for model in (PREMIUM, MIDDLE))
    assert cli("cost", "--json", "--days", "2").json["spend"]["usd"] == pytest.approx(usd)
    assert re.search(rf"total +6 +6,000 +0% +600 +\${usd:.4f}", cli("cost", "--by", "model").out)

    assert [(row["thread_id"], row["finding"]) for row in cli("audit", "--violations", "--json").json] == [
        (first, "violation")
    ]
    decisions = cli("audit", "--task-class", "General").out
    assert MIDDLE in decisions and PREMIUM not in decisions

    assert cli("prune", "--older-than", "1", "--yes", "--json").json["deleted"] == []
    assert "--yes to delete 2 threads" in cli("prune", "--older-than", "0").error
    assert cli("prune", first, "--yes").status == 0
    assert "Update the notes" not in cli.stored() and "Something else" in cli.stored()


def test_explain_calls_no_model_and_needs_no_key(cli, provider):
    risky = cli("explain", "Drop the production database", "--task-class", "deletion", "--json").json
    assert (risky["route"], risky["isolated"], risky["models"]["helper"]["model"]) == ("planned", True, PREMIUM)
    easy = cli("explain", "Fix the typo in README.md", "--route", "auto", OPENAI_API_KEY="")
    assert easy.status == 0 and "Route: fast." in easy.out and "No API key is set" in easy.out
    assert not provider.requests


@pytest.mark.parametrize(("key", "said"), [("", "No API key is set."), ("set", "pip install 'routing-graph[openai]'")])
def test_the_demo_needs_no_provider_and_no_pytest(cli, provider, key, said):
    done = cli("demo", "--json", OPENAI_API_KEY=key, missing=["langchain_openai", "langchain_anthropic", "pytest"])
    assert (done.status, done.json["completion"], provider.requests) == (0, "reviewed", [])
    assert all(text in done.err for text in (said, "scripted", "run failed: FAILED", "check tests passed"))
    assert "total +=" in next(cli.home.glob("routing-graph-demo-*/durations.py")).read_text()
    assert "Unit u1, accepted" in cli(*done.err.split()[-4:]).out
    assert cli("cost").out == "No model has been called.\n"


def test_the_demo_uses_a_key_under_its_cap(cli, provider):
    provider.tokens = 20_000
    provider.script(delegate())
    provider.otherwise = lambda request: call("search", pattern=f"x{len(provider.requests)}")
    done = cli("demo", "--json")
    assert "your openai key" in done.err and "$0.50" in done.err
    assert done.status == 4 and "stopped at the budget" in done.json["answer"]
    assert 0.5 <= done.json["spend"]["usd"] < 0.5 + price(Tokens(20_000, 100), "openai", MIDDLE)


def test_the_docs_name_every_command_and_option():
    from typer.main import get_command

    docs = (Path(__file__).parents[2] / "docs/cli.md").read_text()
    for name, command in get_command(app).commands.items():
        options = [each.opts[0] for each in command.params if each.opts[0].startswith("--")]
        assert not [word for word in (f"`{name}", *options) if word not in docs]
