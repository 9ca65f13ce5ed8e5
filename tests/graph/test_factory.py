import pytest
from langchain.agents import AgentState

from routing_graph import Check, Limits, Price, Profile, Shortcut, Triage, create_routing_graph, declare, lineage
from routing_graph.journal import JournalError
from routing_graph.testing import ScriptedModel
from tests.graph.world import Thread

MODEL = ScriptedModel()


def look(path: str) -> str:
    """Look."""
    return path


def named(name):
    def other() -> str:
        """Another tool."""
        return ""

    other.__name__ = name
    return other


class Clashing(AgentState):
    journal: str


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (lambda: {"executor": None}, "Give executor=, helper= or both"),
        (lambda: {"coordinator": None}, "coordinator has no model"),
        (lambda: {"executor": 7}, "must be a model string"),
        (lambda: {"executor": MODEL.bind_tools([look])}, "without bound tools"),
        (lambda: {"executor": "nobody:model"}, "(?s)nobody.*anthropic"),
        (lambda: {"route": "slow"}, "Choose from: planned, reviewed, fast, auto"),
        (lambda: {"projection": "off"}, "Choose from: True, False"),
        (lambda: {"tools": look}, "tools takes a list"),
        (lambda: {"tools": ["look"]}, "must be a LangChain tool"),
        (lambda: {"tools": [look, named("look")]}, "Two different tools are named 'look'"),
        (lambda: {"tools": [named("ask_user")]}, "'ask_user' is reserved"),
        (lambda: {"tools": [declare(look, paths=["file"])]}, "Choose from: path"),
        (lambda: {"tools": [declare(look, task_class="risky")]}, "risky.*Choose from"),
        (lambda: {"checks": [look]}, r"Check\(name, function\)"),
        (lambda: {"checks": [Check("a", bool), Check("a", bool)]}, "Two checks are named 'a'"),
        (lambda: {"interrupt_on": {"lok": True}}, "'lok'. Choose from: look"),
        (lambda: {"interrupt_on": ["look"]}, "interrupt_on takes a Mapping"),
        (lambda: {"interrupt_on": {"look": {"allowed_decisions": ["yes"]}}}, "Choose from: approve, edit"),
        (lambda: {"limits": {"usd": 1}}, "limits takes a Limits"),
        (lambda: {"limits": Limits(usd=1)}, "price of scripted:coordinator is unknown"),
        (lambda: {"limits": Limits(turns=0)}, "whole number above 0"),
        (lambda: {"limits": Limits(usd=float("nan"))}, "above 0"),
        (lambda: {"limits": Limits(parallel=2), "executor": Profile(MODEL, view="shared")}, "view='contract'"),
        (lambda: {"executor": Profile(MODEL, view="all")}, "Choose from: shared, contract"),
        (lambda: {"executor": Profile(MODEL, fallbacks="a:b")}, "takes a list"),
        (lambda: {"executor": Profile(MODEL, price=Price(-1, 1))}, "0 or more"),
        (lambda: {"executor": Profile(MODEL, local=True, tools=[look])}, "local, so it has no tools"),
        (lambda: {"coordinator": Profile(MODEL, advisor=True)}, "for the executor or the helper"),
        (lambda: {"triage": Triage(confirm=["all"])}, "Choose from: route, escalation, threshold"),
        (lambda: {"triage": Triage(shortcuts=[Shortcut("(", str)])}, "no regular expression"),
        (lambda: {"middleware": [look]}, "must be an AgentMiddleware"),
        (lambda: {"state_schema": Clashing}, "'journal' is the graph's own"),
    ],
)
def test_a_bad_argument_fails_at_build_time_with_its_cause(arguments, message):
    with pytest.raises((TypeError, ValueError), match=message):
        create_routing_graph(**{"coordinator": MODEL, "tools": [look], "executor": MODEL} | arguments())


def test_input_that_is_no_dict_is_refused():
    with pytest.raises(TypeError, match="must be a dict"):
        Thread().send("Hello.")


def test_lineage_says_where_to_find_the_journal():
    with pytest.raises(ValueError, match="get_state"):
        lineage(Thread(["Hello."]).say().output)


def test_a_journal_from_a_newer_release_is_refused():
    journal = Thread(["Hello."]).say().values["journal"]
    with pytest.raises(JournalError, match="Upgrade routing-graph"):
        lineage({"journal": [event | {"v": 2} for event in journal]})
