"""One MCP server for the length of a conversation, reconnected whenever it is lost."""

import asyncio
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from handrail.agent.importing import load_in_background
from handrail.agent.mcp import values
from handrail.agent.mcp.values import ServerError, ServerStatus, SessionExpiredError
from handrail.agent.tools.base import Output, ToolError
from handrail.config.values import McpServer
from handrail.hooks.trust import ScriptWatch

if TYPE_CHECKING:
    from handrail.agent.mcp.wire.connection import Connection


@dataclass(eq=False, repr=False)
class ManagedServer:
    """A server and its state. A lost one keeps its tools, and the next call reconnects."""

    server: McpServer
    root: Path
    environment: Mapping[str, str]
    notify: Callable[[str], object]
    scripts: ScriptWatch

    def __post_init__(self) -> None:
        self.state: values.State = "connecting"
        self.settled = asyncio.Event()  # clear while connecting
        self._failure: ServerError | None = None
        self._last_notice = ""
        self._task: asyncio.Task[None] | None = None
        self._connection: Connection | None = None
        self._last_ready: Connection | None = None  # the latest that listed its tools
        self._warned: set[str] = set()
        self._closed = False

    @property
    def catalog(self) -> values.Catalog:
        return self._last_ready.catalog if self._last_ready else values.Catalog()

    @property
    def tools(self) -> Sequence[values.ListedTool]:
        catalog = self.catalog
        reader = {values.READ_RESOURCE.name: values.READ_RESOURCE} if catalog.has_resources else {}
        return list((reader | catalog.tools).values())

    @property
    def status(self) -> ServerStatus:
        server, catalog = self.server, self.catalog
        return ServerStatus(
            server.name,
            server.transport,
            self.state,
            tools=tuple(catalog.tools),
            problem=str(self._failure or ""),
            prompts=tuple(catalog.prompts),
            warnings=tuple(catalog.warnings),
        )

    def connect(self) -> None:
        """Start connecting, unless that is under way or done."""
        if not self._closed and (self._task is None or self._task.done()):
            self.state, self._failure = "connecting", None
            self.settled.clear()
            self._task = asyncio.create_task(self._serve())

    async def call(self, name: str, arguments: dict[str, Any], kind: values.Kind) -> Output:
        try:
            return await self._call(name, arguments, kind)
        except SessionExpiredError:  # the server did not act, so a retry is safe
            return await self._call(name, arguments, kind)

    def report(self, message: str) -> None:
        """Notify the user, but not of the same thing twice in a row."""
        if message != self._last_notice:
            self._last_notice = message
            self.notify(f"The MCP server {self.server.name} {message.rstrip('.')}.")

    async def close(self) -> None:
        self._closed = True
        if self._task:
            if self._connection:
                self._connection.stop()
            else:
                self._task.cancel()
            await asyncio.wait([self._task])

    async def _call(self, name: str, arguments: dict[str, Any], kind: values.Kind) -> Output:
        if self._task and self._connection and self._connection.ending:
            await asyncio.wait([self._task])
        self.connect()
        await self.settled.wait()
        server, task = f"The MCP server {self.server.name}", self._task
        if not (self.state == "ready" and self._connection and task):
            raise ToolError(f"{server} is not available, so nothing was done: {self._failure}.")
        seconds = max(1, min(self.server.timeout or values.DEFAULT_TIMEOUT, values.MAX_TIMEOUT))
        caveat = "The call may or may not have taken effect."
        try:
            if output := await self._connection.call(name, arguments, kind, seconds):
                return output
        except TimeoutError:
            self.report(f"did not answer a call of {name} within {seconds:g} s")
            raise ToolError(f"{server} did not answer within {seconds:g} s. {caveat}") from None
        await asyncio.wait([task])
        if isinstance(self._failure, SessionExpiredError):
            raise self._failure
        if self._failure and self._failure.state == "needs_login":
            raise ToolError(f"{server} refused, so nothing was done: {self._failure}.")
        raise ToolError(f"{server} was lost during the call: {self._failure}. {caveat}")

    async def _serve(self) -> None:
        connection_class = await load_library()
        try:
            if objection := self.scripts.objection(self.server.origin, self.server.command_line):
                raise ServerError(objection)
            self._connection = connection_class(
                self.server, self.root, self.environment, self._warn
            )
            await self._connection.serve(self._on_ready)
        except ServerError as failure:
            message = "was lost" if self.state == "ready" else "is not available"
            self.state, self._failure = failure.state, failure
            if not (self._closed or isinstance(failure, SessionExpiredError)):
                self.report(f"{message}: {failure}")
        finally:
            self.settled.set()

    def _warn(self, warning: str) -> None:
        if warning not in self._warned:
            self._warned.add(warning)
            self.notify(f"Of the MCP server {self.server.name}, {warning}.")

    def _on_ready(self) -> None:
        self.state, self._last_ready = "ready", self._connection
        self.settled.set()
        if self._last_notice:
            self.report("is connected")


async def load_library() -> type["Connection"]:
    return await load_in_background(_connection_class)


def _connection_class() -> type["Connection"]:
    from handrail.agent.mcp.wire.connection import Connection

    return Connection
