"""Real processes. ROUTING_GRAPH_KILLS=100 runs the long form of the kill test."""

import multiprocessing
import os
import random
import time

import pytest

from routing_graph import lineage
from tests.graph import appender
from tests.graph.world import CONFIG

KILLS = int(os.environ.get("ROUTING_GRAPH_KILLS", "4"))
processes = multiprocessing.get_context("forkserver")
processes.set_forkserver_preload(["tests.graph.appender"])


def lines(folder):
    return (folder / "lines").read_text().split() if (folder / "lines").exists() else []


def start(folder, saver):
    folder.mkdir(exist_ok=True)
    started = processes.Event()
    process = processes.Process(target=appender.finish, args=(folder, saver, started))
    process.start()
    assert started.wait(120)
    return process


@pytest.mark.parametrize("saver", ["SQLSaver", "official"])
def test_a_killed_run_resumes_and_no_write_happens_twice(tmp_path, saver):
    chance, killed, uncertain = random.Random(7), 0, 0
    for run in range(KILLS * 20):
        folder = tmp_path / str(run)
        process, target = start(folder, saver), chance.randrange(appender.WRITES)
        while len(lines(folder)) < target and process.is_alive():
            time.sleep(0.001)
        time.sleep(chance.uniform(0, 0.03))
        process.kill()
        process.join()
        resumed = start(folder, saver)
        resumed.join()
        values = appender.build(folder, saver).get_state(CONFIG).values
        results = [result for execution in lineage(values).executions for result in execution.results]
        recorded = {str(result.args["line"]): result.status for result in results}

        assert (resumed.exitcode, values["messages"][-1].text) == (0, "Done.")
        assert len(lines(folder)) == len(set(lines(folder))) and len(results) == appender.WRITES
        assert all(recorded[line] in ("ok", "uncertain") for line in lines(folder))
        assert all(line in lines(folder) for line, status in recorded.items() if status == "ok")
        assert list(recorded.values()).count("uncertain") <= 1
        uncertain += "uncertain" in recorded.values()
        if (killed := killed + (process.exitcode == -9)) == KILLS:
            break
    print(f"{killed} runs were killed; {uncertain} left a write uncertain")
    assert killed == KILLS


@pytest.mark.parametrize("attempt", range(3))
def test_two_processes_resume_one_approval_and_the_action_runs_once(tmp_path, attempt):
    graph = appender.build(tmp_path, "SQLSaver", gated=True)
    graph.invoke({"messages": [("user", "Append.")]}, CONFIG)
    together, outcomes = processes.Barrier(2), processes.Queue()
    rivals = [processes.Process(target=appender.approve, args=(tmp_path, together, outcomes)) for _ in range(2)]
    for rival in rivals:
        rival.start()
    loser, winner = sorted(outcomes.get(timeout=120) for _ in rivals)
    assert (winner, lines(tmp_path)) == ("finished", ["0"])
    assert loser.startswith("ConflictError") or loser == "finished"  # it finishes if it only began afterwards
    assert graph.get_state(CONFIG).values["messages"][-1].text == "Done."
