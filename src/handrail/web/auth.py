"""Who may talk to the server. It runs commands, and every page in the browser can reach it."""

import re
import secrets
import time

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from handrail.web.pages import failure

TICKET_SECONDS = 120
_LOOPBACK = re.compile(r"(127\.0\.0\.1|localhost)(:\d+)?")  # any port: a tunnel may change it
_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_NO_TOKEN = "Open the address that `handrail web` printed. It ends in a token, new at each start."


class Keys:
    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(24)
        # A browser sends a cookie to every port of this host, so the cookie only reads. To act,
        # the page sends the token, which it keeps in storage that belongs to this port alone.
        self.cookie = secrets.token_urlsafe(24)
        # The browser is started with this, which others can read in its command line.
        self.ticket = secrets.token_urlsafe(24)
        self._ticket_expires = time.monotonic() + TICKET_SECONDS

    def redeem(self, ticket: str | None) -> bool:
        """It is good once, and not for long: a browser may never have opened."""
        valid = _same(ticket, self.ticket) and time.monotonic() < self._ticket_expires
        if valid:
            self._ticket_expires = 0
        return valid


class Gate:
    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self._app = app
        self._keys = keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if _same(request.query_params.get("token"), self._keys.token):
                    cookie = f"{_cookie_name(request)}={self._keys.cookie}"
                    headers.append("Set-Cookie", f"{cookie}; Path=/; HttpOnly; SameSite=Strict")
            await send(message)

        await (self._turned_away(request) or self._app)(scope, receive, send_guarded)

    def _turned_away(self, request: Request) -> Response | None:
        host, keys = request.headers.get("host", ""), self._keys
        if not _LOOPBACK.fullmatch(host):
            return Response("This server answers only as 127.0.0.1 or localhost.", 403)
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return Response("This server answers only its own pages.", 403)
        if _same(request.headers.get("authorization"), f"Bearer {keys.token}"):
            return None
        if request.method in ("GET", "HEAD"):
            if keys.redeem(request.query_params.get("ticket")):
                return RedirectResponse(f"/?token={keys.token}", 303)
            if self._may_read(request):
                return None
        return failure(request, _NO_TOKEN, 401)

    def _may_read(self, request: Request) -> bool:
        """Any page stores the token in its address, so a wrong one is refused wherever it leads."""
        if "token" in request.query_params:
            return _same(request.query_params["token"], self._keys.token)
        if request.scope["path"].startswith("/static/"):  # the refusal needs its style sheet
            return True
        return _same(request.cookies.get(_cookie_name(request)), self._keys.cookie)


def _cookie_name(request: Request) -> str:
    """One for each port, so that the servers of two projects do not sign each other out."""
    return f"handrail-{request.scope['server'][1]}"


def _same(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode(errors="replace"), secret.encode())
