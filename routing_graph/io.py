"""Nodes have one async body. Under `invoke` it runs without an event loop, because nothing in `Blocking` suspends."""

import asyncio
import inspect
import time
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, TypeVar

from langchain_core.runnables.config import ContextThreadPoolExecutor, run_in_executor

T = TypeVar("T")
Job = Callable[[], Coroutine[Any, Any, T]]
MAX_THREADS = 32


def drive(body: Coroutine[Any, Any, T]) -> T:
    try:
        body.send(None)
    except StopIteration as finished:
        outcome: T = finished.value
        return outcome
    raise RuntimeError("A node awaited something that only an event loop can finish.")


async def _caught(job: Job[T]) -> T | Exception:
    try:
        return await job()
    except Exception as error:
        return error


class Async:
    async def method(self, owner: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        """Calls one of a pair such as `invoke` and `ainvoke`, by its sync name."""
        return await getattr(owner, f"a{name}")(*args, **kwargs)

    async def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """Calls an application's function, whether it is sync or async."""
        direct = inspect.iscoroutinefunction(function)
        outcome = function(*args) if direct else await run_in_executor(None, function, *args)
        return await outcome if inspect.isawaitable(outcome) else outcome

    async def wrap(
        self, middleware: Any, hook: str, request: Any, inner: Callable[[Any], Coroutine[Any, Any, Any]]
    ) -> Any:
        return await self.method(middleware, hook, request, inner)

    async def gather(self, jobs: Sequence[Job[T]]) -> list[T | Exception]:
        """Runs the jobs side by side. One that fails gives its exception, and disturbs no other."""
        return [await _caught(jobs[0])] if len(jobs) == 1 else await asyncio.gather(*map(_caught, jobs))

    async def within(self, seconds: float, function: Callable[..., Any], *args: Any) -> Any:
        """Raises `TimeoutError` without waiting for a function that overruns."""
        return await asyncio.wait_for(self.call(function, *args), seconds)

    async def sleep(self, seconds: float) -> None:
        await asyncio.sleep(seconds)


class Blocking(Async):
    async def method(self, owner: Any, name: str, *args: Any, **kwargs: Any) -> Any:
        return getattr(owner, name)(*args, **kwargs)

    async def call(self, function: Callable[..., Any], *args: Any) -> Any:
        outcome = function(*args)
        if not inspect.isawaitable(outcome):
            return outcome
        with ContextThreadPoolExecutor(1) as pool:  # this thread may have a running loop, as in a notebook
            return pool.submit(asyncio.run, _awaited(outcome)).result()

    async def wrap(
        self, middleware: Any, hook: str, request: Any, inner: Callable[[Any], Coroutine[Any, Any, Any]]
    ) -> Any:
        return await self.method(middleware, hook, request, lambda passed: drive(inner(passed)))

    async def gather(self, jobs: Sequence[Job[T]]) -> list[T | Exception]:
        if len(jobs) == 1:
            return [await _caught(jobs[0])]
        with ContextThreadPoolExecutor(MAX_THREADS) as pool:
            return list(pool.map(lambda job: drive(_caught(job)), jobs))

    async def within(self, seconds: float, function: Callable[..., Any], *args: Any) -> Any:
        pool = ContextThreadPoolExecutor(1)
        try:
            return pool.submit(lambda: drive(self.call(function, *args))).result(seconds)
        finally:
            pool.shutdown(wait=False)

    async def sleep(self, seconds: float) -> None:
        time.sleep(seconds)


async def _awaited(awaitable: Awaitable[T]) -> T:
    return await awaitable


ASYNC, BLOCKING = Async(), Blocking()


async def through(
    io: Async, middleware: Sequence[Any], hook: str, request: Any, inner: Callable[[Any], Coroutine[Any, Any, Any]]
) -> Any:
    """Passes a request through each middleware's hook, the first outermost."""
    if not middleware:
        return await inner(request)
    return await io.wrap(middleware[0], hook, request, lambda passed: through(io, middleware[1:], hook, passed, inner))
