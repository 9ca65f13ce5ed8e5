"""Reads tasks.jsonl."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field, ValidationError

from routing_graph.config import ShellCommand, Text
from routing_graph.policy import ConfigError, Section
from routing_graph.policy.errors import unknown

MAX_BYTES = 20_000_000
_VALUE = re.compile(r"\S")


class Task(Section):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: Text
    task: Text
    check: ShellCommand
    workspace: Path = Path()
    protected: list[Text] = Field(default_factory=list)  # globs of files that are put back before the last check


def load_tasks(path: Path) -> list[Task]:
    """Each workspace is resolved from the file's folder. Raises `ConfigError` on a mistake."""
    tasks: dict[str, Task] = {}
    for line, data in _values(path):
        try:
            task = _task(data, str(len(tasks) + 1), path.parent)
            if tasks.setdefault(task.id, task) is not task:
                raise ValueError(f"The id {task.id!r} is used twice. Change one.")
        except ValueError as error:
            raise ConfigError(f"{path}: line {line}: {error}") from None
    if not tasks:
        raise ConfigError(f'{path}: No tasks. Write one on each line: {{"task": "Fix it", "check": "pytest -q"}}')
    return list(tasks.values())


def _values(path: Path) -> Iterator[tuple[int, Any]]:
    """An editor may have spread an object over several lines."""
    with path.open("rb") as file:
        raw = file.read(MAX_BYTES + 1)
    if len(raw) > MAX_BYTES:
        raise ConfigError(f"{path}: Larger than the limit of {MAX_BYTES:,} bytes. Split it.")
    decoder, end, counted, line = json.JSONDecoder(object_pairs_hook=_without_repeats), 0, 0, 1
    try:
        text = re.sub(r"\r\n?", "\n", raw.decode(json.detect_encoding(raw)))
        while found := _VALUE.search(text, end):
            line, counted = line + text.count("\n", counted, found.start()), found.start()
            data, end = decoder.raw_decode(text, found.start())
            yield from ((line, each) for each in (data if isinstance(data, list) else [data]))
    except UnicodeDecodeError:
        raise ConfigError(f"{path}: Not UTF-8 text. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        fix = "Use straight double quotes, double each backslash, and leave out comments and trailing commas."
        raise ConfigError(f"{path}: line {error.lineno}: Not valid JSON: {error.msg}. {fix}") from None
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{path}: line {line}: {error}") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(data := dict(pairs)) < len(pairs):
        raise ValueError("A key is given twice. Keep one.")
    return data


def _task(data: Any, number: str, folder: Path) -> Task:
    if not isinstance(data, dict):
        raise ValueError('Expected an object, such as {"task": "Fix it", "check": "pytest -q"}.')
    for key in data.keys() - Task.model_fields.keys():
        raise ValueError(unknown("key", key, Task.model_fields))
    try:
        task = Task.model_validate({"id": number} | data)
    except ValidationError as error:
        fault = error.errors()[0]
        raise ValueError(
            f"{'.'.join(map(str, fault['loc']))}: {fault['msg'].removeprefix('Value error, ').removesuffix('.')}."
        ) from None
    workspace = (folder / task.workspace.expanduser()).resolve()
    if not workspace.is_dir():
        raise ValueError(f"The workspace {workspace} is not a folder. Give its path from this file, with / in it.")
    for pattern in task.protected:
        if Path(pattern).is_absolute() or ".." in Path(pattern).parts or not any(workspace.glob(pattern)):
            raise ValueError(f"protected: {pattern!r} matches nothing inside {workspace}. Correct it.")
    return task.model_copy(update={"workspace": workspace})
