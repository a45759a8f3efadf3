"""One ACP session: run a conversation's prompts, send its updates, and ask for permission."""

import asyncio
import contextlib
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import acp
from acp import schema
from pydantic import ValidationError

from handrail.acp import menus
from handrail.acp.updates import Translator, Update, code_block
from handrail.agent.approvals import Answer, Question
from handrail.agent.conversation import Conversation
from handrail.agent.display.menus import looser_modes, parse_mode
from handrail.agent.events import Event, Notice, Status, Usage
from handrail.agent.models.base import ModelError
from handrail.errors import HandrailError
from handrail.hooks.trust import UntrustedError

Options = Sequence[schema.PermissionOption]
_STOP_REASONS: dict[Status, schema.StopReason] = {
    "interrupted": "cancelled",
    "blocked": "refusal",
    "step_limit": "max_turn_requests",
    "cost_limit": "max_turn_requests",
}
_UNTRUSTED = (
    "Nothing was run, because the project is not trusted. Send the message again and agree, "
    "run `handrail trust` in the project, or start `handrail acp` with `--trust`."
)


class Editor:
    """The editor's side of a session. Events are synchronous, so a queue keeps updates in order."""

    def __init__(self, client: acp.Client, session_id: str) -> None:
        self._client = client
        self._session_id = session_id
        self._queue: asyncio.Queue[Update] = asyncio.Queue()
        self._sending = asyncio.create_task(self._send())

    def show(self, *updates: Update) -> None:
        for update in updates:
            self._queue.put_nowait(update)

    async def flush(self) -> None:
        await self._queue.join()

    async def request_permission(self, call: schema.ToolCallUpdate, options: Options) -> str | None:
        """Return the chosen option's id: "" if the editor could not ask, None if it cancelled."""
        await self.flush()
        try:
            response = await self._client.request_permission(
                session_id=self._session_id, tool_call=call, options=list(options)
            )
        except (acp.RequestError, ValidationError):
            return ""
        except ConnectionError:
            return None
        if not isinstance(response.outcome, schema.AllowedOutcome):
            return None
        chosen = response.outcome.option_id
        return chosen if any(option.option_id == chosen for option in options) else ""

    def close(self) -> None:
        self._sending.cancel()

    async def _send(self) -> None:
        while True:
            update = await self._queue.get()
            try:
                with contextlib.suppress(ConnectionError):  # the server is about to stop too
                    await self._client.session_update(self._session_id, update)
            finally:
                self._queue.task_done()


