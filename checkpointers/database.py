"""Transactions that outlast a dropped connection, from any thread or event loop."""

import asyncio
import contextvars
import os
import random
import threading
import time
import weakref
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from typing import Any, ParamSpec, TypeVar

import sqlalchemy as sa

from routing_graph.checkpointers import engines
from routing_graph.checkpointers.errors import StorageError
from routing_graph.checkpointers.reader import Reader

P = ParamSpec("P")
T = TypeVar("T")

RETRY_SECONDS = 30.0
BEGIN_READ = {"sqlite": "BEGIN", "postgresql": "BEGIN ISOLATION LEVEL REPEATABLE READ"}
BEGIN_WRITE = {"sqlite": "BEGIN IMMEDIATE", "postgresql": "BEGIN ISOLATION LEVEL READ COMMITTED"}
# Busy, locked, deadlocked, or a server that is restarting or full.
SQLITE_PASSING = {5, 6}
POSTGRES_PASSING = {None, "40001", "40P01", "53300", "57P01", "57P02", "57P03"}
MYSQL_PASSING = {1040, 1053, 1205, 1213, 1927, 2003, 2006, 2013}

_jitter = random.SystemRandom()
_forking = threading.local()
_open: "weakref.WeakSet[Database]" = weakref.WeakSet()


