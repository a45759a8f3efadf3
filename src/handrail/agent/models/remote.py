"""A model behind a provider's API: loads the client in a thread, and retries transient errors."""

import asyncio
import itertools
import random
from collections.abc import Coroutine
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from handrail.agent.events import Message, Replied, Retrying
from handrail.agent.importing import load_in_background
from handrail.agent.models.base import ImageError, ModelError, Progress, Request, TransientError
from handrail.agent.models.choice import Endpoint

if TYPE_CHECKING:
    from handrail.agent.models.client import Client

RETRIES = 5
MAX_RETRY_AFTER = 300  # seconds; a provider that asks for more is not waited for
_MAX_TOOLS = {"chat": 128, "responses": 128, "google": 512}


class RemoteModel:
    def __init__(self, endpoint: Endpoint) -> None:
        self.name = endpoint.label
        self.context_window: int | None = None
        self.max_tools = _MAX_TOOLS.get(endpoint.wire)
        self._endpoint = endpoint
        self._loading: asyncio.Task[Client] | None = None
        self._refused_images: set[str] = set()

    def warm_up(self) -> "asyncio.Task[Client]":
        """Start loading the client. Its imports take a second, which can pass as the user types."""
        if self._loading is None:
            self._loading = asyncio.create_task(load_in_background(self._load))
        return self._loading

    async def reply(self, request: Request, progress: Progress) -> Replied:
        client = await asyncio.shield(self.warm_up())
        attempts = itertools.count()
        while True:
            messages = [self._without_refused_images(message) for message in request.messages]
            try:
                sent = replace(request, messages=messages)
                return await _cancellable(client.reply(sent, progress))
            except ImageError as error:
                # They stay in the history, where they would fail every request from now on.
                self._refused_images.update(*(getattr(each, "images", ()) for each in messages))
                progress(Retrying(f"{error} The images are left out.", 0))
            except TransientError as error:
                delay = _retry_delay(error, next(attempts))
                progress(Retrying(str(error), delay))
                await asyncio.sleep(delay)

    async def close(self) -> None:
        if self._loading and not self._loading.cancel():
            with suppress(ModelError, asyncio.CancelledError):
                await self._loading.result().close()

    def _without_refused_images(self, message: Message) -> Message:
        if isinstance(message, Replied) or self._refused_images.isdisjoint(message.images):
            return message
        return replace(message, text=f"{message.text}\n[You cannot see this image.]", images=())

    def _load(self) -> "Client":
        from handrail.agent.models.client import Client

        try:
            client = Client(self._endpoint)
        except Exception as error:  # such as a proxy setting that the HTTP client cannot use
            raise ModelError(f"Cannot set up {self.name}: {error}") from error
        self.context_window = client.context_window
        return client


async def _cancellable(request: Coroutine[Any, Any, Replied]) -> Replied:
    """Await `request`, repeating a cancellation: the HTTP client swallows one as it connects."""
    task = asyncio.create_task(request)
    try:
        return await asyncio.shield(task)
    finally:
        while task.cancel():
            await asyncio.wait([task], timeout=0.1)
        if not task.cancelled():
            task.exception()  # retrieve it, or asyncio would log it


def _retry_delay(error: TransientError, failures_before: int) -> float:
    """Return the seconds to wait before the next attempt, or raise `ModelError` to give up."""
    if failures_before == RETRIES:
        raise ModelError(f"Gave up after {RETRIES + 1} tries: {error}") from None
    if error.retry_after is None:
        return round(0.5 * 2.0**failures_before * random.uniform(1, 1.25), 1)
    if error.retry_after > MAX_RETRY_AFTER:
        raise ModelError(f"Asked to wait {error.retry_after:.0f} s, which is too long: {error}")
    return error.retry_after
