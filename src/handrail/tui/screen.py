"""The bottom rows of the terminal, which are redrawn, and printing above them, which is final."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence
from typing import Protocol

from prompt_toolkit.application import Application, get_app_session
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.formatted_text import ANSI
from prompt_toolkit.history import History
from prompt_toolkit.output.vt100 import Vt100_Output
from rich.console import RenderableType

from handrail.text import one_line
from handrail.tui.keys import bindings
from handrail.tui.layout import STYLE, layout
from handrail.tui.menu import Menu
from handrail.tui.question import Asking, Option
from handrail.tui.render import Painter, cropped, indented, plain

_TYPING_PAUSE = 1.0  # seconds without a key before a question may take over from a draft
_RESERVED_ROWS = 6


class Driver(Protocol):
    """What the screen shows and serves."""

    def live(self, rows: int) -> Sequence[RenderableType]:
        """The work under way, of which the last `rows` rows are shown."""

    def status(self) -> str: ...

    def intercept(self, message: str) -> bool:
        """Deal at once with a message that need not wait its turn, and say if it was one."""

    def interrupt(self) -> bool:
        """Stop the work under way, and say if there was any."""

    def expand(self) -> None: ...


class Screen:
    def __init__(self, history: History, leave: Callable[[], None]) -> None:
        self.driver: Driver | None = None  # until the agent has loaded
        self.leave = leave
        self.menu = Menu()
        self.draft = Buffer(
            history=history,
            completer=self.menu,
            complete_while_typing=True,
            tempfile_suffix=".md",
            on_text_changed=self._typed,
        )
        self.reply = Buffer()  # apart from the draft, so that no answer enters the history
        self.asking: Asking | None = None
        self.hint = ""  # in place of the status, until the next key
        self._queue: deque[str] = deque()
        self._arrived = asyncio.Event()
        self._one_question = asyncio.Lock()
        self._typed_at = 0.0
        self._painter = Painter()
        self._unprinted: list[str] = []
        output = get_app_session().output
        if isinstance(output, Vt100_Output):
            output.enable_cpr = False  # we never need to know the row, and asking takes a while
        self.app: Application[None] = Application(
            layout(self),
            STYLE,
            key_bindings=bindings(self),
            erase_when_done=True,
            min_redraw_interval=0.04,
            before_render=lambda _: self.flush(),
            output=output,
        )
        self.app.ttimeoutlen, self.app.timeoutlen = 0.05, 0.5  # so that Esc alone is prompt

    def print(self, *blocks: RenderableType) -> None:
        for block in blocks:
            self._unprinted += self._lines(block)
        self.app.invalidate()

    def flush(self) -> None:
        if self._unprinted:
            lines, self._unprinted = self._unprinted, []
            self.app.renderer.erase()
            self.app.output.write_raw("".join(f"{line}\n" for line in lines))
            self.app.output.flush()

    def enqueue(self, message: str) -> None:
        self._queue.append(message)
        self._arrived.set()

    async def next_message(self) -> str:
        while not self._queue:
            self._arrived.clear()
            await self._arrived.wait()
        return self._queue.popleft()

    def hand_back(self, *messages: str) -> None:
        """Put these and the waiting messages back in the draft, to be changed or sent again."""
        if messages or self._queue:
            texts = [*messages, *self._queue, self.draft.text]
            self.draft.document = Document("\n".join(filter(None, texts)))
            self._queue.clear()

    async def ask(self, title: str, *, hint: str = "", secret: bool = False) -> str:
        return str(await self.pose(Asking(title, hint=hint, secret=secret)))

    async def choose(self, title: str, options: Sequence[Option], selected: int = 0) -> int:
        return int(await self.pose(Asking(title, options, selected)))

    async def pose(self, asking: Asking) -> int | str:
        async with self._one_question:
            while self.app.layout.is_searching or (
                self.draft.text and time.monotonic() - self._typed_at < _TYPING_PAUSE
            ):
                await asyncio.sleep(0.1)
            self.asking, asking.since = asking, time.monotonic()
            self.app.layout.focus(self.reply)
            self.app.invalidate()
            try:
                return await asking.answer
            finally:
                self.asking = None
                self.reply.reset()
                self.app.layout.focus(self.draft)
                self.app.invalidate()

    def above_prompt(self) -> ANSI:
        if self.asking:
            lines = ["", *self._lines(self.asking.picture(self.reply.text))]
            return ANSI("\n".join(lines))
        rows = max(self.app.output.get_size().rows - _RESERVED_ROWS, 1)
        blocks = [*self.driver.live(rows)] if self.driver else []
        blocks += [cropped(plain(f"  next: {one_line(text, 200)}", "dim")) for text in self._queue]
        lines = [line for block in blocks for line in self._lines(block)]
        return ANSI("\n".join([*lines[-rows:], ""]))

    def below_prompt(self) -> ANSI:
        if self.asking:
            text = self.asking.help(self.reply.text)
        else:
            text = self.hint or (self.driver.status() if self.driver else "starting…")
        return ANSI("\n".join(self._lines(indented(cropped(plain(text, "dim"))))))

    def _lines(self, block: RenderableType) -> list[str]:
        return self._painter.lines(block, self.app.output.get_size().columns - 1)

    def _typed(self, _: Buffer) -> None:
        self._typed_at, self.hint = time.monotonic(), ""
