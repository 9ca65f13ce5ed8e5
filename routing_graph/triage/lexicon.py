"""Find listed words in English and Korean text, as whole words."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from routing_graph.triage.words import BACK_REFERENCES, DOMAINS, NOUNS, VERBS

# Hangul is split from other letters, since a particle attaches to anything: "DB를".
WORD = re.compile(r"[가-힣]+|[^\W_가-힣]+")
FILE_NAME = re.compile(r"(?<![\w/-])[\w/-]{2,80}\.[A-Za-z]{1,5}(?![A-Za-z])|README")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u2060\ufeff]")
# Normalizing is quadratic in a run of combining marks, so it is done in bounded pieces.
_NON_ASCII = re.compile(r"[^\x00-\x7f]{1,128}")
_PARTICLE = "은|는|이|가|을|를|의|에|에서|에게|로|으로|와|과|랑|도|만|부터|까지|나|들|엔|란|요|야|인|적|상|용|쪽|좀|다"
_VERB_ENDING = re.compile(
    "[하해했할한함합되돼된될됐줘줄주봐]|시[켜키]|부탁|바[람랍]|필요|버[려리]|[놔놓둬]|(?:고|서|라|어|어요|자|면|세요|는데|기)$"
)
_PARTICLES = re.compile(f"(?:{_PARTICLE}){{0,3}}|입니다|인가요|인데|이에요|예요")
_LONGEST_WORD = 24


class Hit(NamedTuple):
    """A listed word or phrase, found at a position in a sentence."""

    entry: str
    kinds: frozenset[str]
    position: int
    verbal: bool  # a Korean word with a verb's ending


def _forms(entry: str, kind: str) -> list[str]:
    if not entry.isascii():
        return [entry]
    if kind in VERBS:
        return [entry, entry.removesuffix("e") + "ing", entry + entry[-1] + "ing"]
    return [entry, entry + "s", entry + "es", entry.removesuffix("y") + "ies"]


def _index() -> dict[tuple[str, ...], tuple[str, frozenset[str]]]:
    index: dict[tuple[str, ...], tuple[str, frozenset[str]]] = {}
    for kind, entries in (DOMAINS | VERBS | NOUNS).items():
        for entry in entries.split():
            for form in _forms(entry, kind):
                key = tuple(form.split("_"))
                name, kinds = index.get(key, (entry.replace("_", " "), frozenset()))
                index[key] = (name, kinds | {kind})
    return index


_ENTRIES = _index()
_LENGTHS: dict[str, set[int]] = defaultdict(set)
for _key in _ENTRIES:
    _LENGTHS[_key[0]].add(len(_key))
_STEMS = {word for key in _ENTRIES for word in key} | set(BACK_REFERENCES.split())


def normalize(text: str) -> str:
    """Make full-width letters, decomposed Hangul and invisible characters read like plain typing."""
    return _NON_ASCII.sub(lambda run: unicodedata.normalize("NFKC", run[0]), _INVISIBLE.sub("", text))


def _segment(word: str) -> list[tuple[str, bool]]:
    """Split a Korean word into listed stems and drop its ending; give nothing if anything else remains."""
    for size in range(min(len(word), 8), 0, -1):
        stem, rest = word[:size], word[size:]
        if stem not in _STEMS:
            continue
        if _PARTICLES.fullmatch(rest):
            return [(stem, False)]
        if _VERB_ENDING.match(rest):
            return [(stem, True)]
        # One syllable is too little to tell a compound from another word.
        if size > 1 and (tail := _segment(rest)):
            return [(stem, False), *tail]
    return []


def stems(text: str) -> list[tuple[str, bool]]:
    """Each word in lower case, without its Korean ending, and whether that ending was a verb's."""
    found: list[tuple[str, bool]] = []
    for word in WORD.findall(text.lower()):
        korean = "가" <= word[0] <= "힣" and len(word) <= _LONGEST_WORD
        found += (korean and _segment(word)) or [(word, False)]
    return found


def hits(sentence: str) -> Iterator[Hit]:
    """The listed words of a sentence, in order."""
    found = stems(sentence)
    words = [word for word, _ in found]
    free = 0
    for position, word in enumerate(words):
        if position < free or word not in _LENGTHS:
            continue
        for length in sorted(_LENGTHS[word], reverse=True):
            key = tuple(words[position : position + length])
            if key in _ENTRIES:
                free = position + len(key)
                yield Hit(*_ENTRIES[key], position, found[free - 1][1])
                break
