"""The five factors, and their weighted sum."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass

from routing_graph.triage import risk
from routing_graph.triage.lexicon import FILE_NAME, Hit, hits, normalize
from routing_graph.triage.pasted import Parts, split
from routing_graph.triage.words import DOMAINS, VERBS

WEIGHTS = {"tokens": 0.25, "domains": 0.20, "steps": 0.20, "ambiguity": 0.20, "risk": 0.15}
_FULL_TOKENS = 2000
_PASTED_CAP = 0.5  # so that pasting adds less to a score than the width of the reviewed band
_SENTENCE_END = re.compile(r"[.!?;](?:\s|$)|\n(?![a-z가-힣])")  # a wrapped line goes on in lower case
_RUN_THIS = re.compile(
    r"(?:^|[.!?,]\s|\b(?:please|you|then|now)\s)(?:run|execute|apply|follow|do)\s+(?:this|these|the|it)\b"
    r"|(?:실행|적용|수행|처리)\s?(?:해\s?[줘주]|하세요)|돌려\s?줘",
    re.IGNORECASE | re.MULTILINE,
)


@dataclass(frozen=True)
class Reading:
    """What a request's words say about it."""

    factors: Mapping[str, float]
    domains: tuple[str, ...]
    dangers: tuple[str, ...]

    @property
    def score(self) -> float:
        return round(sum(WEIGHTS[name] * value for name, value in self.factors.items()), 4)


def _size(text: str) -> float:
    # Four bytes a token is near enough for English and for Korean.
    tokens = len(text.encode(errors="replace")) / 4
    return min(1.0, math.log1p(tokens / 20) / math.log1p(_FULL_TOKENS / 20))


def _sentences(text: str) -> list[tuple[str, list[Hit]]]:
    """The sentences that hold a listed word."""
    return [(sentence, found) for sentence in _SENTENCE_END.split(text) if (found := list(hits(sentence)))]


def _pasted_dangers(parts: Parts) -> list[str]:
    """Code counts for its commands. Its words, and a log's commands, count once the request says to run them."""
    found = risk.commands(parts.code)
    if (parts.code or parts.log) and _RUN_THIS.search(parts.prose):
        found += risk.commands(parts.log)
        found += [word for sentence in _sentences(parts.code) for word in risk.dangers(*sentence)]
    return found


def read(text: str) -> Reading:
    """Measure a normalized request. Pasted logs and code add size, but not topics, steps or vagueness."""
    parts = split(text)
    sentences = _sentences(parts.prose)
    found = [hit for _, in_sentence in sentences for hit in in_sentence]
    kinds = {kind for hit in found for kind in hit.kinds}
    # Small edits to db.py, server.py and ui.py are not work across three domains.
    topical = hits(FILE_NAME.sub(" ", parts.prose)) if FILE_NAME.search(parts.prose) else found
    topics = {kind for hit in topical for kind in hit.kinds}
    domains = tuple(name for name in DOMAINS if name in topics)
    dangers = [word for sentence in sentences for word in risk.dangers(*sentence)]
    dangers += risk.commands(parts.prose) + _pasted_dangers(parts)
    steps = sum(3 if "project" in hit.kinds else 1 for hit in found if not hit.kinds.isdisjoint(VERBS))
    vague = {hit.entry for hit in found if hit.kinds & {"vague", "project"}}  # a project leaves choices open
    factors = {
        "tokens": max(_size(parts.prose), min(_size(text), _PASTED_CAP)),
        "domains": min(1.0, len(domains) / 2),
        "steps": min(1.0, steps / 3),
        "ambiguity": 1.0 if "sweeping" in kinds else min(1.0, len(vague) / 2),
        "risk": 1.0 if dangers else 0.5 if kinds & {"sensitive", "destroy", "ship"} else 0.0,
    }
    return Reading(factors, domains, tuple(dict.fromkeys(dangers)))


def formula(text: str) -> float:
    """The default scorer: the weighted sum of the five factors."""
    return read(normalize(text)).score
