"""The terminal's main loop: pass each message to a slash command or to the conversation."""

import asyncio
import contextlib
import time
from collections.abc import Coroutine, Mapping, Sequence
from functools import partial
from typing import Any

from rich.console import RenderableType

from handrail.agent.approvals import Answer, Question
from handrail.agent.conversation import Conversation
from handrail.agent.display.menus import MODE_LABELS
from handrail.agent.events import Prompted
from handrail.agent.models.choice import NoModelError
from handrail.errors import HandrailError
from handrail.text import one_line
from handrail.tui import dialogs, overview
from handrail.tui.commands import Commands
from handrail.tui.render import cropped, marked, plain
from handrail.tui.screen import Controller, Screen
from handrail.tui.view import View

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAME_SECONDS = 0.125


class _UnansweredError(Exception):
    """The user has yet to be asked about this list of what needs trust."""


class Chat(Controller):
    conversation: Conversation
    _commands: Commands

    def __init__(self, screen: Screen, options: Mapping[str, Any]) -> None:
        self.screen = screen
        self._options = dict(options)
        self.view = View(screen.print)
        self._opened = False
        self._work: asyncio.Task[None] | None = None
        self._work_started = 0.0

    async def run(self) -> None:
        self.screen.controller = self
        try:
            await self._run_with_spinner(self.open())
            if not self._opened:
                self.screen.print_note("Cancelled. Nothing was run.")
            while self._opened:
                message = await self.screen.next_message()
                try:
                    await self._run_with_spinner(self._handle(message))
                except (HandrailError, OSError) as error:
                    self.screen.print("", marked("✗", str(error), "red"))
        finally:
            if self._opened:
                await self._run_with_spinner(self._close(self.conversation))

    async def open(self, **changes: Any) -> None:
        """Switch to a new or a saved conversation. If that fails, the current one stays open."""
        options = self._options | changes
        if self._opened:
            options["approvals"] = self.conversation.approvals
        conversation = await self._create(options)
        if self._opened:
            with contextlib.suppress(asyncio.CancelledError):  # that only cuts its hooks short
                await self._close(self.conversation)
        self.conversation, self._opened = conversation, True
        self._options = options | {"resume": None}
        self.view = View(self.screen.print)
        self._commands = Commands(self.screen, conversation, switch=self.open)
        self.screen.menu.entries = self._commands.menu
        self.screen.print(*overview.banner(conversation, replayed=bool(options["replay"])))
        self.view.show_history(conversation.events)
        conversation.subscribe(self.view.show)
        conversation.start()

    def live_blocks(self, rows: int) -> Sequence[RenderableType]:
        if not self._work:
            return []
        elapsed = time.monotonic() - self._work_started
        frame = _SPINNER[int(elapsed / _FRAME_SECONDS) % len(_SPINNER)]
        activity = self.screen.activity or self.view.activity
        label = "Stopping" if self._work.cancelling() else one_line(activity, 60)
        clock = plain(f" · {elapsed:.0f} s · Ctrl-C interrupts", "dim")
        spinner = cropped(plain(f"{frame} {label}", "cyan"), clock)
        return [*self.view.live_blocks(rows), "", spinner]

    def status(self) -> str:
        if not self._opened:
            return super().status()
        conversation = self.conversation
        mode = MODE_LABELS[conversation.approvals]
        if self._options["replay"]:
            return f"{mode} · replayed model"
        used, window = conversation.context
        full = f" · context {used / window:.0%}" if used and window else ""
        return f"{mode} · {conversation.usage}{full} · {conversation.model}"

    def run_immediate(self, message: str) -> bool:
        return self._opened and self._commands.run_immediate(message)

    def interrupt(self) -> bool:
        if self._work and not self._work.cancelling():
            self._work.cancel()
            self.screen.restore_draft()
        return self._work is not None

    def expand(self) -> None:
        self.view.scrollback.expand()

    async def _run_with_spinner(self, work: Coroutine[Any, Any, None]) -> None:
        """Run `work` as the task that Ctrl-C cancels, and turn the spinner meanwhile."""
        task = self._work = asyncio.create_task(work)
        self._work_started, self.screen.activity = time.monotonic(), ""
        try:
            while not task.done():
                if not self.screen.dialog:
                    self.screen.app.invalidate()
                await asyncio.wait([task], timeout=_FRAME_SECONDS)
        finally:
            if not task.done():
                self.interrupt()
                await asyncio.wait([task])
            self._work = None
            self.screen.app.invalidate()
        if not task.cancelled():
            task.result()

    async def _handle(self, message: str) -> None:
        if not await self._commands.run(message):
            self.view.echo(message)
            await self.conversation.send(message)

    async def _approve(self, question: Question) -> Answer:
        with self.view.showing_question(question):
            return await dialogs.ask_approval(self.screen, self.conversation, question)

    async def _create(self, options: dict[str, Any]) -> Conversation:
        """Create a conversation, first asking for a model or for trust if either is missing."""
        # The `trust` callback cannot await the user, so it raises; we then ask, and try again.
        answers: dict[str, bool] = {}

        def answer(listing: str) -> bool:
            if listing not in answers:
                raise _UnansweredError(listing)
            return answers[listing]

        trust = options["trust"] or answer
        options = options | {"trust": trust, "ask_input": partial(dialogs.ask_input, self.screen)}
        while True:
            try:
                return Conversation(**options, approver=self._approve)
            except NoModelError:
                self.screen.print("", plain("Handrail needs a model, and has none saved yet."))
                await dialogs.choose_model(self.screen)
            except _UnansweredError as question:
                answers[str(question)] = await dialogs.ask_trust(self.screen, str(question))

    async def _close(self, conversation: Conversation) -> None:
        self.screen.activity = "Closing"
        await conversation.aclose()
        if any(isinstance(e, Prompted) and e.source == "user" for e in conversation.events):
            command = f"handrail run --resume {conversation.id[:8]}"
            self.screen.print_note(f"To go on with this conversation: {command}")
