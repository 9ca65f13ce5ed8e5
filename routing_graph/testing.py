"""A scripted chat model for testing your own graphs. It refuses what a provider would refuse."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from secrets import token_hex
from threading import Lock
from typing import Any

from langchain_core.language_models import BaseChatModel, LangSmithParams
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field, PrivateAttr

from routing_graph.views.compaction import NOTICE

_lock = Lock()


class ScriptError(AssertionError):
    """A request broke a provider's rules, or the script and the run disagree."""


@dataclass(frozen=True)
class Request:
    messages: list[BaseMessage]
    tools: list[dict[str, Any]]
    settings: dict[str, Any]

    @property
    def text(self) -> str:
        """All that the model was told, without the system text."""
        return "\n".join(message.text for message in self.messages if message.type != "system")

    @property
    def last(self) -> str:
        """What the model was told since its last turn."""
        turns = [place for place, message in enumerate(self.messages) if message.type in ("ai", "system")]
        return "\n".join(message.text for message in self.messages[turns[-1] + 1 if turns else 0 :])

    @property
    def refs(self) -> list[str]:
        """The refs of the model's own tool results."""
        return [found[1] for m in self.messages if m.type == "tool" and (found := re.match(r"\[(e\d+)\] ", m.text))]


Response = str | AIMessage | Exception | dict[str, Any] | Sequence[str | dict[str, Any]]
Step = Response | Callable[[Request], Response]


def call(name: str, /, **args: Any) -> dict[str, Any]:
    return {"name": name, "args": args}


def assign(goal: str = "Do the work.", **contract: Any) -> dict[str, Any]:
    return call("delegate_work", **{"operation": "assign", "goal": goal, "acceptance": ["It is done."]} | contract)


def submit(report: str = "Done.", **more: Any) -> Callable[[Request], Response]:
    """A return that cites the worker's latest result, unless `evidence` says otherwise."""
    args = {"operation": "submit", "outcome": "completed", "report": report}
    return lambda request: call("return_work", **args | {"evidence": request.refs[-1:]} | more)


def close(reply: str = "Done.", **more: Any) -> dict[str, Any]:
    args = {"operation": "close", "outcome": "accepted", "assessment": "The evidence holds.", "reply": reply}
    return call("routing_unit", **args | more)


