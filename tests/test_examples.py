import runpy
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


@pytest.mark.parametrize(
    ("name", "runs", "ending"),
    [
        ("approve", 1, "The team has been told."),
        ("question", 1, "SQLite it is."),
        ("hold", 1, "executor: A cache would help.\ncoordinator: You and the executor settled on a cache."),
        ("resume", 2, "Run this again.\nVersion 1.0 is out."),
    ],
)
def test_an_example_runs(name, runs, ending, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    for _ in range(runs):
        runpy.run_path(str(EXAMPLES / f"{name}.py"))
    assert capsys.readouterr().out.strip().endswith(ending)
