"""Assemble the application, require its key, and serve it until a signal comes."""

import asyncio
import ctypes
import os
import resource
import secrets
import signal
import socket
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib.metadata import version

import uvicorn
from starlette.applications import Starlette
from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from handrail.agent.confinement.sandbox import Sandbox
from handrail.agent.options import ConversationOptions
from handrail.errors import HandrailError
from handrail.server import commands, conversations, files, sockets
from handrail.server.host import Host
from handrail.server.settings import MAX_BODY, Settings
from handrail.signals import on_exit_signal

KEY_VARIABLE = "HANDRAIL_SERVER_KEY"
_PUBLIC = ("/", "/alive", "/health", "/ready", "/server_info")
_REFUSALS = (HandrailError, OSError, HTTPException, ClientDisconnect)
_FILES, _THREADS = 8192, 256  # enough that no conversation waits for another's


def serve(defaults: ConversationOptions, host: str, port: int, max_runs: int) -> None:
    """Serve the workspaces under `defaults.project`."""
    given = _take_key()
    settings = Settings(defaults, given or secrets.token_urlsafe(32), max_runs)
    _require_sandbox(defaults)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, _FILES), hard))
    app = create_app(settings)
    with _listen(host, port) as listener:
        shown = f"[{host}]" if ":" in host else host
        print(f"http://{shown}:{listener.getsockname()[1]}", flush=True)
        if not given:
            print(f"{KEY_VARIABLE}={settings.key}", flush=True)
        print(f"Serving the workspaces in {settings.root}. Ctrl-C stops it.", file=sys.stderr)
        Server(app).run([listener])


def create_app(settings: Settings) -> Starlette:
    routes = [*conversations.ROUTES, *commands.ROUTES, *files.ROUTES, *sockets.ROUTES]
    app = Starlette(
        routes=[*routes, *(Route(path, _describe) for path in _PUBLIC)],
        middleware=[Middleware(_require_key, settings)],
        exception_handlers=dict.fromkeys(_REFUSALS, _refuse),
        max_body_size=MAX_BODY,
    )
    app.state.host = host = Host(settings)
    app.state.commands = commands.Commands(host)
    return app


class Server(uvicorn.Server):
    def __init__(self, app: Starlette) -> None:
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="websockets-sansio",
            ws_max_size=MAX_BODY,
            ws_per_message_deflate=False,
            log_level="warning",  # a socket's address may hold the key
            timeout_graceful_shutdown=3,
        )
        super().__init__(config)
        self._state = app.state

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        on_exit_signal(lambda: self.handle_exit(signal.SIGTERM, None))
        yield

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(_THREADS))
        await super().startup(sockets)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """End the runs first, so that their clients are told."""
        host, running = self._state.host, self._state.commands
        await asyncio.gather(host.close(), running.stop(*running.running))
        await super().shutdown(sockets)


def _require_key(app: ASGIApp, settings: Settings) -> ASGIApp:
    async def checked(scope: Scope, receive: Receive, send: Send) -> None:
        is_open = scope["type"] == "websocket" or scope["path"] in _PUBLIC  # a socket asks itself
        if is_open or settings.accepts(Headers(scope=scope).get("x-session-api-key")):
            return await app(scope, receive, send)
        refusal = JSONResponse({"detail": "X-Session-API-Key is missing or wrong."}, 401)
        await refusal(scope, receive, send)

    return checked


async def _describe(_: Request) -> Response:
    return JSONResponse({"status": "ok", "title": "Handrail", "version": version("handrail")})


async def _refuse(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"detail": error.detail}, error.status_code, error.headers)
    return JSONResponse({"detail": str(error)}, 400)


def _take_key() -> str:
    """Remove the key from the environment, and from the copy of that which /proc and ps show."""
    libc = ctypes.CDLL(None)
    libc.getenv.restype = ctypes.c_void_p
    if value := libc.getenv(KEY_VARIABLE.encode()):
        ctypes.memset(value, 0, len(ctypes.string_at(value)))
    key = os.environ.pop(KEY_VARIABLE, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise HandrailError(f"{KEY_VARIABLE} must be printable ASCII, to fit in a header.")
    return key


def _require_sandbox(options: ConversationOptions) -> None:
    """Raise if none works, since a client could then approve its own unconfined commands."""
    mode, root = options.sandbox, options.project
    sandbox = Sandbox(root, mode=mode, network=False, environment=os.environ, trusted=False)
    if sandbox.is_on and not sandbox.backend:
        raise HandrailError(sandbox.remedies)


def _listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise HandrailError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
