"""Runs the benchmarks, each in a process of its own. Those that need recorded data are skipped without it."""

import argparse
import os
import shlex
import subprocess
import sys
from pathlib import Path

COMMANDS = {
    "runtime": [["runtime"]],
    "replay": [
        ["replay", "coding", Path("coding-runs.jsonl.gz")],
        ["replay", "support", Path("support-runs.jsonl.gz")],
        ["replay", "prices", Path("billed-calls.jsonl.gz")],
    ],
    "checkpointer": [["checkpointer"], ["checkpointer", "--scale"]],
    "parallel": [["parallel"]],
    "resolve": [["resolve"]],
    "triage": [
        ["triage", "speed"],
        ["triage", "experience"],
        ["triage", "quality", Path("mmlu-outcomes.jsonl.gz"), Path("gsm8k-outcomes.jsonl.gz")],
    ],
    "review": [["review"]],
    "cli": [["cli"]],
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"{', '.join(COMMANDS)}; by default, all")
    parser.add_argument("--data", type=Path, default=os.environ.get("BENCH_DATA"), help="a folder; also BENCH_DATA")
    options = parser.parse_args()
    if unknown := [name for name in options.names if name not in COMMANDS]:
        parser.error(f"unknown benchmark {unknown[0]!r}. Choose from: {', '.join(COMMANDS)}")
    if options.data and not options.data.is_dir():
        parser.error(f"{options.data} is no folder")
    failed = []
    for module, *words in (command for name in options.names or COMMANDS for command in COMMANDS[name]):
        files = [word for word in words if isinstance(word, Path)]
        if missing := [str(file) for file in files if not (options.data and (options.data / file).is_file())]:
            print(f"\nSkipped {module} {words[0]}: name a folder that holds {' and '.join(missing)} in BENCH_DATA.")
            continue
        command = ["-m", f"benchmarks.{module}", *(str(options.data / w) if w in files else w for w in words)]
        print(f"\n$ python {shlex.join(command)}", flush=True)
        if subprocess.run([sys.executable, *command], check=False).returncode:
            failed.append(module)
    if failed:
        sys.exit(f"Failed: {', '.join(failed)}")


if __name__ == "__main__":
    main()
