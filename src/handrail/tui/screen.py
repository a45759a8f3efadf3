"""The terminal screen: a prompt area that is redrawn, and printing above it, which is final."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Sequence

from prompt_toolkit.application import Application, get_app_session
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, has_completions
from prompt_toolkit.formatted_text import ANSI, StyleAndTextTuples
from prompt_toolkit.history import History
from prompt_toolkit.layout import AnyContainer, CompletionsMenu, Layout
from prompt_toolkit.layout.containers import ConditionalContainer, HSplit, VerticalAlign, Window
from prompt_toolkit.layout.controls import BufferControl, FormattedTextControl
from prompt_toolkit.layout.processors import AfterInput, ConditionalProcessor, PasswordProcessor
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar
from rich.console import RenderableType

from handrail.text import one_line
from handrail.tui.completion import Menu
from handrail.tui.question import Dialog, Option
from handrail.tui.render import Renderer, cropped, indented, marked, plain

_TYPING_PAUSE = 1.0  # seconds without a key before a question may take over from a draft
_RESERVED_ROWS = 6
PROMPT = "❯ "  # noqa: RUF001
_STYLES = {
    "prompt": "bold ansicyan",
    "placeholder": "ansibrightblack",
    "completion-menu": "bg:default fg:default",
    "completion-menu.completion.current": "noreverse bg:default bold ansicyan",
    "completion-menu.meta.completion": "bg:default ansibrightblack",
    "completion-menu.meta.completion.current": "bg:default fg:default",
    "scrollbar.background": "bg:default",
}


class Controller:
    """What the screen shows and what its keys act on. This base serves until the agent loads."""

    def live_blocks(self, rows: int) -> Sequence[RenderableType]:
        """Return the running work, of which the last `rows` rows are shown."""
        return []

    def status(self) -> Sequence[str]:
        """Return the parts of the status line. Each gets a row if they do not fit on one."""
        return ["starting…"]

    def run_immediate(self, message: str) -> bool:
        """Run `message` if it is a command that need not be queued. Return whether it was."""
        return False

    def steer(self, message: str) -> bool:
        """Add `message` to the turn under way, if there is one. Return whether it was taken."""
        return False

    def interrupt(self) -> bool:
        """Stop the running work, and return whether there was any."""
        return False

    def expand(self) -> None:
        """Print the last shortened output in full."""


class Screen:
    def __init__(self, history: History, leave: Callable[[], None]) -> None:
        self.controller = Controller()
        self.leave = leave
        self.menu = Menu()
        self.draft = Buffer(
            history=history,
            completer=self.menu,
            complete_while_typing=True,
            tempfile_suffix=".md",
            on_text_changed=self._on_typing,
        )
        self.reply = Buffer()  # separate from the draft, so that no answer enters the history
        self.dialog: Dialog | None = None
        self.hint = ""  # in place of the status, until the next key
        self.suggestion = ""  # shown in an empty draft, for Tab to accept
        self.activity = ""  # names the running work, where no event does
        self._queue: deque[str] = deque()
        self._arrived = asyncio.Event()
        self._dialog_lock = asyncio.Lock()
        self._typed_at = 0.0
        self._renderer = Renderer()
        self._unprinted: list[str] = []
        output = get_app_session().output
        if isinstance(output, Vt100_Output):
            output.enable_cpr = False  # we never need to know the row, and asking takes a while
        self.app: Application[None] = Application(
            self._layout(),
            Style.from_dict(_STYLES),
            erase_when_done=True,
            min_redraw_interval=0.04,
            before_render=lambda _: self.flush(),
            output=output,
        )
        self.app.ttimeoutlen, self.app.timeoutlen = 0.05, 0.5  # so that a lone Esc acts quickly

    def print(self, *blocks: RenderableType) -> None:
        for block in blocks:
            self._unprinted += self._lines(block)
        self.app.invalidate()

    def print_note(self, text: str) -> None:
        self.print("", plain(text, "dim"))

    def print_error(self, error: Exception) -> None:
        self.print("", marked("✗", str(error), "red"))

    def flush(self) -> None:
        if self._unprinted:
            lines, self._unprinted = self._unprinted, []
            self.app.renderer.erase()
            self.app.output.write_raw("".join(f"{line}\n" for line in lines))
            self.app.output.flush()

    def submit(self, message: str) -> None:
        """Act on `message` now if that can be done. No message overtakes one that is queued."""
        controller = self.controller
        self.suggestion = ""
        if not controller.run_immediate(message) and (self._queue or not controller.steer(message)):
            self._queue.append(message)
            self._arrived.set()

    async def next_message(self) -> str:
        while not self._queue:
            self._arrived.clear()
            await self._arrived.wait()
        return self._queue.popleft()

    def restore_draft(self, *messages: str) -> None:
        """Put these and the queued messages back in the draft, to be changed or sent again."""
        if messages or self._queue:
            texts = [*messages, *self._queue, self.draft.text]
            self.draft.document = Document("\n".join(filter(None, texts)))
            self._queue.clear()

    async def ask(self, title: str, *, hint: str = "", secret: bool = False) -> str:
        return str(await self.show_dialog(Dialog(title, hint=hint, secret=secret)))

    async def choose(self, title: str, options: Sequence[Option], selected: int = 0) -> int:
        return int(await self.show_dialog(Dialog(title, options, selected)))

    async def show_dialog(self, dialog: Dialog) -> int | str:
        """Wait for a pause in the user's typing, then show `dialog` and return its answer."""
        async with self._dialog_lock:
            while self.app.layout.is_searching or (
                self.draft.text and time.monotonic() - self._typed_at < _TYPING_PAUSE
            ):
                await asyncio.sleep(0.1)
            self.dialog, dialog.shown_at = dialog, time.monotonic()
            self.app.layout.focus(self.reply)
            self.app.invalidate()
            try:
                return await dialog.answer
            finally:
                self.dialog = None
                self.reply.reset()
                self.app.layout.focus(self.draft)
                self.app.invalidate()

    def _layout(self) -> Layout:
        """Stack the running work or a dialog, the prompt, and the status line."""
        in_dialog = Condition(lambda: self.dialog is not None)
        label = "  search: "
        search = SearchToolbar(backward_search_prompt=label, forward_search_prompt=label)

        def placeholder() -> StyleAndTextTuples:
            hint = self.dialog.hint if self.dialog and not self.reply.text else ""
            return [("class:placeholder", hint)]

        def suggestion() -> StyleAndTextTuples:
            shown = self.suggestion and not self.draft.text
            text = f"{one_line(self.suggestion, 60)}  (Tab brings it back)" if shown else ""
            return [("class:placeholder", text)]

        secret = Condition(lambda: bool(self.dialog and self.dialog.secret))
        processors = [ConditionalProcessor(PasswordProcessor(), secret), AfterInput(placeholder)]
        draft = BufferControl(
            self.draft,
            [AfterInput(suggestion)],
            search_buffer_control=search.control,
            preview_search=True,
        )
        rows: list[AnyContainer] = [
            _text_window(self._above_prompt),
            ConditionalContainer(_prompt_window(draft), ~in_dialog),
            ConditionalContainer(_prompt_window(BufferControl(self.reply, processors)), in_dialog),
            search,
            CompletionsMenu(max_height=18),
            ConditionalContainer(_text_window(self._below_prompt), ~has_completions),
        ]
        return Layout(HSplit(rows, align=VerticalAlign.TOP), focused_element=draft)

    def _above_prompt(self) -> ANSI:
        if self.dialog:
            return ANSI("\n".join(["", *self._lines(self.dialog.render(self.reply.text))]))
        rows = max(self.app.output.get_size().rows - _RESERVED_ROWS, 1)
        blocks = list(self.controller.live_blocks(rows))
        blocks += [cropped(plain(f"  next: {one_line(text, 200)}", "dim")) for text in self._queue]
        lines = [line for block in blocks for line in self._lines(block)]
        return ANSI("\n".join([*lines[-rows:], ""]))

    def _below_prompt(self) -> ANSI:
        if self.dialog:
            parts: Sequence[str] = [self.dialog.help(self.reply.text)]
        else:
            parts = [self.hint] if self.hint else self.controller.status()
        joined = " · ".join(parts)
        fits = len(joined) + 2 < self.app.output.get_size().columns
        text = joined if fits else "\n".join(parts)
        return ANSI("\n".join(self._lines(indented(cropped(plain(text, "dim"))))))

    def _lines(self, block: RenderableType) -> list[str]:
        return self._renderer.lines(block, self.app.output.get_size().columns - 1)

    def _on_typing(self, _: Buffer) -> None:
        self._typed_at, self.hint = time.monotonic(), ""


def _text_window(source: Callable[[], ANSI]) -> Window:
    return Window(FormattedTextControl(source), dont_extend_height=True)


def _prompt_window(control: BufferControl) -> Window:
    return Window(
        control,
        wrap_lines=True,
        dont_extend_height=True,
        get_line_prefix=lambda line, wraps: [("class:prompt", "  " if line or wraps else PROMPT)],
    )
