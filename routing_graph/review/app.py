"""The pages, and what their forms do."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any
from urllib.parse import parse_qsl

from langgraph.types import Command
from sqlalchemy.exc import OperationalError
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp

from routing_graph import queries, stored
from routing_graph.checkpointers import StorageError
from routing_graph.history import lineage
from routing_graph.journal import JournalError
from routing_graph.pauses import BadAnswer
from routing_graph.review import charts
from routing_graph.review.asking import Asked, Form
from routing_graph.review.guard import Guard
from routing_graph.review.rendering import render
from routing_graph.review.runs import LATE, Runs
from routing_graph.review.source import Refused, Source
from routing_graph.review.thread import read_thread

PAGE = 20
MAX_FORM_BYTES = 32 * 2**20
STATUSES = ("", "interrupted", "unfinished", "error", "idle")
PERIODS = {"7": "7 days", "30": "30 days", "90": "90 days", "all": "All time"}
_ERRORS = {
    BadAnswer: 400,
    stored.NoSuchThread: 404,
    Refused: 409,
    JournalError: 500,
    StorageError: 503,
    OperationalError: 503,
}


def create_app(source: Source, runs: Runs, token: str) -> ASGIApp:
    site = Site(source, runs)
    routes = [
        Route("/", site.inbox),
        Route("/threads", site.threads),
        Route("/thread", site.thread),
        Route("/cost", site.cost),
        Route("/version", site.version),
        Route("/answer", partial(site.post, site.answer), methods=["POST"]),
        Route("/steer", partial(site.post, site.steer), methods=["POST"]),
    ]
    handlers: dict[Any, Any] = {kind: partial(_error, status) for kind, status in _ERRORS.items()}
    handlers[HTTPException] = lambda request, error: _error(error.status_code, request, error.detail)
    return Guard(Starlette(routes=[Mount(f"/{token}", routes=routes)], exception_handlers=handlers), token)


class Site:
    def __init__(self, source: Source, runs: Runs) -> None:
        self._source, self._saver, self._runs = source, source.saver, runs

    def inbox(self, request: Request) -> Response:
        page, waiting = _page_number(request), stored.waiting(self._saver)
        pending = self._saver.pending_interrupts(limit=PAGE, offset=page * PAGE)
        asked = [Asked.of(each) for each in pending if not self._runs.is_running(each.thread_id)]
        return _page(
            "inbox",
            asked=asked,
            effects=self._source.effects,
            titles={each.thread_id: stored.title(self._saver, each.thread_id) for each in asked},
            count=waiting[0],
            version=str(waiting),
            page=page,
            more=waiting[0] > (page + 1) * PAGE,
        )

    def threads(self, request: Request) -> Response:
        page = _page_number(request)
        status: Any = _choice(request, "status", STATUSES, "")
        found = self._saver.list_threads(status=status or None, limit=PAGE + 1, offset=page * PAGE)
        return _page(
            "threads",
            threads=found[:PAGE],
            titles={each.thread_id: stored.title(self._saver, each.thread_id) for each in found[:PAGE]},
            statuses=STATUSES,
            status=status,
            page=page,
            more=len(found) > PAGE,
        )

    def thread(self, request: Request) -> Response:
        thread_id = request.query_params.get("id", "")
        running = self._runs.is_running(thread_id)  # first, so that the page is never newer in this than in the rest
        thread = read_thread(self._saver, thread_id)
        return _page(
            "thread",
            thread=thread,
            whole=bool(request.query_params.get("whole")),
            status="running" if running else thread.position.status,
            version=_version(running, thread.position),
            failure=self._runs.failure(thread_id, thread.position.checkpoint_id),
            profiles=self._source.profiles,
            effects=self._source.effects,
        )

    def cost(self, request: Request) -> Response:
        period, engine = _choice(request, "days", tuple(PERIODS), "30"), self._saver.engine
        since = None if period == "all" else datetime.now(UTC).date() - timedelta(int(period) - 1)
        costs = queries.costs(engine, since=since)
        findings = queries.findings(engine, kinds=queries.EXCEPTIONS, since=since, limit=51)
        return _page(
            "cost",
            costs=costs,
            chart=charts.by_day(costs.by_day_and_profile),
            findings=findings[:50],
            more=len(findings) > 50,
            periods=PERIODS,
            period=period,
        )

    def version(self, request: Request) -> Response:
        """Changes whenever the inbox does, or the thread if one is named."""
        if (thread_id := request.query_params.get("id")) is None:
            return PlainTextResponse(str(stored.waiting(self._saver)))
        return PlainTextResponse(_version(self._runs.is_running(thread_id), stored.position(self._saver, thread_id)))

    async def post(self, make_input: Callable[[str, Form], Any], request: Request) -> Response:
        thread_id, form = request.query_params.get("id", ""), await _form(request)
        await run_in_threadpool(self._runs.start, thread_id, partial(make_input, thread_id, form))
        return Response(status_code=202)

    def answer(self, thread_id: str, form: Form) -> Command[Any]:
        stored.position(self._saver, thread_id)
        for asked in map(Asked.of, self._saver.pending_interrupts(thread_id)):
            if asked.seal == form.get("seal"):
                return Command(resume={asked.id: {"hold": form["hold"]} if "hold" in form else asked.answer(form)})
        raise Refused(LATE)

    def steer(self, thread_id: str, form: Form) -> dict[str, Any] | None:
        position = stored.position(self._saver, thread_id)
        if position.checkpoint_id != form.get("checkpoint"):
            raise Refused("The thread has moved on since this page was loaded. Nothing was run.")
        stopped = position.status in ("error", "unfinished")
        if stopped and "continue" in form:
            return None
        if position.status != "unfinished" and "hold" in form:
            return {"hold": form["hold"]}
        if not stopped and "mark" in form:  # any input would also set a stopped run going
            units = lineage({"journal": stored.journal(self._saver, thread_id, position.checkpoint_id)}).units
            if not any(unit.id == form["mark"] and unit.outcome == "accepted" for unit in units):
                raise Refused("Only an accepted unit can be marked.")
            return {"mark": {form["mark"]: "human-approved"}}
        raise Refused(f"That cannot be done while the thread is {position.status}.")


def _version(running: bool, position: stored.Position) -> str:
    return f"{running} {position.status} {position.checkpoint_id}"


def _page(template: str, **values: Any) -> Response:
    return HTMLResponse(render(template, live=True, **values))


def _error(status: int, request: Request, error: object) -> Response:
    if request.method == "POST":
        return PlainTextResponse(str(error).encode(errors="replace"), status)
    return HTMLResponse(render("error", live=True, message=str(error)), status)


def _choice(request: Request, name: str, choices: tuple[str, ...], default: str) -> str:
    if (given := request.query_params.get(name, default)) not in choices:
        raise HTTPException(400, f"{name} must be one of: {', '.join(filter(None, choices))}.")
    return given


def _page_number(request: Request) -> int:
    given = request.query_params.get("page", "0")
    if not (given.isdecimal() and len(given) < 9):
        raise HTTPException(400, "page must be a whole number, of at most 8 digits.")
    return int(given)


async def _form(request: Request) -> Form:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > MAX_FORM_BYTES:
            raise HTTPException(413, f"An answer may take at most {MAX_FORM_BYTES // 2**20} MiB.")
    return dict(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
