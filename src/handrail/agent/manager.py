"""The conversations that a server holds open, so that they outlive any one request."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, TypeVar

from handrail.agent.approvals import Answer, Question
from handrail.agent.conversation import Conversation
from handrail.agent.events import Event, Notice
from handrail.agent.options import ConversationOptions
from handrail.errors import HandrailError

T = TypeVar("T")
Work = Callable[[], Awaitable[object]]


class OpenConversation:
    """A conversation, with its running work and the question that awaits an answer."""

    def __init__(self, options: ConversationOptions, **arguments: Any) -> None:
        self.question: Question | None = None
        self.failure = ""  # why the last work raised, if it did
        self.revision = 0  # rises with each change
        # Each is called at a change: with the event, or with None if the state has changed.
        self.listeners: list[Callable[[Event | None], object]] = []
        self._work: asyncio.Task[None] | None = None
        self._answer: asyncio.Future[Answer] | None = None
        self._changed = asyncio.Event()
        self.conversation = Conversation.from_options(
            options, approver=self._ask, on_event=self.notify, **arguments
        )

    @property
    def working(self) -> bool:
        return self._work is not None

    def start(self, work: Work) -> None:
        """Run `work` in the background. What it raises reaches the listeners as a `Notice`."""
        if self._work:
            raise HandrailError("The agent is still working. Wait for it, or stop it.")
        self._work, self.failure = asyncio.create_task(self._run(work)), ""
        self.notify()

    def answer(self, call_key: str, answer: Answer) -> None:
        """Answer the open question. The key keeps a late answer from approving the next call."""
        if not (self._answer and self.question and self.question.call_key == call_key):
            raise HandrailError("That call is no longer waiting for an answer.")
        with suppress(asyncio.InvalidStateError):  # interrupted a moment ago
            self._answer.set_result(answer)
        self.question = None
        self.notify()

    async def wait_for_change(self, revision: int) -> None:
        """Return once `self.revision` is no longer `revision`."""
        if self.revision == revision:
            await self._changed.wait()

    async def wait_until(self, condition: Callable[[], object]) -> None:
        while not condition():
            await self._changed.wait()

    def notify(self, event: Event | None = None) -> None:
        """Tell the listeners, and whoever waits, of a change."""
        self.revision += 1
        self._changed.set()
        self._changed = asyncio.Event()
        for listener in list(self.listeners):
            listener(event)

    async def close(self) -> None:
        """End the work and the session. An open question is kept for a resume."""
        try:
            await self.conversation.aclose()
            await self.wait_until(lambda: not self.working)
        finally:
            self.notify()

    async def _run(self, work: Work) -> None:
        try:
            await work()
        except HandrailError as error:
            self.failure = str(error)
        except Exception as error:  # nobody awaits this task, so this is its boundary
            logging.getLogger(__name__).exception("The turn failed")
            self.failure = f"The turn failed: {type(error).__name__}: {error}"
        finally:
            self._work = None
            self.notify(Notice(self.failure) if self.failure else None)

    async def _ask(self, question: Question) -> Answer:
        self.question, self._answer = question, asyncio.get_running_loop().create_future()
        self.notify()
        try:
            return await self._answer
        finally:
            self.question = self._answer = None
            self.notify()


class ConversationManager:
    """Opens and closes conversations. Use it from one event loop."""

    def __init__(self) -> None:
        self.by_id: dict[str, OpenConversation] = {}
        # The tasks that are opening or closing a conversation, each with its id if that is known.
        self._pending: dict[asyncio.Task[Any], str | None] = {}
        self._stopping = False

    async def open(self, options: ConversationOptions, **arguments: Any) -> OpenConversation:
        """Open a conversation, or return the open one whose id is `options.resume`.

        `arguments` go to `Conversation`, and override `options`.
        """
        if options.resume and (opened := await self.find(options.resume)):
            return opened
        if self._stopping:
            raise HandrailError("The server is stopping.")
        return await self._see_through(self._open(options, arguments), options.resume)

    async def find(self, conversation: str) -> OpenConversation | None:
        """Return the conversation if it is open, once any opening or closing of it has ended."""
        while tasks := [task for task, name in self._pending.items() if name == conversation]:
            await asyncio.wait(tasks)
        return self.by_id.get(conversation)

    async def close(self, conversation: str) -> None:
        if opened := self.by_id.pop(conversation, None):
            await self._see_through(opened.close(), conversation)

    async def close_all(self) -> None:
        """Close every conversation, even if closing one fails, and open no more."""
        self._stopping = True
        await asyncio.gather(*self._pending, return_exceptions=True)
        closing = map(self.close, list(self.by_id))
        for error in filter(None, await asyncio.gather(*closing, return_exceptions=True)):
            logging.getLogger(__name__).error("Closing a conversation failed", exc_info=error)

    async def _open(
        self, options: ConversationOptions, arguments: dict[str, Any]
    ) -> OpenConversation:
        opened = await asyncio.to_thread(OpenConversation, options, **arguments)
        self.by_id[opened.conversation.id] = opened
        return opened

    async def _see_through(self, work: Awaitable[T], conversation: str | None) -> T:
        """Run `work` to its end even if the request that asked for it is dropped."""
        task = asyncio.ensure_future(work)
        self._pending[task] = conversation
        task.add_done_callback(self._pending.pop)
        return await asyncio.shield(task)
