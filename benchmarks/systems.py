"""The systems that the replay compares. Each function scripts the provider for a job, and builds the graph."""

from collections import deque
from collections.abc import Sequence
from functools import partial
from typing import Any

from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain_anthropic.middleware import AnthropicPromptCachingMiddleware
from langchain_core.messages import SystemMessage
from langchain_core.tools import StructuredTool
from langgraph_supervisor import create_supervisor

from benchmarks.anthropic_api import Anthropic
from benchmarks.loopback import Data, Thinking
from benchmarks.recordings import Job, Step, Turn, filler
from routing_graph import Check, CheckResult, create_routing_graph
from routing_graph.testing import assign, call, close, submit

PREMIUM = "claude-opus-5-6"


class Stage:
    """A job, the provider that plays its models, and tools that give its recorded results in order."""

    def __init__(self, job: Job, provider: Anthropic, worker: str) -> None:
        self.job, self.provider, self.worker = job, provider, worker
        self.results: deque[str] = deque()
        self.tools = [self._tool(name, arguments) for name, arguments in job.tools.items()]
        self.brief = self.report = filler(job.brief)
        self.billed = False  # the graph keeps a bill of its own, to be checked

    def work(self, model: str, steps: Sequence[Step]) -> None:
        self.provider.script(model, *(step.response for step in steps))
        self.results += (step.result for step in steps)

    def decide(self, *parts: str | Data, thinking: int | None = None) -> None:
        """A turn of the premium model as the lead."""
        tokens = self.job.thinking if thinking is None else thinking
        self.provider.script(PREMIUM, [Thinking(filler(tokens)), *parts] if tokens else list(parts))

    def supervise(self, turn: Turn, handoff: Sequence[str | Data], verified: bool) -> None:
        """A lead that hears only its worker's words. To verify them, it runs the phase's last command again."""
        for phase in turn.phases:
            self.decide(*handoff)
            self.work(self.worker, phase)
            self.provider.script(self.worker, self.report)
            if verified:
                self.decide(call("bash", command="repeat the final check"), thinking=50)
                self.results.append(phase[-1].result)
        self.decide(turn.answer)

    def agent(self, model: str, name: str | None = None) -> Any:
        options = {"system_prompt": self.job.system_prompt, "middleware": [AnthropicPromptCachingMiddleware()]}
        return create_agent(self.provider.client(model), self.tools, name=name, **options)

    def _tool(self, name: str, arguments: list[str]) -> StructuredTool:
        schema = {"type": "object", "properties": {argument: {"type": "string"} for argument in arguments}}
        about = f"Use {name} in this environment, and get what it gives back."
        return StructuredTool(name=name, description=about, args_schema=schema, func=lambda **_: self.results.popleft())


def alone(stage: Stage, *, premium: bool) -> Any:
    model = PREMIUM if premium else stage.worker
    for turn in stage.job.turns:
        stage.work(model, [step for phase in turn.phases for step in phase])
        stage.provider.script(model, turn.answer)
    return stage.agent(model)


def deepagents(stage: Stage, *, mode: str, verified: bool) -> Any:
    job, client = stage.job, stage.provider.client
    for turn in job.turns:
        # Unless it is a fork, a subagent knows only what the lead writes out for it.
        told = stage.brief if mode == "fork" else f"{stage.brief}\n{turn.request}"
        stage.supervise(turn, [call("task", subagent_type="worker", description=told)], verified)
    worker = {"name": "worker", "description": "Takes on the work.", "system_prompt": job.system_prompt}
    subagents = [worker | {"model": client(stage.worker), "mode": mode}]
    return create_deep_agent(client(PREMIUM), stage.tools, system_prompt=job.system_prompt, subagents=subagents)


def supervisor(stage: Stage, *, verified: bool) -> Any:
    for turn in stage.job.turns:
        stage.supervise(turn, [stage.brief, call("transfer_to_worker")], verified)
    # It takes no middleware, so its lead gets the same two cache markers by hand.
    marker = {"cache_control": {"type": "ephemeral"}}
    lead = stage.provider.client(PREMIUM, model_kwargs=marker)
    prompt = SystemMessage([{"type": "text", "text": stage.job.system_prompt} | marker])
    workers = [stage.agent(stage.worker, "worker")]
    return create_supervisor(workers, model=lead, tools=stage.tools, prompt=prompt).compile()


def routing_graph(stage: Stage, *, route: Any) -> Any:
    job, planned, stage.billed = stage.job, route == "planned", True
    # The first verdict of a repair is the recorded output on which its first phase ends.
    failures = [CheckResult(False, job.turns[0].phases[0][-1].result)] if job.repair else []
    checks = [Check("tests", lambda: failures.pop() if failures else True)] if job.repair or not planned else []
    named = {"checks": ["tests"]} if checks else {}
    for turn in job.turns:
        if planned and not turn.phases:
            stage.decide(turn.answer)
            continue
        for number, phase in enumerate(turn.phases or [[]]):
            if planned and not (job.repair and number):
                stage.decide(assign(f"{number} {stage.brief}", **named))
            stage.work(stage.worker, phase)
            report = turn.answer if route == "fast" or not phase else stage.report
            stage.provider.script(stage.worker, submit(report, **{} if phase else {"evidence": []}))
        if route != "fast":
            stage.decide(close(turn.answer, assessment=filler(job.assessment)))
    lead, executor = map(stage.provider.client, (PREMIUM, stage.worker))
    options = {"checks": checks, "route": route, "system_prompt": job.system_prompt}
    return create_routing_graph(lead, stage.tools, executor=executor, **options)


SYSTEMS = {
    "premium model alone": partial(alone, premium=True),
    "worker model alone": partial(alone, premium=False),
    **{f"routing-graph, {route}": partial(routing_graph, route=route) for route in ("planned", "reviewed", "fast")},
    **{
        f"{name}, {'verified' if verified else 'unverified'}": partial(peer, verified=verified)
        for verified in (True, False)
        for name, peer in {
            "deepagents": partial(deepagents, mode="isolated"),
            "deepagents fork": partial(deepagents, mode="fork"),
            "langgraph-supervisor": supervisor,
        }.items()
    },
}
