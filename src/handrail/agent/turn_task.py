"""The asyncio task that runs the current turn, and interrupting it from any thread."""

import asyncio
from collections.abc import Coroutine
from typing import Any, TypeVar

T = TypeVar("T")


class TurnTask:
    def __init__(self) -> None:
        self._task: asyncio.Task[Any] | None = None
        self._interrupted = False
        self._failure: Exception | None = None

    @property
    def busy(self) -> bool:
        return self._task is not None and not self._task.done()

    async def run(self, work: Coroutine[Any, Any, T]) -> T | None:
        """Return the result of `work`, or None if interrupted. Cancelling the caller interrupts."""
        self._task = task = asyncio.create_task(work)
        self._interrupted = False
        if self._failure:
            self.interrupt()
        try:
            await asyncio.wait([task])
        except asyncio.CancelledError:
            await self.stop()
            raise
        self.raise_failure()
        return None if task.cancelled() else task.result()

    def interrupt(self) -> None:
        """Cancel the task, from any thread. Only the first call counts, so clean-up can finish."""
        task = self._task
        if task and not task.done() and not self._interrupted:
            self._interrupted = True
            task.get_loop().call_soon_threadsafe(task.cancel)

    async def stop(self) -> None:
        if self._task and self.busy:
            self.interrupt()
            await asyncio.wait([self._task])

    async def raise_if_interrupted(self) -> None:
        """Raise `CancelledError` after an interrupt, in case a tool swallowed the cancellation."""
        await asyncio.sleep(0)
        if self._interrupted and self.busy:
            raise asyncio.CancelledError

    def fail(self, error: Exception) -> None:
        """Interrupt the turn, and have `run` raise `error` once its events are saved."""
        self._failure = self._failure or error
        self.interrupt()

    def raise_failure(self) -> None:
        failure, self._failure = self._failure, None
        if failure:
            raise failure
