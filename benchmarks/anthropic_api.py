"""Anthropic's Messages API, on loopback."""

from collections.abc import Iterator
from dataclasses import replace
from json import loads
from secrets import token_hex
from typing import Any

from langchain_anthropic import ChatAnthropic

from benchmarks.loopback import Bill, Block, Data, Loopback, Request, arguments, require


class Anthropic(Loopback):
    lookback = 20

    def client(self, model: str, **options: Any) -> ChatAnthropic:
        return ChatAnthropic(model=model, base_url=self.url, api_key="none", max_tokens=8_192, max_retries=0, **options)

    def read(self, path: str, body: Data) -> Request:
        require(body.get("tool_choice", {}).get("type", "auto") == "auto", "a tool choice is forced")
        require(all(message["content"] for message in body["messages"]), "a message is empty")
        roots = {key for tool in body.get("tools", ()) for key in tool["input_schema"]}
        require(roots.isdisjoint({"anyOf", "oneOf", "allOf"}), "a tool's schema is a union")
        blocks = [_read("tools", tool) for tool in body.get("tools", ())]
        for message in [{"role": "system", "content": body.get("system", [])}, *body["messages"]]:
            blocks += [_read(message["role"], part) for part in _parts(message["content"])]
        if marker := _marker(body):
            blocks[-1] = replace(blocks[-1], marker=marker)
        markers = [block.marker for block in blocks if block.marker]
        require(len(markers) <= 4 and markers == sorted(markers), f"bad cache markers: {markers}")  # 1h before 5m
        # The API passes over the reasoning of its other models.
        model = body["model"]
        kept = [b for b in blocks if not b.signature.startswith("claude") or b.signature.startswith(f"{model} ")]
        return Request(model, body, kept)

    def check_signature(self, block: Block, model: str, prefix: str) -> None:
        require(block.signature == f"{model} {prefix}", "a thinking block is not where it was made")

    def write(self, request: Request, blocks: list[Block], bill: Bill, stop: str) -> Data:
        ended = "tool_use" if any(block.kind == "call" for block in blocks) else "end_turn"
        return {
            "id": f"msg_{token_hex(8)}",
            "type": "message",
            "role": "assistant",
            "model": bill.model,
            "content": list(map(_write, blocks)),
            "stop_reason": {"refusal": "refusal", "length": "max_tokens"}.get(stop, ended),
            "usage": {
                "input_tokens": bill.prompt - bill.read - bill.written.total(),
                "output_tokens": bill.output,
                "cache_read_input_tokens": bill.read,
                "cache_creation_input_tokens": bill.written.total(),
                "cache_creation": {f"ephemeral_{kind}_input_tokens": bill.written[kind] for kind in ("5m", "1h")},
            },
        }

    def stream(self, response: Data) -> Iterator[Data]:
        usage = response["usage"]
        opening = response | {"content": [], "stop_reason": None, "usage": usage | {"output_tokens": 1}}
        yield {"type": "message_start", "message": opening}
        for index, part in enumerate(response["content"]):
            if part["type"] == "tool_use":
                empty, deltas = {"input": {}}, [{"type": "input_json_delta", "partial_json": arguments(part["input"])}]
            else:
                empty = {key: "" for key in part if key != "type"}
                deltas = [{"type": f"{key}_delta", key: part[key]} for key in empty]
            yield {"type": "content_block_start", "index": index, "content_block": part | empty}
            yield from ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            yield {"type": "content_block_stop", "index": index}
        # Only the opening event says which kinds of cache entry were written.
        totals = {key: count for key, count in usage.items() if key != "cache_creation"}
        yield {"type": "message_delta", "delta": {"stop_reason": response["stop_reason"]}, "usage": totals}
        yield {"type": "message_stop"}


def _parts(content: str | list[Data]) -> list[Data]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _marker(part: Data) -> str | None:
    return part["cache_control"].get("ttl", "5m") if part.get("cache_control") else None


def _read(role: Any, part: Data) -> Block:
    marker = _marker(part)
    match "schema" if role == "tools" else part["type"]:
        case "schema":
            return Block(role, "schema", arguments({k: part[k] for k in part if k != "cache_control"}), marker=marker)
        case "tool_use":
            return Block(role, "call", arguments(part["input"]), part["id"], part["name"], marker=marker)
        case "tool_result":
            inner = _parts(part["content"])
            text = "".join(each["text"] for each in inner)
            return Block(role, "result", text, part["tool_use_id"], marker=marker or _marker(inner[-1]))
        case "thinking":
            return Block(role, "thinking", part["thinking"], signature=part.get("signature", ""))
    require(part["type"] == "text" and set(part) <= {"type", "text", "cache_control"}, f"an unknown block: {part}")
    return Block(role, "text", part["text"], marker=marker)


def _write(block: Block) -> Data:
    if block.kind == "call":
        return {"type": "tool_use", "id": block.id, "name": block.name, "input": loads(block.text)}
    signed = {"signature": block.signature} if block.kind == "thinking" else {}
    return {"type": block.kind, block.kind: block.text} | signed
