"""Who may use the page.

The token is the first part of every path. A cookie would not do: browsers send it to every port of a host, and so to
any server that an agent has started there.
"""

from secrets import compare_digest

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from routing_graph.review.rendering import POLICY

LOOPBACK = ("127.0.0.1", "localhost")
HEADERS = {
    "Content-Security-Policy": f"{POLICY}; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class Guard:
    def __init__(self, app: ASGIApp, token: str) -> None:
        self._app, self._token = app, token.encode()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        objection = self._objection(scope)
        await (PlainTextResponse(objection, 403) if objection else self._app)(scope, receive, send_guarded)

    def _objection(self, scope: Scope) -> str | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        name, colon, port = host.partition(":")
        if name not in LOOPBACK or (colon and not port.isdecimal()):  # any port, since a tunnel may change it
            return "This page answers only as 127.0.0.1 or localhost."
        reading = scope["method"] in ("GET", "HEAD")
        if headers.get("origin", f"http://{host}" if reading else None) != f"http://{host}":
            return "This page takes requests only from its own origin."
        followed_link = reading and headers.get("sec-fetch-dest") == "document"
        if headers.get("sec-fetch-site", "none") not in ("none", "same-origin") and not followed_link:
            return "This page takes requests only from its own origin."
        if not compare_digest(scope["path"].removeprefix("/").partition("/")[0].encode(), self._token):
            return "Open the address that `routing-graph review` printed when it started. It holds the token."
        return None
