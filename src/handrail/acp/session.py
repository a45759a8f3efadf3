"""One ACP session: a conversation, and the editor that shows it."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

import acp
from acp import schema

from handrail.acp import choices, commands, content
from handrail.acp.editor import Editor
from handrail.acp.updates import Translator
from handrail.agent.approvals import Answer, Question
from handrail.agent.conversation import Conversation
from handrail.agent.display.menus import looser_modes, mode_named
from handrail.agent.events import Event, Notice, Status
from handrail.agent.models.base import ModelError
from handrail.agent.usage import Usage
from handrail.config.values import Project
from handrail.errors import HandrailError
from handrail.hooks import trust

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


class Session:
    """`options` are a `Conversation`'s."""

    def __init__(
        self, client: acp.Client, project: Project, options: Mapping[str, Any], *, notices: bool
    ) -> None:
        # An editor cannot be asked before it knows the session's id. So trust is settled at the
        # first prompt, and until then the conversation is not started and executes nothing.
        self._trusted: bool = options["trust"] or not trust.untrusted(project)
        self._project = project
        self.conversation = Conversation(
            project, **{**options, "trust": True}, approver=self._approve, on_event=self._hear
        )
        self._editor = Editor(client, self.conversation.id)
        self._translator = Translator(project.root, notices=notices)
        self._turn: asyncio.Task[Status] | None = None
        self._unshown: list[Event] = []
        if self._trusted:
            self.conversation.start()

    @property
    def modes(self) -> schema.SessionModeState:
        return choices.mode_state(self.conversation.approvals)

    def show_commands(self) -> None:
        self._editor.show(
            schema.AvailableCommandsUpdate(available_commands=commands.menu(self._project))
        )

    async def show_history(self) -> None:
        for event in self.conversation.events:
            self._editor.show(*self._translator.recalled(event))
        self._editor.show(*self._translator.abandoned())
        await self._editor.caught_up()

    def set_mode(self, name: str) -> None:
        self.conversation.approvals = mode_named(name)
        self._editor.show(schema.CurrentModeUpdate(current_mode_id=self.modes.current_mode_id))

    async def prompt(self, text: str, images: Sequence[str]) -> schema.PromptResponse:
        if self._turn and self._turn.cancelling():
            await asyncio.wait([self._turn])
        if self._turn and not self._turn.done():
            raise HandrailError("A prompt is under way in this session. Cancel it first.")
        before = self.conversation.usage
        self._turn = asyncio.create_task(self._answer(text, images))
        try:
            status = await self._turn
        except asyncio.CancelledError:
            if (caller := asyncio.current_task()) and caller.cancelling():
                raise
            status = "interrupted"
        finally:
            self._show_usage()
            await self._editor.caught_up()
        return schema.PromptResponse(
            stop_reason=_STOP_REASONS.get(status, "end_turn"),
            usage=_spent(before, self.conversation.usage),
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
        await self._editor.caught_up()
        self._editor.close()

    async def _answer(self, text: str, images: Sequence[str]) -> Status:
        while self._unshown:
            self._hear(self._unshown.pop(0))
        match text.split():
            case ["/help"]:
                return self._reply(commands.help_text(self._project))
            case ["/confirm", *wanted] if len(wanted) < 2:
                self.set_mode(wanted[0] if wanted else self.modes.current_mode_id)
                return self._reply(f"The mode is {self.modes.current_mode_id}.")
        if trust.untrusted(self._project) and not (self._trusted or await self._ask_for_trust()):
            self._reply(_UNTRUSTED)
            return "blocked"
        self.conversation.start()
        match text.split():
            case ["/mcp"]:
                return self._reply(commands.servers_text(self.conversation))
            case ["/condense"]:
                done = await self.conversation.condense()
                return self._reply("Condensed." if done else "There is too little to condense.")
        result = await self.conversation.send(text, images)
        if result.status == "error":
            raise ModelError(result.message)
        return result.status

    def _reply(self, text: str) -> Status:
        self._editor.show(self._translator.say(text))
        self._translator.end_turn()
        return "finished"

    def _hear(self, event: Event) -> None:
        if isinstance(event, Notice) and not (self._turn and not self._turn.done()):
            self._unshown.append(event)  # between turns, an editor has nowhere to put it
        else:
            self._editor.show(*self._translator.updates(event))

    def _show_usage(self) -> None:
        (used, size), dollars = self.conversation.context, self.conversation.usage.cost_usd
        if size:
            cost = None if dollars is None else schema.Cost(amount=dollars, currency="USD")
            self._editor.show(schema.UsageUpdate(used=used, size=size, cost=cost))

    async def _approve(self, question: Question) -> Answer:
        looser = looser_modes(question, self.conversation.approvals)
        options = [*choices.ONCE, *(choices.FROM_NOW_ON[mode] for mode in looser)]
        chosen = await self._choose(self._translator.asked_about(question), options)
        for mode in looser:
            if chosen == choices.FROM_NOW_ON[mode].option_id:
                self.set_mode(mode)
        return Answer(chosen not in ("", "reject"), "" if chosen else "The editor could not ask.")

    async def _ask_for_trust(self) -> bool:
        call_id = self._translator.fresh_id("trust")
        fields: dict[str, Any] = {
            "title": "Let this project execute its hooks, servers and inline commands",
            "kind": "other",
            "status": "pending",
            "content": [content.verbatim(trust.summary(self._project))],
        }
        self._editor.show(schema.ToolCallStart(tool_call_id=call_id, **fields))
        try:
            call = schema.ToolCallUpdate(tool_call_id=call_id, **fields)
            chosen = await self._choose(call, choices.TRUST)
            if chosen == "trust":
                trust.grant(self._project)
            self._trusted = chosen in ("accept", "trust")
        finally:
            status: schema.ToolCallStatus = "completed" if self._trusted else "failed"
            self._editor.show(schema.ToolCallProgress(tool_call_id=call_id, status=status))
        return self._trusted

    async def _choose(
        self, call: schema.ToolCallUpdate, options: Sequence[schema.PermissionOption]
    ) -> str:
        chosen = await self._editor.choose(call, options)
        if chosen is None:
            self.cancel()
            await asyncio.sleep(0)  # where the cancellation arrives, so no decision is logged
        return chosen or ""


def _spent(before: Usage, after: Usage) -> schema.Usage:
    return schema.Usage(
        total_tokens=after.tokens - before.tokens,
        input_tokens=after.input_tokens - before.input_tokens,
        output_tokens=after.output_tokens - before.output_tokens,
        cached_read_tokens=after.cache_read_tokens - before.cache_read_tokens,
        cached_write_tokens=after.cache_write_tokens - before.cache_write_tokens,
    )
