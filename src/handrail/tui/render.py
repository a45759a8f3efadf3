"""Render text for the terminal. Colours pass; other escape sequences and links do not."""

import io
from dataclasses import dataclass

from rich.color import ColorSystem
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.text import Text
from rich.theme import Theme

from handrail.text import printable

# Only the terminal's own sixteen colours and no backgrounds, so that light and dark both work.
_STYLES = {
    "markdown.code": "cyan",
    "markdown.code_block": "none",
    "markdown.block_quote": "italic",
    "markdown.link": "none",
    "markdown.link_url": "underline",
    **{f"markdown.h{level}": "bold" for level in range(2, 7)},
}


class Renderer:
    """Turns rich renderables into lines with ANSI colours. All output goes through it."""

    def __init__(self) -> None:
        self._console = Console(
            file=io.StringIO(), theme=Theme(_STYLES), markup=False, emoji=False, highlight=False
        )

    def lines(self, block: RenderableType, width: int) -> list[str]:
        options = self._console.options.update(width=max(width, 1))
        return [self._line(line) for line in self._console.render_lines(block, options, pad=False)]

    def _line(self, segments: list[Segment]) -> str:
        # Padding would be copied with the text, and would wrap when the window narrows.
        while segments and not segments[-1].text.strip(" "):
            segments.pop()
        parts = []
        for index, (text, style, _) in enumerate(segments, 1):
            # Escape again, since rendering can add characters: Markdown decodes `&#x202e;`.
            text = printable(text.rstrip(" ") if index == len(segments) else text)
            if style:
                style = style.without_color if self._console.no_color else style
                text = style.update_link(None).render(text, color_system=ColorSystem.STANDARD)
            parts.append(text)
        return "".join(parts)


def plain(text: str, style: str = "") -> Text:
    """Return `text` with control characters escaped, to wrap at the window's edge."""
    return Text(printable(text), style, overflow="fold", tab_size=4)


def cropped(*parts: Text) -> Text:
    """Join `parts` without wrapping: a line that does not fit ends in an ellipsis."""
    return Text.assemble(*parts, no_wrap=True, overflow="ellipsis", tab_size=4)


def truncate(text: str, lines: int) -> str:
    """Cut `text` to about `lines` lines, and add an ellipsis if there was more."""
    start = "\n".join(text.split("\n", lines)[:lines])[: lines * 100]
    return text if start == text else f"{start} …"


@dataclass(frozen=True, slots=True)
class Hanging:
    """A hanging indent: `body` beside `mark`. Later rows start with `rest`, or with blanks."""

    mark: Text
    body: RenderableType
    rest: Text | None = None

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        inner = options.update(width=max(options.max_width - self.mark.cell_len, 2))
        rest = self.rest or Text(" " * self.mark.cell_len)
        for index, line in enumerate(console.render_lines(self.body, inner, pad=False)):
            margin = rest if index else self.mark
            yield Segment(margin.plain, console.get_style(margin.style or "none"))
            yield from line
            yield Segment.line()


def marked(mark: str, text: str, style: str = "") -> Hanging:
    return Hanging(plain(f"{mark} ", style), plain(text, style))


def indented(body: RenderableType) -> Hanging:
    return Hanging(Text("  "), body)
