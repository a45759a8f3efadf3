"""An open conversation as the page sees it: its entries, and what is typed into it."""

import asyncio
import uuid
from collections.abc import Awaitable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from starlette.requests import Request

from handrail.agent import commands
from handrail.agent.events import Event
from handrail.agent.manager import OpenConversation, Work
from handrail.errors import HandrailError
from handrail.web.chat.view_model import ChatViewModel
from handrail.web.site import get_manager, get_site


class Chat:
    """Listens to an open conversation. Every tab shows the same one."""

    def __init__(self, opened: OpenConversation) -> None:
        self.opened, self.conversation = opened, opened.conversation
        self.view = ChatViewModel(self.conversation.events)
        self.view_id = uuid.uuid4().hex
        opened.listeners.append(self)

    @classmethod
    def of(cls, opened: OpenConversation) -> "Chat":
        return next((each for each in opened.listeners if isinstance(each, cls)), None) or cls(
            opened
        )

    def __call__(self, event: Event | None) -> None:
        if event:
            self.view.add(event)
        self.view.set_question(self.opened.question)
        self.view.revision += 1  # even if no entry changed, the state or a setting may have

    @property
    def state(self) -> str:
        return "asking" if self.opened.question else "working" if self.opened.working else "idle"

    async def submit(self, text: str, images: Sequence[str] = ()) -> None:
        """Do what was typed. Raise if it is refused at once; a turn goes on in the background."""
        opened, conversation = self.opened, self.conversation
        is_built_in = commands.match_built_in(text)
        if images and (is_built_in or text.startswith("!") or opened.working):
            raise HandrailError("Images go with a message, once the agent has ended its turn.")
        if opened.working and text.startswith("!"):
            raise HandrailError("A !command must wait for the end of the turn.")
        await opened.wait_until(lambda: conversation.busy or not opened.working)
        task = asyncio.create_task(commands.submit(conversation, text, images))
        await asyncio.sleep(0)  # by its first wait, it has been refused or has begun
        if task.done():
            task.result()
        if not is_built_in:
            self.view.add_waiting(text, images)
        if conversation.busy and not opened.working:
            self.start(partial(self._show_reply, text, task))
        else:
            await self._show_reply(text, task)

    def start(self, work: Work) -> None:
        self.opened.start(partial(self._see_through, work))

    async def _show_reply(self, text: str, task: Awaitable[object]) -> None:
        reply = await task
        if isinstance(reply, commands.Reply) and reply.text:
            self.view.add_reply(text, reply)
        self.opened.notify()

    async def _see_through(self, work: Work) -> None:
        """Do `work`, then send what was typed too late to steer it."""
        try:
            await work()
            while late := self.conversation.take_steering():
                for text in late[:-1]:
                    self.conversation.steer(text)
                await self.conversation.send(late[-1])
        finally:
            self.conversation.take_steering()
            self.view.mark_unsent()


def open_chats(request: Request) -> dict[str, Chat]:
    return {name: Chat.of(opened) for name, opened in get_manager(request).by_id.items()}


async def open_chat(request: Request, **options: Any) -> Chat:
    """Open a conversation with the server's options and these, and start its MCP servers."""
    opened = await get_manager(request).open(replace(get_site(request).options, **options))
    chat = Chat.of(opened)
    chat.conversation.start()
    return chat
