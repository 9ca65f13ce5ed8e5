"""Real client classes, each facing a scripted provider on loopback."""

from benchmarks.anthropic_api import Anthropic
from benchmarks.loopback import Thinking
from tests.graph.world import CONFIG, Thread
from tests.providers.gemini_api import Gemini
from tests.providers.openai_api import ChatCompletions, Responses

APIS = {  # each with a cheap and a strong model
    "anthropic": (Anthropic, "claude-haiku-5-5", "claude-opus-5-6"),
    "completions": (ChatCompletions, "gpt-5.4-mini", "gpt-5.5"),
    "responses": (Responses, "gpt-5.4-mini", "gpt-5.5"),
    "gemini": (Gemini, "gemini-3-flash-preview", "gemini-3.5-flash"),
}


class Seat:
    def __init__(self, provider, name, steps, **options):
        self.provider, self.name, self.model = provider, name, provider.client(name, **options)
        self.requests, self.bills = provider.requests, provider.bills
        provider.script(name, *steps)


class Streamed(Thread):
    """Asks for tokens, so that the clients stream."""

    def send(self, given, config=CONFIG, **options):
        parts = self.graph.stream(given, config, stream_mode=["messages", "values"], **options)
        self.output = [data for mode, data in parts if mode == "values"][-1]
        return self


def reasoned(*parts):
    """A step that thinks first."""
    return lambda request: [Thinking(), *(part(request) if callable(part) else part for part in parts)]
