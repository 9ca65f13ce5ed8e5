"""A small project with a failing test, and scripted models that fix it."""

import shlex
import sys
from importlib.resources import files
from pathlib import Path

from routing_graph.config import PRESETS
from routing_graph.testing import ScriptedModel, assign, call, close, submit

TASK = "A test in this project fails. Find the cause and fix it."
CHECK = f"{shlex.quote(sys.executable)} -B -m unittest -q"
BUDGET = 0.5


def copy_project(folder: Path) -> None:
    for name in ("durations.py", "test_durations.py"):
        (folder / name).write_bytes((files(__name__) / "project" / f"{name}.txt").read_bytes())


def scripted_models() -> dict[str, ScriptedModel]:
    """They bear the names of real models, so that the bill can price their tokens."""
    premium, _, cheap = PRESETS["anthropic"].models
    coordinator = ScriptedModel(
        assign(
            "Make the failing test pass by fixing its cause.",
            acceptance=["Every test passes.", "No test is changed."],
            ownership=["durations.py"],
            checks=["tests"],
        ),
        close(
            "parse() kept only the last part of a duration, so 1h30m came to 30 minutes. It now adds the parts up.",
            assessment="The edit fixes the cause, and the check passed after it.",
        ),
        model=premium,
        provider="anthropic",
    )
    executor = ScriptedModel(
        call("list_files"),
        call("run", command=CHECK),
        [call("read_file", path="test_durations.py"), call("read_file", path="durations.py")],
        call("edit_file", path="durations.py", old_text="total = int(count)", new_text="total += int(count)"),
        call("run", command=CHECK),
        submit("The loop overwrote the total instead of adding to it. I fixed that line, and the tests pass."),
        model=cheap,
        provider="anthropic",
    )
    return {"coordinator": coordinator, "executor": executor}
