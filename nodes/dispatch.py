"""One call to a desk's model: through middleware, with a retry and then the fallbacks, and its bill."""

from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

from langchain.agents.middleware import ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, AnyMessage
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.errors import GraphBubbleUp

from routing_graph import journal as j
from routing_graph.briefs import Brief
from routing_graph.cost import Tokens, price
from routing_graph.internals import identify
from routing_graph.io import through
from routing_graph.models import effort_settings
from routing_graph.nodes.visit import Visit
from routing_graph.policy import RoutingRecord, same_model
from routing_graph.responses import is_unavailable, observed, voiced
from routing_graph.views.caching import MARKER, marked

T = TypeVar("T")
RETRY_SECONDS = 0.5


@dataclass(frozen=True)
class Reply:
    message: AIMessage
    calls: list[tuple[BaseChatModel, AIMessage]]  # middleware may make none, or several
    offered: list[str]  # tools that middleware added


async def first_available(
    visit: Visit, record: RoutingRecord, home: RoutingRecord, attempt: Callable[[RoutingRecord], Awaitable[T]]
) -> T:
    """Only unavailability moves on. If every model is unavailable, the run fails and can be resumed."""
    failure: Exception | None = None
    for candidate in {each.key: each for each in (*_chain(visit, record), *_chain(visit, home))}.values():
        for retry in (False, True):
            try:
                return await attempt(candidate)
            except Exception as error:
                if not is_unavailable(error):
                    raise
                failure = failure or error
                if retry or getattr(error, "code", None) == "insufficient_quota":
                    break
                await visit.io.sleep(RETRY_SECONDS)
    assert failure
    raise failure


async def dispatch(
    visit: Visit,
    record: RoutingRecord,
    brief: Brief,
    messages: list[AnyMessage],
    config: RunnableConfig,
    previous: int = 0,
) -> Reply:
    role, io, known = record.agent_type_id, visit.io, {*visit.rules.effects, *visit.rules.outputs}
    calls: list[tuple[BaseChatModel, AIMessage]] = []
    failures: list[Exception] = []
    offered: list[str] = []

    async def call(request: ModelRequest[Any]) -> ModelResponse[Any]:
        if request.response_format is not None:
            raise ValueError("Middleware cannot set a response format here. Give the graph response_format=.")
        settings, system, sent = dict(request.model_settings), brief.before(request.system_message), request.messages
        if visit.rules.profiles[role].cache and identify(request.model)[0] == "anthropic":
            sent = marked(system, sent, previous, settings.setdefault("cache_control", MARKER))
        else:
            sent = [system, *sent]
        try:
            message = await io.method(_bound(brief, request), "invoke", sent, config, **settings)
        except GraphBubbleUp:
            raise
        except Exception as error:
            failures.append(error)
            raise
        calls.append((request.model, message))
        offered[:] = [tool.name for tool in request.tools if isinstance(tool, BaseTool) and tool.name not in known]
        return ModelResponse(result=[message])

    async def unwrapped(middleware: list[Any], request: ModelRequest[Any]) -> ModelResponse[Any]:
        if not middleware:
            return await call(request)
        response = await through(io, middleware[:1], "wrap_model_call", request, lambda r: unwrapped(middleware[1:], r))
        if isinstance(response, ExtendedModelResponse):
            if response.command:
                visit.keep(response.command)
            return response.model_response
        return ModelResponse(result=[response]) if isinstance(response, AIMessage) else response

    request: ModelRequest[Any] = ModelRequest(
        model=visit.setup.models.get(record),
        messages=list(messages),
        system_message=brief.system,
        tools=list(brief.tools),
        state=visit.agent_state(list(messages)),
        runtime=visit.runtime,
        model_settings=effort_settings(visit.setup.models.get(record), record.effort),
    )
    response = await unwrapped(visit.setup.hooked(role, "wrap_model_call"), request)
    if failures and not calls:  # middleware has put a message in the place of an outage
        raise failures[-1]
    message = next(each for each in reversed(response.result) if isinstance(each, AIMessage))
    return Reply(voiced(message), calls, offered)


def bill(visit: Visit, record: RoutingRecord, reply: Reply, previous: int, **about: Any) -> Iterator[j.Spent]:
    """What each call cost, and would have on the coordinator's model. `previous` is the prompt before it, in tokens."""
    rules, models, role = visit.rules, visit.setup.models, record.agent_type_id
    primary = rules.resolve("coordinator", "orchestration")
    for model, message in reply.calls:
        tokens, answered_by = Tokens.of(message.usage_metadata) if message.usage_metadata else None, observed(message)
        provider, name = identify(model)
        dispatched = record.name if model is models.get(record) else f"{provider}:{name}"
        usd = baseline = None
        if tokens:
            as_bound = same_model(record.name, dispatched)
            usd = (
                models.cost(role, record.key, tokens, answered_by)
                if as_bound
                else price(tokens, provider, answered_by or name or "")
            )
            # One model working alone would make no handoffs, and ask for no advice.
            needless = role == "coordinator" and (about.get("handoff") or about.get("purpose") == "advice")
            baseline = 0 if needless else models.cost("coordinator", primary.key, tokens.cached_since(previous))
        stayed = all(primary.is_model(each) for each in (dispatched, answered_by) if each)
        tokens = tokens or Tokens(about.get("estimate", 0), len(message.text) // 4)
        yield j.Spent(
            profile=role,
            task_class=record.task_class,
            selected=rules.selected(role),
            configured=record.key,
            dispatched=dispatched,
            observed=answered_by,
            input_tokens=tokens.input,
            cache_read_tokens=tokens.cache_read,
            cache_write_tokens=tokens.cache_write,
            output_tokens=tokens.output,
            usd=usd,
            guessed_usd=0 if message.usage_metadata else models.cost(role, record.key, tokens) or 0,
            baseline_usd=baseline,
            violation="must-stay" in record.scope_flags and not stayed,
            **about,
        )


def _chain(visit: Visit, first: RoutingRecord) -> Iterator[RoutingRecord]:
    """A local model has no tools and sees only its contract, so it cannot stand in for one that has more."""
    rules = visit.rules
    record: RoutingRecord | None = first
    while record:
        if rules.knows(record) and (rules.is_local(first) or not rules.is_local(record)):
            yield record
        record = rules.registry.fall_back(record)


def _bound(brief: Brief, request: ModelRequest[Any]) -> Any:
    model, tools = request.model, [*request.tools, *brief.routing]
    if not tools:
        return model
    if request.tool_choice or list(map(id, request.tools)) != list(map(id, brief.tools)):
        return model.bind_tools(tools, tool_choice=request.tool_choice)
    if brief.bound.get(id(model), (None,))[0] is not model:
        if len(brief.bound) > 16:  # middleware may make a new model for every call
            brief.bound.clear()
        brief.bound[id(model)] = (model, model.bind_tools(tools))
    return brief.bound[id(model)][1]
