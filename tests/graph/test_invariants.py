"""Whatever the models and the user do, the promises hold. ROUTING_GRAPH_EXAMPLES sets the number of runs."""

import os
import re
from contextlib import suppress
from itertools import pairwise

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.errors import GraphRecursionError
from langgraph.types import Command

from routing_graph import Check, Limits, create_routing_graph, read_only
from routing_graph.testing import ScriptedModel
from tests.graph import chaos
from tests.graph.world import CONFIG, edit

BUDGET = 3_000
QUICK = settings(
    max_examples=int(os.environ.get("ROUTING_GRAPH_EXAMPLES", "25")),
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)


class Run:
    def __init__(self, scripts, **options):
        self.saver, self.options = InMemorySaver(), options
        self.ran, self.answers, self.held, self.seen_by_coordinator = [], [], None, []
        scripts["coordinator"] = [self._watched(step) for step in scripts["coordinator"]]
        self.models = {role: ScriptedModel(*steps, otherwise="Enough.") for role, steps in scripts.items()}
        self.graph = self._build()

    def _build(self):
        def tool(name):
            def act(n: int, config: RunnableConfig) -> str:
                self.ran.append((name, n, config["metadata"]["profile"]))
                if n == 0:
                    raise OSError("broken")
                return f"secret-{len(self.ran)}."

            act.__name__ = act.__doc__ = name
            return act

        return create_routing_graph(
            self.models["coordinator"],
            [read_only(tool("look")), tool("change"), tool("risk")],
            executor=self.models["executor"],
            helper=self.models["helper"],
            checks=[Check("tests", lambda: len(self.ran) % 3 != 1)],
            checkpointer=self.saver,
            **self.options,
        )

    def _watched(self, step):
        def respond(request):
            if any(tool["function"]["name"] == "delegate_work" for tool in request.tools):  # a hold has none
                self.seen_by_coordinator.append((request, self.journal))
            return step

        return respond

    @property
    def journal(self):
        return self.graph.get_state(CONFIG).values["journal"]

    def send(self, given, **config):
        self.graph = self._build()  # a restart
        with suppress(TimeoutError, ConnectionError, PermissionError):
            self.graph.invoke(given, CONFIG | config)

    def act(self, kind, value):
        pending = self.graph.get_state(CONFIG).interrupts
        if kind == "hold":
            self.held = None if value == "release" else value
        if kind in ("hold", "mode"):
            self.send({kind: value})
        elif kind == "stop after":
            with suppress(GraphRecursionError):
                self.send({"messages": [("user", "Go on.")]}, recursion_limit=value)
        elif kind == "say" or not self.graph.get_state(CONFIG).next:
            self.send({"messages": [("user", "More.")]})
        elif not pending:
            self.send(None)
        elif kind == "bad":
            self.send(Command(resume=value))
        else:
            self._decide(pending[0].value, value)
        if not self.graph.get_state(CONFIG).next:
            assert self.held is None

    def _decide(self, pause, kind):
        decision = edit("risk", n=7) if kind == "edit" else {"type": kind, "message": "So be it."}
        decisions = [decision] * len(pause["action_requests"])
        if pause["kind"] == "approval":
            self.answers.append(decisions)
        self.send(Command(resume={"decisions": decisions}))


def of(journal, kind):
    return [event for event in journal if event["type"] == kind]


def by_workers(journal):
    return [each for each in of(journal, "Result") if "ref" in each and re.fullmatch(r"a\d+", each.get("desk", ""))]


def assert_each_request_extends_the_last(run):
    for (before, _), (after, _) in pairwise(run.seen_by_coordinator):
        assert (after.tools, after.messages[: len(before.messages)]) == (before.tools, before.messages)


def assert_the_coordinator_sees_selections_and_failures(run):
    for request, journal in run.seen_by_coordinator:
        chosen = {ref for event in of(journal, "Selected") for ref in event["refs"]}
        chosen |= {ref for event in of(journal, "Result") for ref in event.get("shows", ())}  # those it recovered
        answered_directly = {event["assignment"] for event in of(journal, "Delivered") if event.get("unseen")}
        listed = " ".join(re.findall(r"(?:Failed|Denied|Uncertain): \d+ \((.*?)\)", request.text))
        spans = re.findall(r"e(\d+)(?:-e(\d+))?", listed)
        adverse = {f"e{n}" for first, last in spans for n in range(int(first), int(last or first) + 1)}
        for result in by_workers(journal):
            if secret := re.search(r"secret-\d+\.", result["text"]):
                assert result["ref"] in chosen or secret[0] not in request.text
            if result.get("status") in ("failed", "denied", "uncertain") and result["desk"] not in answered_directly:
                assert result["ref"] in adverse


