"""A model provider on loopback. It speaks OpenAI's chat completions and Anthropic's messages."""

import json
import re
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from secrets import token_hex


@dataclass
class Request:
    path: str
    key: str
    body: dict

    @property
    def text(self):
        return json.dumps(self.body["messages"], ensure_ascii=False)

    @property
    def refs(self):
        return re.findall(r'"\[(e\d+)\] ', self.text)

    @property
    def tools(self):
        return [tool.get("function", tool)["name"] for tool in self.body.get("tools", ())]


@dataclass
class Failure:
    status: int
    message: str


class Provider(ThreadingHTTPServer):
    """Answers with its steps in order, which are written as for `ScriptedModel`, and then with `otherwise`."""

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.steps, self.requests, self.tokens = [], [], 1000
        self.otherwise = Failure(400, "The script has ended.")
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def script(self, *steps):
        self.steps += steps

    def handle_error(self, request, client_address):
        """A client that was interrupted hangs up."""


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        key = self.headers["x-api-key"] or self.headers["authorization"].removeprefix("Bearer ")
        request = Request(self.path, key, json.loads(self.rfile.read(int(self.headers["content-length"]))))
        self.server.requests.append(request)
        step = self.server.steps.pop(0) if self.server.steps else self.server.otherwise
        step = step(request) if callable(step) else step
        if isinstance(step, Failure):
            return self._send(step.status, {"error": {"type": "error", "message": step.message}})
        parts = [step] if isinstance(step, str | dict) else step
        text = "".join(part for part in parts if isinstance(part, str))
        calls = [part | {"id": f"call_{token_hex(6)}"} for part in parts if isinstance(part, dict)]
        wire = _anthropic if "/messages" in self.path else _openai
        return self._send(
            200, {"id": token_hex(6), "model": request.body["model"]} | wire(text, calls, self.server.tokens)
        )

    def _send(self, status, body):
        data = json.dumps(body).encode()
        self.send_response(status)
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(data)))
        self.send_header("x-should-retry", "false")
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _openai(text, calls, tokens):
    functions = [
        {
            "id": call["id"],
            "type": "function",
            "function": {"name": call["name"], "arguments": json.dumps(call["args"])},
        }
        for call in calls
    ]
    message = {"role": "assistant", "content": text, "tool_calls": functions or None}
    return {
        "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else "stop"}],
        "usage": {"prompt_tokens": tokens, "completion_tokens": 100, "total_tokens": tokens + 100},
    }


def _anthropic(text, calls, tokens):
    uses = [{"type": "tool_use", "id": call["id"], "name": call["name"], "input": call["args"]} for call in calls]
    return {
        "type": "message",
        "role": "assistant",
        "content": [{"type": "text", "text": text}] * bool(text) + uses,
        "stop_reason": "tool_use" if calls else "end_turn",
        "usage": {"input_tokens": tokens, "output_tokens": 100},
    }
