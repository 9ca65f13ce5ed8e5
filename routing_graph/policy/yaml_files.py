"""Reads layered YAML files into any pydantic model. A mistake is reported with its file, key and choices."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from os import PathLike
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator
from pydantic_core import ErrorDetails

from routing_graph.policy.errors import unknown

MAX_BYTES = 1_000_000
MAX_VALUES = 200_000
_FALSE_SPACE = re.compile(r"^[ -]*+(?:[\w.-]++:)?[\u00a0\u3000]", re.MULTILINE)  # as copied from a web page

M = TypeVar("M", bound=BaseModel)
Key = tuple[str | int, ...]


class ConfigError(ValueError):
    """A file that cannot be used. The message is one line."""


class Section(BaseModel):
    """A base for models that people write by hand: frozen, with no unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    @model_validator(mode="before")
    @classmethod
    def _blank_is_default(cls, data: Any) -> Any:
        """YAML reads a key whose lines are all commented out as null."""
        if isinstance(data, dict):
            return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}
        return {} if data is None else data


@dataclass(frozen=True)
class Nested:
    """A file whose whole content is the value of one key of the model."""

    path: str | PathLike[str]
    under: str


def load_yaml(model: type[M], *files: str | PathLike[str] | Nested) -> M:
    """Later files overlay earlier ones: mappings merge key by key, and any other value is replaced."""
    layers = [(file, {file.under: _read(file.path)} if isinstance(file, Nested) else _read(file)) for file in files]
    try:
        return model.model_validate(reduce(_overlay, (data for _, data in layers), {}))
    except ValidationError as error:
        first = error.errors()[0]
        # The mistake is in the last file that spells out the most of its key.
        file, _ = max(reversed(layers), key=lambda layer: _depth(layer[1], first["loc"]), default=("(no file)", {}))
        path, key = (file.path, first["loc"][1:]) if isinstance(file, Nested) else (file, first["loc"])
        more = f" ({error.error_count() - 1} more after this one.)" if error.error_count() > 1 else ""
        raise ConfigError(f"{path}: {_dotted(key)}: {_explain(model, first)}{more}") from None


def _read(path: str | PathLike[str]) -> dict[str, Any]:
    try:
        with Path(path).open("rb") as file:
            raw = file.read(MAX_BYTES + 1)
        data = _parse(raw)
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}. Check the path and its permissions.") from None
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a password.
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        fix = "Indent with spaces, not tabs." if "'\\t'" in str(error.problem) else "Check its indentation and quotes."
        raise ConfigError(f"{path}: line {line}: Not valid YAML: {error.problem}. {fix}") from None
    except yaml.YAMLError:
        raise ConfigError(f"{path}: Not UTF-8 text, or it holds control characters. Save it as UTF-8.") from None
    except RecursionError:
        raise ConfigError(f"{path}: Nested too deeply. Check its brackets.") from None
    except ValueError as error:
        raise ConfigError(f"{path}: {error}") from None
    if not isinstance(data, dict | None):
        raise ConfigError(f"{path}: Expected 'key: value' lines at the top level.")
    return data or {}


def _parse(raw: bytes) -> Any:
    if len(raw) > MAX_BYTES:
        raise ValueError(f"Larger than the limit of {MAX_BYTES:,} bytes. Check that it is the right file.")
    loader = yaml.SafeLoader(raw)
    if odd := _FALSE_SPACE.search(text := str(loader.buffer)):
        line = text.count("\n", 0, odd.start()) + 1
        raise ValueError(f"line {line}: Holds a no-break or wide space, which YAML reads as text. Type a plain space.")
    if (root := loader.get_single_node()) is None:
        return None
    for count, (key, node) in enumerate(_walk(root, ())):
        if count > MAX_VALUES:
            raise ValueError(f"Expands to more than {MAX_VALUES:,} values. Use fewer aliases.")
        if isinstance(node, yaml.MappingNode):
            _settle_keys(node, key)
    return loader.construct_document(root)


def _walk(node: yaml.Node, key: Key) -> Iterator[tuple[Key, yaml.Node]]:
    yield key, node
    if isinstance(node, yaml.MappingNode):
        for name, child in node.value:
            yield from _walk(child, (*key, name.value))
    elif isinstance(node, yaml.SequenceNode):
        for index, child in enumerate(node.value):
            yield from _walk(child, (*key, index))


def _settle_keys(mapping: yaml.MappingNode, key: Key) -> None:
    """Refuses repeats, of which PyYAML would keep the last, and keeps keys such as `on` and `3.10` as text."""
    lines: dict[str, int] = {}
    for name, _ in mapping.value:
        line = name.start_mark.line + 1
        if not isinstance(name, yaml.ScalarNode):
            raise ValueError(f"line {line}: A key must be plain text. Put it in quotes.")
        if name.value in lines:
            where = _dotted((*key, name.value))
            raise ValueError(f"{where}: Given twice, on lines {lines[name.value]} and {line}. Keep one.")
        lines[name.value] = line
        if name.value != "<<":
            name.tag = "tag:yaml.org,2002:str"


def _overlay(base: Any, top: Any) -> Any:
    if isinstance(base, dict) and isinstance(top, dict):
        return base | {key: _overlay(base.get(key), value) for key, value in top.items()}
    return base if top is None else top


def _depth(data: Any, key: Key) -> int:
    try:
        return 1 + _depth(data[key[0]], key[1:])
    except (LookupError, TypeError):
        return 0


def _dotted(key: Key) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in key if part != "[key]")
    return repr("".join(parts).removeprefix("."))[1:-1] or "top level"


def _explain(model: type[BaseModel], error: ErrorDetails) -> str:
    """Leaves out the value, which may be a secret in the wrong place."""
    match error["type"]:
        case "extra_forbidden" if choices := _keys_at(model, error["loc"][:-1]):
            return unknown("key", error["loc"][-1], choices)
        case "missing":
            return "This key is required. Add it."
        case "tuple_type" | "list_type" | "set_type" | "frozen_set_type" | "sequence_str" | "is_instance_of":
            return "Expected a list, such as [a, b]."
        case "dict_type" | "model_type":
            return "Expected indented 'key: value' lines."
        case "string_type":
            return "Expected text. Put it in quotes, and leave no space after the colon of provider:model."
    return error["msg"].removeprefix("Value error, ").removesuffix(".") + "."


def _keys_at(annotation: Any, key: Key) -> list[str]:
    origin, arguments = get_origin(annotation), get_args(annotation)
    if origin is Annotated:
        return _keys_at(arguments[0], key)
    if origin in (Union, UnionType):
        # Pydantic puts the member's name in the key, unless the union is only with None.
        rest = key if len(set(arguments) - {type(None)}) == 1 else key[1:]
        return [name for member in arguments for name in _keys_at(member, rest)]
    if isinstance(origin, type) and issubclass(origin, Mapping | Sequence):
        return _keys_at(arguments[1 if issubclass(origin, Mapping) else 0], key[1:]) if key else []
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
        return _keys_at(fields.get(str(key[0])), key[1:]) if key else list(fields)
    return []