def assert_every_role_keeps_to_its_authority(run):
    mode, opened, contracts, held = "both", False, {}, None
    for event in run.journal:
        desk, kind = event.get("desk", "coordinator"), event["type"]
        mode, held = event.get("mode", mode), event["profile"] if kind == "Held" else held
        opened = kind == "Opened" or (opened and kind not in ("Assigned", "Answered", "Interrupted"))
        if kind == "Assigned":
            contracts[desk] = event["contract"]
            assert mode in ("both", event["worker"]) and not held
        if kind == "Turn":
            assert (desk == "hold") == bool(held)
        if kind == "Result" and event.get("status", "ok") in ("ok", "failed"):
            lead_only = event["name"] in ("delegate_work", "routing_unit", "act_bounded", "ask_user")
            assert desk == "coordinator" or not lead_only
            assert desk in contracts or event["name"] not in ("return_work", "select_evidence")
            assert not (event.get("wrote") and contracts.get(desk, {}).get("read_only"))
            assert not (desk == "coordinator" and "ref" in event) or opened or mode == "helper"
    done = [
        each for each in of(run.journal, "Result") if "ref" in each and each.get("status", "ok") in ("ok", "failed")
    ]
    assert len([each for each in done if not each["text"].startswith("Error invoking")]) == len(run.ran)


def assert_validated_answers_were_checked(run):
    passing = False
    for event in run.journal:
        passing = event["passed"] if event["type"] == "Checked" else passing and not event.get("wrote")
        if event["type"] == "Answered" and event.get("completion") == "machine-validated":
            assert passing


def scripts(faults):
    return st.fixed_dictionaries({role: chaos.turns(role, faults) for role in ("coordinator", "executor", "helper")})


ROUTES = st.sampled_from(["planned", "planned", "reviewed", "fast"])
INVARIANTS = (
    assert_each_request_extends_the_last,
    assert_the_coordinator_sees_selections_and_failures,
    assert_every_role_keeps_to_its_authority,
    assert_validated_answers_were_checked,
)


@QUICK
@given(scripts(faults=False), ROUTES)
def test_arbitrary_models_always_reach_an_end(scripts, route):
    run = Run(scripts, route=route)
    for _ in range(3):
        output = run.graph.invoke({"messages": [("user", "Go.")]}, CONFIG)
        assert "__interrupt__" in output or output["messages"][-1].type == "ai"
    for invariant in INVARIANTS:
        invariant(run)


@QUICK
@given(scripts(faults=True), ROUTES, chaos.ACTIONS)
def test_arbitrary_users_and_outages_break_no_promise(scripts, route, actions):
    run = Run(scripts, route=route, interrupt_on={"risk": True}, limits=Limits(tokens=BUDGET))
    run.send({"messages": [("user", "Go.")]})
    for kind, value in actions:
        run.act(kind, value)
        assert next((event["profile"] for event in reversed(of(run.journal, "Held"))), None) == run.held
    for invariant in INVARIANTS:
        invariant(run)

    left, kind, recorded = 0, None, []
    for event in run.journal:
        kind = event["kind"] if event["type"] == "Paused" else kind
        if event["type"] == "Requested":
            left = BUDGET
        elif event["type"] == "Granted":
            left += event["tokens"]
        elif event["type"] == "Spent":
            assert left > 0
            left -= event["input_tokens"] - event.get("cache_read_tokens", 0) + event["output_tokens"]
        elif event["type"] == "Decided" and kind == "approval" and event.get("decisions"):
            recorded.append(event["decisions"])
    assert recorded == run.answers
    allowed = sum(decision["type"] in ("approve", "edit") for answer in run.answers for decision in answer)
    assert sum(name == "risk" for name, _, _ in run.ran) <= allowed
