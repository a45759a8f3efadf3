"""A question at the prompt. No single key answers it, so typing ahead approves nothing."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from rich.console import Group, RenderableType

from handrail.tui.render import Hanging, cropped, indented, plain

_SHOWN = 8  # options at a time
_UNSEEN = 0.3  # seconds in which a bare Enter was meant for whatever came before


@dataclass(frozen=True, slots=True)
class Option:
    label: str
    words: tuple[str, ...] = ()  # typing one picks it, as its number does


@dataclass
class Asking:
    title: str
    options: Sequence[Option] = ()
    selected: int = 0
    hint: str = ""  # what to type; beside options, it invites a reason for refusing
    secret: bool = False
    answer: asyncio.Future[int | str] = field(default_factory=asyncio.Future)
    since: float = field(default_factory=time.monotonic)

    def move(self, by: int) -> None:
        self.selected = (self.selected + by) % len(self.options)

    def submit(self, typed: str) -> None:
        """Answer with the index of an option or with the text, if `typed` is an answer."""
        typed = typed.strip()
        if self.answer.done() or (not typed and time.monotonic() - self.since < _UNSEEN):
            return
        if (index := self._meant(typed)) is not None:
            self.answer.set_result(index)
        elif not self.options or (self.hint and not typed.isdigit()):
            self.answer.set_result(typed)

    def picture(self, typed: str) -> RenderableType:
        meant = self._meant(typed.strip())
        first = max(min(self.selected - _SHOWN // 2, len(self.options) - _SHOWN), 0)
        rows: list[RenderableType] = [plain(self.title, "bold")]
        for index, option in list(enumerate(self.options))[first : first + _SHOWN]:
            mark, style = ("▸", "bold cyan") if index == meant else (" ", "")
            label = cropped(plain(option.label, style))
            rows.append(Hanging(plain(f"{mark} {index + 1}. ", style), label))
        if below := self.options[first + _SHOWN :]:
            rows.append(indented(plain(f"↓ {len(below)} more", "dim")))
        return Group(*rows)

    def help(self, typed: str) -> str:
        if not self.options:
            return "Esc cancels"
        if self.hint and self._meant(typed.strip()) is None:
            return "Enter says no, for this reason · Esc cancels"
        return "↑↓ or a number, then Enter · Esc cancels"

    def _meant(self, typed: str) -> int | None:
        if self.options and not typed:
            return self.selected
        for index, option in enumerate(self.options):
            if typed.lower() in (str(index + 1), *option.words):
                return index
        return None
