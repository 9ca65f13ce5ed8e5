"""Two Aegra processes share fifty threads, and one of them is killed."""

import json
import time
from collections import Counter

from langgraph_sdk import get_sync_client

from routing_graph import lineage
from tests.servers.processes import ROOT
from tests.servers.writer import WRITES

THREADS = 50
SOONER = {"LEASE_DURATION_SECONDS": "15", "HEARTBEAT_INTERVAL_SECONDS": "2", "REAPER_INTERVAL_SECONDS": "2"}


def until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def test_a_killed_worker_loses_no_thread_and_repeats_no_write(start_aegra, tmp_path):
    config, log = tmp_path / "aegra.json", tmp_path / "writes.log"
    shipped = json.loads((ROOT / "deploy/aegra.json").read_text())
    config.write_text(json.dumps(shipped | {"graphs": {"writer": f"{ROOT}/tests/servers/writer.py:graph"}}))
    log.touch()
    (tmp_path / "waiting").mkdir()
    settings = SOONER | {"AEGRA_CONFIG": str(config)}

    def writes():
        return [line.split() for line in log.read_text().splitlines()]

    with (
        start_aegra(**settings) as (url, survivor),
        start_aegra(**settings) as (_, victim),
        get_sync_client(url=url, api_key=None) as client,
    ):
        threads = [client.threads.create()["thread_id"] for _ in range(THREADS)]
        given = {"messages": [{"role": "user", "content": "Write."}]}
        # A client may ask for less durability than the server's, and must not get it.
        asked = [{}, {"durability": "async"}, {"durability": "exit"}]
        runs = {
            id: client.runs.create(id, "writer", input=given, **asked[n % 3])["run_id"] for n, id in enumerate(threads)
        }
        until(lambda: len(list((tmp_path / "waiting").iterdir())) == THREADS)
        (tmp_path / "go").touch()
        until(lambda: sum(pid == str(victim.pid) for *_, pid in writes()) >= 60)
        victim.kill()
        for thread, run in runs.items():
            until(lambda t=thread, r=run: client.runs.get(t, r)["status"] not in ("pending", "running"))
        assert Counter(client.runs.get(*each)["status"] for each in runs.items()) == {"success": THREADS}
        states = {thread: client.threads.get_state(thread)["values"] for thread in threads}

    made = Counter((thread, int(number)) for thread, number, _ in writes())
    assert set(made.values()) == {1}
    statuses = Counter()
    for thread, values in states.items():
        assert [message["content"] for message in values["messages"]] == ["Write.", "All written."]
        results = [result for execution in lineage(values).executions for result in execution.results]
        assert [result.args["number"] for result in results] == list(range(WRITES))
        statuses.update((result.status, made[thread, result.args["number"]]) for result in results)
    assert set(statuses) <= {("ok", 1), ("uncertain", 1), ("uncertain", 0)}
    on = {each.pid: {thread for thread, _, pid in writes() if pid == str(each.pid)} for each in (survivor, victim)}
    moved = on[survivor.pid] & on[victim.pid]
    assert moved
    assert statuses["uncertain", 1]
    print(f"{len(moved)} threads moved; results by status and times written: {dict(statuses)}")
