"""Which changes to files are the agent's, turn by turn, so that they can be shown and undone.

A span runs from a checkpoint before a tool call to one after it. Whatever changes between spans,
while the model thinks or a question waits, is the user's work. Calls in quick succession share one.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable, Container, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path

from handrail.agent.checkpoints import Checkpoints, Reverted
from handrail.agent.events import Diff
from handrail.agent.store import EventStore
from handrail.errors import HandrailError
from handrail.places import append_line
from handrail.process.runner import uninterruptible

_QUIET_SECONDS = 0.2  # without a call, after which a span ends


class ChangeTracker:
    def __init__(
        self, root: Path, store: EventStore, notify: Callable[[str], None], *, enabled: bool = True
    ) -> None:
        self._enabled = enabled
        self._checkpoints = Checkpoints(root)
        self._store = store
        self._file = store.path.with_name("checkpoints.jsonl")
        self._notify = notify
        self._before: str | None = None  # where the open span starts
        self._calls = 0  # under way
        self._failed_turn = -1
        self._lock = asyncio.Lock()
        self._timer: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def watching(self, edited: Sequence[str] = ()) -> AsyncIterator[None]:
        """Count what changes meanwhile as the agent's: `edited` files even if git ignores them."""
        self.keep_watching()
        self._calls += 1
        try:
            await self._in_thread(lambda: self._open_span(edited))
            yield
        finally:
            self._calls -= 1
            self.keep_watching()
            self._timer = asyncio.get_running_loop().call_later(_QUIET_SECONDS, self._settle_soon)

    def keep_watching(self) -> None:
        """Leave the span open after a call, as when its command is still running."""
        if self._timer:
            self._timer.cancel()

    async def settle(self) -> None:
        """End the open span, unless a call is under way. An undo or a new turn may follow."""
        self.keep_watching()
        await uninterruptible(self._in_thread(self._close_span))

    def spans(self, turns: Container[int]) -> list[tuple[str, str]]:
        """Return the first and the last checkpoint of each span of these turns, oldest first."""
        spans = []
        for line in self._file.read_bytes().splitlines() if self._file.exists() else ():
            with suppress(ValueError):  # a line that a kill cut short
                turn, before, after = json.loads(line)
                if turn in turns:
                    spans.append((before, after))
        return spans

    def diff(self, turns: Container[int]) -> tuple[Diff, ...]:
        spans = self.spans(turns)
        return self._checkpoints.changes(spans) if spans else ()

    def revert(self, turns: Container[int]) -> Reverted:
        """Revert the spans of these turns, the latest first."""
        each = [self._checkpoints.revert(*span) for span in reversed(self.spans(turns))]
        kept = {path for one in each for path in one.kept}
        restored = {path for one in each for path in one.restored} - kept
        notes = dict.fromkeys(note for one in each for note in one.notes)
        return Reverted(tuple(sorted(restored)), tuple(sorted(kept)), tuple(notes))

    def _settle_soon(self) -> None:
        self._settling = asyncio.create_task(self._in_thread(self._close_span))

    async def _in_thread(self, work: Callable[[], None]) -> None:
        async def locked() -> None:
            async with self._lock:
                try:
                    await asyncio.to_thread(work)
                except (HandrailError, OSError) as error:
                    if self._failed_turn < 0:
                        self._notify(f"There is no checkpoint for /diff and /undo: {error}")
                    self._before, self._failed_turn = None, self._store.ids.turn

        if self._enabled:
            await asyncio.shield(locked())  # a thread cannot be cancelled, so it keeps the lock

    def _open_span(self, edited: Sequence[str]) -> None:
        if self._failed_turn != self._store.ids.turn:
            self._before = self._before or self._checkpoints.take()
            if edited:
                self._checkpoints.track(self._before, edited)

    def _close_span(self) -> None:
        if self._before and not self._calls:
            span = [self._store.ids.turn, self._before, self._checkpoints.take()]
            self._before = None
            append_line(str(self._file), json.dumps(span), locked=True)
