import json

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool
from sqlalchemy import create_engine, text

from routing_graph import Limits, Price, Profile, declare
from routing_graph.policy import Registry
from routing_graph.testing import ScriptedModel, assign, call, close, submit
from tests.graph.world import Thread, World, expect

READ, WRITE = call("read", path="a"), call("write", path="a")
DOWN = TimeoutError("down")


def audit(thread, *kinds):
    return [(each.finding, each.configured) for each in thread.work.audit if each.finding in kinds]


def test_model_names_alone_give_records_and_an_audit():
    thread = Thread(ScriptedModel(assign(), close(), model="big"), ScriptedModel(submit(), model="small")).say()
    assert (thread.assignment.record.key, thread.assignment.record.task_class) == ("scripted:small", "general")
    assert audit(thread, "decision") == [("decision", "scripted:big"), ("decision", "scripted:small")]


def test_a_must_stay_class_runs_on_the_primary_whatever_worker_was_named():
    big = ScriptedModel(assign(task_class="Force Push"), WRITE, READ, submit(), expect("wrote a", close()), model="big")
    thread = Thread(big, ScriptedModel(model="small"), checked=True).say()
    thread.done()
    work = thread.assignment
    assert (work.worker, work.record.key, work.trust) == ("executor", "scripted:big", "independently-verified")
    assert audit(thread, "violation") == []


def test_an_unknown_class_is_refused_with_the_choices():
    assert Thread([assign(task_class="whatever"), expect("general", "Fine.")]).say().done() == "Fine."


@pytest.mark.parametrize("route", ["planned", "reviewed", "fast"])
def test_a_tool_with_a_must_stay_class_escalates_instead_of_running(route):
    paid = []

    def pay(amount: int) -> str:
        """Pay."""
        paid.append(amount)
        return "paid"

    opening = [assign()] if route == "planned" else []
    big = ScriptedModel(*opening, expect("stays on the primary", call("pay", amount=2)), submit(), close(), model="big")
    small = ScriptedModel(call("pay", amount=1), model="small")
    thread = Thread(big, small, tools=[declare(pay, task_class="payments")], route=route).say()
    assert (thread.done(), thread.completion, paid) == ("Done.", "reviewed", [2])


def test_an_outage_is_retried_once_and_then_falls_back_on_record():
    spare = ScriptedModel(expect("alpha", WRITE), submit(), model="spare")
    worker = Profile(ScriptedModel(DOWN, READ, DOWN, DOWN, model="small"), fallbacks=[spare])
    thread = Thread([assign(), close()], worker).say()
    thread.done()
    assert audit(thread, "fallback") == [("fallback", "scripted:spare")]
    assert [each.model for each in thread.assignment.executions] == ["scripted:small", *["scripted:spare"] * 2]


def test_must_stay_work_takes_no_workers_fallback():
    spare = ScriptedModel(model="spare")
    big = ScriptedModel(assign(task_class="secrets"), DOWN, DOWN, model="big")
    with pytest.raises(TimeoutError):
        Thread(Profile(big, fallbacks=[spare]), Profile(ScriptedModel(), fallbacks=[spare])).say()
    assert spare.requests == []


def test_the_primary_at_another_provider_is_no_violation():
    policy = Registry.model_validate({"primary": "big", "models": {"big": {"providers": {"one": {}, "two": {}}}}})
    first = ScriptedModel(DOWN, DOWN, model="big", provider="one")
    coordinator = Profile(first, fallbacks=[ScriptedModel("Hello.", model="big", provider="two")])
    assert audit(Thread(coordinator, policy=policy).say(), "fallback", "violation") == [("fallback", "two:big")]


def test_the_record_decides_the_effort_and_an_unsupported_one_is_refused():
    levels = {"reasoning_effort_levels": ["low", "high"]}
    worker = ScriptedModel(submit(), profile=levels)
    assert Thread([assign(), close()], Profile(worker, effort="low")).say().assignment.record.effort == "low"
    assert worker.requests[0].settings == {"reasoning_effort": "low"}
    with pytest.raises(ValueError, match="Choose from: low, high"):
        Thread([], Profile(worker, effort="max")).say()


def test_a_task_class_picks_its_own_model_from_the_registry():
    spare = ScriptedModel(submit(), model="spare")
    policy = Registry.model_validate(
        {"models": {"spare": {"providers": {"scripted": {}}}}, "task_classes": {"exploration": {"chain": ["spare"]}}}
    )
    worker = Profile(ScriptedModel(model="small"), fallbacks=[spare])
    thread = Thread([assign(task_class="exploration"), close()], worker, policy=policy).say()
    assert (thread.done(), thread.assignment.record.key) == ("Done.", "scripted:spare")


def test_another_model_answering_for_the_primary_is_a_violation():
    swapped = AIMessage("Hello.", response_metadata={"model_name": "tiny"})
    thread = Thread(ScriptedModel(swapped, model="big")).say()
    assert [kind for kind, _ in audit(thread, "substitution", "violation")] == ["substitution", "violation"]


