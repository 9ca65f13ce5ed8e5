"""A model provider on loopback. It plays scripts, refuses what real providers refuse, keeps a prompt cache and bills.

A subclass speaks one wire format. Four characters make a token, and time is simulated so that cache entries expire.
"""

import hashlib
import json
import re
import threading
from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby
from secrets import token_hex
from typing import Any, Literal, Self

Data = dict[str, Any]
# Dollars per million tokens: input, output, cache read. Kept apart from the graph's own prices, which they check.
RATES = {
    "claude-opus-5-6": (4, 20, 0.2),
    "claude-sonnet-5-6": (2, 10, 0.1),
    "claude-haiku-5-5": (0.1, 0.5, 0.01),
    "gpt-5.4-mini": (0.75, 4.5, 0.075),
    "gpt-5.5": (5, 30, 0.5),
    "gemini-3.5-flash": (1.5, 9, 0.15),
    "gemini-3-flash-preview": (0.5, 3, 0.05),
}
SURCHARGES = {"claude-haiku-5-5": (100_000, 5)}  # past this many prompt tokens, every rate is multiplied
# By a cache entry's kind: the seconds that it lasts, and what writing it costs beside plain input.
LIFETIMES = {"5m": (300, 1.25), "1h": (3_600, 2), "automatic": (300, 1)}
SHORTEST_CACHED = 1_024


class Invalid(Exception):
    """Answered with HTTP 400."""


@dataclass(frozen=True)
class Block:
    role: Literal["tools", "system", "user", "assistant"]
    kind: Literal["schema", "text", "thinking", "call", "result"]
    text: str  # for a call, its arguments as JSON
    id: str = ""
    name: str = ""
    signature: str = field(default="", repr=False)
    marker: str | None = field(default=None, repr=False)  # the kind of cache entry that is to end here

    @property
    def tokens(self) -> int:
        return 4 + (len(self.text) + len(self.name)) // 4


@dataclass(frozen=True)
class Request:
    model: str
    body: Data
    blocks: list[Block]

    @property
    def text(self) -> str:
        return "\n".join(block.text for block in self.blocks if block.role in ("user", "assistant"))

    @property
    def refs(self) -> list[str]:
        return [found[1] for b in self.blocks if b.kind == "result" and (found := re.match(r"\[(e\d+)\] ", b.text))]


@dataclass(frozen=True)
class Thinking:
    text: str = "Let me see."


@dataclass(frozen=True)
class Reply:
    """A step with more to it than its parts, each of which is text, thinking or a call."""

    parts: Sequence[str | Thinking | Data]
    model: str | None = None  # if another answers than the one asked
    stop: Literal["done", "refusal", "length", "dropped"] = "done"  # a dropped stream ends early, with no error


@dataclass(frozen=True)
class Fault:
    status: int | Literal["silence", "hang-up"]  # 200 is an error inside a stream
    message: str = "Something went wrong."
    code: str = "error"


@dataclass(frozen=True)
class Bill:
    model: str
    prompt: int
    read: int
    written: Counter[str]
    output: int

    @property
    def usd(self) -> float:
        name = max((name for name in RATES if self.model.startswith(name)), key=len)
        per_input, per_output, per_read = RATES[name]
        extra = sum(count * (LIFETIMES[kind][1] - 1) for kind, count in self.written.items())
        amount = (self.prompt - self.read + extra) * per_input + self.read * per_read + self.output * per_output
        threshold, factor = SURCHARGES.get(name, (0, 1))
        return amount * (factor if self.prompt > threshold else 1) / 1e6


