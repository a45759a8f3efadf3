"""Opening stdio, HTTP or SSE streams to an MCP server, and explaining why they ended."""

import contextlib
import functools
import os
import re
import shlex
import sqlite3
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from dataclasses import dataclass
from http.client import responses
from pathlib import Path
from typing import IO, Any

import anyio
import httpx2
from anyio.abc import ObjectSendStream
from mcp.client.oauth import AuthorizationRequiredError
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.exceptions import ConnectionClosedError, SessionNotFoundError
from pydantic import ValidationError

from handrail.agent.mcp.redaction import redact_server_text
from handrail.agent.mcp.values import ServerError, SessionExpiredError
from handrail.agent.mcp.wire.oauth import store_problem, stored_login
from handrail.config.values import McpServer

MAX_EVENT = 64 * 2**20  # bytes; the library's 1 MiB is less than a screenshot
_HTTP_TIMEOUT = httpx2.Timeout(30, read=None)  # a stream may idle all day; calls have their limit
_STDERR_TAIL = 8192  # bytes
_certificates = functools.cache(httpx2.create_ssl_context)  # reading them all takes a while


@dataclass
class Channel:
    """One attempt at a connection, with the evidence of failure that the library discards."""

    server: McpServer
    transport: str
    root: Path
    environment: Mapping[str, str]
    error_status: int | None = None  # the HTTP status of the latest message, if that was an error
    stderr_tail: str = ""  # from the stderr of a process that has ended

    def __post_init__(self) -> None:
        self.ended = anyio.Event()
        self._listening = anyio.CancelScope()

    @contextlib.asynccontextmanager
    async def open(self) -> AsyncIterator[Any]:
        opened = self._open_stdio() if self.transport == "stdio" else self._open_http()
        async with opened as (incoming, outgoing), anyio.create_task_group() as tasks:
            inlet, outlet = anyio.create_memory_object_stream[Any]()
            tasks.start_soon(self._relay, incoming, inlet)
            with outlet:
                yield outlet, outgoing
            self.end()

    def end(self) -> None:
        """Stop listening, which fails every request that still waits."""
        self._listening.cancel()

    async def _relay(self, incoming: AsyncIterable[Any], inlet: ObjectSendStream[Any]) -> None:
        """Forward the server's messages, and set `ended` when they stop.

        The library would tell us only by failing the next call, too late to know if it was sent.
        """
        closed = (anyio.BrokenResourceError, anyio.ClosedResourceError)
        async with inlet:
            with self._listening, contextlib.suppress(*closed):
                async for message in incoming:
                    await inlet.send(message)
        self.ended.set()

    @contextlib.asynccontextmanager
    async def _open_stdio(self) -> AsyncIterator[Any]:
        server = self.server
        variables = server.origin.plugin_variables | dict(server.env)
        if server.origin.plugin_root and (data := variables.get("PLUGIN_DATA")):
            os.makedirs(data, exist_ok=True)
        folder = self.root / os.path.expanduser(server.cwd or "")
        if not folder.is_dir():
            raise ServerError(f"its cwd, {folder}, is not a folder")
        parameters = StdioServerParameters(
            command=os.path.expanduser(server.command or ""),
            args=list(server.args),
            env={**self.environment, **variables},
            cwd=folder,
        )
        with tempfile.TemporaryFile("a+") as stderr:
            try:
                async with stdio_client(parameters, stderr) as streams:
                    yield streams
            finally:
                self.stderr_tail = _last_error_line(stderr)

    @contextlib.asynccontextmanager
    async def _open_http(self) -> AsyncIterator[Any]:
        url = self.server.url or ""
        if not re.match(r"https?://[^/]", url, re.IGNORECASE):
            raise ServerError("its URL must start with http:// or https:// and a host")
        http = await anyio.to_thread.run_sync(self._http_client)
        if self.transport == "sse":
            async with sse_client(
                url, httpx_client_factory=lambda *_, **__: http, max_sse_event_size=MAX_EVENT
            ) as streams:
                yield streams
        else:
            opened = streamable_http_client(
                url, http_client=http, max_sse_event_size=MAX_EVENT, keep_open_on_network_error=True
            )
            async with http, opened as streams:
                yield streams

    def _http_client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(
            headers={name: value.strip() for name, value in self.server.headers.items()},
            auth=stored_login(self.server),
            timeout=_HTTP_TIMEOUT,
            verify=_certificates(),
            event_hooks={"response": [self._record_status]},
        )

    async def _record_status(self, response: httpx2.Response) -> None:
        # A streamable server may refuse the GET that asks for its optional stream.
        if self.transport == "sse" or response.request.method == "POST":
            self.error_status = response.status_code if response.is_error else None
        # Over SSE the library drops a refused message, and its sender would wait in vain.
        if self.transport == "sse" and self.error_status not in (None, 401):
            self.end()