@pytest.mark.parametrize("path", ["src/../secret", "{root}/secret", "src/link", "src/folder/secret", "srcx"])
def test_a_write_outside_ownership_is_refused_before_it_runs(tmp_path, path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/link").symlink_to(tmp_path / "secret")
    (tmp_path / "src/folder").symlink_to(tmp_path)
    saved = []

    def save(path: str) -> str:
        """Save."""
        saved.append(path)
        return "saved"

    worker = [call("save", path=path.format(root=tmp_path)), expect("outside", call("save", path="src/x/y")), submit()]
    tools = [declare(save, paths=["path"], root=tmp_path)]
    Thread([assign(ownership=["src/*"]), expect("Refused: 1", close())], worker, tools=tools).say().done()
    assert saved == ["src/x/y"]


def test_a_read_only_contract_writes_nothing():
    worker = [WRITE, call("run", command="x"), expect("read-only", READ), submit()]
    thread = Thread([assign(read_only=True), close()], worker).say()
    assert (thread.world.ran, thread.assignment.trust) == (["read a"], "evidence-trusted")


def test_a_stray_write_that_is_known_only_afterwards_is_flagged():
    @tool(response_format="content_and_artifact")
    def shell() -> tuple[str, dict]:
        """Run."""
        return "ok", {"changed_paths": ["a", "b"]}

    coordinator = [assign(ownership=["a"]), expect(['outside its ownership: "b"', "Trust: unverified"], close())]
    thread = Thread(coordinator, [call("shell"), submit()], tools=[shell]).say()
    assert [kind for kind, _ in audit(thread, "violation")] == ["violation"]


@pytest.mark.parametrize(
    ("contract", "report", "trust"),
    [
        ({"checks": ["tests"], "ownership": ["a"]}, {}, "change-trusted"),
        ({}, {}, "unverified"),
        ({"checks": ["tests"]}, {"uncertainty": "Maybe."}, "unverified"),
        ({"checks": ["tests"]}, {"evidence": []}, "unverified"),
    ],
)
def test_trust_comes_with_each_return(contract, report, trust):
    coordinator = [assign(**contract), expect(f"Trust: {trust}.", close())]
    assert Thread(coordinator, [WRITE, submit(**report)], checked=True).say().assignment.trust == trust


def test_a_local_worker_has_no_tools_sees_its_contract_and_returns_a_schema():
    def answer(request):
        assert not request.tools and "Sum 2 and 3." in request.text and "private" not in request.text
        return json.dumps({"outcome": "completed", "report": "5"})

    local = Profile(ScriptedModel(READ, expect("no tools", "Five."), answer), local=True)
    thread = Thread([assign("Sum 2 and 3."), expect("Report: 5", close())], local).say("A private sum.")
    assert (thread.done(), thread.world.ran, thread.assignment.usd) == ("Done.", [], 0)


def test_the_metrics_of_a_thread_and_its_rows_in_sql_agree(sql_saver, tmp_path):
    coordinator = Profile(ScriptedModel(assign(), assign("Finish."), close()), price=Price(10, 50))
    worker = Profile(ScriptedModel(READ, submit(outcome="partial"), WRITE, submit()), price=Price(1, 5))
    work = Thread(coordinator, worker, checked=True, checkpointer=sql_saver).say().work
    metrics = work.metrics
    assert (metrics.usd_per_accepted, metrics.returns_accepted, metrics.independently_verified) == (work.usd, 0.5, 1)
    assert 0 < metrics.shared_context < 1 and 0 < metrics.handoff_spend < 1
    with create_engine(f"sqlite:///{tmp_path}/runs.db").connect() as database:
        assert database.scalar(text("select sum(usd) from rg_calls")) == pytest.approx(work.usd)
        assert database.scalar(text("select outcome from rg_units")) == "accepted"


def test_the_primary_at_its_second_provider_may_call_a_must_stay_tool():
    policy = Registry.model_validate({"primary": "big", "models": {"big": {"providers": {"one": {}, "two": {}}}}})
    second = ScriptedModel(WRITE, "Paid.", model="big", provider="two")
    world, first = World(), ScriptedModel(DOWN, DOWN, model="big", provider="one")
    world.tools = [declare(world.write, task_class="payments")]
    Thread(Profile(first, fallbacks=[second]), None, helper=[], world=world, policy=policy).say()
    assert world.ran == ["write a"]


def test_a_local_model_never_stands_in_for_one_with_tools():
    policy = Registry.model_validate({"models": {"tiny": {"providers": {"scripted": {"local": True}}}}})
    tiny = ScriptedModel(model="tiny")
    with pytest.raises(TimeoutError):
        Thread([assign()], Profile(ScriptedModel(DOWN, DOWN), fallbacks=[tiny]), policy=policy).say()
    assert tiny.requests == []


def test_a_dollar_limit_can_price_every_rung_and_counts_calls_that_state_no_usage():
    class Silent(ScriptedModel):
        def _generate(self, *arguments, **options):
            result = super()._generate(*arguments, **options)
            result.generations[0].message.usage_metadata = None
            return result

    prices = {"scripted:small": Price(1e6, 1e6), "scripted:strong": Price(1, 1)}
    worker = Profile(Silent(READ, model="small"), escalate_to=[ScriptedModel(model="strong")], price=prices)
    thread = Thread(Profile(ScriptedModel(assign()), price=Price(0, 0)), worker, limits=Limits(usd=1)).say()
    assert (thread.asked, thread.work.usd) == (["extend_budget"], None)