def arguments(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Invalid(otherwise)


def check(blocks: list[Block]) -> None:
    """The rules that every provider shares."""
    for block in blocks:
        require(block.kind not in ("text", "result") or block.text.strip(), "a text is empty")
    turns = [(role, list(turn)) for role, turn in groupby(blocks, lambda block: block.role) if role != "tools"]
    turns = turns[1:] if turns[0][0] == "system" else turns
    require(all(role != "system" for role, _ in turns), "a system message is not first")
    require(turns and turns[0][0] == turns[-1][0] == "user", "the user must speak first and last")
    ids = [block.id for block in blocks if block.kind == "call"]
    require(len(set(ids)) == len(ids) and all(re.fullmatch(r"[\w-]{1,40}", id, re.A) for id in ids), f"bad ids: {ids}")
    asked: list[str] = []
    for _, turn in turns:
        results = sorted(block.id for block in turn if block.kind == "result")
        require(results == asked, f"the calls {asked} got the results {results}")
        require(all(block.kind == "result" for block in turn[: len(results)]), "results must open their turn")
        asked = sorted(block.id for block in turn if block.kind == "call")


class Loopback:
    """`script(model, *steps)` queues replies. A step is a part, a list of parts, a `Reply`, a `Fault`, or a function
    from the request to one of those.
    """

    lookback = 10**9  # how many blocks before a marker the cache is searched

    def __init__(self) -> None:
        self.steps: defaultdict[str, deque[Any]] = defaultdict(deque)
        self.requests: list[Request] = []
        self.bills: list[Bill] = []
        self.refused: list[str] = []
        self.cache: dict[str, tuple[float, str]] = {}  # by prefix: when it was last used, and its kind
        self.clock = 0.0
        self.closing = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), type("Handler", (_Handler,), {"provider": self}))
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self.closing.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def usd(self) -> float:
        return sum(bill.usd for bill in self.bills)

    def script(self, model: str, *steps: Any) -> None:
        self.steps[model] += steps

    def read(self, path: str, body: Data) -> Request:
        raise NotImplementedError

    def write(self, request: Request, blocks: list[Block], bill: Bill, stop: str) -> Data:
        raise NotImplementedError

    def stream(self, response: Data) -> Iterable[Data]:
        raise NotImplementedError

    def error(self, fault: Fault) -> Data:
        return {"type": "error", "error": {"type": fault.code, "code": fault.code, "message": fault.message}}

    def check_signature(self, block: Block, model: str, prefix: str) -> None:
        require(block.signature.partition(" ")[0] == model, f"{model} got another model's reasoning")

    def answer(self, path: str, body: Data) -> Fault | tuple[Data, str]:
        request = self.read(path, body)
        check(request.blocks)
        *_, (prefix, _) = self._prefixes(request)
        require(self.steps[request.model], f"no step is left for {request.model}: {request.text[-300:]}")
        self.requests.append(request)
        step = self.steps[request.model].popleft()
        step = step(request) if callable(step) else step
        if isinstance(step, Fault):
            return step
        reply = step if isinstance(step, Reply) else Reply(step if isinstance(step, list) else [step])
        blocks = [replace(_block(part), signature=f"{request.model} {prefix}") for part in reply.parts]
        bill = self.charge(request, reply.model or request.model, sum(block.tokens for block in blocks))
        return self.write(request, blocks, bill, reply.stop), reply.stop

    def charge(self, request: Request, model: str, output: int) -> Bill:
        prefixes = list(self._prefixes(request))
        self.bills.append(Bill(model, prefixes[-1][1], *self._use_cache(request, prefixes), output))
        self.clock += 2 + output / 80  # two seconds, and 80 tokens a second
        return self.bills[-1]

    def _prefixes(self, request: Request) -> Iterator[tuple[str, int]]:
        """A digest of the prompt as far as each block, and its tokens."""
        digest, size = hashlib.sha256(request.model.encode()), 0
        for block in request.blocks:
            if block.signature or block.kind == "thinking":
                self.check_signature(block, request.model, digest.hexdigest())
            digest.update(repr(block).encode())
            size += block.tokens
            yield digest.hexdigest(), size

    def _use_cache(self, request: Request, prefixes: list[tuple[str, int]]) -> tuple[int, Counter[str]]:
        """The tokens read from the cache, and those written to it by kind."""
        marked = [(place, block.marker) for place, block in enumerate(request.blocks) if block.marker]
        self.cache = {
            key: (at, kind) for key, (at, kind) in self.cache.items() if self.clock - at <= LIFETIMES[kind][0]
        }
        searched = (prefix for place, _ in marked for prefix in prefixes[max(0, place - self.lookback) : place + 1])
        hits = {key: size for key, size in searched if key in self.cache}
        self.cache |= {key: (self.clock, self.cache[key][1]) for key in hits}
        reached = read = max(hits.values(), default=0)
        written: Counter[str] = Counter()
        for place, kind in marked:
            key, size = prefixes[place]
            if size >= SHORTEST_CACHED:
                self.cache.setdefault(key, (self.clock, kind))
                written[kind] += max(0, size - reached)
                reached = max(reached, size)
        return read, written


def _block(part: str | Thinking | Data) -> Block:
    if isinstance(part, dict):
        return Block("assistant", "call", arguments(part["args"]), part.get("id", f"c_{token_hex(8)}"), part["name"])
    return Block("assistant", "text", part) if isinstance(part, str) else Block("assistant", "thinking", part.text)


def _event(data: Data) -> str:
    return (f"event: {data['type']}\n" if "type" in data else "") + f"data: {json.dumps(data)}\n\n"


class _Handler(BaseHTTPRequestHandler):
    provider: Loopback

    def do_POST(self) -> None:
        provider, body = self.provider, json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        try:
            outcome = provider.answer(self.path, body)
        except Invalid as invalid:
            provider.refused.append(str(invalid))
            outcome = Fault(400, str(invalid), "invalid_request_error")
        if isinstance(outcome, Fault):
            if outcome.status == "silence":
                provider.closing.wait()
            elif outcome.status == 200:
                self._send(200, "text/event-stream", _event(provider.error(outcome)))
            elif outcome.status != "hang-up":
                self._send(outcome.status, "application/json", json.dumps(provider.error(outcome)))
        elif body.get("stream") or "stream" in self.path:
            events = list(provider.stream(outcome[0]))
            lines = map(_event, events[:-2] if outcome[1] == "dropped" else events)
            self._send(200, "text/event-stream", "".join(lines))
        else:
            self._send(200, "application/json", json.dumps(outcome[0]))

    def _send(self, status: int, kind: str, text: str) -> None:
        with suppress(ConnectionError):  # the client may have given up
            self.send_response(status)
            self.send_header("Content-Type", kind)
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_: Any) -> None:
        pass
