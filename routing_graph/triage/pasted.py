"""Tell what a person wrote from the logs and code that they pasted."""

import re
from collections import Counter
from typing import NamedTuple

from routing_graph.triage.lexicon import hits
from routing_graph.triage.words import VERBS

_OPENING = re.compile(
    r"\s*(?:[-*•]|\d{1,3}[.)])\s|[가-힣]|(?:i|we|my|our|please|can|the|this|it|why|what|how|hi|hey|so|then)[ ,']",
    re.IGNORECASE,
)
_MECHANICAL = re.compile(r"[\d=/:|_{\[]")
_DIGITS = re.compile(r"\d+")
_STAMP = re.compile(r"(?=\d{4}-\d\d-\d\d[ T]\d\d:\d\d:\d\d)")
_LOG = re.compile(
    r"""\d\d:\d\d:\d\d | ^\W{0,3}\d{4}[-/]\d\d[-/]\d\d
    | \b(?:TRACE|DEBUG|INFO|NOTICE|WARN|WARNING|ERROR|ERR|FATAL|CRITICAL|PASSED|FAILED)\b
    | ^\W{0,3}(?i:debug|info|warn|warning|error|fatal|note)[]:\[] | \w(?:Error|Exception|Warning):
    | ^Traceback | ^Caused\ by | ^\s*at\ \S+\ ?\( | ^\s*File\ " | ^\S+:\d+[:\s] | ^\s*[\[{]+\s*" | \w=\S{1,40}\ \w+=
    | ^[\w.-]+\s+\|\  | ^\#\d+\  | ^\[\s*\d | ^Step\ \d+/ | ^E\ {2,}""",
    re.VERBOSE,
)
_HEAD = 160  # a line shows what it is in its first characters
_SHORT = 240  # this little log is read as prose: it may be an order that happens to look like one
_ALIKE = 8  # this many lines that start alike are a machine's


class Parts(NamedTuple):
    prose: str
    code: str
    log: str


def _shape(line: str) -> str:
    return _DIGITS.sub("0", "".join(line[:_HEAD].split()[:1]))


def _is_human(line: str) -> bool:
    """Whether a line opens like a list item, a remark or an order, whatever it goes on to quote."""
    if _OPENING.match(line):
        return True
    first = next(hits(line[:24]), None)
    if first is None or first.position > 0 or first.kinds.isdisjoint(VERBS):
        return False
    return line.lstrip().lower().startswith(first.entry + " ")


def _unjoined(line: str) -> list[str]:
    """A one-line input box joins a log's lines; its timestamps show where they were."""
    pieces = _STAMP.split(line)
    return pieces if len(pieces) > 3 else [line]


def _fenced(lines: list[str]) -> set[int]:
    """Lines between fences. A fence that is never closed hides nothing."""
    fences = [n for n, line in enumerate(lines) if line.count("```") == 1 or line.startswith("~~~")]
    return {n for start, end in zip(fences[::2], fences[1::2], strict=False) for n in range(start + 1, end)}


def split(text: str) -> Parts:
    """Sort a request's lines into prose, fenced code and log."""
    lines = [piece for line in text.splitlines() for piece in _unjoined(line) if piece.strip()]
    fenced = _fenced(lines)
    shapes = [_shape(line) for line in lines]
    alike = Counter(shapes)
    prose: list[str] = []
    code: list[str] = []
    log: list[str] = []
    in_log = False
    for n, line in enumerate(lines):
        head = line[:_HEAD]
        repeated = alike[shapes[n]] >= _ALIKE and n not in fenced and _MECHANICAL.search(head)
        indented = in_log and line[0] in " \t"
        in_log = bool(_LOG.search(head) or indented or repeated) and not _is_human(head)
        (log if in_log else code if n in fenced else prose).append(line)
    if sum(map(len, log)) <= _SHORT:
        prose, log = prose + log, []
    if not any(character.isalpha() for line in prose if "```" not in line for character in line):
        prose, code = prose + code, []
    return Parts("\n".join(prose), "\n".join(code), "\n".join(log))
