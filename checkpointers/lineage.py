"""Rows that a graph wants to be queryable. The saver stores them without knowing what they mean."""

import json
import math
import re
from typing import Any

from routing_graph.checkpointers.schema import checked

CHANNEL = "lineage_rows"
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")  # PostgreSQL's JSON refuses these


def rows(value: Any) -> list[tuple[str, str, str]]:
    """Kind, id and JSON data for each row in the channel's value. The last of a kind and id wins."""
    found = {}
    for row in value if isinstance(value, list | tuple) else [value]:
        if not isinstance(row, dict) or row.get("kind") is None or row.get("id") is None:
            raise ValueError(
                f"The channel {CHANNEL!r} is reserved for a list of flat dicts, each with 'kind' and 'id'."
            )
        data = {name: _scalar(name, field) for name, field in row.items() if name not in ("kind", "id")}
        key = checked("lineage kind", row["kind"]), checked("lineage id", row["id"])
        found[key] = json.dumps({n: f for n, f in data.items() if f is not None}, separators=(",", ":"))
    return [(*key, data) for key, data in found.items()]


def _scalar(name: str, field: Any) -> str | int | float | None:
    if isinstance(field, str):
        return _UNSTORABLE.sub("\ufffd", field)
    if isinstance(field, float):
        return field if math.isfinite(field) else None
    if isinstance(field, int | None):
        return None if field is None else int(field)
    raise ValueError(f"The lineage field {name!r} must be a string, a number or None, not {type(field).__name__}.")
