"""Runs task tools. A writing call runs only if this run is the first to mark it as started."""

from collections.abc import Callable, Iterator
from contextvars import ContextVar
from copy import deepcopy
from functools import partial
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolMessage, convert_to_messages
from langgraph.errors import GraphBubbleUp, GraphInterrupt, ParentCommand
from langgraph.types import Command

from routing_graph import journal as j
from routing_graph.internals import OneCallToolNode
from routing_graph.io import ASYNC, BLOCKING, Async, drive, through
from routing_graph.markers import Marker
from routing_graph.nodes.visit import Visit
from routing_graph.protocol.ownership import named_paths, outside
from routing_graph.protocol.results import UNCERTAIN, Refusal, result
from routing_graph.protocol.returns import on_behalf
from routing_graph.protocol.transition import permit_rewritten
from routing_graph.setup import Setup
from routing_graph.steps import Run
from routing_graph.views.framing import quote, split
from routing_graph.views.view import view_of
from routing_graph.work import Call, Desk

_running: ContextVar[tuple[Visit, Desk, Call]] = ContextVar("running")


class Tools:
    def __init__(self, setup: Setup) -> None:
        self.node = OneCallToolNode(
            list(setup.tools.values()),
            wrap_tool_call=lambda request, run: drive(_guarded(BLOCKING, request, run)),
            awrap_tool_call=partial(_guarded, ASYNC),
        )

    async def __call__(self, visit: Visit, step: Run) -> None:
        ledger, rules = visit.ledger, visit.rules
        states = {
            desk.id: visit.agent_state(
                list(view_of(ledger, rules, desk, visit.setup.models.window(desk.model)).messages)
            )
            for desk, _ in step.calls
        }
        outcomes = await visit.io.gather(
            [partial(self._run, visit, desk, call, states[desk.id]) for desk, call in step.calls]
        )
        for (desk, call), outcome in zip(step.calls, outcomes, strict=True):
            if isinstance(outcome, GraphBubbleUp) and not isinstance(outcome, ParentCommand) and len(outcomes) > 1:
                ledger.record([j.Isolated(desk=desk.id, call=call.id)])
            elif isinstance(outcome, Exception):
                raise outcome
            else:
                message = None if outcome is None else _message(visit, desk, call, outcome)
                ledger.record([_result(visit, desk, call, message)])
                ledger.record(_returned_directly(visit, desk))

    async def _run(self, visit: Visit, desk: Desk, call: Call, state: Any) -> Any:
        """The tool's output, or None if the call may have run before."""
        marker = Marker(visit.io, visit.config, desk, call) if visit.rules.effects_of(call.name).writes else None
        if marker and not await marker.claim():
            return None
        tool_call = {"type": "tool_call", "id": call.id, "name": call.name, "args": deepcopy(call.args)}
        given = {"__type": "tool_call_with_context", "tool_call": tool_call, "state": state}
        tool, config = visit.setup.tools.get(call.name), visit.config_for(desk)
        token = _running.set((visit, desk, call))
        try:
            if getattr(tool, "coroutine", None) and not getattr(tool, "func", None):
                return await visit.io.call(self.node.ainvoke, given, config)
            return await visit.io.method(self.node, "invoke", given, config)
        except GraphBubbleUp as signal:
            if marker and isinstance(signal, GraphInterrupt):
                await marker.release()
            raise
        except Exception as error:
            return {"messages": [ToolMessage(f"{type(error).__name__}: {error}", tool_call_id=call.id, status="error")]}
        finally:
            _running.reset(token)


async def _guarded(io: Async, request: ToolCallRequest, run: Callable[[ToolCallRequest], Any]) -> Any:
    visit, desk, call = _running.get()

    async def innermost(passed: ToolCallRequest) -> Any:
        final = Call(call.id, passed.tool_call["name"], j.plain(passed.tool_call["args"]))
        try:
            if final.fingerprint != call.fingerprint:
                permit_rewritten(visit.ledger, visit.rules, desk, call, final)
        except Refusal as refusal:
            return ToolMessage(f"Refused. {refusal}", tool_call_id=call.id, status="error")
        try:
            return run(passed) if io is BLOCKING else await run(passed)
        except SystemExit as ended:  # as from a command-line library that the tool calls
            raise RuntimeError(f"The tool tried to exit, with status {ended.code}.") from None

    return await through(io, visit.setup.hooked(desk.profile, "wrap_tool_call"), "wrap_tool_call", request, innermost)


