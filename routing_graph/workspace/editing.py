"""Pure edits on a file's bytes. A model sees and writes plain newlines; the file keeps its own."""

import re
from codecs import BOM_UTF8

from routing_graph.workspace.errors import WorkspaceError

_ENDING = re.compile(rb"\r\n|\r|\n")
_ANY_ENDING = rb"(?:\r\n|\r(?!\n)|(?<!\r)\n)"


def rewritten(data: bytes, content: str) -> bytes:
    if not is_utf8(data):
        raise WorkspaceError("The file is not UTF-8, so rewriting it would corrupt it. Use edit_file.")
    mark = BOM_UTF8 if data.startswith(BOM_UTF8) else b""
    new = content.encode().removeprefix(mark)
    return mark + (_styled(new, data.removeprefix(mark), _usual_ending(data)) if _ENDING.search(data) else new)


def edited(data: bytes, old: str, new: str, replace_all: bool) -> tuple[bytes, int]:
    """The new bytes, and how many places changed. Bytes outside those places are not touched."""
    if not old:
        raise WorkspaceError("old_text is empty. Give the text to replace, or use write_file for a new file.")
    if not (old + new).isascii() and not is_utf8(data):
        raise WorkspaceError("The file is not UTF-8, so other characters would corrupt it. Edit only ASCII text.")
    pattern = re.compile(_ANY_ENDING.join(map(re.escape, _ENDING.split(old.encode()))))
    if not (first := pattern.search(data)):
        raise WorkspaceError("old_text is not in the file. Read the file and copy the text exactly, spaces included.")
    if not replace_all and pattern.search(data, first.start() + 1):
        raise WorkspaceError("old_text occurs more than once. Add nearby lines to make it unique, or set replace_all.")
    if replace_all and sum(1 for _ in pattern.finditer(data)) * len(new) > 100_000_000:
        raise WorkspaceError("That replacement would make the file far too large. Narrow old_text.")
    usual = _usual_ending(data)
    return pattern.subn(lambda match: _styled(new.encode(), match[0], usual), data)


def _styled(new: bytes, replaced: bytes, usual: bytes) -> bytes:
    """Lines that were there keep their ending, even in a file that mixes them. Others take the usual one."""
    kept = {line[1]: line[2] for line in re.finditer(rb"(?<![^\r\n])([^\r\n]*+)(\r\n|\r|\n)", replaced)}
    *lines, last = _ENDING.split(new)
    return b"".join(line + kept.get(line, usual) for line in lines) + last


def _usual_ending(data: bytes) -> bytes:
    both = data.count(b"\r\n")
    counts = {b"\n": data.count(b"\n") - both, b"\r\n": both, b"\r": data.count(b"\r") - both}
    return max(counts, key=counts.__getitem__)


def is_utf8(data: bytes) -> bool:
    return data.decode(errors="replace").encode() == data
