"""Authenticate each request: the server runs commands, and any page in a browser can reach it."""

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


class AuthKeys:
    """The secrets of one server run."""

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(24)
        # A browser sends a cookie to every port of this host, so the cookie only reads. To act,
        # the page sends the token, which it keeps in storage that belongs to this port alone.
        self.cookie = secrets.token_urlsafe(24)
        # The browser is started with this, which others can read in its command line.
        self.ticket = secrets.token_urlsafe(24)
        self._ticket_expires = time.monotonic() + TICKET_SECONDS

    def redeem(self, ticket: str | None) -> bool:
        """Use up `ticket` and return whether it was valid. It expires, in case no browser opens."""
        valid = _matches(ticket, self.ticket) and time.monotonic() < self._ticket_expires
        if valid:
            self._ticket_expires = 0
        return valid


class AuthMiddleware:
    def __init__(self, app: ASGIApp, keys: AuthKeys) -> None:
        self._app = app
        self._keys = keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                if _matches(request.query_params.get("token"), self._keys.token):
                    cookie = f"{_cookie_name(request)}={self._keys.cookie}"
                    # Lax, so that a link on another site opens. That site cannot read the page.
                    headers.append("Set-Cookie", f"{cookie}; Path=/; HttpOnly; SameSite=Lax")
            await send(message)

        await (self._rejection(request) or self._app)(scope, receive, send_with_headers)

    def _rejection(self, request: Request) -> Response | None:
        host, keys = request.headers.get("host", ""), self._keys
        if not _LOOPBACK.fullmatch(host):
            return Response("This server answers only as 127.0.0.1 or localhost.", 403)
        if request.headers.get("origin") not in (None, f"http://{host}"):
            return Response("This server answers only its own pages.", 403)
        if _matches(request.headers.get("authorization"), f"Bearer {keys.token}"):
            return None
        if request.method in ("GET", "HEAD"):
            if keys.redeem(request.query_params.get("ticket")):
                return RedirectResponse(f"/?token={keys.token}", 303)
            if self._may_read(request):
                return None
        return failure(request, _NO_TOKEN, 401)

    def _may_read(self, request: Request) -> bool:
        """Check a read. A wrong token is refused everywhere, since any page would store it."""
        if "token" in request.query_params:
            return _matches(request.query_params["token"], self._keys.token)
        if request.scope["path"].startswith("/static/"):  # the 401 page needs its style sheet
            return True
        return _matches(request.cookies.get(_cookie_name(request)), self._keys.cookie)


def _cookie_name(request: Request) -> str:
    """Name the cookie by port, so that two projects' servers do not sign each other out."""
    return f"handrail-{request.scope['server'][1]}"


def _matches(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode(errors="replace"), secret.encode())
