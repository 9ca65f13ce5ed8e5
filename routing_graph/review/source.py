"""Where the page finds threads, and the graph that can resume one."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from typing import Any, get_args

from langgraph.pregel import Pregel

from routing_graph.checkpointers import SQLSaver
from routing_graph.effects import Effects
from routing_graph.journal import Role
from routing_graph.nodes.shell import Shell

Graph = Pregel[Any, Any, Any, Any]
ROLES: tuple[str, ...] = get_args(Role)


class Refused(Exception):
    """The message is for the reviewer as it stands."""


@dataclass(frozen=True)
class Source:
    """`begin(thread_id, input)` gives the graph and the input to run it with. Only a run calls it or `context_for`."""

    saver: SQLSaver
    begin: Callable[[str, Any], AbstractContextManager[tuple[Graph, Any]]]
    context_for: Callable[[str], Any] | None = None
    profiles: tuple[str, ...] = ROLES  # those that can be held
    effects: Mapping[str, Effects] = field(default_factory=dict)  # by tool, to find a file that a call would replace

    @classmethod
    def of(cls, graph: Graph, context_for: Callable[[str], Any] | None = None) -> "Source":
        if not isinstance(graph.checkpointer, SQLSaver):
            raise ValueError(
                "The review page finds threads through SQLSaver, but this graph's checkpointer is "
                f'{type(graph.checkpointer).__name__}. Build it with checkpointer=SQLSaver("sqlite:///runs.db").'
            )
        profiles = tuple(role for role in ROLES if role in graph.nodes)
        human = graph.nodes["human"].bound if "human" in graph.nodes else None
        effects = human.setup.rules.effects if isinstance(human, Shell) else {}
        return cls(graph.checkpointer, lambda _, given: nullcontext((graph, given)), context_for, profiles, effects)


def load_source(spec: str, default_saver: Callable[[], SQLSaver]) -> Source:
    """Takes `app.py:graph` or `package.module:graph`, which names a graph, a `Source` or a function that makes one."""
    location, _, name = spec.rpartition(":")
    if not location or not name.isidentifier():
        raise ValueError(f"Name the graph as FILE:VARIABLE, such as app.py:graph, not {spec!r}.")
    module = _import(location)
    if not hasattr(module, name):
        graphs = [key for key, value in vars(module).items() if isinstance(value, Pregel)]
        raise ValueError(f"{location} has no {name}. Its graphs: {', '.join(graphs) or 'none'}.")
    found = getattr(module, name)
    if inspect.isfunction(found) and not inspect.iscoroutinefunction(found):
        found = found({"configurable": {}}) if inspect.signature(found).parameters else found()
    if isinstance(found, Source):
        return found
    if not isinstance(found, Pregel):
        raise ValueError(f"{spec} is a {type(found).__name__}. Name a compiled graph, or a plain function for one.")
    if found.checkpointer is None:
        saver = default_saver()
        found = found.copy({"checkpointer": saver, "store": found.store or saver.store})
    return Source.of(found)


def _import(location: str) -> ModuleType:
    sys.path.insert(0, str(Path.cwd()))  # a console script starts without it
    if not location.endswith(".py"):
        try:
            return importlib.import_module(location)
        except ModuleNotFoundError as error:
            raise ValueError(f"{location} cannot be imported: {error}.") from None
    file = Path(location).expanduser().resolve()
    if not file.is_file():
        raise ValueError(f"There is no file {location}.")
    sys.path.insert(0, str(file.parent))
    # Under its own name, since stored state refers to the application's classes by module.
    name = "_reviewed_app" if file.stem in sys.modules else file.stem
    found = importlib.util.spec_from_file_location(name, file)
    assert found and found.loader
    module = sys.modules[name] = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return module
