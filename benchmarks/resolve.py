"""Time the resolver on a registry whose every chain holds every model. No call is answered from a cache."""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median, quantiles
from tempfile import TemporaryDirectory
from typing import Any

import yaml

from routing_graph.policy import Registry, load_yaml

CALLS: dict[str, dict[str, Any]] = {
    "role's chain": {},
    "must-stay class": {"task_class": "Force Push"},
    "free-eligible class": {"task_class": "exploration"},
    "named model": {"model": "model-2"},
    "every filter at once": {"provider": "p1", "effort": "high", "task_class": "implementation", "resume_active": True},
}


def document(size: int) -> dict[str, Any]:
    names = [f"model-{n}" for n in range(size)]
    models = {
        name: {
            "status": "deprecated" if n % 17 == 16 else "active",
            "providers": {
                f"p{n % 5}": {
                    "enabled": n % 13 != 12,
                    "allowance": "unlimited" if n % 7 == 6 else "metered",
                    "capabilities": ["tools"] if n % 3 == 1 else ["tools", "vision"],
                    "deterministic": n % 11 != 10,
                    "efforts": ["low"] if n % 9 == 8 else ["low", "high"],
                }
            },
        }
        for n, name in enumerate(names)
    }
    return {
        "models": models,
        "primary": names[0],
        "task_classes": {"exploration": {"chain": names}, "implementation": {"chain": names, "needs": ["vision"]}},
        "profiles": {"executor": {"chain": names, "escalate_to": names[-3:]}},
    }


def micros(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return (time.perf_counter() - start) * 1e6


def main(size: int) -> None:
    data = document(size)
    registry = Registry.model_validate(data)
    record = registry.resolve()
    calls: dict[str, Callable[[Registry], object]] = {
        name: partial(Registry.resolve, **arguments) for name, arguments in CALLS.items()
    }
    calls |= {method.__name__: partial(method, record=record) for method in (Registry.fall_back, Registry.escalate)}
    print(f"{size} models, in microseconds\n{'':24}{'median':>8}{'p99':>8}{'first call on a new registry':>32}")
    for name, call in calls.items():
        times = [micros(partial(call, registry)) for _ in range(5000)]
        first = median(micros(partial(call, Registry.model_validate(data))) for _ in range(51))
        print(f"{name:24}{median(times):8.0f}{quantiles(times, n=100)[-1]:8.0f}{first:32.0f}")
    with TemporaryDirectory() as folder:
        (file := Path(folder, "registry.yaml")).write_text(yaml.safe_dump(data))
        loading = median(micros(partial(load_yaml, Registry, file)) for _ in range(5))
    print(f"Loading and indexing it: {loading / 1e3:.0f} ms")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--models", type=int, default=200)
    main(parser.parse_args().models)
