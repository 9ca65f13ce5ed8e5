import io
import runpy
import sys
from pathlib import Path

import pytest
from langgraph.checkpoint.memory import InMemorySaver

from routing_graph.templates import create_coding_agent, create_research_agent, create_support_agent
from routing_graph.testing import ScriptedModel, assign, call, close, submit

EXAMPLES = Path(__file__).parents[2] / "examples"


def ask(agent):
    return agent.invoke({"messages": [("user", "Go")]}, {"configurable": {"thread_id": "1"}})


@pytest.mark.parametrize(
    ("name", "typed", "printed"),
    [
        ("coding", "", "It now adds the parts up.\nCompletion: reviewed\n"),
        ("research", "", "Evidence: storage.md:2:Backups are kept for 35 days.\n"),
        ("support", "y\n", "We have refunded $40.\nRefunded so far: 40\n"),
        ("support", "\n", "we cannot refund this order.\nRefunded so far: 0\n"),
    ],
)
def test_the_examples_run(name, typed, printed, monkeypatch, capsys):
    monkeypatch.setattr(sys, "argv", ["example"])
    monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
    runpy.run_path(str(EXAMPLES / f"{name}_agent.py"), run_name="__main__")
    assert capsys.readouterr().out.endswith(printed)


@pytest.mark.parametrize(
    ("command", "waits"),
    [
        ("true && true", False),
        ("echo", False),
        ("echo -n 'a b' x.py::y", False),
        ("true && true x", True),
        ("echoes", True),
        *((f"echo a{rest}", True) for rest in ("; ls", " && ls", " | ls", " > x", " $(ls)", " `ls`", "\nls", " $HOME")),
        (["echo"], True),
    ],
)
def test_only_checks_and_allowed_commands_skip_approval(command, waits, tmp_path):
    agent = create_coding_agent(
        ScriptedModel(assign(), close()),
        tmp_path,
        executor=ScriptedModel(call("run", command=command), submit()),
        checks={"tests": "true && true"},
        allow=["echo"],
        checkpointer=InMemorySaver(),
    )
    assert ("__interrupt__" in ask(agent)) == waits


def test_the_research_agent_cannot_write(tmp_path):
    helper = ScriptedModel(call("write_file", path="x", content="x"), call("run", command="touch x"), submit())
    ask(create_research_agent(ScriptedModel(assign(), close()), tmp_path, helper=helper))
    offered = {tool["function"]["name"] for tool in helper.requests[0].tools}
    assert {"list_files", "search", "read_file"} <= offered and not {"run", "write_file", "edit_file"} & offered
    assert not list(tmp_path.iterdir())


def test_no_option_lifts_the_approval_of_refunds():
    paid = []

    def refund(dollars: int) -> None:
        """Pay."""
        paid.append(dollars)

    executor = ScriptedModel(call("refund", dollars=5))
    options = {"interrupt_on": {"refund": False}, "checkpointer": InMemorySaver()}
    [pause] = ask(create_support_agent(ScriptedModel(assign()), [], refund, executor=executor, **options))[
        "__interrupt__"
    ]
    assert (pause.value["action_requests"][0]["args"], paid) == ({"dollars": 5}, [])
