"""The open conversations. The server holds them, so reloading the page loses nothing."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any

from handrail.agent.approvals import Answer, Mode, Question
from handrail.agent.conversation import Conversation
from handrail.agent.events import Event, Notice
from handrail.errors import HandrailError
from handrail.web.chat.view_model import ChatViewModel
from handrail.web.site import Site

LONG_POLL_SECONDS = 25


class Chat:
    """An open conversation, with its running turn and any question that awaits an answer."""

    def __init__(self, site: Site, resume: str | None, approvals: Mode) -> None:
        self.conversation = Conversation(
            site.root,
            model=site.model,
            base_url=site.base_url,
            replay=site.replay,
            trust=site.trust,
            pass_env=site.pass_env,
            resume=resume,
            approvals=approvals,
            approver=self._ask,
            on_event=self._show,
        )
        self.view_model = ChatViewModel(self.conversation.events)
        self._work: asyncio.Task[None] | None = None
        self._asking: tuple[int, asyncio.Future[Answer]] | None = None
        self._updated = asyncio.Event()

    @property
    def state(self) -> str:
        return "asking" if self._asking else "working" if self._work else "idle"

    def send(self, text: str) -> None:
        self._start_work(lambda: self.conversation.send(text))
        self.view_model.add_sent_message(text)

    def condense(self) -> None:
        self._start_work(self._condense)

    def answer(self, entry: str, answer: Answer) -> None:
        """Answer the open question. `entry` is its id, so a late click cannot approve the next."""
        if not self._asking or entry != str(self._asking[0]) or self._asking[1].done():
            raise HandrailError("That call is no longer waiting for an answer.")
        self._asking[1].set_result(answer)

    def set_approvals(self, mode: Mode) -> None:
        self.conversation.approvals = mode
        self._notify_change()

    async def wait_for_change(self, revision: int) -> None:
        if self.view_model.revision == revision:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._updated.wait(), LONG_POLL_SECONDS)

    async def close(self) -> None:
        try:
            await self.conversation.aclose()
        finally:
            self._notify_change()

    def _start_work(self, work: Callable[[], Coroutine[Any, Any, object]]) -> None:
        if self._work:
            raise HandrailError("The agent is still working. Wait for it, or stop it.")
        self._work = asyncio.create_task(self._run_work(work()))
        self._notify_change()

    async def _run_work(self, work: Coroutine[Any, Any, object]) -> None:
        try:
            await work
        except HandrailError as error:
            self._show(Notice(str(error)))
        except Exception as error:  # nobody awaits this task, so this is its boundary
            logging.getLogger(__name__).exception("The turn failed")
            self._show(Notice(f"The turn failed: {type(error).__name__}: {error}"))
        finally:
            self._work = None
            self._notify_change()

    async def _condense(self) -> None:
        if not await self.conversation.condense():
            self._show(Notice("Nothing was condensed."))

    async def _ask(self, question: Question) -> Answer:
        entry = self.view_model.set_question(question.call_key, question)
        self._asking = entry.id, asyncio.get_running_loop().create_future()
        self._notify_change()
        try:
            return await self._asking[1]
        finally:
            self._asking = None
            self.view_model.set_question(question.call_key, None)
            self._notify_change()

    def _show(self, event: Event) -> None:
        self.view_model.add(event)
        self._notify_change()

    def _notify_change(self) -> None:
        self.view_model.revision += 1
        self._updated.set()
        self._updated = asyncio.Event()


class Chats:
    def __init__(self, site: Site) -> None:
        self.open: dict[str, Chat] = {}
        self._site = site
        self._closing = False

    def start(self, resume: str | None, approvals: Mode) -> Chat:
        if self._closing:
            raise HandrailError("The server is stopping.")
        chat = Chat(self._site, resume, approvals)
        self.open[chat.conversation.id] = chat
        return chat

    async def close(self, conversation: str) -> None:
        if chat := self.open.pop(conversation, None):
            await chat.close()

    async def close_all(self) -> None:
        self._closing = True
        await asyncio.gather(*map(self.close, list(self.open)))