def _message(visit: Visit, desk: Desk, call: Call, output: Any) -> ToolMessage:
    """The call's own message, from a tool's output or from the commands that it returned."""
    messages, taken = [], {key for key, _ in visit.writes if visit.is_plain(key)}
    for part in output if isinstance(output, list) else [output]:
        if isinstance(part, Command) and part.graph == Command.PARENT and desk.id in (j.COORDINATOR, j.HOLD):
            raise ParentCommand(part)
        if isinstance(part, Command) and (part.graph or part.goto):
            text = "The tool ran, but its jump was not taken: only the coordinator's may leave for a parent graph."
            return ToolMessage(text, tool_call_id=call.id, status="error")
        if isinstance(part, Command):
            if clash := next((key for key, _ in visit.changes(part) if key in taken), None):
                text = f"The tool ran, but its update was not kept: another call changed {clash} at the same time."
                return ToolMessage(text, tool_call_id=call.id, status="error")
            visit.keep(part)
        update = part.update if isinstance(part, Command) else part
        messages += convert_to_messages(update.get("messages", ()) if isinstance(update, dict) else ())
    own = next((each for each in messages if isinstance(each, ToolMessage)), ToolMessage("Done.", tool_call_id=call.id))
    if more := [block for each in messages if each is not own for block in each.content_blocks]:
        return own.model_copy(update={"content": [*own.content_blocks, *more]})
    return own


def _storable(artifact: Any) -> Any:
    try:
        return j.plain(artifact)
    except (ValueError, RecursionError):
        return repr(artifact)


def _returned_directly(visit: Visit, desk: Desk) -> Iterator[j.Event]:
    """A `return_direct` tool ends the turn as in `create_agent`: its result is the answer, or a worker's report."""
    assert desk.turn
    direct = {name for name, tool in visit.setup.tools.items() if tool.return_direct}
    if desk.open or not direct:
        return
    own = {call["id"] for call in desk.turn.message["tool_calls"] if call["name"] in direct}
    latest = reversed(visit.ledger.evidence.values()) if own else ()
    if found := next((each for each in latest if each.call.id in own and each.result.status == "ok"), None):
        text = found.result.text or "Done."
        if work := visit.ledger.assignments.get(desk.id):
            yield j.Selected(desk=desk.id, refs=[*work.selected, found.ref])
            yield on_behalf(work, "completed", text)
        else:
            yield j.Drafted(desk=desk.id, text=text, by="tool")


def _result(visit: Visit, desk: Desk, call: Call, message: ToolMessage | None) -> j.Result:
    ledger, rules, effects = visit.ledger, visit.rules, visit.rules.effects_of(call.name)
    named = named_paths(effects, call.args) if effects.writes else []
    if message is None:
        return result(ledger, rules, desk, call, "uncertain", UNCERTAIN, wrote=True, paths=named)
    text, media = split(message)
    reported = message.artifact.get("changed_paths") if isinstance(message.artifact, dict) else None
    paths = list(map(str, reported)) if isinstance(reported, list) else named if message.status == "success" else []
    contract = ledger.assignments[desk.id].contract if desk.id in ledger.assignments else None
    scoped = contract and (contract.ownership or contract.read_only)
    return result(
        ledger,
        rules,
        desk,
        call,
        "ok" if message.status == "success" else "failed",
        f"A person edited this call to {call.name} {quote(call.args, 2_000)}.\n{text}" if call.edited else text,
        media=media,
        artifact=_storable(message.artifact),
        wrote=effects.writes or bool(paths),
        paths=paths,
        strayed=outside(paths, [] if contract.read_only else contract.ownership, effects.root)
        if contract and scoped
        else [],
    )
