"""A request as numbers, so that it can be learned from without being kept."""

import re
import zlib
from dataclasses import dataclass
from itertools import pairwise

from routing_graph.triage.lexicon import normalize

BUCKETS = 2**18
# Digits, signs and line breaks count one by one: they tell sums, code and lists from prose.
_TOKEN = re.compile(r"[가-힣]+|[^\W\d_가-힣]+|\S|\n")
_EDGE = 2000  # characters read at each end: the question comes before or after whatever was pasted


@dataclass(frozen=True)
class Features:
    """The sorted hashes of a text's tokens and token pairs, and its length in characters."""

    hashes: tuple[int, ...]
    length: int

    @classmethod
    def of(cls, text: str) -> "Features":
        edges = text if len(text) <= 2 * _EDGE else f"{text[:_EDGE]} {text[-_EDGE:]}"
        words = _TOKEN.findall(normalize(edges).lower())
        grams = words + [f"{first} {second}" for first, second in pairwise(words)]
        # A Korean word changes with its particle, while its first syllables stay.
        grams += [word[:size] for word in words if "가" <= word[0] <= "힣" for size in (2, 3)]
        # Unlike hash(), a CRC is the same in every process.
        return cls(tuple(sorted({zlib.crc32(gram.encode(errors="replace")) % BUCKETS for gram in grams})), len(text))
