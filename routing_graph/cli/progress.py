"""A line for each handoff, tool call and check as it happens, with the spend so far."""

from rich.text import Text

from routing_graph import journal as j
from routing_graph.cli import terminal
from routing_graph.cli.terminal import brief
from routing_graph.ledger import Ledger
from routing_graph.protocol.operations import OPERATIONS

_SHOWN_FIRST = ("command", "pattern", "path")


class Progress:
    def __init__(self, ledger: Ledger) -> None:
        self._profiles = {name: desk.profile for name, desk in ledger.desks.items()}
        self._usd, self._unpriced, self._tokens = ledger.request.usd, ledger.request.unpriced, ledger.request.tokens

    def __call__(self, event: j.Event) -> None:
        match event:
            case j.Requested():
                self._usd, self._unpriced, self._tokens = 0, False, 0
                if event.score is not None:
                    self._line(event.reason, "dim")
            case j.Spent():
                self._usd += event.usd or 0
                self._unpriced |= event.usd is None
                self._tokens += event.input_tokens - event.cache_read_tokens + event.output_tokens
            case j.Assigned():
                self._profiles[event.desk] = event.worker
                sender = "you" if event.direct else "coordinator"
                self._line(f"{sender} -> {event.worker}: ", "bold cyan", event.contract.get("goal", ""))
            case j.Held():
                self._profiles[j.HOLD] = event.profile or "coordinator"
                self._line(f"You hold the {event.profile}." if event.profile else "The hold is released.", "yellow")
            case j.Turn():
                for call in event.message.get("tool_calls", ()):
                    if call["name"] not in OPERATIONS:
                        self._line(f"  {self._profiles[event.desk]} {call['name']} ", "cyan", subject(call["args"]))
            case j.Result() if event.status not in ("ok", "answered"):
                self._line(f"    {event.name} {event.status}: ", "red", " ".join(event.text.strip().split("\n")[-2:]))
            case j.Checked():
                verdict, style = ("passed", "green") if event.passed else ("failed", "red")
                self._line(f"  check {event.name} {verdict}", style)
            case j.Delivered() if not event.unseen:
                said = f"{event.report.get('outcome', 'supplement')}. {event.report.get('report', '')}"
                self._line(f"{self._profiles[event.assignment]} -> coordinator: ", "bold cyan", said)
            case j.Closed():
                style = "bold green" if event.outcome == "accepted" else "bold red"
                self._line(f"{event.outcome}: ", style, event.reason or event.assessment)
            case j.Bound() if event.cause != "decision":
                self._line(f"{event.cause}: ", "yellow", f"the {event.profile} moves to {event.record['model']}")
            case j.Rerouted():
                self._line(f"The route is now {event.route}. ", "yellow", event.reason)
            case j.ModeSet():
                self._line(f"The mode is now {event.mode}.", "yellow")

    def _line(self, head: str, style: str, rest: str = "") -> None:
        spent = f"{self._tokens / 1000:.1f}k tok" if self._unpriced else terminal.dollars(self._usd)
        head = terminal.safe(head).replace("\n", " ")
        line = Text.assemble((f"{spent:>9}  ", "dim"), (head[:200], style), brief(rest, 300))
        if terminal.err.is_terminal:
            line.truncate(terminal.err.width, overflow="ellipsis")
        terminal.err.print(line, soft_wrap=True)


def subject(args: j.Data) -> str:
    """What a tool call is about."""
    return " in ".join(str(args[name]) for name in _SHOWN_FIRST if args.get(name))
