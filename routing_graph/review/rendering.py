"""The templates, and how values are shown in them."""

import hashlib
import re
from base64 import b64encode
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from routing_graph.queries import cache_share
from routing_graph.review.asking import editable
from routing_graph.review.diffs import diff_of

# Characters that take no room or reorder their neighbours, with which a command could pass for another.
_UNSEEN = re.compile(
    "([\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff"
    "\U000e0000-\U000e007f]|\r(?!\n|\\Z))"
)


def _asset(name: str) -> tuple[Markup, str]:
    text = (files("routing_graph.review") / "templates" / name).read_text(encoding="utf-8")
    return Markup(text), f"'sha256-{b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


_STYLE, _STYLE_HASH = _asset("page.css")
_SCRIPT, _SCRIPT_HASH = _asset("page.js")
FILE_POLICY = f"default-src 'none'; style-src {_STYLE_HASH}; img-src data:; base-uri 'none'; form-action 'none'"
POLICY = f"{FILE_POLICY}; script-src {_SCRIPT_HASH}; connect-src 'self'"


def render(template: str, **values: Any) -> str:
    return _environment.get_template(f"{template}.html").render(values)


def link(page: str, /, **query: Any) -> str:
    """Relative, so that it keeps the token."""
    given = urlencode({key: value for key, value in query.items() if value or key == "id"})
    return f"./{page}?{given}" if given else f"./{page}"


def usd(amount: float | None) -> str:
    if amount is None:
        return "unknown"
    return f"${amount:,.4f}" if 0 < amount < 1 else f"${amount:,.2f}"


def counted(number: float | None, noun: str = "") -> str:
    return "unknown" if number is None else f"{number:,.0f} {noun}{'s' * (bool(noun) and number != 1)}".strip()


def _percent(share: float | None) -> str:
    return "unknown" if share is None else f"{share:.0%}"


def _moment(at: float | datetime) -> Markup:
    moment = at if isinstance(at, datetime) else datetime.fromtimestamp(at, UTC)
    return Markup(f'<time datetime="{moment:%Y-%m-%dT%H:%M:%SZ}">{moment:%Y-%m-%d %H:%M} UTC</time>')


def _clip(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[:limit]}…"


def _ends(items: Sequence[Any], limit: int | None) -> list[Any]:
    """The first few and the last items, with the number left out between them."""
    if limit is None or len(items) <= limit:
        return list(items)
    return [*items[: limit // 4], len(items) - limit, *items[limit // 4 - limit :]]


def _field(value: Any) -> Markup:
    """Unaltered, since it is sent back. A browser drops one newline at the start of a field."""
    return escape(f"\n{editable(value)}")


def _visible(value: Any) -> Any:
    if type(value) is not str:
        return value
    return _UNSEEN.sub(lambda found: f"⟨U+{ord(found[0]):04X}⟩", value)


_environment = Environment(
    loader=PackageLoader("routing_graph.review"),
    autoescape=True,
    finalize=_visible,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_environment.globals.update(link=link, style=_STYLE, script=_SCRIPT, file_policy=FILE_POLICY)
_environment.filters.update(
    usd=usd,
    counted=counted,
    percent=_percent,
    moment=_moment,
    clip=_clip,
    ends=_ends,
    field=_field,
    editable=editable,
    diff=diff_of,
    cache_share=cache_share,
)
