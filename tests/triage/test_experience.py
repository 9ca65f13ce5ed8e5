import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import pytest
from langgraph.store.memory import InMemoryStore
from langgraph.store.sqlite import SqliteStore

from routing_graph.triage import Experience, Record, feedback


def record(n, outcome="success", **changes):
    return replace(Record(id=f"r{n}", at=n, score=0.2, route="fast", outcome=outcome, latency=1.5), **changes)


def expected(successes):
    """The rule, worked in whole twentieths."""
    level, streak = 8, 0
    for success in successes:
        streak = streak + 1 if success else 0
        level = min(18, max(2, level + (streak == 5) - (not success)))
        streak %= 5
    return level / 20


@pytest.fixture(params=["memory", "sqlite"])
def store(request):
    if request.param == "memory":
        yield InMemoryStore()
    else:
        with SqliteStore.from_conn_string(":memory:") as store:
            yield store


@pytest.fixture
def experience(store):
    return Experience(store)


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(feedback, "PAGE", 7)
    monkeypatch.setattr(feedback, "LOOSE", 2)


@pytest.mark.parametrize(
    ("results", "threshold"),
    [
        ("", 0.4),
        ("f", 0.35),
        ("e", 0.35),
        ("ssss", 0.4),
        ("sssss", 0.45),
        ("ssssfssss", 0.35),
        ("f" * 9 + "sssss", 0.15),
        ("s" * 70 + "f", 0.85),
    ],
)
def test_the_rule(experience, results, threshold):
    for n, letter in enumerate(results):
        experience.record(record(n, {"s": "success", "f": "failure", "e": "escalated"}[letter]))
    assert experience.threshold() == threshold


def test_only_scored_fast_requests_adapt(experience):
    experience.record(record(1, "failure", score=None))
    experience.record(record(2, "failure", route="reviewed"))
    experience.record(record(3, "failure"), adapt=False)
    experience.report("r3", False)
    assert (experience.threshold(), len(experience.records())) == (0.4, 3)


def test_an_id_counts_once(experience):
    experience.record(record(1, "failure"))
    experience.record(record(1, "failure", at=99))
    assert (experience.threshold(), experience.records()) == (0.35, [record(1, "failure")])


def test_a_report_overrides_and_outlasts_a_repeat(experience):
    experience.record(record(1))
    experience.report("r1", False)
    experience.record(record(1))
    assert (experience.threshold(), experience.records()[0].outcome) == (0.35, "failure")
    experience.report("r1", True)
    assert experience.threshold() == 0.4


def test_a_good_answer_after_an_escalation_is_no_credit_to_the_fast_route(experience):
    experience.record(record(1, "escalated"))
    experience.report("r1", True)
    assert (experience.threshold(), experience.records()[0].outcome) == (0.35, "success")


def test_preview_changes_nothing(experience):
    assert experience.preview(record(1, "failure")) == 0.35
    assert (experience.threshold(), experience.records()) == (0.4, [])
    experience.record(record(1, "failure"))
    assert experience.preview(record(1, "failure", at=5)) == 0.35


def test_reset_clears_one_name(store):
    one, other = Experience(store, "a", start=0.5), Experience(store, "ab")
    for experience in (one, other):
        experience.record(record(1, "failure"))
    one.reset()
    assert (one.threshold(), one.records(), other.threshold()) == (0.5, [], 0.35)
    assert not [item for item in store.search((), limit=99) if item.namespace[2:4] == ("a", "first")]


def test_names_that_look_alike_are_apart(store):
    Experience(store, "A-b").record(record(1, "failure"))
    assert (Experience(store, "a_b").threshold(), Experience(store, "a_b").records()) == (0.4, [])


def test_no_text_is_stored(store, experience):
    kept = Record.of("zebra hunter2", id="1", score=0.1, route="fast", outcome="success", latency=1, usd=0.02)
    experience.record(kept)
    assert experience.records() == [kept]
    assert "zebra" not in str([item.value for item in store.search((), limit=99)])


def test_bad_input_is_refused(store, experience):
    with pytest.raises(LookupError, match="No request 'nope'"):
        experience.report("nope", True)
    with pytest.raises(ValueError, match="outcome"):
        record(1, "ok")
    with pytest.raises(ValueError, match="at must be a finite"):
        record(1, at=float("nan"))
    with pytest.raises(ValueError, match="name"):
        Experience(store, "a.b")


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_records_and_reports_gives_the_replay(experience, small_pages, seed):
    chance, truth = random.Random(seed), {}
    for n in chance.choices(range(120), k=200):
        success = chance.random() < 0.88
        if n in truth:
            experience.report(f"r{n}", success)
        else:
            experience.record(record(n, "success" if success else "failure"))
        truth[n] = success
        if chance.random() < 0.4:
            assert experience.threshold() == expected(truth[n] for n in sorted(truth))


def results(experience):
    """Every signal, since a threshold alone can hide a lost one."""
    return "".join(feedback.Feedback(experience._era()).results())


def work(experience, numbers):
    for n in numbers:
        experience.record(record(n, "success" if n % 9 else "failure"))
        experience.threshold()


def worked(count):
    return "".join("s" if n % 9 else "f" for n in range(count))


def test_threads_lose_nothing(experience, small_pages):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda start: work(experience, range(start, 200, 4)), range(4)))
    assert results(experience) == worked(200)


class Mortal(InMemoryStore):
    lives = -1

    def batch(self, ops):
        self.lives -= 1
        if self.lives == 0:
            raise ConnectionError
        return super().batch(ops)


def test_a_crash_at_any_step_loses_nothing(small_pages):
    for lives in range(1, 90):
        store = Mortal()
        store.lives = lives
        with suppress(ConnectionError):
            work(Experience(store), range(12))
        store.lives = -1
        work(Experience(store), range(12))
        assert results(Experience(store)) == worked(12)


def test_a_read_stays_small_as_history_grows():
    store = InMemoryStore()
    experience = Experience(store)
    for n in range(3000):
        experience.record(record(n))
    experience.threshold()
    assert len(store.search(("routing_graph", "experience", "default", "first", "runs"), limit=9999)) == 3
