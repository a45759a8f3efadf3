"""The terminal's main loop: pass each message to a slash command or to the conversation."""

import asyncio
import contextlib
import time
from collections.abc import Coroutine, Mapping, Sequence
from functools import partial
from typing import Any

from rich.console import RenderableType

from handrail.agent.approvals import Answer, Question
from handrail.agent.attachments import complete, mention
from handrail.agent.conversation import Conversation
from handrail.agent.display.menus import MODE_LABELS
from handrail.agent.events import Event, Prompted, Undone
from handrail.agent.history import without_undone
from handrail.agent.models.choice import NoModelError
from handrail.errors import HandrailError
from handrail.text import one_line
from handrail.tui import dialogs, overview
from handrail.tui.commands import Commands
from handrail.tui.render import cropped, plain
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
        self._asks_again = False  # the conversation was left with a question open
        self._work: asyncio.Task[None] | None = None
        self._work_started = 0.0

    async def run(self) -> None:
        self.screen.controller = self
        try:
            await self._run_with_spinner(self.open())
            if not self._opened:
                self.screen.print_note("Cancelled. Nothing was run.")
            while self._opened:
                if self._asks_again:
                    await self._run_with_spinner(self._ask_again())
                elif not self.run_immediate(message := await self._next_message()):
                    await self._run_with_spinner(self._commands.run(message))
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
        self._commands = Commands(
            self.screen, conversation, self.view.echo, self.open, self._forget_model
        )
        root, menu = conversation.project.root, self.screen.menu
        menu.commands = self._commands.menu
        menu.mentions = lambda typed: [mention(path) for path in complete(root, typed)]
        self.screen.print(*overview.banner(conversation, replayed=bool(options["replay"])))
        self.view.show_history(without_undone(conversation.events))
        self._asks_again = conversation.has_open_question
        if not self._asks_again:
            self.view.scrollback.abandon_calls()
        conversation.subscribe(self._on_event)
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
        steering = self.conversation.steering if self._opened else ()
        waiting = [cropped(plain(f"  waiting: {one_line(text, 200)}", "dim")) for text in steering]
        return [*self.view.live_blocks(rows), "", spinner, *waiting]

    def status(self) -> Sequence[str]:
        if not self._opened:
            return super().status()
        conversation = self.conversation
        used, window = conversation.context
        full = f" · context {used / window:.0%}" if used and window else ""
        model = f"{conversation.usage}{full} · {conversation.model}"
        model = "replayed model" if self._options["replay"] else model
        effort = f" · effort {conversation.effort}" if conversation.effort else ""
        mode = MODE_LABELS[conversation.approvals]
        return [f"{mode} · {model}{effort}", str(conversation.sandbox)]

    def run_immediate(self, message: str) -> bool:
        if ran := self._opened and self._commands.run_immediate(message):
            self.view.scrollback.interject()
        return ran

    def steer(self, message: str) -> bool:
        working = self._opened and self.conversation.busy and self._work
        if not working or working.cancelling() or self._commands.must_wait(message):
            return False
        if self._commands.is_known(message):
            self.conversation.steer(message)
        else:
            self.view.scrollback.interject()
        return True

    def interrupt(self) -> bool:
        if self._work and not self._work.cancelling():
            self._work.cancel()
            self.screen.restore_draft(*self.conversation.take_steering() if self._opened else ())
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
            if not task.done():  # we are leaving
                if self._opened and self.conversation.has_open_question:
                    await self.conversation.aclose()  # which keeps it, as an interrupt would not
                self.interrupt()
                await asyncio.wait([task])
            self._work = None
            self.screen.app.invalidate()
        if not task.cancelled():
            task.result()

    async def _next_message(self) -> str:
        late = self.conversation.take_steering()  # the turn ended before it could read them
        return "\n\n".join(late) or await self.screen.next_message()

    async def _ask_again(self) -> None:
        self._asks_again = False
        try:
            await self.conversation.proceed()
        except (HandrailError, OSError) as error:
            self.screen.print_error(error)
        self.view.scrollback.abandon_calls()

    def _on_event(self, event: Event) -> None:
        self.view.show(event)
        if isinstance(event, Undone):
            self.screen.suggestion = event.prompt

    def _forget_model(self) -> None:
        self._options |= {"model": None, "base_url": None, "replay": None}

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
