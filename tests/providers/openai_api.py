"""OpenAI's Chat Completions and Responses APIs, on loopback."""

import json
from dataclasses import replace
from itertools import pairwise
from secrets import token_hex

from langchain_openai import ChatOpenAI

from benchmarks.loopback import Block, Loopback, Request, arguments, require

TEXT_PARTS = ("text", "input_text", "output_text", "refusal")


def texts(content):
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content or []
    require(all(part["type"] in TEXT_PARTS for part in parts), f"an unknown part: {parts}")
    return [part.get("text") or part.get("refusal", "") for part in parts]


def said(role, content):
    return [Block("system" if role == "developer" else role, "text", text) for text in texts(content)]


def called(id, function):
    return Block("assistant", "call", arguments(json.loads(function["arguments"])), id, function["name"])


class OpenAI(Loopback):
    responses = False
    tier = "default"

    def client(self, model, **options):
        options = {"use_responses_api": self.responses, "stream_usage": True} | options
        return ChatOpenAI(model=model, base_url=self.url, api_key="none", max_retries=0, **options)

    def read(self, path, body):
        require(path.endswith("/responses") == self.responses, f"the wrong API: {path}")
        require(body.get("tool_choice", "auto") == "auto", "a tool choice is forced")
        require('"cache_control"' not in json.dumps(body), "an Anthropic cache marker")
        blocks = [*(Block("tools", "schema", arguments(tool)) for tool in body.get("tools", ())), *self.blocks(body)]
        return Request(body["model"], body, [*blocks[:-1], replace(blocks[-1], marker="automatic")])


class ChatCompletions(OpenAI):
    def blocks(self, body):
        for message in body["messages"]:
            if message["role"] == "tool":
                yield Block("user", "result", "".join(texts(message["content"])), message["tool_call_id"])
            else:
                require(message.get("content") or message.get("tool_calls"), "a message is empty")
                yield from said(message["role"], message.get("content") or None)
                yield from (called(call["id"], call["function"]) for call in message.get("tool_calls", ()))

    def write(self, request, blocks, bill, stop):
        calls = [
            {"index": index, "id": b.id, "type": "function", "function": {"name": b.name, "arguments": b.text}}
            for index, b in enumerate(block for block in blocks if block.kind == "call")
        ]
        message = {"role": "assistant", "content": None} | ({"tool_calls": calls} if calls else {})
        message["refusal" if stop == "refusal" else "content"] = "".join(b.text for b in blocks if b.kind == "text")
        reason = "length" if stop == "length" else "tool_calls" if calls else "stop"
        return {
            "id": f"chatcmpl-{token_hex(8)}",
            "object": "chat.completion",
            "created": 0,
            "model": bill.model,
            "service_tier": self.tier,
            "choices": [{"index": 0, "message": message, "finish_reason": reason}],
            "usage": {
                "prompt_tokens": bill.prompt,
                "completion_tokens": bill.output,
                "total_tokens": bill.prompt + bill.output,
                "prompt_tokens_details": {"cached_tokens": bill.read},
            },
        }

    def stream(self, response):
        (choice,), chunk = response["choices"], response | {"object": "chat.completion.chunk", "usage": None}
        yield chunk | {"choices": [{"index": 0, "delta": choice["message"]}]}
        yield chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
        counted = self.requests[-1].body.get("stream_options", {}).get("include_usage")
        yield chunk | {"choices": [], "usage": response["usage"] if counted else None}


class Responses(OpenAI):
    responses = True

    def blocks(self, body):
        for before, item in pairwise([{}, *body["input"]]):
            kind, reasoned = item.get("type", "message"), before.get("type") == "reasoning"
            require(not reasoned or item.get("id"), "a reasoning item lacks the item that followed it")
            require(reasoned or "reasoned" not in item.get("id", ""), "an item lacks its reasoning item")
            if kind == "reasoning":
                text = "".join(part["text"] for part in item["summary"])
                yield Block("assistant", "thinking", text, signature=item.get("encrypted_content", ""))
            elif kind == "function_call":
                yield called(item["call_id"], item)
            elif kind == "function_call_output":
                yield Block("user", "result", "".join(texts(item["output"])), item["call_id"])
            else:
                require(kind == "message" and item["content"], f"an unknown or empty item: {item}")
                yield from said(item["role"], item["content"])

    def write(self, request, blocks, bill, stop):
        return {
            "id": f"resp_{token_hex(8)}",
            "object": "response",
            "created_at": 0,
            "model": bill.model,
            "service_tier": self.tier,
            "status": "incomplete" if stop == "length" else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if stop == "length" else None,
            "output": [self._item(before, block, stop) for before, block in pairwise([None, *blocks])],
            "usage": {
                "input_tokens": bill.prompt,
                "output_tokens": bill.output,
                "total_tokens": bill.prompt + bill.output,
                "input_tokens_details": {"cached_tokens": bill.read},
            },
        }

    def _item(self, before, block, stop):
        id = ("reasoned" if before and before.kind == "thinking" else "") + token_hex(8)
        if block.kind == "thinking":
            summary = [{"type": "summary_text", "text": block.text}]
            return {"type": "reasoning", "id": f"rs_{id}", "summary": summary, "encrypted_content": block.signature}
        if block.kind == "call":
            function = {"call_id": block.id, "name": block.name, "arguments": block.text}
            return {"type": "function_call", "id": f"fc_{id}"} | function
        part = {"type": "output_text", "text": block.text, "annotations": []}
        part = {"type": "refusal", "refusal": block.text} if stop == "refusal" else part
        return {"type": "message", "id": f"msg_{id}", "role": "assistant", "content": [part]}

    def stream(self, response):
        yield {"type": "response.created", "response": response | {"output": [], "status": "in_progress"}}
        for index, item in enumerate(response["output"]):
            at = {"output_index": index, "item_id": item["id"], "content_index": 0, "summary_index": 0}
            empty = {key: type(item[key])() for key in ("summary", "arguments", "content") if key in item}
            yield {"type": "response.output_item.added", "item": item | empty} | at
            if item["type"] == "reasoning":
                yield {"type": "response.reasoning_summary_part.added", "part": {"type": "summary_text"}} | at
                yield {"type": "response.reasoning_summary_text.delta", "delta": item["summary"][0]["text"]} | at
            elif item["type"] == "function_call":
                yield {"type": "response.function_call_arguments.delta", "delta": item["arguments"]} | at
            elif refusal := item["content"][0].get("refusal"):
                yield {"type": "response.refusal.done", "refusal": refusal} | at
            else:
                yield {"type": "response.output_text.delta", "delta": item["content"][0]["text"]} | at
                yield {"type": "response.output_text.done", "text": item["content"][0]["text"]} | at
            yield {"type": "response.output_item.done", "item": item} | at
        yield {"type": f"response.{response['status']}", "response": response}
