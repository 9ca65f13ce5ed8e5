import signal
import subprocess
import sys

import httpx
import pytest

from routing_graph.review.source import load_source

APP = """
from langgraph.checkpoint.memory import InMemorySaver
from routing_graph import create_routing_graph
from routing_graph.checkpointers import SQLSaver
from routing_graph.review.source import Source
from routing_graph.testing import ScriptedModel
from reviewed_sibling import GREETING

def make(config=None, **options):
    return create_routing_graph(ScriptedModel(GREETING), executor=ScriptedModel(), **options)

graph = make()
forgetful = make(checkpointer=InMemorySaver())

def own():
    return Source.of(make(checkpointer=SQLSaver("sqlite:///own.db")))
"""


@pytest.fixture(autouse=True)
def application(tmp_path, monkeypatch):
    (tmp_path / "reviewed.py").write_text(APP)
    (tmp_path / "reviewed_sibling.py").write_text("GREETING = 'Hello.'")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    yield
    sys.modules.pop("reviewed", None)


@pytest.mark.parametrize("spec", ["reviewed.py:graph", "./reviewed.py:make", "reviewed:graph"])
def test_a_graph_without_a_saver_gets_the_default_one(saver, spec):
    source = load_source(spec, lambda: saver)
    with source.begin("t", None) as (graph, _):
        output = graph.invoke({"messages": [("user", "Hi.")]}, {"configurable": {"thread_id": "t"}})
    assert output["messages"][-1].text == "Hello."
    assert [thread.thread_id for thread in saver.list_threads()] == ["t"]
    assert source.profiles == ("coordinator", "executor")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("reviewed.py", "FILE:VARIABLE"),
        ("gone.py:graph", "no file gone.py"),
        ("gone:graph", "cannot be imported"),
        ("reviewed.py:grahp", "Its graphs: graph, forgetful"),
        ("reviewed.py:GREETING", "is a str"),
        ("reviewed.py:forgetful", "InMemorySaver"),
    ],
)
def test_a_bad_name_is_explained(spec, message):
    with pytest.raises(ValueError, match=message):
        load_source(spec, pytest.fail)


def test_the_command_prints_its_address_and_ends_quietly_on_ctrl_c():
    program = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "from routing_graph.review import command, source\n"
        "command.review(source.load_source('reviewed.py:own', None))"
    )
    with subprocess.Popen([sys.executable, "-c", program], stdout=-1, stderr=-1, text=True) as process:
        try:
            assert "Nothing is waiting" in httpx.get(process.stdout.readline().strip(), trust_env=False).text
        finally:
            process.send_signal(signal.SIGINT)
        assert (process.communicate(timeout=30), process.returncode) == (("", ""), 0)
