"""Tells an alias of a model from another model."""

import re
from functools import lru_cache

_PATH = re.compile(r".*/")  # models/…, openai/…, accounts/…/models/…
_VENDOR = re.compile(r"^(?:[a-z-]+\.)?(?:anthropic|amazon|meta|mistral|cohere|openai|deepseek|qwen)\.")  # Bedrock
_PROVIDER = re.compile(r"[a-z_][a-z0-9_-]*:(?=[a-z]+(?:[-.\d]|$))")
_MONTH, _DAY = r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_SNAPSHOT = re.compile(
    rf"(?:[-@:](?:latest|(20\d\d-?{_MONTH}-?{_DAY}|{_MONTH}-?{_DAY}|{_MONTH}-20\d\d|2\d{_MONTH}|00\d)))?(?:-v\d+:\d+)?$"
)


@lru_cache(maxsize=1024)
def same_model(dispatched: str, observed: str) -> bool:
    """True when the names differ only by a provider prefix, `-latest`, or a date that one of them leaves open.

    Two different dates are two models: whoever pins a snapshot wants to know of another.
    """
    (first, first_date), (second, second_date) = _split(dispatched), _split(observed)
    if first_date and second_date and first_date != second_date:
        return False
    # A colon may end a provider (openai:gpt-5) or begin a tag (llama3:8b), so only one side loses a prefix.
    return first == second or _unprefixed(first) == second or first == _unprefixed(second)


def _split(name: str) -> tuple[str, str]:
    name = _PATH.sub("", name.strip().casefold())
    snapshot = _SNAPSHOT.search(name)
    assert snapshot, "the pattern also matches the empty end of a name"
    stem = _VENDOR.sub("", name[: snapshot.start()])
    # Gateways write claude-sonnet-4.5 for claude-sonnet-4-5, and claude-opus-4-0 answers as claude-opus-4.
    return re.sub(r"(?<=\d)-0$", "", stem.replace(".", "-")), (snapshot[1] or "").replace("-", "")


def _unprefixed(name: str) -> str:
    prefix = _PROVIDER.match(name)
    return name[prefix.end() :] if prefix else name
