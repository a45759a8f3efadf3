"""Opening stdio, HTTP or SSE streams to an MCP server, and recording why they ended."""

import contextlib
import functools
import os
import re
import tempfile
from collections.abc import AsyncIterable, AsyncIterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import anyio
import httpx2
from anyio.abc import ObjectSendStream
from mcp.client.sse import sse_client
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from handrail.agent.mcp.values import ServerError
from handrail.agent.mcp.wire.oauth import stored_login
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