class ScriptedModel(BaseChatModel):
    """Gives its steps in order. A step is text, a call, a list of those, a message, an error to raise,
    or a function from the request to any of these. After the steps, `otherwise` answers every request.
    """

    steps: list[Any]
    otherwise: Any = None
    model: str | None = None
    provider: str = "scripted"
    requests: list[Any] = Field(default_factory=list, repr=False)
    _prompts: list[list[str]] = PrivateAttr(default_factory=list)

    def __init__(self, *steps: Step, **fields: Any) -> None:
        fields.setdefault("steps", list(steps))
        super().__init__(**fields)

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def _get_ls_params(self, stop: list[str] | None = None, **kwargs: Any) -> LangSmithParams:
        named = LangSmithParams(ls_model_name=self.model) if self.model else LangSmithParams()
        return LangSmithParams(ls_provider=self.provider, ls_model_type="chat") | named

    def bind_tools(self, tools: Sequence[Any], *, tool_choice: Any = None, **kwargs: Any) -> Runnable[Any, AIMessage]:
        _require(tool_choice in (None, "auto"), "A tool choice is forced.")
        schemas = [convert_to_openai_tool(tool) for tool in tools]
        for schema in (each["function"] for each in schemas if "function" in each):
            parameters = schema.get("parameters", {"type": "object"})
            _require(parameters.get("type") == "object", f"The schema of {schema['name']} is no plain object.")
        return self.bind(tools=schemas, **kwargs)

    def assert_done(self) -> None:
        _require(not self.steps, f"{len(self.steps)} steps were not used, from {self.steps[:1]}.")

    def _generate(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        request = Request(messages, kwargs.pop("tools", []), kwargs)
        check_request(messages)
        prompt = [json.dumps(request.tools), *map(_wire_form, messages)]
        with _lock:
            cached = self._cached(prompt, messages)
            self.requests.append(request)
            _require(
                self.steps or self.otherwise, f"The script has ended, but the model was told: {request.last[-500:]}"
            )
            step = self.steps.pop(0) if self.steps else self.otherwise
        message = _message(step(request) if callable(step) else step)
        with _lock:
            self._prompts = [each for each in self._prompts if each is not cached] + [[*prompt, _wire_form(message)]]
        sent, read, made = (sum(map(len, parts)) // 4 for parts in (prompt, cached[:-1], [_wire_form(message)]))
        message.usage_metadata = message.usage_metadata or {
            "input_tokens": sent,
            "output_tokens": made,
            "total_tokens": sent + made,
            "input_token_details": {"cache_read": read},
        }
        if self.model:
            message.response_metadata.setdefault("model_name", self.model)
        return ChatResult(generations=[ChatGeneration(message=message)])

    def _stream(
        self, messages: list[BaseMessage], stop: Any = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        whole = self._generate(messages, **kwargs).generations[0].message
        *words, last = re.split(r"(?<= )", whole.content) if isinstance(whole.content, str) else [whole.content]
        for word in words:
            yield ChatGenerationChunk(message=AIMessageChunk(content=word, id=whole.id))
        rest = whole.model_dump(exclude={"type", "content"})
        yield ChatGenerationChunk(message=AIMessageChunk(content=last, **rest))

    def _cached(self, prompt: list[str], messages: list[BaseMessage]) -> list[str]:
        """The earlier exchange that this request extends. One that carries a turn of it must extend it whole."""
        for earlier in reversed(self._prompts):
            if prompt[: len(earlier) - 1] == earlier[:-1]:
                return earlier
        turns = {
            form for form, message in zip(prompt[1:], messages, strict=True) if message.type == "ai" and message.id
        }
        for earlier in self._prompts:
            compacted = NOTICE in "".join(prompt[2:3]) and prompt[2:3] != earlier[2:3]
            if earlier[-1] in turns and _has_calls(earlier[-1]) and not compacted:
                moved = next(place for place, (old, new) in enumerate(zip(earlier, prompt, strict=False)) if old != new)
                raise ScriptError(f"The prefix moved: {earlier[moved][:300]} became {prompt[moved][:300]}")
        return []


def check_request(messages: Sequence[BaseMessage]) -> None:
    """Raises `ScriptError` on what any provider answers with HTTP 400."""
    _require(all(message.type != "system" for message in messages[1:]), "A system message is not first.")
    _require(messages and messages[-1].type in ("human", "tool"), "The request does not end on a user or tool message.")
    _require(next(m for m in messages if m.type != "system").type == "human", "The user does not speak first.")
    _require(not any(a.type == b.type == "ai" for a, b in pairwise(messages)), "Two model turns are adjacent.")
    used: set[str | None] = set()
    waiting: set[str | None] = set()
    for message in messages:
        calls = [*message.tool_calls, *message.invalid_tool_calls] if isinstance(message, AIMessage) else []
        content = message.content.strip() if isinstance(message.content, str) else message.content
        _require(content or calls, f"A {message.type} message is empty.")
        if isinstance(message, ToolMessage):
            _require(message.tool_call_id in waiting, f"The result {message.tool_call_id} follows no call.")
            waiting.remove(message.tool_call_id)
            continue
        _require(not waiting, f"The calls {waiting} have no results directly after them.")
        for id in (each["id"] for each in calls):
            _require(
                id not in used and re.fullmatch(r"[\w-]{1,40}", id or "", re.ASCII),
                f"The call id {id!r} is bad or used.",
            )
            used.add(id)
            waiting.add(id)
    _require(not waiting, f"The calls {waiting} have no results.")


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise ScriptError(otherwise)


def _message(response: Response) -> AIMessage:
    if isinstance(response, Exception):
        raise response
    if isinstance(response, AIMessage):
        return response.model_copy(deep=True)
    parts = [response] if isinstance(response, str | dict) else response
    calls = [{"id": f"call_{token_hex(8)}"} | part for part in parts if isinstance(part, dict)]
    return AIMessage("".join(part for part in parts if isinstance(part, str)), tool_calls=calls)


def _wire_form(message: BaseMessage) -> str:
    """What a provider would be sent of the message, without cache markers."""
    blocks = [{"type": "text", "text": message.content}] if isinstance(message.content, str) else message.content
    bare = [{k: v for k, v in b.items() if k != "cache_control"} if isinstance(b, dict) else b for b in blocks]
    calls = [[each["id"], each["name"], each["args"]] for each in getattr(message, "tool_calls", ())]
    return json.dumps([message.type, bare, calls], default=repr)


def _has_calls(form: str) -> bool:
    """Only a turn with calls is surely unique: two threads may get the same words."""
    return not form.endswith("[]]")
