"""Assemble the web application from the pages' routes, and serve it on loopback."""

import errno
import signal
import socket
import sys
import threading
import webbrowser
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import uvicorn
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from handrail.agent.manager import ConversationManager
from handrail.errors import HandrailError
from handrail.signals import on_exit_signal
from handrail.web import (
    activity,
    configuration,
    log_view,
    mcp_servers,
    overview,
    repairs,
    trust_form,
)
from handrail.web.auth import AuthKeys, AuthMiddleware
from handrail.web.chat import actions, completion, launch, model_form
from handrail.web.chat import routes as chat
from handrail.web.pages import failure
from handrail.web.scanner import Scanner
from handrail.web.site import Site, get_site

DEFAULT_PORT = 8473


def serve(site: Site, port: int | None, *, open_browser: bool) -> None:
    """Serve `site`. Without a `port`, use the default one if it is free, or else any."""
    keys, manager, scanner = AuthKeys(), ConversationManager(), Scanner()
    config = uvicorn.Config(
        AuthMiddleware(create_app(site, manager, scanner), keys),
        lifespan="off",
        ws="none",
        log_level="warning",
        proxy_headers=False,
        timeout_graceful_shutdown=3,
    )
    with _listen(port) as listener, closing(scanner):
        address = f"http://127.0.0.1:{listener.getsockname()[1]}/"
        print(f"{address}?token={keys.token}", flush=True)
        print("Whoever has this address can act as you. Ctrl-C stops the server.", file=sys.stderr)
        if open_browser:
            url = f"{address}?ticket={keys.ticket}"
            threading.Thread(target=webbrowser.open, args=[url], daemon=True).start()
        _Server(config, manager).run([listener])


def create_app(site: Site, manager: ConversationManager, scanner: Scanner) -> Starlette:
    routes: list[BaseRoute] = [Route("/", _home), *configuration.ROUTES]
    routes += [*activity.ROUTES, *overview.ROUTES, *log_view.ROUTES]
    routes.append(Mount("/static", StaticFiles(directory=Path(__file__).with_name("static"))))
    if not site.read_only:
        routes += [*chat.ROUTES, *actions.ROUTES, *completion.ROUTES, *launch.ROUTES]
        routes += [*model_form.ROUTES, *trust_form.ROUTES, *mcp_servers.ROUTES, *repairs.ROUTES]
    errors = (HandrailError, OSError, HTTPException, 500)
    app = Starlette(routes=routes, exception_handlers=dict.fromkeys(errors, _handle_error))
    app.state.site, app.state.manager, app.state.scanner = site, manager, scanner
    app.state.launches = {}
    return app


async def _home(request: Request) -> Response:
    first = "/activity" if get_site(request).read_only else "/chat"
    return RedirectResponse(request.url.replace(path=first), 303)


async def _handle_error(request: Request, error: Exception) -> Response:
    if isinstance(error, HandrailError | OSError):
        return failure(request, str(error), 400)
    if not isinstance(error, HTTPException):
        return failure(request, "This is a fault in Handrail. Its terminal has the details.", 500)
    if error.status_code == 404:
        why = " This server was started with --read-only." if get_site(request).read_only else ""
        return failure(request, f"There is nothing at {request.url.path}.{why}", 404)
    return failure(request, error.detail, error.status_code)


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, manager: ConversationManager) -> None:
        super().__init__(config)
        self._manager = manager

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Unlike uvicorn's own, also stop when the terminal closes, and exit without an error."""
        on_exit_signal(lambda: self.handle_exit(signal.SIGINT, None))
        yield

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await self._manager.close_all()  # first, since that ends the long-polling requests
        await super().shutdown(sockets)


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", DEFAULT_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        cause = "is in use" if error.errno == errno.EADDRINUSE else "is not open to you"
        raise HandrailError(f"Port {port} {cause}. Choose another with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
