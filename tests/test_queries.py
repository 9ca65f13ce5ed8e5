import subprocess
import sys
from dataclasses import asdict
from datetime import UTC, date, datetime, timedelta

import pytest
from langchain_core.messages import AIMessage
from langchain_core.tools import tool

from routing_graph import Check, Price, Profile, create_routing_graph, lineage, queries
from routing_graph.checkpointers import SQLSaver
from routing_graph.testing import ScriptedModel, assign, call, close, submit
from tests.checkpointer.databases import BACKENDS, empty_database

TODAY = datetime.now(UTC).date()


@tool
def touch(path: str) -> str:
    """Touch a file."""
    return f"Touched {path}."


def run(saver, thread, coordinator, executor, price=Price(1, 5, 0.1)):  # noqa: B008
    graph = create_routing_graph(
        Profile(ScriptedModel(*coordinator, model="large"), price=Price(5, 25, 0.5)),
        [touch],
        executor=Profile(ScriptedModel(*executor, model="small" if price else "homemade"), price=price),
        checks=[Check("tests", lambda: True)],
        checkpointer=saver,
    )
    config = {"configurable": {"thread_id": thread}}
    graph.invoke({"messages": [("user", "Go.")]}, config)
    return lineage(graph.get_state(config).values)


@pytest.fixture(scope="module", params=BACKENDS)
def stored(request, tmp_path_factory):
    """An engine, and the lineage of each thread in it."""
    other = AIMessage("", tool_calls=[call("touch", path="a") | {"id": "c1"}], response_metadata={"model_name": "tiny"})
    with empty_database(request.param, tmp_path_factory.mktemp("queries")) as url, SQLSaver(url) as saver:
        yield (
            saver.engine,
            {
                "retried": run(
                    saver,
                    "retried",
                    [assign(), assign("Again.", checks=["tests"]), close()],
                    [submit(outcome="blocked"), call("touch", path="a"), submit()],
                ),
                "swapped": run(saver, "swapped", [assign(task_class="debugging"), close()], [other, submit()]),
                "it's unpriced": run(
                    saver, "it's unpriced", [assign(), close(outcome="cancelled", reason="No.")], [submit()], None
                ),
            },
        )


def same(ours, theirs):
    return asdict(ours) == pytest.approx(asdict(theirs))


def test_one_thread_sums_to_its_lineage(stored):
    engine, threads = stored
    for thread, work in threads.items():
        costs = queries.costs(engine, thread=thread)
        assert same(costs.metrics, work.metrics)
        assert same(costs.spend, work.spend)
        assert costs.by_profile.keys() == work.by_profile.keys()
        assert all(same(costs.by_profile[profile], spend) for profile, spend in work.by_profile.items())
        found = queries.findings(engine, thread=thread)
        assert [(row.finding, row.cause) for row in found] == [(f.finding, f.cause) for f in reversed(work.audit)]
    assert None not in asdict(queries.costs(engine, thread="retried").metrics).values()


def test_an_unknown_price_makes_only_the_sums_that_hold_it_unknown(stored):
    engine, threads = stored
    costs = queries.costs(engine)
    assert costs.spend.usd is costs.by_profile["executor"].usd is costs.metrics.usd_per_accepted is None
    assert costs.by_model["scripted:homemade"].usd is None
    assert costs.spend.known_usd == pytest.approx(sum(work.spend.known_usd for work in threads.values()))
    assert costs.by_profile["coordinator"].usd == pytest.approx(costs.by_model["scripted:large"].usd)
    assert costs.by_profile["coordinator"].usd > 0
    assert costs.metrics.returns_accepted == 2 / 4


def test_days_and_cache_share(stored):
    engine, threads = stored
    costs = queries.costs(engine, since=TODAY)
    assert set(costs.by_day) == {
        datetime.fromtimestamp(e.at, UTC).date() for w in threads.values() for e in w.executions
    }
    assert sum(spend.calls for spend in costs.by_day_and_profile.values()) == costs.spend.calls == 13
    assert 0 < queries.cache_share(costs.spend) < 1


@pytest.mark.parametrize("scope", [{"thread": "none"}, {"since": TODAY + timedelta(2)}, {"since": date.max}])
def test_no_calls_cost_nothing_and_have_no_metrics(stored, scope):
    costs = queries.costs(stored[0], **scope)
    assert (costs.spend.calls, costs.spend.usd, costs.by_day, queries.cache_share(costs.spend)) == (0, 0, {}, None)
    assert set(asdict(costs.metrics).values()) == {None}


def test_findings_are_filtered_and_paged(stored):
    engine, _ = stored
    [swap] = queries.findings(engine, kinds=queries.EXCEPTIONS)
    assert (swap.thread_id, swap.finding, swap.dispatched, swap.observed) == (
        "swapped",
        "substitution",
        "scripted:small",
        "tiny",
    )
    assert [row.finding for row in queries.findings(engine, task_class="Debugging")] == ["substitution", "decision"]
    assert queries.findings(engine, task_class="force push") == []
    assert queries.findings(engine, limit=2, offset=1) == queries.findings(engine, limit=None)[1:3]
    assert queries.finding_counts(engine, thread="swapped") == {
        ("orchestration", "decision"): 1,
        ("debugging", "decision"): 1,
        ("debugging", "substitution"): 1,
    }


@pytest.mark.parametrize(
    ("mistake", "message"),
    [({"task_class": "debuging"}, "debugging"), ({"kinds": ["swap"]}, "substitution"), ({"limit": -1}, "negative")],
)
def test_a_mistyped_filter_is_refused(stored, mistake, message):
    with pytest.raises(ValueError, match=message):
        queries.findings(stored[0], **mistake)


def test_realised_models_show_the_substitute(stored):
    engine, _ = stored
    found = queries.realised_models(engine, thread="swapped")
    assert [(each.profile, each.observed, each.calls, each.substituted) for each in found] == [
        ("coordinator", "large", 2, False),
        ("executor", "small", 1, False),
        ("executor", "tiny", 1, True),
    ]
    assert queries.costs(engine).by_model["tiny"].calls == 1
    assert queries.realised_models(engine, task_class="debugging") == found[1:]


def test_track_record(stored):
    assert queries.track_record(stored[0]) == [
        queries.Record("scripted:small", assignments=3, returns=3, completed=2, accepted=2),
        queries.Record("scripted:homemade", assignments=1, returns=1, completed=1, accepted=0),
    ]
    assert [record.assignments for record in queries.track_record(stored[0], task_class="debugging")] == [1]


def test_queries_load_no_langchain():
    code = "import sys, routing_graph.queries; assert not [name for name in sys.modules if name.startswith('lang')]"
    subprocess.run([sys.executable, "-c", code], check=True)
