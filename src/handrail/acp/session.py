"""One ACP session: run a conversation's prompts, send its updates, and ask for permission."""

import asyncio
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from acp import schema

from handrail.acp import menus
from handrail.acp.editor import Client, Editor, Options
from handrail.acp.updates import Translator, code_block
from handrail.agent import commands
from handrail.agent.approvals import Answer, Question, Unattended
from handrail.agent.conversation import Conversation
from handrail.agent.display.menus import OPENHANDS_NAMES, parse_mode
from handrail.agent.events import Condensed, Event, Notice, Result, Started, Status, Usage
from handrail.agent.history import without_undone
from handrail.agent.models.base import ModelError
from handrail.errors import HandrailError
from handrail.hooks.trust import UntrustedError

_STOP_REASONS: dict[Status, schema.StopReason] = {
    "interrupted": "cancelled",
    "blocked": "refusal",
    "step_limit": "max_turn_requests",
    "cost_limit": "max_turn_requests",
}
_NEED_A_START = ("condense", "compact", "mcp")  # the other built-in commands need no trust
_UNTRUSTED = (
    "Nothing was run, because the project is not trusted. Run `handrail trust` in the project, "
    "start `handrail acp` with `--trust`, or send the message again from an editor and agree."
)
_UNATTENDED = (
    "This ACP client answers by itself, which is no person's approval. The user can go on with "
    "`handrail run --resume {id}`, change the guard's rule, or start `handrail acp` with "
    "`--network` or `--sandbox off`."
)


