"""One sitting: messages go from the prompt to a conversation, or to a command of our own."""

import asyncio
import contextlib
import time
from collections.abc import Coroutine, Mapping, Sequence
from functools import partial
from typing import Any

from rich.console import RenderableType

from handrail.agent.conversation import Conversation
from handrail.agent.display.menus import MODE_LABELS
from handrail.agent.events import Prompted
from handrail.agent.models.choice import NoModelError
from handrail.errors import HandrailError
from handrail.hooks.trust import UntrustedError
from handrail.text import one_line
from handrail.tui import commands, dialogues, overview
from handrail.tui.first_run import choose_model
from handrail.tui.render import cropped, marked, plain
from handrail.tui.screen import Screen
from handrail.tui.view import View

_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
_FRAME = 0.125  # seconds


class Chat:
    conversation: Conversation

    def __init__(self, screen: Screen, options: Mapping[str, Any]) -> None:
        self.screen = screen
        self._options = dict(options)
        self.view = View(screen.print)
        self._opened = False
        self._work: asyncio.Task[None] | None = None
        self._doing = ""
        self._since = 0.0

    async def run(self) -> None:
        self.screen.driver = self
        try:
            await self._do(self.open())
            if not self._opened:
                self.screen.print("", plain("Cancelled. Nothing was run.", "dim"))
            while self._opened:
                message = await self.screen.next_message()
                try:
                    await self._do(self._handle(message))
                except (HandrailError, OSError) as error:
                    self.screen.print("", marked("✗", str(error), "red"))
        finally:
            if self._opened:
                await self._do(self._close(self.conversation))

    async def open(self, **changes: Any) -> None:
        """Change to a new or a saved conversation. If that fails, the present one stays."""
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
        self.screen.menu.entries = commands.menu(conversation.project)
        self.screen.print(*overview.banner(conversation, replayed=bool(options["replay"])))
        self.view.recount(conversation.events)
        conversation.subscribe(self.view.show)
        conversation.start()

    def live(self, rows: int) -> Sequence[RenderableType]:
        if not self._work:
            return []
        elapsed = time.monotonic() - self._since
        frame = _SPINNER[int(elapsed / _FRAME) % len(_SPINNER)]
        doing = "Stopping" if self._work.cancelling() else self._doing or self.view.activity
        clock = plain(f" · {elapsed:.0f} s · Ctrl-C interrupts", "dim")
        spinner = cropped(plain(f"{frame} {one_line(doing, 60)}", "cyan"), clock)
        return [*self.view.under_way(rows), "", spinner]

    def status(self) -> str:
        if not self._opened:
            return "starting…"
        conversation = self.conversation
        mode = MODE_LABELS[conversation.approvals]
        if self._options["replay"]:
            return f"{mode} · replayed model"
        used, room = conversation.context
        full = f" · context {used / room:.0%}" if used and room else ""
        return f"{mode} · {conversation.usage}{full} · {conversation.model}"

    def intercept(self, message: str) -> bool:
        return self._opened and commands.run_at_once(self, message)

    def interrupt(self) -> bool:
        if self._work and not self._work.cancelling():
            self._work.cancel()
            self.screen.hand_back()
        return self._work is not None

    def expand(self) -> None:
        self.view.expand()

    def doing(self, activity: str) -> None:
        """Name the work under way, where no event does."""
        self._doing = activity

    async def _do(self, work: Coroutine[Any, Any, None]) -> None:
        """Run `work` as the task that Ctrl-C cancels, and turn the spinner meanwhile."""
        task = self._work = asyncio.create_task(work)
        self._since, self._doing = time.monotonic(), ""
        try:
            while not task.done():
                if not self.screen.asking:
                    self.screen.app.invalidate()
                await asyncio.wait([task], timeout=_FRAME)
        finally:
            if not task.done():
                self.interrupt()
                await asyncio.wait([task])
            self._work = None
            self.screen.app.invalidate()
        if not task.cancelled():
            task.result()

    async def _handle(self, message: str) -> None:
        if not await commands.run(self, message):
            self.view.echo(message)
            await self.conversation.send(message)

    async def _create(self, options: dict[str, Any]) -> Conversation:
        # `trust` cannot wait for a person, so it refuses; we ask, and then try again.
        answers: dict[str, bool] = {}
        trust = options["trust"] or (lambda listing: answers.setdefault(listing, False))
        options = options | {"trust": trust}
        while True:
            try:
                return Conversation(
                    **options,
                    approver=partial(dialogues.approve, self),
                    ask_input=partial(dialogues.ask_input, self.screen),
                )
            except NoModelError:
                self.screen.print("", plain("Handrail needs a model, and has none saved yet."))
                await choose_model(self.screen)
            except UntrustedError:
                listing = next(reversed(answers))
                if not await dialogues.ask_trust(self.screen, listing):
                    raise
                answers[listing] = True

    async def _close(self, conversation: Conversation) -> None:
        self.doing("Closing")
        await conversation.aclose()
        if any(isinstance(e, Prompted) and e.source == "user" for e in conversation.events):
            command = f"handrail run --resume {conversation.id[:8]}"
            self.screen.print("", plain(f"To go on with this conversation: {command}", "dim"))
