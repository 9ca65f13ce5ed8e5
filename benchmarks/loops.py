"""One tool loop, built on routing-graph and on its peers, with a model that answers at once and keeps no state."""

import re
from collections.abc import Callable, Sequence
from typing import Any

from deepagents import create_deep_agent
from langchain.agents import create_agent
from langchain_core.language_models import BaseChatModel, LangSmithParams
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_tool

from benchmarks.checkpointer import page
from routing_graph import Limits, create_routing_graph, read_only
from routing_graph.testing import assign, call, close

ANSWER = "All pages are read."
REQUEST = {"messages": [("user", "Read every page.")]}
USAGE = {"input_tokens": 1_000, "output_tokens": 50, "total_tokens": 1_050}


class Instant(BaseChatModel):
    """Answers from the last message alone, so that a call costs the same however long the thread is."""

    reply: Callable[[BaseMessage], str | dict[str, Any]]
    model: str

    @property
    def _llm_type(self) -> str:
        return "instant"

    def _get_ls_params(self, stop: Any = None, **kwargs: Any) -> LangSmithParams:
        return LangSmithParams(ls_provider="instant", ls_model_name=self.model, ls_model_type="chat")

    def bind_tools(self, tools: Sequence[Any], **kwargs: Any) -> Any:
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools])  # as every real client does

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        reply = self.reply(messages[-1])
        text, calls = (reply, []) if isinstance(reply, str) else ("", [{"id": reply["name"]} | reply])
        message = AIMessage(text, tool_calls=calls, usage_metadata=USAGE, response_metadata={"model_name": self.model})
        return ChatResult(generations=[ChatGeneration(message=message)])

    async def _agenerate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        return self._generate(messages)


def reader(pages: int, finish: Callable[[BaseMessage], str | dict[str, Any]]) -> Instant:
    def reply(last: BaseMessage) -> str | dict[str, Any]:
        number = int(last.tool_call_id.removeprefix("page_")) + 1 if isinstance(last, ToolMessage) else 0
        return call("read", number=number) | {"id": f"page_{number}"} if number < pages else finish(last)

    return Instant(reply=reply, model="claude-haiku-5-5")


def lead(handoff: dict[str, Any], finish: str | dict[str, Any]) -> Instant:
    return Instant(reply=lambda last: handoff if "Read every page" in last.text else finish, model="claude-opus-5-6")


def read_tool() -> BaseTool:
    def read(number: int) -> str:
        """Read a page."""
        return page(number)

    return StructuredTool.from_function(read)


def routing_graph(calls: int, saver: Any, *, writes: bool = False) -> Any:
    """`calls` counts every model call, the lead's two included."""

    def submit(last: BaseMessage) -> dict[str, Any]:
        evidence = re.findall(r"^\[(e\d+)\]", last.text)
        return call("return_work", operation="submit", outcome="completed", report=ANSWER, evidence=evidence)

    return create_routing_graph(
        lead(assign("Go through the pages."), close(ANSWER)),
        [read_tool() if writes else read_only(read_tool())],
        executor=reader(calls - 3, submit),
        limits=Limits(turns=calls),
        checkpointer=saver,
    )


def deepagents(calls: int, saver: Any) -> Any:
    worker = {
        "name": "worker",
        "description": "Reads pages.",
        "system_prompt": "Read the pages.",
        "model": reader(calls - 3, lambda _: ANSWER),
    }
    handoff = call("task", description="Go through the pages.", subagent_type="worker")
    return create_deep_agent(lead(handoff, ANSWER), [read_tool()], subagents=[worker], checkpointer=saver)


def single_agent(calls: int, saver: Any) -> Any:
    return create_agent(reader(calls - 1, lambda _: ANSWER), [read_tool()], checkpointer=saver)
