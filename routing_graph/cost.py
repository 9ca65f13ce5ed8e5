"""Tokens and dollars. An unknown price gives an unknown cost, never zero."""

from dataclasses import dataclass
from decimal import Decimal

from genai_prices import Usage, calc_price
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

    @classmethod
    def of(cls, usage: UsageMetadata) -> "Tokens":
        details = {key: count for key, count in usage.get("input_token_details", {}).items() if isinstance(count, int)}
        hour = details.get("ephemeral_1h_input_tokens", 0)
        # A service tier prefixes its keys, as in priority_cache_read.
        read = sum(count for key, count in details.items() if key.endswith("cache_read"))
        created = sum(count for key, count in details.items() if key.endswith("cache_creation"))
        written = max(created, details.get("ephemeral_5m_input_tokens", 0) + hour)
        return cls(max(usage["input_tokens"], read + written), usage["output_tokens"], read, written, hour)

    def cached_since(self, previous: int) -> "Tokens":
        """The same call with a working cache: the previous prompt is read, and the rest is written."""
        read = max(self.cache_read, min(previous, self.input))
        return Tokens(self.input, self.output, read, self.input - read)


def price(tokens: Tokens, provider: str, model: str, own: Price | None = None) -> float | None:
    if own:
        rates = (own.input, own.output, own.cache_read, own.cache_write)
        counts = (
            tokens.input - tokens.cache_read - tokens.cache_write,
            tokens.output,
            tokens.cache_read,
            tokens.cache_write,
        )
        return (
            sum(count * (own.input if rate is None else rate) for count, rate in zip(counts, rates, strict=True)) / 1e6
        )
    usage = Usage(
        input_tokens=tokens.input,
        output_tokens=tokens.output,
        cache_read_tokens=tokens.cache_read,
        cache_write_tokens=tokens.cache_write,
        cache_write_1h_tokens=tokens.cache_write_1h,
    )
    # A gateway serves other makers' models, so their list price is the next best thing to its own.
    for provider_id in (_PROVIDERS.get(provider, provider), None):
        try:
            total: Decimal = calc_price(usage, model, provider_id=provider_id).total_price
        except LookupError:
            continue
        return float(total)
    return None
