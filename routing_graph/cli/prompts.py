"""Shows a pause, and turns what a person types into its answer."""

import json
import re
from difflib import get_close_matches
from typing import Any

from rich.cells import chop_cells
from rich.text import Text

from routing_graph.cli import terminal
from routing_graph.journal import Data

_COMMANDS = ("hold", "release", "mode", "cost", "continue", "diff", "apply", "discard", "quit", "exit", "help")
_PADDING = re.compile(r"[ \n]{40,}|(?: *\n){4,}")
_QUESTIONS = {
    "approval": "Run it? y, n, e to edit, or say what to do instead: ",
    "question": "Your answer: ",
    "budget": "Go on? y for as much again, n to stop, or an amount in dollars: ",
    "route": "Take this route? y, n, or name another: ",
}


class SlashCommand(Exception):
    """The person typed a command in place of an answer."""


def is_slash_command(line: str) -> bool:
    """A mistyped command counts, so that no model is sent it. A path such as /tmp does not."""
    word = re.match(r"/([a-z]+)(\s|$)", line)
    return bool(word and get_close_matches(word[1], _COMMANDS, cutoff=0.75))


def show(pause: Data, action: Data) -> None:
    kind, args = pause["kind"], action["args"]
    terminal.note("Approval needed" if kind == "approval" else f"Waiting for you: {kind}", "bold yellow")
    if kind == "question":
        options = [f"{number}. {option}" for number, option in enumerate(args.get("options", ()), 1)]
        _quote(terminal.safe("\n".join([args["question"], *options])))
    elif kind == "approval":
        terminal.note(terminal.brief(action["description"], 400))
        _quote(_spelled_out(args["command"] if _is_command(args) else json.dumps(args, ensure_ascii=False)))
    else:
        _quote(terminal.safe("\n".join(filter(None, [args.get("output"), action["description"]]))))


def answer(pause: Data) -> Data:
    """Raises `SlashCommand`, or `KeyboardInterrupt` or `EOFError` if the person leaves it unanswered."""
    decisions = []
    for action in pause["action_requests"]:
        show(pause, action)
        while not (
            decision := _decide(pause["kind"], action, _read(_QUESTIONS.get(pause["kind"], "Allow it? y or n: ")))
        ):
            pass
        decisions.append(decision)
    return {"decisions": decisions}


def for_all(pause: Data, **decision: Any) -> Data:
    return {"decisions": [decision for _ in pause["action_requests"]]}


def nothing_more(pause: Data) -> Data:
    """Adds nothing to a budget, so the run goes on only if the budget itself was raised."""
    return {"decisions": [_edit(action, usd=None, tokens=None) for action in pause["action_requests"]]}


def unattended(pause: Data) -> Data:
    """The answer when nobody will ever come: nothing is allowed, and the models go on without it."""
    if pause["kind"] == "question":
        return for_all(pause, type="respond", message="Nobody can answer. Decide for yourself.")
    if pause["kind"] == "approval":
        return for_all(pause, type="respond", message="Nobody can approve commands. Use the file tools and the checks.")
    return for_all(pause, type="reject")


def reply(action: Data, text: str) -> Data:
    """The answer to a question. A number picks that option, unless it is an option itself."""
    options = action["args"].get("options", [])
    numbered = {str(number): option for number, option in enumerate(options, 1)}
    return {"type": "respond", "message": text if text in options else numbered.get(text, text)}


def _read(prompt: str) -> str:
    line = terminal.ask(prompt)
    if is_slash_command(line):
        raise SlashCommand(line)
    return line


def _decide(kind: str, action: Data, line: str) -> Data | None:
    word = line.lower()
    if not line:
        return None
    if kind == "question":
        return reply(action, line)
    if word in ("y", "yes", "n", "no"):
        return {"type": "approve" if word.startswith("y") else "reject"}
    if kind == "approval" and word in ("e", "edit"):
        return _edit(action, command=command) if (command := terminal.ask("Run this instead: ")) else None
    if kind == "approval":
        return {"type": "respond", "message": line}
    if kind == "budget" and (amount := re.fullmatch(r"\$?(\d*\.?\d+)", line)):
        return _edit(action, usd=float(amount[1]))
    return _edit(action, route=word) if kind == "route" else None


def _edit(action: Data, **args: Any) -> Data:
    return {"type": "edit", "edited_action": {"name": action["name"], "args": args}}


def _is_command(args: Data) -> bool:
    return args.keys() == {"command"} and isinstance(args["command"], str)


def _spelled_out(text: str) -> str:
    """Blank space cannot push part of a command off the screen."""
    return _PADDING.sub(_counted, terminal.exact(text))


def _counted(blank: re.Match[str]) -> str:
    return f"\n[{len(blank[0])} blank characters]\n" if "\n" in blank[0] else f" [{len(blank[0])} spaces] "


def _quote(text: str) -> None:
    """Every line on the screen starts with a bar, so that none can pass for the program's own."""
    width = max(terminal.err.width - 2, 10) if terminal.err.is_terminal else len(text) * 8 + 2
    rows = [
        ("| " if number == 0 else "|>", part)
        for line in text.expandtabs().split("\n")
        for number, part in enumerate(chop_cells(line, width) or [""])
    ]
    terminal.err.print(Text("\n").join(Text.assemble((bar, "yellow"), part) for bar, part in rows), soft_wrap=True)
    if len(rows) > terminal.err.height - 4:
        terminal.note(f"That is {len(rows):,} lines. Read them from the first.", "bold red")