class Database:
    """An engine, with the locks and worker threads that every copy of a saver shares."""

    def __init__(self, target: str | sa.URL | sa.Engine) -> None:
        self._owned = isinstance(target, str | sa.URL)
        self.engine = engines.create(target) if isinstance(target, str | sa.URL) else engines.check(target)
        self.name = self.engine.name
        self.driver = self.engine.dialect.loaded_dbapi
        self.reached = False  # until then a failure to connect is a wrong URL, and not worth a wait
        self._in_memory = engines.in_memory(self.engine.url)
        self._may_keep = self._owned and not self._in_memory
        engines.prepare(self.engine)
        self._start()
        _open.add(self)

    def _start(self) -> None:
        self._workers = ThreadPoolExecutor(engines.POOL_SIZE, "SQLSaver")
        self._kept: Any = None
        self._kept_lock = threading.Lock()
        # SQLite has one writer, and would make the others poll for their turn.
        self.write_lock: AbstractContextManager[Any] = threading.Lock() if self.name == "sqlite" else nullcontext()
        self._read_lock = self.write_lock if isinstance(self.engine.pool, sa.StaticPool) else nullcontext()

    def before_fork(self, held: ExitStack) -> None:
        """A child that inherits an open SQLite file believes that it holds the parent's locks, and takes none.

        The parent would then delete the log on closing, and with it all that the child writes from then on.
        """
        if self.name == "sqlite" and not self._in_memory:
            held.enter_context(self.write_lock)
            held.enter_context(self._kept_lock)
            self._drop_kept()
            self.engine.dispose()

    def after_fork(self) -> None:
        if not self._in_memory:
            self.engine.dispose(close=False)
        self._start()

    def close(self) -> None:
        workers, self._workers = self._workers, ThreadPoolExecutor(engines.POOL_SIZE, "SQLSaver")
        workers.shutdown()
        with self._kept_lock:
            self._drop_kept()
        if self._owned:
            self.engine.dispose()

    async def offload(self, call: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run `call` off the event loop, without taking a thread that sync nodes and tools need."""
        work = partial(contextvars.copy_context().run, call, *args, **kwargs)
        return await asyncio.get_running_loop().run_in_executor(self._workers, work)

    def read(self, work: Callable[[sa.Connection], T]) -> T:
        """Run `work` on one snapshot of the database."""
        return self._transact(work, BEGIN_READ, self._read_lock)

    def write(self, work: Callable[[sa.Connection], T]) -> T:
        """Run `work` in one transaction. It must be safe to repeat, since a commit's answer can be lost."""
        return self._transact(work, BEGIN_WRITE, self.write_lock)

    def _transact(self, work: Callable[[sa.Connection], T], begin: dict[str, str], lock: Any) -> T:
        def attempt() -> T:
            with lock, self.engine.connect() as connection, self._manual(connection.connection), connection.begin():
                if not getattr(connection.connection.driver_connection, "in_transaction", False):
                    connection.exec_driver_sql(begin.get(self.name, "START TRANSACTION"))
                return work(connection)

        return self._retrying(attempt)

    def direct(self, work: Callable[[Any], T]) -> T:
        """Run `work` on a driver's connection with no transaction open, for the statements that every step runs."""
        return self._retrying(partial(self._direct, work, self.write_lock))

    def snapshot(self, work: Callable[[Reader], T]) -> T:
        """Like `read`, for the queries that every run makes."""

        def attempt(connection: Any) -> T:
            if not getattr(connection, "in_transaction", False):
                connection.cursor().execute(BEGIN_READ.get(self.name, "START TRANSACTION"))
            result = work(Reader(connection, self.engine.dialect))
            connection.commit()
            return result

        return self._retrying(partial(self._direct, attempt, self._read_lock))

    def _direct(self, work: Callable[[Any], T], lock: AbstractContextManager[Any]) -> T:
        with lock:
            if not (self._may_keep and self._kept_lock.acquire(blocking=False)):
                return self._on_pooled(work)
            try:
                return work(self._kept or self._keep())
            except BaseException:
                self._drop_kept()
                raise
            finally:
                self._kept_lock.release()

    def _keep(self) -> Any:
        """Take one connection out of the pool for good: a round through the pool costs a fifth of a write."""
        pooled = self.engine.raw_connection()
        connection: Any = pooled.driver_connection
        pooled.detach()
        if self.name == "postgresql":
            connection.autocommit = True
        self._kept = connection
        return connection

    def _drop_kept(self) -> None:
        kept, self._kept = self._kept, None
        if kept is not None:
            with suppress(self.driver.Error):
                kept.close()

    def _on_pooled(self, work: Callable[[Any], T]) -> T:
        pooled = self.engine.raw_connection()
        try:
            with self._manual(pooled):
                return work(pooled.driver_connection)
        except self.driver.Error as error:
            if self.engine.dialect.is_disconnect(error, pooled.dbapi_connection, None):
                pooled.invalidate()
            raise
        finally:
            pooled.close()

    @contextmanager
    def _manual(self, pooled: sa.PoolProxiedConnection) -> Iterator[None]:
        """Stop psycopg from sending a BEGIN of its own."""
        if self.name != "postgresql":
            yield
            return
        connection: Any = pooled.driver_connection
        before, connection.autocommit = connection.autocommit, True
        try:
            yield
        finally:
            if connection.info.transaction_status == 0:
                connection.autocommit = before
            elif pooled.is_valid:
                pooled.invalidate()

    def _retrying(self, attempt: Callable[[], T]) -> T:
        """Repeat `attempt` while its failure looks temporary."""
        deadline, pause = None, 0.002
        while True:
            try:
                return attempt()
            except (sa.exc.DBAPIError, self.driver.Error) as error:
                cause = getattr(error, "orig", error)
                deadline = deadline or time.monotonic() + RETRY_SECONDS
                if not self._passing(cause) or time.monotonic() > deadline:
                    message = self._describe(cause)
                    break
            time.sleep(_jitter.uniform(0, pause))
            pause = min(pause * 2, 1)
        raise StorageError(message)  # raised out here, so that it carries no error that quotes a password or a row

    def _passing(self, error: Any) -> bool:
        if self.name == "sqlite":
            return getattr(error, "sqlite_errorcode", 0) & 0xFF in SQLITE_PASSING
        if not self.reached or not isinstance(error, self.driver.OperationalError | self.driver.InterfaceError):
            return False
        if self.name == "postgresql":
            return error.sqlstate in POSTGRES_PASSING or error.sqlstate.startswith("08")
        return isinstance(error, self.driver.InterfaceError) or error.args[0] in MYSQL_PASSING

    def _describe(self, error: BaseException) -> str:
        url = self.engine.url
        reason = str(error).partition("\n")[0]
        for password in filter(None, (url.password, *url.normalized_query.get("password", ()))):
            reason = reason.replace(password, "***")
        return f"Database {url.set(query={}).render_as_string(hide_password=True)} failed: {reason}"


def _before_fork() -> None:
    _forking.held = ExitStack()
    for database in sorted(_open, key=id):  # locks are always taken in the same order
        database.before_fork(_forking.held)


def _after_fork() -> None:
    for database in _open:
        database.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=lambda: _forking.held.close(), after_in_child=_after_fork)
