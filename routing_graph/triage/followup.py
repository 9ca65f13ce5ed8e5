"""Tell a new request from one that continues the last. In doubt, it continues."""

import re

from routing_graph.triage.lexicon import FILE_NAME, hits, stems
from routing_graph.triage.words import BACK_REFERENCES

_BACK = frozenset(BACK_REFERENCES.split())
_LONGEST = 400  # a longer message is never clearly new
_OPENING = re.compile(
    r"\W*(?:(?:new|unrelated|separate|different)(?: question| topic| task)?\s*[:,.]|(?:새|다른|별개) 질문\S*)?"
    r"\s*(?:please |(?:can|could) you (?:please )?)?",
    re.IGNORECASE,
)
_COMPOUND = re.compile(r"\b(?:and|after|but)\b|[;\n]|[.?!]\s+\w|[하읽보]고 ", re.IGNORECASE)
_NAME = re.compile(r"\b(?:of|in) [A-Z][a-z]|\d ?[-+*/] ?\d|^\w+(?: is|'s) an? \w+\W*$")
_QUESTION = re.compile(r"(?:what(?: is| are|'s| does)|who (?:is|was|wrote)|how (?:many|do I)|define|explain)\b", re.I)
_KOREAN_QUESTION = re.compile(r"(?:란|뜻[은이]|수도[는가]|차이[는가]) (?:뭐|뭔|무엇|어디)")


def continues(text: str) -> bool:
    """False only for a short question or order that names its own subject and points back at nothing."""
    if len(text) > _LONGEST:
        return True
    text = _OPENING.sub("", text, count=1)
    words = [word for word, _ in stems(text)]
    # A Korean particle that follows a Latin word stands alone, and "이" would then read as "this".
    if not _BACK.isdisjoint(word for word, _ in stems(re.sub(r"(?<=[A-Za-z0-9])이", "", text))):
        return True
    if _COMPOUND.search(text.strip()):
        return True
    if _KOREAN_QUESTION.search(text):
        return False
    if len(words) < 3:
        return True
    if _QUESTION.match(text):
        return not (_NAME.search(text) or FILE_NAME.search(text))
    # An order must name a file and a subject: "use utils.py" is an answer, and "delete a.py" may be a step.
    verbs = [hit for hit in hits(text) if hit.kinds & {"look", "edit"} and hit.entry not in ("use", "run", "실행")]
    ordered = any(hit.position == 0 or not hit.entry.isascii() for hit in verbs)
    named = re.search(r"\b(?:typo|spelling|version|comment)s?\b|오타|버전|주석", text, re.IGNORECASE)
    return not (ordered and FILE_NAME.search(text) and (named or all("look" in hit.kinds for hit in verbs)))