def _last_error_line(stderr: IO[str]) -> str:
    """Return the last line that names an error (a stack may follow it), or else the last line."""
    size = os.fstat(stderr.fileno()).st_size
    tail = os.pread(stderr.fileno(), _STDERR_TAIL, max(0, size - _STDERR_TAIL))
    lines = [line.strip() for line in tail.decode(errors="replace").splitlines() if line.strip()]
    errors = [line for line in lines if re.search(r"error\b.*:", line, re.IGNORECASE)]
    return (errors or lines)[-1] if lines else ""


def causes(error: BaseException | None) -> list[BaseException]:
    """Return the error, unwrapped from its groups, and then its chain of causes."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return [error, *causes(error.__cause__)] if error else []


def explain(error: BaseException | None, channel: Channel) -> ServerError:
    """Return why a connection failed. `error` is None if the server merely closed it."""
    server, chain = channel.server, causes(error)
    if refusal := next((e for e in chain if isinstance(e, AuthorizationRequiredError)), None):
        advice = _login_advice(refusal, server)
        return ServerError(redact_server_text(advice, server), "needs_login")
    if any(isinstance(each, SessionNotFoundError) for each in chain):
        return SessionExpiredError("it has forgotten the session")
    problem = redact_server_text(_problem(chain, channel), server)
    settings = [server.url, server.command, *server.args, *server.headers.values()]
    if unset := re.search(r"\$\{(\w+)[:}]", str([*settings, *server.env.values()])):
        problem += f" ({unset[1]} is not set)"
    return ServerError(problem)


def _login_advice(refusal: AuthorizationRequiredError, server: McpServer) -> str:
    command = ["handrail", "mcp", "login", server.name]
    if (challenge := refusal.challenge) and challenge.insufficient_scope:
        command += [word for scope in challenge.scopes for word in ("--scope", scope)]
    alternative = ", or check its headers" if server.headers else ""
    return f"run `{shlex.join(command)}`{alternative}"


def _problem(chain: list[BaseException], channel: Channel) -> str:
    for error in chain:
        match error:
            case ServerError():
                return str(error)
            case httpx2.LocalProtocolError():  # its message quotes the value
                return "one of its headers is not valid in HTTP"
            case httpx2.ConnectError() | httpx2.ConnectTimeout():
                return f"it cannot be reached: {str(error) or 'timed out'}"
            case OSError(strerror=str(reason)) if channel.transport == "stdio":
                return f"{channel.server.command} cannot be started: {reason.lower()}"
            case sqlite3.Error():
                return store_problem(error)
            case ValidationError():
                first = error.errors()[0]
                return f"its answer is not MCP: {'.'.join(map(str, first['loc']))}: {first['msg']}"
    if status := channel.error_status:
        return f"it answered HTTP {status} {responses.get(status, '')}".strip()
    if chain and not isinstance(chain[0], ConnectionClosedError):
        return str(chain[0]) or type(chain[0]).__name__
    if channel.transport != "stdio":
        return "it closed the connection"
    return f"it exited: {channel.stderr_tail}" if channel.stderr_tail else "it exited"
