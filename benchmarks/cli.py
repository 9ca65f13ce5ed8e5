"""Time the command as a process: --help against importing LangChain's agents, and reports on 10 and 10,000 threads."""

import argparse
import os
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from benchmarks.review import multiply, record
from routing_graph.checkpointers import SQLSaver

COMMAND = str(Path(sys.executable).with_name("routing-graph"))


def seconds(command: list[str], home: str) -> tuple[float, float]:
    """Wall and CPU time, with bytecode cached as in any installation."""
    env = {"PATH": os.environ["PATH"], "HOME": home, "TMPDIR": home, "PYTHONPYCACHEPREFIX": f"{home}/bytecode"}
    began, used = time.perf_counter(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run(command, env=env, cwd=home, check=True, capture_output=True)
    return time.perf_counter() - began, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def database(path: str, threads: int) -> str:
    """Each thread made ten model calls, and half of them wait for an answer."""
    with SQLSaver(url := f"sqlite:///{path}") as saver:
        for thread in ("done", "waiting"):
            record(saver, thread, 10, paused=thread == "waiting")
            multiply(saver, thread, range(1, threads // 2))
    return url


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, default=10_000)
    parser.add_argument("--repeats", type=int, default=7)
    options = parser.parse_args()
    with TemporaryDirectory() as home:
        urls = {count: database(f"{home}/{count}.db", count) for count in (10, options.threads)}
        commands = {
            "import langchain.agents": [sys.executable, "-c", "import langchain.agents"],
            "--help": [COMMAND, "--help"],
            "explain": [COMMAND, "explain", "Fix the typo"],
            "demo": [COMMAND, "demo"],
        }
        for report in (["threads"], ["cost"], ["audit"], ["show", "done"]):
            commands |= {f"{report[0]}, {count:,} threads": [COMMAND, *report, "--db", urls[count]] for count in urls}
        rounds = [[seconds(command, home) for command in commands.values()] for _ in range(options.repeats + 1)]
    print(f"{'median seconds':<28}{'wall':>8}{'CPU':>8}")
    for name, times in zip(commands, zip(*rounds[1:], strict=True), strict=True):  # the first round fills the caches
        print(f"{name:<28}", *(f"{median(each):>8.2f}" for each in zip(*times, strict=True)), sep="")


if __name__ == "__main__":
    main()
