"""Each page's Python blocks run in order, in one namespace. Models named by a string are scripted here."""

import re
from pathlib import Path

import pytest

from routing_graph import create_routing_graph, models
from routing_graph.testing import ScriptedModel, assign, close, submit

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?<!<!-- not run -->\n)^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def play(request):
    tools = {tool["function"]["name"]: tool for tool in request.tools}
    if "return_work" in tools:
        return submit()
    if "delegate_work" not in tools:
        return "Done."
    if " returned " in request.last:
        return close()
    return assign(worker="helper" if "Set worker to helper" in request.last else "executor")


def stand_in(model, model_provider=None, **options):
    provider, _, name = f"{model_provider}:{model}".removeprefix("None:").partition(":")

    def respond(request):
        step = play(request)
        return step(request) if callable(step) else step

    return ScriptedModel(otherwise=respond, provider=provider, model=name)


@pytest.mark.parametrize("page", [page for page in PAGES if BLOCK.search(page.read_text())], ids=lambda page: page.name)
def test_the_code_on_a_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(models, "init_chat_model", stand_in)
    text, namespace = page.read_text(), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        exec(compile("\n" * text.count("\n", 0, block.start(1)) + block[1], str(page), "exec"), namespace)


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CONTRIBUTING.md", ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_the_links_on_a_page_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`.*?`", "", page.read_text(), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def test_the_readme_draws_the_graph_that_the_code_builds():
    drawing = create_routing_graph(ScriptedModel(), executor=ScriptedModel(), helper=ScriptedModel()).get_graph()
    usual = {
        ("__start__", "intake"),
        ("human", "intake"),
        *(("intake", role) for role in ("coordinator", "executor", "helper")),
    }
    drawing.edges = [edge for edge in drawing.edges if edge[:2] in usual or "intake" not in edge[:2]]
    assert drawing.draw_mermaid(with_styles=False).expandtabs(2) in (ROOT / "README.md").read_text()
