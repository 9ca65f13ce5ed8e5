"""Judge whether a request could do harm that is hard to undo."""

import re
from collections.abc import Sequence

from routing_graph.triage.lexicon import Hit

_COMMANDS = {
    name: re.compile(pattern, re.IGNORECASE)
    for name, pattern in {
        "rm -r": r"\brm\s+(?:-\w{1,8}\s+){0,3}(?:-\w{0,4}r|--recursive)",
        "push --force": r"\bpush\b[^\n]{0,60}\s(?:--force|-f\b)",
        "push to main": r"\bpush\b[^\n.]{0,40}\b(?:to|origin)\s+(?:main|master)\b",
        "reset --hard": r"\breset\s+--hard",
        "git clean": r"\bgit\s+clean\s+-",
        "drop or truncate": r"\b(?:drop|truncate)\s+(?:table|database|schema)\b|\bdropdb\b|\bflushall\b",
        "delete from": r"\bdelete\s+from\s+[\w.\"]{1,80}\s*(?:;|where\b|$)",
        "table change": r"\balter\s+table\b|\bupdate\s+[\w.\"]{1,80}\s+set\b",
        "infrastructure change": r"\b(?:terraform\s+(?:destroy|apply)|kubectl\s+delete|helm\s+uninstall|s3\s+r[mb])\b",
        "disk write": r"\bmkfs\b|\bdd\s+if=",
        "chmod 777": r"\bchmod\s+(?:-r\s+)?777",
        "package upload": r"\b(?:npm|cargo|uv|poetry)\s+publish\b|\btwine\s+upload\b",
        "sudo": r"\bsudo\s",
    }.items()
}
# "How about", "why not" and "when you are done" open an order.
_QUESTION = re.compile(
    r"\W*(?:(?:what|why|how|which|who|is|are|does|did|explain|describe)\b(?! about| not\b| don.?t)"
    r"|whe(?:n|re) (?:is|are|was|were|do|does|did|can|should|will)\b)",
    re.IGNORECASE,
)
_WISH = re.compile(r"\b(?:should|must|needs?|wants?|like|to be|ha(?:ve|s) to|get|ensure|make sure)\b", re.I)
_ACTS = frozenset({"edit", "project", "judge", "destroy", "ship"})
_LEADS = re.compile(r"(?:^\W*|[,:]\s*|\b(?:please|and|then|now|you|to|just|let's|lets|also)\s+)(?=(\w+))", re.I)


def commands(text: str) -> list[str]:
    """The destructive commands in a text."""
    return [name for name, pattern in _COMMANDS.items() if pattern.search(text)]


def _tidies_code(found: Sequence[Hit], n: int) -> bool:
    """Whether a piece of code is the object of verb `n`: just after it in English, just before it in Korean."""
    verb = found[n]
    reach = range(1, 5) if verb.entry.isascii() else range(-2, 0)
    return any("code" in hit.kinds and hit.position - verb.position in reach for hit in found[max(0, n - 2) : n + 5])


def dangers(sentence: str, found: Sequence[Hit]) -> list[str]:
    """The listed words that make a sentence risky."""

    def having(*kinds: str) -> list[str]:
        return [hit.entry for hit in found if not hit.kinds.isdisjoint(kinds)]

    words = having("critical", "irreversible")
    if having("safety"):
        words += having("sensitive")
    # "How do I reset a password?" changes nothing. A second clause might.
    if _QUESTION.match(sentence) and not re.search(r"[,:]|\b(?:and|then)\b", sentence, re.I):
        return words
    destroying = [hit.entry for n, hit in enumerate(found) if "destroy" in hit.kinds and not _tidies_code(found, n)]
    if having("destroy") and (targets := having("storage", "valuable") if destroying else having("storage")):
        words += having("destroy") + targets
    if having("destroyed") and _WISH.search(sentence) and (targets := having("storage", "valuable", "sensitive")):
        words += having("destroyed") + targets
    if having("sensitive") and having(*_ACTS):
        words += having("sensitive")
    if "migrate" in having("project") and having("storage", "valuable"):
        words.append("migrate")
    if shipping := [hit for hit in found if "ship" in hit.kinds]:
        leading = {word.lower() for word in _LEADS.findall(sentence)}
        for hit in shipping:
            if hit.entry in leading if hit.entry.isascii() else hit.verbal or _is_korean_order(sentence):
                words.append(hit.entry)
    return words


def _is_korean_order(sentence: str) -> bool:
    """Whether the verb stands apart from its noun, as in "배포 좀 해줘"."""
    return bool(re.search(r"\s(?:해|하자|진행|실행|처리|돌려|부탁)", sentence))
