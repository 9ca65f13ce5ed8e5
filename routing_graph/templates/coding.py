"""An agent that changes the code in one folder."""

import re
from collections.abc import Collection, Mapping
from os import PathLike
from typing import Any

from langchain.agents.middleware import InterruptOnConfig, ToolCallRequest
from langgraph.graph.state import CompiledStateGraph

from routing_graph.graph import ModelLike, create_routing_graph
from routing_graph.workspace import Workspace

PROMPT = """\
You work on the user's code, in one folder. Give paths relative to it. Read code before you change it, follow its \
conventions, and make the smallest change that does the job. Never weaken a test to make it pass. Changes that were \
there before you are the user's: do not revert, stage or commit them."""
_PLAIN_ARGUMENTS = re.compile(r"( [\w ./:=,@%+'\"-]*)?", re.ASCII)  # nothing that chains, redirects or expands


def create_coding_agent(
    coordinator: ModelLike,
    workspace: Workspace | str | PathLike[str] = ".",
    *,
    checks: Mapping[str, str] | None = None,
    allow: Collection[str] = (),
    ask: bool = True,
    system_prompt: str = "",
    **options: Any,
) -> CompiledStateGraph[Any, Any, Any, Any]:
    """`checks` maps names to shell commands. With `ask`, a command needs approval unless it is exactly a check's,
    or one in `allow` followed by plain arguments. The shell is not a sandbox.
    """
    if isinstance(allow, str) or not isinstance(checks, Mapping | None):
        raise TypeError('Give checks as a dict and allow as a list: checks={"tests": "pytest"}, allow=["git diff"].')
    folder = workspace if isinstance(workspace, Workspace) else Workspace(workspace)
    commands = dict(checks or {})

    def needs_approval(request: ToolCallRequest) -> bool:
        command = request.tool_call["args"]["command"].strip()
        extends = (_PLAIN_ARGUMENTS.fullmatch(command, len(start)) for start in allow if command.startswith(start))
        return command not in commands.values() and not any(extends)

    lines = [PROMPT, *(f"The check {name} runs: {command}" for name, command in commands.items())]
    if ask:
        free = ", ".join(f"`{command}`" for command in (*commands.values(), *allow))
        lines.append(f"Shell commands wait for a person{f', except {free}' if free else ''}, so prefer the file tools.")
    gate = InterruptOnConfig(allowed_decisions=["approve", "edit", "reject", "respond"], when=needs_approval)
    return create_routing_graph(
        coordinator,
        [*folder.tools, *options.pop("tools", ())],
        checks=[folder.check(name, command) for name, command in commands.items()],
        interrupt_on=({"run": gate} if ask else {}) | options.pop("interrupt_on", {}),
        system_prompt="\n".join([*lines, system_prompt]),
        **options,
    )
