"""Turns recorded runs into jobs that any system can be made to play."""

import json
from dataclasses import dataclass

from benchmarks.loopback import Data, Thinking
from routing_graph.testing import call

SCENARIOS = ("single", "staged", "repair")
STAGE = 15  # steps


def filler(tokens: int) -> str:
    return " ".join(["abc"] * tokens)


@dataclass(frozen=True)
class Step:
    response: list[str | Thinking | Data]
    result: str


@dataclass(frozen=True)
class Turn:
    """A message from the user, the work that followed in one or more phases, and the answer."""

    request: str
    phases: list[list[Step]]
    answer: str


@dataclass(frozen=True)
class Job:
    id: str
    system_prompt: str
    tools: dict[str, list[str]]  # each with the names of its arguments
    turns: list[Turn]
    repair: bool = False  # a first phase ends on a failing check, and a second mends it
    # Recordings hold no handoffs, so every system gets these lengths, in tokens.
    thinking: int = 300
    brief: int = 200  # and a report
    assessment: int = 50


def spread(runs: list[Data], count: int) -> list[Data]:
    """The middle run of each of `count` equal groups, from the fewest tool calls to the most."""
    ordered = sorted((run for run in runs if run["task"]), key=lambda run: len(_calls(run["steps"])))
    count = min(count, len(ordered))
    return [ordered[int((group + 0.5) * len(ordered) / count)] for group in range(count)]


def coding(run: Data, scenario: str) -> Job:
    steps = [_step(each, call("bash", command=_command(each["args"]))) for each in _calls(run["steps"])]
    starts = {"single": [0], "staged": range(0, len(steps), STAGE), "repair": [0, len(steps) * 2 // 3]}[scenario]
    phases = [steps[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]
    turn, role = Turn(run["task"], phases, filler(150)), "You work as a software engineer, in a repository."
    return Job(run["id"], role, {"bash": ["command"]}, [turn], repair=scenario == "repair")


def tools_of(runs: list[Data]) -> dict[str, list[str]]:
    """Recordings hold no schemas, so each tool's arguments are taken from a call to it."""
    return {step["tool"]: list(step["args"]) for run in runs for step in _calls(run["steps"])}


def dialogue(run: Data, tools: dict[str, list[str]]) -> Job:
    """Whatever follows the agent's last answer is left out. The handoffs are as short as the work."""
    turns, request, steps = [], run["task"], []
    for each in run["steps"]:
        if "user" in each:
            request = each["user"]
        elif "assistant" in each:
            turns.append(Turn(request, [steps] if steps else [], each["assistant"]))
            steps = []
        else:
            steps.append(_step(each, call(each["tool"], **each["args"])))
    return Job(run["id"], run["system"], tools, turns, thinking=0, brief=60, assessment=15)


def _calls(steps: list[Data]) -> list[Data]:
    return [step for step in steps if step.get("tool")]


def _command(args: Data) -> str:
    return args.get("command") or json.dumps(args)


def _step(recorded: Data, made: Data) -> Step:
    reasoning, thought = (recorded.get("usage") or {}).get("reasoning"), recorded["thought"] or ""
    parts = [reasoning and Thinking(filler(reasoning)), thought.strip() and thought, made]
    return Step([part for part in parts if part], recorded["result"] or "(no output)")