class Session:
    """A conversation, opened with these `options`, and the editor that shows it."""

    def __init__(
        self, client: acp.Client, root: Path, options: Mapping[str, Any], *, notices: bool
    ) -> None:
        # An editor cannot be asked before it knows the session's id. So trust is decided at the
        # first prompt, and until then the conversation is not started and executes nothing.
        options = {**options, "trust": options["trust"] or "later"}
        self.conversation = Conversation(
            root, **options, approver=self._approve, on_event=self._on_event
        )
        self._editor = Editor(client, self.conversation.id)
        self._translator = Translator(self.conversation.project.root, notices=notices)
        self._turn: asyncio.Task[Status] | None = None
        self._held_notices: list[Event] = []
        self._connecting: asyncio.Task[None] | None = None
        if not self.conversation.trust_question():
            self.conversation.start()

    @property
    def modes(self) -> schema.SessionModeState:
        return menus.mode_state(self.conversation.approvals)

    def show_commands(self) -> None:
        commands = menus.commands(self.conversation)
        self._editor.show(schema.AvailableCommandsUpdate(available_commands=commands))
        self._await_prompts()

    def _await_prompts(self) -> None:
        """Show the commands again once the MCP servers have connected, if any has prompts."""

        async def wait() -> None:
            await self.conversation.wait_for_servers()
            if any(server.prompts for server in self.conversation.servers):
                self.show_commands()

        if self.conversation.servers and not self._connecting:
            self._connecting = asyncio.create_task(wait())

    async def show_history(self) -> None:
        for event in self.conversation.events:
            self._editor.show(*self._translator.history_updates(event))
        self._editor.show(*self._translator.abandon_calls())
        await self._editor.flush()

    def set_mode(self, name: str) -> None:
        self.conversation.approvals = parse_mode(name)
        self._editor.show(schema.CurrentModeUpdate(current_mode_id=self.modes.current_mode_id))

    async def prompt(self, text: str, images: Sequence[str]) -> schema.PromptResponse:
        if self._turn and self._turn.cancelling():
            await asyncio.wait([self._turn])
        if self._turn and not self._turn.done():
            raise HandrailError("A prompt is under way in this session. Cancel it first.")
        before = self.conversation.usage
        self._turn = asyncio.create_task(self._run_prompt(text, images))
        try:
            status = await self._turn
        except asyncio.CancelledError:
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
            status = "interrupted"
        finally:
            self._show_usage()
            await self._editor.flush()
        return schema.PromptResponse(
            stop_reason=_STOP_REASONS.get(status, "end_turn"),
            usage=_usage_between(before, self.conversation.usage),
            field_meta={"handrail": {"status": status}},
        )

    def cancel(self) -> None:
        if self._turn and not self._turn.cancelling():
            self._turn.cancel()

    async def close(self) -> None:
        self.cancel()
        if self._turn:
            await asyncio.wait([self._turn])
        await self.conversation.aclose()
        await self._editor.flush()
        self._editor.close()

    async def _run_prompt(self, text: str, images: Sequence[str]) -> Status:
        while self._held_notices:
            self._on_event(self._held_notices.pop(0))
        match text.split():
            case ["/help"]:
                return self._reply(menus.help_text(self.conversation))
            case ["/confirm", *wanted] if len(wanted) < 2:
                self.set_mode(wanted[0] if wanted else self.modes.current_mode_id)
                return self._reply(f"The mode is {self.modes.current_mode_id}.")
        if listing := self.conversation.trust_question():
            await self._ask_for_trust(listing)
        try:
            self.conversation.start()
        except UntrustedError:
            self._reply(_UNTRUSTED)
            return "blocked"
        self._await_prompts()
        match text.split():
            case ["/mcp"]:
                return self._reply(menus.servers_text(self.conversation))
            case ["/condense"]:
                done = await self.conversation.condense()
                return self._reply("Condensed." if done else "There is too little to condense.")
        result = await self.conversation.send(text, images)
        if result.status == "error":
            raise ModelError(result.message)
        return result.status

    def _reply(self, text: str) -> Status:
        self._editor.show(self._translator.paragraph(text))
        self._translator.end_turn()
        return "finished"

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Notice) and (self._turn is None or self._turn.done()):
            self._held_notices.append(event)  # between turns, an editor has nowhere to put it
        else:
            self._editor.show(*self._translator.updates(event))

    def _show_usage(self) -> None:
        (used, size), dollars = self.conversation.context, self.conversation.usage.cost_usd
        if size:
            cost = None if dollars is None else schema.Cost(amount=dollars, currency="USD")
            self._editor.show(schema.UsageUpdate(used=used, size=size, cost=cost))

    async def _approve(self, question: Question) -> Answer:
        looser = looser_modes(question, self.conversation.approvals)
        options = [*menus.ONCE_OPTIONS, *(menus.MODE_OPTIONS[mode] for mode in looser)]
        chosen = await self._choose(self._translator.permission_request(question), options)
        for mode in looser:
            if chosen == menus.MODE_OPTIONS[mode].option_id:
                self.set_mode(mode)
        if not chosen:
            return Answer(approved=False, reason="The editor could not ask.")
        return Answer(approved=chosen != "reject")

    async def _ask_for_trust(self, listing: str) -> None:
        call_id, trusted = f"trust-{uuid.uuid4()}", False
        fields: dict[str, Any] = {
            "title": "Trust this project with what is listed",
            "kind": "other",
            "status": "pending",
            "content": [code_block(listing)],
        }
        self._editor.show(schema.ToolCallStart(tool_call_id=call_id, **fields))
        try:
            call = schema.ToolCallUpdate(tool_call_id=call_id, **fields)
            chosen = await self._choose(call, menus.TRUST_OPTIONS)
            if trusted := chosen in ("accept", "trust"):
                before = self.conversation.project
                self.conversation.grant_trust(remember=chosen == "trust")
                if self.conversation.project.skills != before.skills:
                    self.show_commands()
        finally:
            status: schema.ToolCallStatus = "completed" if trusted else "failed"
            self._editor.show(schema.ToolCallProgress(tool_call_id=call_id, status=status))

    async def _choose(self, call: schema.ToolCallUpdate, options: Options) -> str:
        chosen = await self._editor.request_permission(call, options)
        if chosen is None:
            self.cancel()
            await asyncio.sleep(0)  # the cancellation is raised here, so no decision is logged
        return chosen or ""


def _usage_between(before: Usage, after: Usage) -> schema.Usage:
    return schema.Usage(
        total_tokens=after.tokens - before.tokens,
        input_tokens=after.input_tokens - before.input_tokens,
        output_tokens=after.output_tokens - before.output_tokens,
        cached_read_tokens=after.cache_read_tokens - before.cache_read_tokens,
        cached_write_tokens=after.cache_write_tokens - before.cache_write_tokens,
    )
