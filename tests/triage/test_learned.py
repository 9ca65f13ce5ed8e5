import json
import os
import random
import subprocess
import sys

import pytest
from langgraph.store.memory import InMemoryStore

from benchmarks.triage import apgr
from routing_graph.triage import Experience, LearnedScorer, Record, triage


def examples(count, seed=0):
    """Only proofs gain from the strong model: both models fail at riddles."""
    chance = random.Random(seed)
    for _ in range(count):
        topic, strong, weak = chance.choice([("prove a lemma", 1, 0), ("greet a guest", 1, 1), ("solve riddles", 0, 0)])
        yield " ".join([topic, *(f"w{chance.randrange(300)}" for _ in range(6))]), strong, weak


@pytest.fixture(scope="module")
def scorer():
    return LearnedScorer.fit(examples(600))


def test_it_learns_the_gain_and_not_the_difficulty(scorer):
    for text, strong, weak in examples(50, seed=1):
        assert scorer(text) > 0.6 if strong > weak else scorer(text) < 0.75
    assert triage("prove a lemma w1 w2 w3 w4 w5 w6", scorer=scorer).route == "planned"


@pytest.mark.parametrize("threshold", [0.2, 0.4, 0.8])
def test_a_threshold_is_a_share_of_new_traffic(scorer, threshold):
    below = [scorer(text) < threshold for text, _, _ in examples(1000, seed=2)]
    assert sum(below) / 1000 == pytest.approx(threshold, abs=0.08)


def test_examples_that_teach_nothing_score_one_half():
    assert LearnedScorer.fit((f"text {n}", 1, 1) for n in range(30))("anything") == 0.5


def test_it_trains_from_experience():
    experience = Experience(InMemoryStore())
    for n, (text, strong, weak) in enumerate(examples(300)):
        outcome = "success" if weak else "escalated"
        experience.record(Record.of(text, id=str(n), score=0.1, route="fast", outcome=outcome, latency=1))
        experience.report(str(n), bool(strong))
    learned = LearnedScorer.from_records(experience.records())
    assert learned("prove a lemma") > 0.6 > learned("greet a guest")


def test_a_saved_scorer_scores_alike_in_another_process(scorer, tmp_path):
    scorer.save(tmp_path / "scorer.json")
    code = "import sys, routing_graph.triage as t; print(t.LearnedScorer.load(sys.argv[1])('greet a guest w1 w9'))"
    printed = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path / "scorer.json"], env={**os.environ, "PYTHONHASHSEED": "7"}
    )
    assert float(printed) == scorer("greet a guest w1 w9")


def test_a_file_saved_by_an_editor_loads(scorer, tmp_path):
    path = tmp_path / "scorer.json"
    scorer.save(path)
    path.write_text(json.dumps(json.loads(path.read_text()), indent=1), encoding="utf-8-sig", newline="\r\n")
    assert LearnedScorer.load(path) == scorer


NOT_FINITE = '{"format": 1, "rarity": {"1": 1}, "strong": {"1": NaN}, "weak": {}, "percentiles": [0]}'


@pytest.mark.parametrize("content", ["", "[]", '{"format": 2}', '{"format": 1}', NOT_FINITE])
def test_a_bad_file_is_refused(content, tmp_path):
    (tmp_path / "scorer.json").write_text(content)
    with pytest.raises(ValueError, match="not a usable scorer"):
        LearnedScorer.load(tmp_path / "scorer.json")


def test_bad_training_data_is_refused():
    with pytest.raises(ValueError, match="at least 20"):
        LearnedScorer.fit(examples(5))
    with pytest.raises(ValueError, match="Example 0"):
        LearnedScorer.fit([("text", float("nan"), 0)])


def test_apgr():
    assert apgr([(0.5, 1), (0.5, 0)]) == 0.5
    assert apgr([(0.9, 1), (0.1, 0)]) == 0.75
    assert apgr([(0.1, 1), (0.9, 0)]) == 0.25
