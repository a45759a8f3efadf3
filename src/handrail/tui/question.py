"""A question shown at the prompt. No single key answers it, so typing ahead approves nothing."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from rich.console import Group, RenderableType

from handrail.tui.render import Hanging, indented, plain

_PAGE = 8  # options shown at a time
_ENTER_GRACE = 0.3  # seconds in which a bare Enter is ignored, as it was typed ahead


@dataclass(frozen=True, slots=True)
class Option:
    label: str
    words: tuple[str, ...] = ()  # typing one picks it, as its number does


@dataclass
class Dialog:
    """An open question. `answer` resolves to an option's index or to the typed text."""

    title: str
    options: Sequence[Option] = ()
    selected: int = 0
    hint: str = ""  # what to type; beside options, it invites a reason for refusing
    secret: bool = False
    answer: asyncio.Future[int | str] = field(default_factory=asyncio.Future)
    shown_at: float = field(default_factory=time.monotonic)

    def move(self, by: int) -> None:
        self.selected = (self.selected + by) % len(self.options)

    def submit(self, typed: str) -> None:
        """Resolve `answer`, if `typed` is a valid answer."""
        typed = typed.strip()
        if self.answer.done() or (not typed and time.monotonic() - self.shown_at < _ENTER_GRACE):
            return
        if (index := self._option_index(typed)) is not None:
            self.answer.set_result(index)
        elif not self.options or (self.hint and not typed.isdigit()):
            self.answer.set_result(typed)

    def render(self, typed: str) -> RenderableType:
        current = self._option_index(typed.strip())
        first = max(min(self.selected - _PAGE // 2, len(self.options) - _PAGE), 0)
        rows: list[RenderableType] = [plain(self.title, "bold")]
        for index, option in list(enumerate(self.options))[first : first + _PAGE]:
            mark, style = ("▸", "bold cyan") if index == current else (" ", "")
            label = plain(option.label, style)  # whole, as it may say what a yes allows
            rows.append(Hanging(plain(f"{mark} {index + 1}. ", style), label))
        if below := self.options[first + _PAGE :]:
            rows.append(indented(plain(f"↓ {len(below)} more", "dim")))
        return Group(*rows)

    def help(self, typed: str) -> str:
        if not self.options:
            return "Esc cancels"
        if self.hint and self._option_index(typed.strip()) is None:
            return "Enter says no, for this reason · Esc cancels"
        return "↑↓ or a number, then Enter · Esc cancels"

    def _option_index(self, typed: str) -> int | None:
        if self.options and not typed:
            return self.selected
        for index, option in enumerate(self.options):
            if typed.lower() in (str(index + 1), *option.words):
                return index
        return None
