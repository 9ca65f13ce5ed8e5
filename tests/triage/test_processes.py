"""Feedback from several processes at once, on real databases."""

import subprocess
import sys
from contextlib import ExitStack

import pytest

from routing_graph.checkpointers import SQLSaver
from routing_graph.triage import Experience, feedback
from tests.checkpointer.databases import BACKENDS, empty_database

PROCESSES, REQUESTS = 3, 90
# Tiny pages make every process repack the history all the time.
WORKER = f"""
import sys
from routing_graph.checkpointers import SQLSaver
from routing_graph.triage import Experience, Record, feedback

feedback.PAGE, feedback.LOOSE = 7, 2
with SQLSaver(sys.argv[1]) as saver:
    experience = Experience(saver.store)
    print("ready", flush=True)
    sys.stdin.read()
    mine = range(int(sys.argv[2]), {REQUESTS}, {PROCESSES})
    for n in mine:
        experience.record(Record(id=str(n), at=n, score=0.2, route="fast", outcome="success", latency=1))
        experience.threshold()
    for n in mine:
        if n % 21 == 0:
            experience.report(str(n), False)
            experience.threshold()
"""


@pytest.mark.parametrize("backend", BACKENDS)
def test_processes_lose_no_feedback(backend, tmp_path):
    with empty_database(backend, tmp_path) as url:
        with ExitStack() as stack:
            commands = ([sys.executable, "-c", WORKER, url, str(n)] for n in range(PROCESSES))
            workers = [
                stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE))
                for command in commands
            ]
            assert [worker.stdout.readline().strip() for worker in workers] == [b"ready"] * PROCESSES
            for worker in workers:
                worker.stdin.close()
        assert [worker.returncode for worker in workers] == [0] * PROCESSES

        with SQLSaver(url) as saver:
            experience = Experience(saver.store)
            expected = [n % 21 != 0 for n in range(REQUESTS)]
            assert [record.sufficed for record in experience.records()] == expected
            assert [letter == "s" for letter in "".join(feedback.Feedback(experience._era()).results())] == expected
            assert experience.threshold() == 0.9
            experience.reset()
            assert (experience.threshold(), experience.records()) == (0.4, [])
