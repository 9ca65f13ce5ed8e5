"""Gemini's generateContent API, on loopback."""

import json
import re
from base64 import b64encode, urlsafe_b64decode
from dataclasses import replace

from langchain_google_genai import ChatGoogleGenerativeAI

from benchmarks.loopback import Block, Loopback, Request, arguments, require

UNSIGNED = "skip_thought_signature_validator"  # what a client sends for a call that Gemini did not make


class Gemini(Loopback):
    def client(self, model, **options):
        return ChatGoogleGenerativeAI(
            model=model, base_url=self.url, api_key="none", vertexai=False, max_retries=1, **options
        )

    def read(self, path, body):
        require('"cache_control"' not in json.dumps(body), "an Anthropic cache marker")
        require(body.get("toolConfig", {}).get("functionCallingConfig", {}).get("mode") != "ANY", "a forced choice")
        declared = [each for tool in body.get("tools", ()) for each in tool["functionDeclarations"]]
        blocks = [Block("tools", "schema", arguments(each)) for each in declared]
        blocks += [Block("system", "text", part["text"]) for part in body["systemInstruction"]["parts"]]
        asked = []
        for number, content in enumerate(body["contents"]):
            parts, role = content["parts"], "assistant" if content["role"] == "model" else "user"
            require(parts, "a turn is empty")
            answered = [part["functionResponse"]["name"] for part in parts if "functionResponse" in part]
            require(answered == [block.name for block in asked], f"a turn answers {answered}, not {asked}")
            calls = [part for part in parts if "functionCall" in part]
            require(not calls or blocks[-1].role == "user", "a call turn must follow a user turn")
            require(not calls or calls[0].get("thoughtSignature"), "a call lacks its signature")
            results = iter(asked)
            turn = [_read(role, part, f"c{number}_{place}", results) for place, part in enumerate(parts)]
            asked = [block for block in turn if block.kind == "call"]
            blocks += turn
        model = re.search(r"models/([^:]+):", path)[1]
        return Request(model, body, [*blocks[:-1], replace(blocks[-1], marker="automatic")])

    def check_signature(self, block, model, prefix):
        if block.signature:  # a thought needs none
            super().check_signature(block, model, prefix)

    def write(self, request, blocks, bill, stop):
        parts = [_write(block) for block in blocks]
        if signed := next((part for part in parts if "functionCall" in part), None):
            signed["thoughtSignature"] = b64encode(blocks[0].signature.encode()).decode()
        thoughts = sum(block.tokens for block in blocks if block.kind == "thinking")
        reason = {"refusal": "SAFETY", "length": "MAX_TOKENS"}.get(stop, "STOP")
        content = {} if stop == "refusal" else {"content": {"role": "model", "parts": parts}}
        return {
            "candidates": [content | {"finishReason": reason}],
            "modelVersion": bill.model,
            "usageMetadata": {
                "promptTokenCount": bill.prompt,
                "cachedContentTokenCount": bill.read,
                "candidatesTokenCount": bill.output - thoughts,
                "thoughtsTokenCount": thoughts,
                "totalTokenCount": bill.prompt + bill.output,
            },
        }

    def stream(self, response):
        (candidate,), version = response["candidates"], {"modelVersion": response["modelVersion"]}
        for part in [*candidate.get("content", {}).get("parts", ()), {"text": ""}]:
            yield version | {"candidates": [{"content": {"role": "model", "parts": [part]}}]}
        yield response | {"candidates": [candidate | {"content": {"role": "model", "parts": [{"text": ""}]}}]}

    def error(self, fault):
        return {"error": {"code": fault.status, "status": fault.code, "message": fault.message}}


def _read(role, part, id, asked):
    signature = urlsafe_b64decode(part.get("thoughtSignature", "")).decode(errors="replace").replace(UNSIGNED, "")
    signature = "" if part.get("thoughtSignature") == UNSIGNED else signature
    if call := part.get("functionCall"):
        return Block(role, "call", arguments(call["args"]), id, call["name"], signature)
    if result := part.get("functionResponse"):
        return Block(role, "result", "".join(map(str, result["response"].values())), next(asked).id)
    return Block(role, "thinking" if part.get("thought") else "text", part["text"], signature=signature)


def _write(block):
    if block.kind == "call":
        return {"functionCall": {"name": block.name, "args": json.loads(block.text)}}
    return {"text": block.text} | ({"thought": True} if block.kind == "thinking" else {})
