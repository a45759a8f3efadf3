"""One connection to an MCP server: the handshake, and the requests that follow."""

import contextlib
import math
from collections.abc import Callable, Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

import anyio
import mcp_types as types
from mcp import Client, MCPError
from mcp.client.subscriptions import ListenNotSupportedError, SubscriptionLost
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError, SessionNotFoundError
from pydantic import ValidationError

from handrail.agent.mcp.values import Catalog, Kind, ServerError
from handrail.agent.mcp.wire import content
from handrail.agent.mcp.wire.catalog import LIST_SECONDS, list_resources, read_catalog, tolerate
from handrail.agent.mcp.wire.transports import Channel, causes, explain
from handrail.agent.tools.base import Output, ToolError
from handrail.config.values import McpServer

CONNECT_SECONDS = 120  # npx and uvx download a server the first time
_LIST_CHANGED = (
    types.ToolListChangedNotification,
    types.PromptListChangedNotification,
    types.ResourceListChangedNotification,
)
_IDENTITY = types.Implementation(name="handrail", version=version("handrail"))


class Connection:
    def __init__(
        self,
        server: McpServer,
        root: Path,
        environment: Mapping[str, str],
        warn: Callable[[str], object],
    ) -> None:
        self.catalog = Catalog()
        self._warn = warn
        self._server = server
        self._root, self._environment = root, environment
        self._client: Client | None = None
        self._scope = anyio.CancelScope()
        self._channel: Channel | None = None
        self._fatal: Exception | None = None
        self._stale = anyio.Event()
        self._listing = anyio.Lock()

    @property
    def ending(self) -> bool:
        return bool(self._client and self._channel and self._channel.ended.is_set())

    async def serve(self, on_ready: Callable[[], object]) -> None:
        """Return after `stop`. Raise `ServerError` if the connection fails, now or later."""
        self._scope.deadline = anyio.current_time() + CONNECT_SECONDS
        with self._scope:
            raise await self._negotiate(on_ready)
        if anyio.current_time() >= self._scope.deadline:
            raise ServerError(f"it did not answer within {CONNECT_SECONDS} s")

    def stop(self) -> None:
        """Cancel the scope. Cancelling the task would cut short the library's clean-up."""
        self._scope.cancel()

    async def call(
        self, name: str, arguments: dict[str, Any], kind: Kind, seconds: float
    ) -> Output | None:
        """Send a request. Return None if the connection was lost; `serve` then raises the cause."""
        assert self._client and self._channel
        try:
            with anyio.fail_after(seconds):
                output = await _send(self._client, kind, name, arguments)
        except (TimeoutError, RequestTimeoutError):
            raise TimeoutError from None
        except Exception as error:  # noqa: BLE001 (the boundary to another program)
            if isinstance(error, MCPError) and not _ends_connection(error):
                status = self._channel.error_status
                raise ToolError(error.message + (f" (HTTP {status})" if status else "")) from None
            if isinstance(error, ValidationError | ServerError):
                failure = explain(error, self._channel)
                raise ToolError(f"{self._server.name} was called, but {failure}.") from None
            self._fatal = self._fatal or error
            self._channel.end()
            return None
        await self._relist()  # the model's next request should have the tools that this call added
        return output

    async def _negotiate(self, on_ready: Callable[[], object]) -> ServerError:
        """Try each handshake, `initialize` first: `server/discover` kills or stalls old servers."""
        transport = self._server.transport
        first, refused = await self._attempt(transport, "legacy", on_ready)
        if not refused:
            return first
        fallbacks = [(transport, "auto")]
        if transport == "http":
            fallbacks.append(("sse", "legacy"))
        for fallback in fallbacks:
            failure, _ = await self._attempt(*fallback, on_ready)
            if self._client or failure.state == "needs_login":
                return failure
        return first

    async def _attempt(
        self, transport: str, mode: str, on_ready: Callable[[], object]
    ) -> tuple[ServerError, bool]:
        """Serve one connection. Return why it ended, and whether another kind might work."""
        channel = self._channel = Channel(self._server, transport, self._root, self._environment)
        client = Client(
            channel.open(),
            mode=mode,
            client_info=_IDENTITY,
            message_handler=self._on_message,
            validate_tool_results=False,  # the call has happened, so let the model read its answer
            middleware=[tolerate],
            cache=None,
        )
        try:
            async with client, anyio.create_task_group() as tasks:
                await self._list(client)
                self._client, self._scope.deadline = client, math.inf
                on_ready()
                tasks.start_soon(self._subscribe, client)
                tasks.start_soon(self._relist_on_change)
                await channel.ended.wait()
                tasks.cancel_scope.cancel()
        except Exception as error:  # noqa: BLE001 (the boundary to another program)
            cause = causes(error)[0]
            refused = isinstance(cause, MCPError) and not _ends_connection(cause)
            unsupported = not self._client and channel.error_status in (None, 400, 404, 405)
            return explain(error, channel), refused and unsupported
        return explain(self._fatal, channel), False

    async def _relist_on_change(self) -> None:
        while True:
            await self._stale.wait()
            await self._relist()

    async def _subscribe(self, client: Client) -> None:
        """Subscribe to changes of its lists, which only older servers announce unasked."""
        with contextlib.suppress(ListenNotSupportedError, SubscriptionLost, MCPError):
            async with client.listen(
                tools_list_changed=True, prompts_list_changed=True, resources_list_changed=True
            ) as changes:
                self._stale.set()  # for any change since the lists were read
                async for _ in changes:
                    self._stale.set()

    async def _on_message(self, message: object) -> None:
        if isinstance(message, _LIST_CHANGED):
            self._stale.set()

    async def _relist(self) -> None:
        async with self._listing:
            if self._client and self._stale.is_set():
                self._stale = anyio.Event()
                # If it fails, the tools that we know are the best guess.
                with anyio.move_on_after(3 * LIST_SECONDS), contextlib.suppress(Exception):
                    await self._list(self._client)

    async def _list(self, client: Client) -> None:
        self.catalog = await read_catalog(client, self._server.name)
        for warning in self.catalog.warnings:
            self._warn(warning)


def _ends_connection(error: MCPError) -> bool:
    return isinstance(error, ConnectionClosedError | SessionNotFoundError) or bool(error.__cause__)


async def _send(client: Client, kind: Kind, name: str, arguments: dict[str, Any]) -> Output:
    if kind == "tool":
        return content.tool_output(await client.call_tool(name, arguments))
    if kind == "prompt":
        return content.prompt_output(await client.get_prompt(name, arguments))
    if uri := arguments.get("uri"):
        return content.resource_output(await client.read_resource(str(uri)))
    return await list_resources(client)
