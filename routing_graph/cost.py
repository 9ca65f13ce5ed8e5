"""Tokens and dollars. An unknown price gives an unknown cost, never zero."""

from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from time import time

from genai_prices import Usage, calc_price
from genai_prices.types import ModelPrice, calc_unit_price
from langchain_core.messages import UsageMetadata

from routing_graph.profiles import Price

_PROVIDERS = {
    "google_genai": "google",
    "google_vertexai": "google",
    "azure_openai": "azure",
    "amazon_bedrock": "aws",
    "bedrock_converse": "aws",
    "bedrock": "aws",
    "mistralai": "mistral",
    "xai": "x-ai",
}


@dataclass(frozen=True)
class Tokens:
    input: int = 0  # all three kinds of cached token included
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0  # those kept for an hour included
    cache_write_1h: int = 0
    tier: str | None = None  # a service tier with prices of its own

    @classmethod
    def of(cls, usage: UsageMetadata) -> "Tokens":
        details = {key: count for key, count in usage.get("input_token_details", {}).items() if isinstance(count, int)}
        hour = details.get("ephemeral_1h_input_tokens", 0)
        # A service tier prefixes its keys, as in priority_cache_read.
        read = sum(count for key, count in details.items() if key.endswith("cache_read"))
        created = sum(count for key, count in details.items() if key.endswith("cache_creation"))
        written = max(created, details.get("ephemeral_5m_input_tokens", 0) + hour)
        tier = next((tier for tier in ("priority", "flex") if tier in details), None)
        return cls(max(usage["input_tokens"], read + written), usage["output_tokens"], read, written, hour, tier)

    def cached_since(self, previous: int) -> "Tokens":
        """The same call with a working cache: the previous prompt is read, and the rest is written."""
        read = max(self.cache_read, min(previous, self.input))
        return Tokens(self.input, self.output, read, self.input - read)


def price(tokens: Tokens, provider: str, model: str, own: Price | None = None) -> float | None:
    """Each token is priced once, at the rate of its own kind or else of the next more general one."""
    rates: tuple[float | None, ...]
    if own:
        rates, fee = (own.input, own.output, own.cache_read, own.cache_write, None), 0.0
    elif listed := _listed(provider, model, tokens.tier, int(time() // 60)):
        # `calc_price` checks its price list anew each time, which costs as much as the rest of a turn's bookkeeping.
        kinds = ("input", "output", "cache_read", "cache_write", "cache_write_1h")
        rates = tuple(_rate(listed, f"{kind}_mtok", tokens.input) for kind in kinds)
        fee = (_rate(listed, "requests_kcount", tokens.input) or 0) / 1e3
    else:
        return None
    fresh, output, read, write, hour = rates
    write = fresh if write is None else write
    charges = (
        (tokens.input - tokens.cache_read - tokens.cache_write, fresh),
        (tokens.output, output),
        (tokens.cache_read, fresh if read is None else read),
        (tokens.cache_write - tokens.cache_write_1h, write),
        (tokens.cache_write_1h, write if hour is None else hour),
    )
    return fee + sum(count * (rate or 0) for count, rate in charges) / 1e6


def _rate(listed: ModelPrice, key: str, prompt: int) -> float | None:
    """A long prompt may raise the rate."""
    rate = vars(listed).get(key)
    return None if rate is None else float(calc_unit_price(rate, 1, prompt, 1))


@lru_cache(256)
def _listed(provider: str, model: str, tier: str | None, minute: int) -> ModelPrice | None:
    """The list price, looked up anew each minute because some change with the date or the hour."""
    context = {"service_tier": tier} if tier else None
    # A gateway serves other makers' models, so their list price is the next best thing to its own.
    for provider_id in (_PROVIDERS.get(provider, provider), None):
        with suppress(LookupError):
            return calc_price(Usage(), model, provider_id=provider_id, price_context=context).model_price
    return None
