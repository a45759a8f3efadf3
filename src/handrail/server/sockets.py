"""The socket of a conversation's events. Each client has a queue, so none waits for another."""

import asyncio
import json
from contextlib import suppress

from starlette.exceptions import HTTPException
from starlette.routing import WebSocketRoute
from starlette.websockets import WebSocket, WebSocketDisconnect

from handrail.errors import HandrailError
from handrail.server.bodies import Json, Message
from handrail.server.conversations import get_host, parse_time
from handrail.server.hosted import HostedConversation, state_update
from handrail.server.transcript import error, unsaved

MAX_BACKLOG = 10_000  # events; a client that is further behind is cut off, and can catch up
_MAX_DELTAS = 1000  # past this backlog, pieces of a reply are left out: the whole follows
_SECONDS_FOR_KEY = 10
_BAD_KEY, _UNKNOWN, _TRY_AGAIN = 4001, 4004, 1013


class _Feed:
    """The events that one client has yet to be sent."""

    def __init__(self) -> None:
        self._queue: asyncio.Queue[Json | int] = asyncio.Queue()  # a number closes the socket

    def add(self, item: Json | None) -> None:
        backlog = self._queue.qsize()
        if item is None or backlog == MAX_BACKLOG:
            self._queue.put_nowait(_TRY_AGAIN if item else _UNKNOWN)
        elif backlog < (_MAX_DELTAS if item["kind"] == "StreamingDeltaEvent" else MAX_BACKLOG):
            self._queue.put_nowait(item)

    async def send(self, socket: WebSocket, first: list[Json]) -> None:
        with suppress(WebSocketDisconnect, RuntimeError):  # the latter if the client has closed it
            for each in first:
                await socket.send_text(json.dumps(each))
            while not isinstance(item := await self._queue.get(), int):
                await socket.send_text(json.dumps(item))
            await socket.close(item)


async def _events(socket: WebSocket) -> None:
    await socket.accept()
    with suppress(WebSocketDisconnect):
        if not await _has_key(socket):
            return await socket.close(_BAD_KEY)
        try:
            hosted = get_host(socket).find(socket.path_params["id"])
            await _stream(socket, hosted)
        except HTTPException as refusal:
            await socket.close(_UNKNOWN, refusal.detail)


async def _has_key(socket: WebSocket) -> bool:
    given = socket.headers.get("x-session-api-key") or socket.query_params.get("session_api_key")
    if given is None:
        with suppress(TimeoutError, ValueError, KeyError, TypeError, RecursionError):
            first = await asyncio.wait_for(socket.receive_json(), _SECONDS_FOR_KEY)
            given = first["session_api_key"]
    return get_host(socket).settings.accepts(given)


async def _stream(socket: WebSocket, hosted: HostedConversation) -> None:
    query, feed = socket.query_params, _Feed()
    since = parse_time(query["after_timestamp"]) if "after_timestamp" in query else ""
    resends = query.get("resend_mode") in ("all", "since") or query.get("resend_all") == "true"
    hosted.subscribers.add(feed.add)
    try:
        transcript = await hosted.transcript()
        missed = [item for item in transcript.items if resends and item["timestamp"] >= since]
        first = [state_update("full_state", hosted.state(transcript)), *missed]
        async with asyncio.TaskGroup() as tasks:
            sending = tasks.create_task(feed.send(socket, first))
            while (frame := await socket.receive())["type"] == "websocket.receive":
                await _take_message(socket, frame.get("text") or frame.get("bytes") or "", feed)
            sending.cancel()
    finally:
        hosted.subscribers.discard(feed.add)


async def _take_message(socket: WebSocket, frame: str | bytes, feed: _Feed) -> None:
    with suppress(ValueError, AttributeError, RecursionError):
        if json.loads(frame).get("type") == "auth":  # besides a key in the header
            return
    try:
        async with get_host(socket).changing(socket.path_params["id"]) as hosted:
            await hosted.send(Message.parse(frame))
    except (HTTPException, HandrailError) as refusal:
        feed.add(unsaved(**error("refused", str(refusal))))


ROUTES = [WebSocketRoute("/sockets/events/{id}", _events)]
