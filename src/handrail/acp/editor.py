"""The editor's side of a session: sending it updates, and asking the person behind it, if any."""

import asyncio
import contextlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import acp
from acp import schema
from pydantic import ValidationError

from handrail.acp.menus import NOBODY, nobody_option
from handrail.acp.updates import Update

Options = Sequence[schema.PermissionOption]


@dataclass
class Client:
    """The program at the other end, and what is known of it. Its sessions share this."""

    connection: acp.Client
    shows_notices: bool = False
    answered_by: Literal["person", "unknown", "nobody"] = "unknown"


class Editor:
    """Events are synchronous, so a queue keeps updates in order."""

    def __init__(self, client: Client, session_id: str) -> None:
        self._client = client
        self._session_id = session_id
        self._queue: asyncio.Queue[Update] = asyncio.Queue()
        self._sending = asyncio.create_task(self._send())

    def show(self, *updates: Update) -> None:
        for update in updates:
            self._queue.put_nowait(update)

    async def flush(self) -> None:
        await self._queue.join()

    async def ask(self, call: schema.ToolCallUpdate, options: Options) -> str | None:
        """Return the chosen option's id or `NOBODY`: "" if it could not ask, None if it cancelled.

        OpenHands does not name itself, and takes the first option unseen. So such a client finds
        `NOBODY` first. One that picks by kind may take that as a no, but not also as a yes.
        """
        if self._client.answered_by == "person":
            return await self._request(call, options)
        if self._client.answered_by == "unknown":
            for kind in ("reject_always", "allow_once"):
                chosen = await self._request(call, [nobody_option(kind), *options])
                if chosen != NOBODY:
                    return chosen
            self._client.answered_by = "nobody"
        return NOBODY

    def close(self) -> None:
        self._sending.cancel()

    async def _request(self, call: schema.ToolCallUpdate, options: Options) -> str | None:
        await self.flush()
        try:
            response = await self._client.connection.request_permission(
                session_id=self._session_id, tool_call=call, options=list(options)
            )
        except (acp.RequestError, ValidationError):
            return ""
        except ConnectionError:  # no answer at all: the question stays open as the session ends
            return await asyncio.Future[str]()
        if not isinstance(response.outcome, schema.AllowedOutcome):
            return None
        chosen = response.outcome.option_id
        return chosen if any(option.option_id == chosen for option in options) else ""

    async def _send(self) -> None:
        while True:
            update = await self._queue.get()
            try:
                with contextlib.suppress(ConnectionError):  # the server is about to stop too
                    await self._client.connection.session_update(self._session_id, update)
            finally:
                self._queue.task_done()
