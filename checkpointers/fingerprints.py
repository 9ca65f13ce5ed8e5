"""Tells whether a value is stored already, by its content: messages get edited in place, so identity says nothing.

Fingerprints stay in this process, so they reveal nothing about encrypted state. Nothing is ever unpickled.
"""

import pickle
import secrets
from contextlib import suppress
from functools import partial
from typing import Any

import ormsgpack
import xxhash
from langchain_core.load import Serializable

SEED = secrets.randbits(64)
# Whatever MessagePack would flatten to a plainer type goes to `_other`, since some serializer may keep it apart.
EXACT = (
    ormsgpack.OPT_PASSTHROUGH_BIG_INT
    | ormsgpack.OPT_PASSTHROUGH_DATACLASS
    | ormsgpack.OPT_PASSTHROUGH_DATETIME
    | ormsgpack.OPT_PASSTHROUGH_ENUM
    | ormsgpack.OPT_PASSTHROUGH_SUBCLASS
    | ormsgpack.OPT_PASSTHROUGH_TUPLE
    | ormsgpack.OPT_PASSTHROUGH_UUID
)
_tags: dict[type, ormsgpack.Ext] = {}


def _other(value: Any) -> Any:
    kind = type(value)
    tag = _tags.get(kind)
    if tag is None:
        # Only LangChain's own messages and documents are known to keep all their state in fields.
        if not (issubclass(kind, Serializable) and kind.__module__.startswith("langchain_core.")):
            return ormsgpack.Ext(0, pickle.dumps(value))
        tag = _tags[kind] = ormsgpack.Ext(1, str(id(kind)).encode())
    return [tag, value.__dict__, value.__pydantic_extra__]


_pack = partial(ormsgpack.packb, default=_other, option=EXACT)
digest = partial(xxhash.xxh3_128_digest, seed=SEED)
hasher = partial(xxhash.xxh3_128, seed=SEED)


def image(value: Any) -> bytes | None:
    """Bytes that are equal only for equal values, or None for a value that has none. Images can be concatenated."""
    try:
        return _pack(value)
    except ormsgpack.MsgpackEncodeError:
        try:
            return _pack(ormsgpack.Ext(0, pickle.dumps(value)))
        except Exception:  # pickling runs the value's own code, which may raise anything
            return None


def images(values: list[Any]) -> memoryview | None:
    """The images of `values`, concatenated, in one call."""
    with suppress(KeyError):  # what `_other` gives, in half the time when all of them are messages
        values = [[_tags[type(value)], value.__dict__, value.__pydantic_extra__] for value in values]
    try:
        packed = _pack(values)
    except ormsgpack.MsgpackEncodeError:
        return None
    header = 1 if len(values) < 1 << 4 else 3 if len(values) < 1 << 16 else 5
    return memoryview(packed)[header:]
