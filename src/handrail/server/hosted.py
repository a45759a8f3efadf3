"""One served conversation: OpenHands' verbs, whether it is open or only saved."""

import asyncio
import os
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

from starlette.exceptions import HTTPException

from handrail.agent.approvals import Answer, Question
from handrail.agent.conversation import MIN_SECRET_LENGTH
from handrail.agent.events import Delta, Event, HookRan, Prompted, Result, Usage
from handrail.agent.inbox import Blocked
from handrail.agent.manager import ConversationManager, OpenConversation
from handrail.agent.store import events_path, read_events
from handrail.credentials.environment import model_keys
from handrail.errors import HandrailError
from handrail.server import opening
from handrail.server.bodies import Json, Message, Policy, Secret, Start
from handrail.server.records import Record
from handrail.server.settings import MAX_TEXT, Settings
from handrail.server.transcript import Transcript, tool_modules, unsaved

_SHOWN = {"confirmation_policy", "security_analyzer", "max_iterations", "hook_config", "tags"}
_KEY_SECRET = "LLM_API_KEY"  # the secret that stands for `agent.llm.api_key`
_KEY_LOST = (
    "The model's key was not saved, and the server has restarted. "
    f"Send it again as the secret {_KEY_SECRET}."
)


class HostedConversation:
    """Keys and secrets are held only here, so after a restart a client must supply them again."""

    def __init__(
        self,
        record: Record,
        settings: Settings,
        manager: ConversationManager,
        require_room: Callable[[], None],  # raises if no more may run
    ) -> None:
        self.record = record
        self.subscribers: set[Callable[[Json | None], None]] = set()  # None: it has been deleted
        self.lock = asyncio.Lock()  # held by a request that changes it
        self.last_used = 0.0
        self._settings, self._manager, self._require_room = settings, manager, require_room
        self._secrets: dict[str, str] = {}
        self._open: tuple[OpenConversation, Transcript] | None = None
        self._status = ""  # as last published
        self._run_asked_at = 0.0
        self._is_awaited = False  # a client waits for the run to stop
        self._is_key_changed = False

    @property
    def is_running(self) -> bool:
        return bool(self._open and self._open[0].working and not self._open[0].question)

    @property
    def secret_values(self) -> list[str]:
        given = [*self._secrets.values(), *self.record.request.agent.secret_values]
        return [value for value in given if len(value) >= MIN_SECRET_LENGTH]

    async def transcript(self) -> Transcript:
        if self._open:
            return self._open[1]
        return await asyncio.to_thread(self._read_transcript)

    def status(self, transcript: Transcript) -> str:
        return "running" if self.is_running else transcript.status

    def state(self, transcript: Transcript) -> Json:
        """Return what OpenHands calls the conversation's info."""
        record, request = self.record, self.record.request
        agent = request.agent.model_dump(include={"kind", "llm", "tools"}, exclude_none=True)
        own = self._open[0].conversation.model if self._open else "the server's"
        agent["llm"].setdefault("model", own)
        created = record.created_at.isoformat()
        return request.model_dump(mode="json", include=_SHOWN, exclude_none=True) | {
            "id": record.id,
            "title": record.title,
            "agent": agent,
            "tool_module_qualnames": tool_modules(self._listed_tools),
            "workspace": {"kind": "LocalWorkspace", "working_dir": str(record.workspace)},
            "persistence_dir": str(events_path(record.id).parent),
            "execution_status": self.status(transcript),
            "activated_knowledge_skills": transcript.skills,
            "stats": {"usage_to_metrics": {"default": _metrics(transcript.usage)}},
            "created_at": created,
            "updated_at": f"{transcript.items[-1]['timestamp']}Z" if transcript.items else created,
        }

    async def poll(self) -> Json:
        """Return the state. A client misses the end of a run that beats its reply, so repeat it."""
        state = self.state(await self.transcript())
        if 0 < self._run_asked_at < time.monotonic() - 0.5 and not self.is_running:
            self._run_asked_at = 0
            self.publish_state("full_state", state)
        return state

    def publish_state(self, key: str, value: object) -> None:
        self._publish(state_update(key, value))

    def save(self) -> None:
        self.record.save([self._settings.key, *self.secret_values])

    def supply(self, request: Start) -> None:
        """Take what is never saved from the request that started it, or from a repeat of that."""
        record, agent = self.record, request.agent
        own = record.request.agent
        own.mcp_config = agent.mcp_config or own.mcp_config
        record.has_mcp_config |= bool(agent.mcp_config)
        if agent.llm.api_key and agent.llm.base_url == own.llm.base_url:
            self._set_key(agent.llm.api_key)
        self.add_secrets(agent.agent_context.secrets | request.secrets)

    def add_secrets(self, given: Mapping[str, Secret]) -> None:
        secrets, record = {name: secret.value for name, secret in given.items()}, self.record
        if self._is_key_lost and (key := secrets.get(_KEY_SECRET)):
            self._set_key(key)
            if _KEY_SECRET not in record.secret_names:  # then it is not meant for the shell
                del secrets[_KEY_SECRET]
        if short := [name for name, value in secrets.items() if 0 < len(value) < MIN_SECRET_LENGTH]:
            cause = f"A secret of under {MIN_SECRET_LENGTH} characters cannot be kept out of logs"
            raise HTTPException(422, f"{cause}: {', '.join(short)}.")
        if self._open:
            self._open[0].conversation.set_secrets(secrets)
            self._open[0].conversation.redact(*self.secret_values)
        self._secrets |= secrets
        record.secret_names = sorted({*record.secret_names, *secrets})

    def set_policy(self, policy: Policy) -> None:
        self.record.request.confirmation_policy = policy
        if self._open:
            self._open[0].conversation.approvals = policy.mode
        self.publish_state("confirmation_policy", policy.model_dump(exclude_none=True))

    async def open(self) -> OpenConversation:
        """Open it if need be, and again if its model has a new key."""
        self.last_used = time.monotonic()
        if self._is_key_changed and not self.is_running:
            await self.close()
            self._is_key_changed = False
        if self._open:
            return self._open[0]
        if self.record.has_mcp_config and not self.record.request.agent.mcp_config:
            advice = "Repeat the request that created the conversation, with its conversation_id."
            raise HTTPException(424, f"mcp_config is not saved, and the server restarted. {advice}")
        if self._is_key_lost and not self.record.request.agent.llm.base_url:  # one may need none
            raise HTTPException(424, _KEY_LOST)
        options, project = await asyncio.to_thread(opening.prepare, self.record, self._settings)
        opened = await self._manager.open(options, project=project)
        conversation = opened.conversation
        self._open = opened, Transcript(self._listed_tools, conversation.events)
        conversation.redact(self._settings.key, *self.secret_values, *model_keys(os.environ))
        conversation.set_secrets(self._secrets)
        for text in self.record.unread:
            conversation.steer(text)
        opened.listeners.append(self._on_change)
        return opened

    async def close(self) -> None:
        try:
            await self._manager.close(self.record.id)
        finally:
            self._open = None

    async def send(self, message: Message) -> None:
        """Add a message. During a run or a question, it waits for the next tool boundary."""
        if len(message.text) > MAX_TEXT:
            raise HTTPException(413, f"The message is over the limit of {MAX_TEXT:,} characters.")
        self._require_secrets()
        opened = await self.open()
        suffix = self.record.request.agent.agent_context.user_message_suffix
        text = f"{message.text}\n\n{suffix}" if suffix and message.text.strip() else message.text
        if opened.working or opened.conversation.has_open_question:  # a message is no yes
            if message.images:
                raise HTTPException(409, "A message with images must wait for the end of the run.")
            opened.conversation.steer(text)
            self.record.unread.append(text)
            return self.save()
        if message.run:
            self._require_room()
        with suppress(Blocked):  # the hook's event says so
            await opened.conversation.post(text, message.images)
        if message.run:
            await self.run()

    async def run(self) -> None:
        """Go on with the conversation, which confirms a call that is waiting."""
        self._run_asked_at = time.monotonic()
        if self.is_running:
            self._is_awaited = True
            raise HTTPException(409, "The conversation is already running.")
        self._require_secrets()
        opened, transcript = await self.open(), await self.transcript()
        self._require_room()
        shown = set(transcript.waiting)
        question = await self._reach_question(opened)
        self._is_awaited = True
        if question and question.call_key in shown:
            opened.answer(question.call_key, Answer(approved=True))
        elif not (shown or opened.working) and (
            transcript.has_work or opened.conversation.steering
        ):
            opened.start(lambda: _proceed(opened))
        opened.notify()

    async def reject(self, reason: str) -> None:
        """Reject the waiting call, and any other of its step that asks. Then nothing runs."""
        opened = await self.open()
        if not (question := await self._reach_question(opened)):
            return
        opened.conversation.pause()
        while question:
            opened.answer(question.call_key, Answer(approved=False, reason=reason))
            if question.agent:  # a pause would wait for the end of its task
                await asyncio.sleep(0)
                opened.conversation.interrupt()
            await opened.wait_until(lambda: opened.question or not opened.working)
            question = opened.question

    def pause(self) -> None:
        if self._open and self.is_running:
            self._open[0].conversation.pause()

    async def interrupt(self) -> None:
        if self._open:
            opened = self._open[0]
            opened.conversation.interrupt()
            await opened.wait_until(lambda: not opened.working)

    async def condense(self) -> None:
        opened = await self.open()
        if opened.working or opened.conversation.has_open_question:
            raise HTTPException(409, "The conversation is running, or waits for a confirmation.")
        self._require_room()
        await opened.conversation.condense()

    @property
    def _is_key_lost(self) -> bool:
        is_needed = self.record.has_key and not self._settings.defaults.replay
        return is_needed and not self.record.request.agent.llm.api_key

    @property
    def _listed_tools(self) -> Sequence[str]:
        return self.record.request.agent.tool_names

    def _set_key(self, key: str) -> None:
        llm = self.record.request.agent.llm
        self._is_key_changed |= key != llm.api_key
        llm.api_key, self.record.has_key = key, True

    def _read_transcript(self) -> Transcript:
        try:
            events = read_events(self.record.id)
        except FileNotFoundError:  # it has had no message
            events = []
        except (HandrailError, ValueError) as error:  # the others must still be listed
            events = [Result("error", f"Its events cannot be read: {error}", 0, Usage())]
        return Transcript(self._listed_tools, events)

    def _require_secrets(self) -> None:
        if missing := [name for name in self.record.secret_names if name not in self._secrets]:
            cause = "Secrets are not saved, and the server has restarted."
            raise HTTPException(424, f"{cause} Send these again: {', '.join(missing)}.")

    async def _reach_question(self, opened: OpenConversation) -> Question | None:
        """Return the waiting question. One from before a restart is first asked again."""
        conversation = opened.conversation
        if not opened.working and conversation.has_open_question:
            conversation.approvals = "always"  # the policy may have changed since
            opened.start(lambda: _proceed(opened))
            await opened.wait_until(lambda: opened.question or not opened.working)
            conversation.approvals = self.record.request.confirmation_policy.mode
        return opened.question

    def _on_change(self, event: Event | None) -> None:
        assert self._open
        opened, transcript = self._open
        if isinstance(event, Result) and event.status == "error" and self._is_key_lost:
            event = replace(event, message=f"{event.message} {_KEY_LOST}")
        if self.record.unread and _is_delivery(event):
            self.record.unread = list(opened.conversation.steering)
            with suppress(OSError):  # a full disk must not end the turn
                self.save()
        if isinstance(event, Delta) and not event.agent:
            field = "reasoning_content" if event.thinking else "content"
            self._publish(unsaved("StreamingDeltaEvent", source="agent", **{field: event.text}))
        elif event and event.id:
            for item in transcript.add(event):
                self._publish(item)
        elif event and opened.failure and not opened.working:
            failed = Result("error", opened.failure, 0, Usage())
            self._publish(*transcript.add(failed))
        if (status := self.status(transcript)) != self._status:
            self._status = status
            self.publish_state("execution_status", status)
        # Never unasked: a client that reads it late would take it for the end of its next run.
        if self._is_awaited and status != "running":
            self._is_awaited = False
            self.publish_state("full_state", self.state(transcript))

    def _publish(self, item: Json) -> None:
        for subscriber in list(self.subscribers):
            subscriber(item)


def state_update(key: str, value: object) -> Json:
    return unsaved("ConversationStateUpdateEvent", source="environment", key=key, value=value)


async def _proceed(opened: OpenConversation) -> None:
    conversation = opened.conversation
    while (await conversation.proceed()).status == "finished" and conversation.steering:
        pass  # a message came just as the turn ended


def _is_delivery(event: Event | None) -> bool:
    match event:
        case Prompted(source="user") | HookRan(event="UserPromptSubmit", denied=True):
            return not event.agent
    return False


def _metrics(usage: Usage) -> Json:
    tokens = {
        "prompt_tokens": usage.tokens - usage.output_tokens,
        "completion_tokens": usage.output_tokens,
        "cache_read_tokens": usage.cache_read_tokens,
        "cache_write_tokens": usage.cache_write_tokens,
    }
    return {"accumulated_cost": usage.cost_usd or 0.0, "accumulated_token_usage": tokens}
