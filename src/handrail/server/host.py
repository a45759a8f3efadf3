"""All the conversations that a server has, and its limits on them."""

import asyncio
import uuid
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.exceptions import HTTPException

from handrail.agent.manager import ConversationManager
from handrail.agent.store import events_path
from handrail.server import opening
from handrail.server.bodies import Content, Message, Start
from handrail.server.hosted import HostedConversation
from handrail.server.records import Record, read_records
from handrail.server.settings import MAX_OPEN, Settings
from handrail.ship.plugin_cache import with_parameters


class Host:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.manager = ConversationManager()
        self.by_id = {record.id: self._host(record) for record in read_records(settings.root)}
        self._closing: set[asyncio.Task[None]] = set()

    def find(self, given: str) -> HostedConversation:
        try:
            return self.by_id[str(uuid.UUID(given))]
        except (KeyError, ValueError):
            raise HTTPException(404, "There is no such conversation.") from None

    @asynccontextmanager
    async def changing(self, given: str) -> AsyncIterator[HostedConversation]:
        """Yield a conversation that no other request changes meanwhile."""
        async with self.find(given).lock:
            yield self.find(given)  # it may have been deleted during the wait
        self._close_idle()

    async def create(self, request: Start) -> HostedConversation:
        """Start a conversation. If that fails, nothing of it is kept."""
        workspace = self.settings.workspace(request.workspace.working_dir)
        if request.initial_message:
            self._require_room()
        fetching = (asyncio.to_thread(opening.fetch, one, self.settings) for one in request.plugins)
        plugins = tuple(await asyncio.gather(*fetching))
        name = str(request.conversation_id or uuid.uuid4())
        if name in self.by_id or events_path(name).parent.exists():
            raise HTTPException(409, f"The id {name} is taken.")
        record = Record(id=name, workspace=workspace, request=request, plugins=plugins)
        self.by_id[name] = self._host(record)
        async with self.changing(name) as hosted:
            try:
                hosted.supply(request)
                await hosted.open()
                hosted.save()
                if first := request.initial_message:
                    text = with_parameters(first.text, request.plugins)
                    content = Content(text=text, image_urls=first.images)
                    await hosted.send(Message(content=[content], run=True))
            except Exception:
                await self.delete(hosted)
                raise
        return hosted

    async def delete(self, hosted: HostedConversation) -> None:
        await hosted.close()
        await asyncio.to_thread(hosted.record.delete)
        del self.by_id[hosted.record.id]
        for subscriber in hosted.subscribers:
            subscriber(None)

    async def close(self) -> None:
        """End every session. Unread messages stay in the records, and are not withdrawn."""
        for opened in self.manager.by_id.values():
            opened.conversation.take_steering()
        await self.manager.close_all()

    def _host(self, record: Record) -> HostedConversation:
        return HostedConversation(record, self.settings, self.manager, self._require_room)

    def _require_room(self) -> None:
        opened = self.manager.by_id.values()
        if sum(each.working and not each.question for each in opened) >= self.settings.max_runs:
            raise too_many("conversations", self.settings.max_runs)

    def _close_idle(self) -> None:
        """Past the limit, close the conversation that has been unused for longest."""
        if len(self.manager.by_id) > MAX_OPEN:
            opened = (self.by_id[name] for name in self.manager.by_id if name in self.by_id)
            idle = [each for each in opened if not (each.is_running or each.lock.locked())]
            if idle:
                task = asyncio.create_task(_close(min(idle, key=lambda each: each.last_used)))
                self._closing.add(task)
                task.add_done_callback(self._closing.discard)


def too_many(what: str, limit: int) -> HTTPException:
    text = f"At most {limit} {what} may run at once. Try again shortly."
    return HTTPException(429, text, {"Retry-After": "1"})


async def _close(hosted: HostedConversation) -> None:
    async with hosted.lock:
        if not hosted.is_running:
            await hosted.close()