class Session:
    """A conversation, opened with these `options`, and the editor that shows it."""

    def __init__(self, client: Client, root: Path, options: Mapping[str, Any]) -> None:
        # An editor cannot be asked before it knows the session's id. So trust is decided at the
        # first prompt, and until then the conversation is not started and executes nothing.
        options = {**options, "trust": options["trust"] or "later"}
        self.conversation = Conversation(
            root, **options, approver=self._approve, on_event=self._on_event
        )
        self._client = client
        self._editor = Editor(client, self.conversation.id)
        self._translator = Translator(self.conversation.project.root, notices=client.shows_notices)
        self._turn: asyncio.Task[Status] | None = None
        self._shown_mode = self.conversation.approvals
        self._held_notices: list[Event] = []
        self._connecting: asyncio.Task[None] | None = None
        if not self.conversation.trust_question():
            self.conversation.start()

    @property
    def modes(self) -> schema.SessionModeState:
        return menus.mode_state(self.conversation)

    @property
    def _is_idle(self) -> bool:
        return self._turn is None or self._turn.done()

    def show_commands(self) -> None:
        available = list(menus.commands(self.conversation))
        self._editor.show(schema.AvailableCommandsUpdate(available_commands=available))
        self._await_prompts()

    def _await_prompts(self) -> None:
        """Show the commands again once the MCP servers have connected, if any has prompts."""

        async def wait() -> None:
            await self.conversation.wait_for_servers()
            if any(server.prompts for server in self.conversation.servers):
                self.show_commands()

        if self.conversation.servers and not self._connecting:
            self._connecting = asyncio.create_task(wait())

    async def restore(self, *, show_history: bool) -> None:
        """Take up the saved conversation, and ask its open question again."""
        events = without_undone(self.conversation.events)
        updates = [update for event in events for update in self._translator.history_updates(event)]
        asks_again = self.conversation.has_open_question and self._client.answered_by != "nobody"
        if not asks_again:
            updates += self._translator.abandon_calls()
        if show_history:
            self._editor.show(*updates)
            await self._editor.flush()
        if asks_again:
            self._turn = asyncio.create_task(self._ask_again())

    def set_mode(self, name: str) -> None:
        self.conversation.approvals = parse_mode(name)
        self._show_mode()

    async def prompt(self, text: str, images: Sequence[str]) -> schema.PromptResponse:
        before = self.conversation.usage
        try:
            status = await self._take(text, images)
        except commands.UnknownCommandError as error:
            status = self._reply(str(error))
        finally:
            if self._is_idle:
                self._translator.end_turn()
            self._show_mode()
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

    async def stop(self) -> None:
        """End the turn for good. Unlike `cancel`, this keeps an open question for a later load."""
        if self.conversation.busy and self.conversation.has_open_question:
            await self.conversation.aclose()
        self.cancel()

    async def close(self) -> None:
        await self.stop()
        if self._turn:
            await asyncio.wait([self._turn])
        await self.conversation.aclose()
        await self._editor.flush()
        self._editor.close()

    async def _take(self, text: str, images: Sequence[str]) -> Status:
        """Run a prompt as a turn. During one it steers, or else waits for it to end."""
        while (turn := self._turn) and not turn.done():
            can_join = self.conversation.busy and not turn.cancelling()
            if can_join and not images and not commands.needs_idle(text):
                status = await self._submit(text)
                return status if commands.match_built_in(text) else await _status_of(turn)
            await asyncio.wait([turn])
            if can_join and turn.cancelled():
                return "interrupted"
        self._turn = asyncio.create_task(self._run_prompt(text, images))
        return await _status_of(self._turn)

    async def _run_prompt(self, text: str, images: Sequence[str]) -> Status:
        command = commands.match_built_in(text)
        if not await self._prepare(start=not command or command[1] in _NEED_A_START):
            return "blocked"
        return await self._read_late_steering(await self._submit(text, images))

    async def _ask_again(self) -> Status:
        """Go on with the turn that was left at a question. No request waits for its outcome."""
        try:
            if not await self._prepare(start=True):
                return "blocked"
            return await self._read_late_steering(self._conclude(await self.conversation.proceed()))
        except (HandrailError, OSError) as error:
            self._reply(str(error))
            return "error"
        finally:
            self._editor.show(*self._translator.abandon_calls())

    async def _prepare(self, *, start: bool) -> bool:
        """Show what has waited for a turn. Return False if `start` fails for lack of trust."""
        while self._held_notices:
            self._on_event(self._held_notices.pop(0))
        if not start:
            return True
        if listing := self.conversation.trust_question():
            await self._ask_for_trust(listing)
        try:
            self.conversation.start()
        except UntrustedError:
            self._reply(_UNTRUSTED)
            return False
        self._await_prompts()
        if self._client.answered_by == "nobody":
            self._stop_asking()
            await self.conversation.wait_for_servers()
        return True

    async def _submit(self, text: str, images: Sequence[str] = ()) -> Status:
        if text.startswith("!") and not self._may_run_commands():
            text = f" {text}"
        earlier = len(self.conversation.events)
        outcome = await commands.submit(self.conversation, text, images)
        condensed = any(isinstance(e, Condensed) for e in self.conversation.events[earlier:])
        if condensed and outcome == commands.Reply():
            return self._reply("Condensed.")
        return self._conclude(outcome)

    def _may_run_commands(self) -> bool:
        """Return whether a `!command` counts as a person's own, which needs no approval."""
        sandbox, who = self.conversation.sandbox, self._client.answered_by
        lacks_sandbox = sandbox.backend == "none" and sandbox.mode != "off"
        return who == "person" or (who == "unknown" and not lacks_sandbox)

    async def _read_late_steering(self, status: Status) -> Status:
        """Send the messages that a turn ended too soon to read."""
        while late := self.conversation.take_steering():
            status = self._conclude(await self.conversation.send("\n\n".join(late)))
        return status

    def _conclude(self, outcome: Result | commands.Reply) -> Status:
        if isinstance(outcome, commands.Reply):
            self._editor.show(*self._translator.command_updates(outcome))
            return "finished"
        if outcome.status == "error":
            raise ModelError(outcome.message)
        return outcome.status

    def _reply(self, text: str) -> Status:
        return self._conclude(commands.Reply(text))

    def _on_event(self, event: Event) -> None:
        if isinstance(event, Notice | Started) and self._is_idle:
            self._held_notices.append(event)  # between turns, an editor has nowhere to put it
        else:
            self._editor.show(*self._translator.updates(event))

    def _show_mode(self) -> None:
        if (mode := self.conversation.approvals) != self._shown_mode:
            self._shown_mode = mode
            self._editor.show(schema.CurrentModeUpdate(current_mode_id=OPENHANDS_NAMES[mode]))

    def _show_usage(self) -> None:
        (used, size), dollars = self.conversation.context, self.conversation.usage.cost_usd
        if size:
            cost = None if dollars is None else schema.Cost(amount=dollars, currency="USD")
            self._editor.show(schema.UsageUpdate(used=used, size=size, cost=cost))

    async def _approve(self, question: Question) -> Answer:
        options = menus.call_options(question, self.conversation.approvals)
        chosen = await self._choose(self._translator.permission_request(question), options)
        if chosen == menus.NOBODY:
            self._stop_asking()
            raise Unattended(_UNATTENDED.format(id=self.conversation.id[:8]))
        for mode, option in menus.MODE_OPTIONS.items():
            if chosen == option.option_id:
                self.set_mode(mode)
        if not chosen:
            return Answer(approved=False, reason="The editor could not ask.")
        return Answer(approved=chosen != "reject", remember=chosen == menus.REMEMBER)

    def _stop_asking(self) -> None:
        """Take the default of a headless run in place of that for a person."""
        if self.conversation.approvals == "always":
            self.set_mode("never")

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
        chosen = await self._editor.ask(call, options)
        if chosen is None:
            self.cancel()
            await asyncio.sleep(0)  # the cancellation is raised here, so no decision is logged
        return chosen or ""


async def _status_of(turn: asyncio.Task[Status]) -> Status:
    try:
        return await turn
    except asyncio.CancelledError:
        if (caller := asyncio.current_task()) and caller.cancelling():
            raise
        return "interrupted"


def _usage_between(before: Usage, after: Usage) -> schema.Usage:
    return schema.Usage(
        total_tokens=after.tokens - before.tokens,
        input_tokens=after.input_tokens - before.input_tokens,
        output_tokens=after.output_tokens - before.output_tokens,
        cached_read_tokens=after.cache_read_tokens - before.cache_read_tokens,
        cached_write_tokens=after.cache_write_tokens - before.cache_write_tokens,
    )
