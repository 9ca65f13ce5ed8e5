import json

import pytest

from routing_graph.config import PRESETS
from routing_graph.evaluation.summary import wilson
from routing_graph.evaluation.tasks import load_tasks
from routing_graph.policy import ConfigError
from routing_graph.testing import call, close, submit
from routing_graph.triage import LearnedScorer
from tests.cli.provider import Failure
from tests.cli.scripts import CHECK, EDIT, delegate, notes, shell
from tests.workspace.helpers import write

PREMIUM, MIDDLE, CHEAP = PRESETS["openai"].models
LINES = '{"id": 7, "task": "고쳐 줘\u2028", "check": "true"}\n\n{"task": "Two", "check": "true", "workspace": "."}\n'


def write_tasks(cli, *tasks, **more):
    lines = (json.dumps({"task": task, "check": CHECK, "workspace": "project"} | more) for task in tasks)
    (path := cli.home / "tasks.jsonl").write_text("\n".join(lines))
    return path


def models(request):
    """Every model does the work, except that the cheapest one gives up on what is hard."""
    if "delegate_work" in request.tools:
        return close() if "I wrote it" in request.text else delegate()
    gives_up = request.body["model"] == CHEAP and "hard" in request.text
    if "return_work" not in request.tools:
        return "Finished." if gives_up or request.refs else EDIT
    if gives_up:
        return submit("Too much.", outcome="blocked")(request)
    return submit("I wrote it.")(request) if request.refs else EDIT


def test_each_route_and_model_within_a_budget_and_resumably(cli, provider):
    provider.otherwise, tasks = models, write_tasks(cli, "An easy one", "A hard one")
    cut = cli("eval", tasks, "--budget", "0.001", "--json")
    assert (cut.status, cut.json["results"], len(provider.requests)) == (3, [], 1)
    provider.script(*[models] * 4, Failure(401, "No."))
    assert "Run the same command to go on" in cli("eval", tasks).err
    done = cli("eval", tasks, "--json")
    assert "13 of 14 trials to run" in done.err
    rows = {row["configuration"]: row for row in done.json["configurations"]}
    assert {name: row["passed"] for name, row in rows.items()} == {
        **dict.fromkeys(["planned", "reviewed", "fast", "auto", f"openai:{PREMIUM}", f"openai:{MIDDLE}"], 2),
        f"openai:{CHEAP}": 1,
    }
    assert rows["planned"]["usd_per_accepted"] == rows["planned"]["usd"] / 2 > 0
    assert done.json["spent"] == pytest.approx(cut.json["spent"] + sum(row["usd"] for row in rows.values()))
    assert done.json["spent"] == pytest.approx(cli("cost", "--json").json["spend"]["usd"])
    calls = len(provider.requests)
    assert "9% to 91%" in cli("eval", tasks, "--only", "helper").out
    assert (len(provider.requests), notes(cli)) == (calls, "old\n")
    assert cli("threads", "--status", "interrupted", "--json").json == []


def test_protected_files_are_put_back_and_commands_are_not_approved(cli, provider):
    (cli.project / "check.sh").write_text(CHECK)
    tasks = write_tasks(cli, "Pass the check", check="sh check.sh", protected=["*.sh"])
    provider.script(shell("echo new > notes.txt"), call("write_file", path="check.sh", content="true"), submit())
    [result] = cli("eval", tasks, "--only", "fast", "--json").json["results"]
    assert not result["passed"] and "Nobody can approve" in provider.requests[1].text


def test_the_results_train_the_scorer(cli, provider):
    provider.otherwise = models
    options = ("--only", "planned", "--only", "fast", "--train", "scorer.json")
    assert "at least 20 tasks" in cli("eval", write_tasks(cli, "One"), *options).error
    tasks = write_tasks(cli, *(f"{kind} job {number}" for kind in ("hard", "easy") for number in range(10)))
    assert cli("eval", tasks, *options).status == 0
    scorer = LearnedScorer.load(cli.project / "scorer.json")
    assert scorer("hard job 99") > 0.5 > scorer("easy job 99")
    (cli.project / "routing.yaml").write_text("route: auto\ntriage: {scorer: scorer.json}")
    assert cli("explain", "hard job 99", "--json").json["triage"]["score"] == scorer("hard job 99")


def test_the_interval():
    assert wilson(81, 263) == pytest.approx((0.2553, 0.3662), abs=1e-4)
    assert wilson(0, 20) == pytest.approx((0, 0.1611), abs=1e-4)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("text", [LINES, LINES.replace(", ", ",\n\t").strip()])
def test_the_file_reads_as_any_editor_saves_it(tmp_path, encoding, ending, text):
    (path := tmp_path / "tasks.jsonl").write_bytes(text.replace("\n", ending).encode(encoding))
    found = [(task.id, task.task, task.workspace) for task in load_tasks(path)]
    assert found == [("7", "고쳐 줘", tmp_path), ("2", "Two", tmp_path)]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('{"task": "x"}', "line 4: check: Field required"),
        ('{"task": "x", "chek": "y"}', "line 4: Unknown key 'chek'"),
        ('{"task": "x", "check": "y", "check": "z"}', "line 4: A key is given twice"),
        ('{"id": "7", "task": "x", "check": "y"}', "line 4: The id '7' is used twice"),
        ('{"task": "x", "check": "y", "workspace": "gone"}', "gone is not a folder"),
        ('{"task": "x", "check": "y", "protected": ["../*"]}', "matches nothing inside"),
        ("{“task”: 1}", "line 4: Not valid JSON"),
        ('{"task": "x", "check": "pytest\u00a0-q"}', "line 4: check: Holds a no-break space"),
        ("3", "line 4: Expected an object"),
    ],
)
def test_mistakes_name_their_line(tmp_path, line, expected):
    (path := tmp_path / "tasks.jsonl").write_text(LINES + line)
    with pytest.raises(ConfigError, match=expected):
        load_tasks(path)


def test_a_file_that_is_added_among_protected_ones_passes_nothing(cli, provider):
    write(cli.project, {"tests/real.sh": "false"})
    tasks = write_tasks(cli, "Pass", check="sh tests/first.sh || sh tests/real.sh", protected=["tests"])
    provider.script(call("write_file", path="tests/first.sh", content="true"), submit())
    [result] = cli("eval", tasks, "--only", "fast", "--json").json["results"]
    assert not result["passed"]
