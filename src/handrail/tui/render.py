"""The one way from text to the terminal. Colours pass; other escape sequences and links do not."""

import io
from dataclasses import dataclass

from rich.color import ColorSystem
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.segment import Segment
from rich.text import Text
from rich.theme import Theme

from handrail.text import printable

# Only the terminal's own sixteen colours and no backgrounds, so that light and dark both work.
_THEME = Theme(
    {
        "markdown.code": "cyan",
        "markdown.code_block": "none",
        "markdown.block_quote": "italic",
        "markdown.link": "none",
        "markdown.link_url": "underline",
        **{f"markdown.h{level}": "bold" for level in range(2, 7)},
    }
)


class Painter:
    def __init__(self) -> None:
        self._console = Console(
            file=io.StringIO(), theme=_THEME, markup=False, emoji=False, highlight=False
        )

    def lines(self, block: RenderableType, width: int) -> list[str]:
        options = self._console.options.update(width=max(width, 1))
        return [self._line(line) for line in self._console.render_lines(block, options, pad=False)]

    def _line(self, segments: list[Segment]) -> str:
        # Padding would be copied with the text, and would wrap when the window narrows.
        while segments and not segments[-1].text.strip(" "):
            segments.pop()
        painted = []
        for index, (text, style, _) in enumerate(segments, 1):
            # Once more, for what only appears on the way: Markdown decodes `&#x202e;`.
            text = printable(text.rstrip(" ") if index == len(segments) else text)
            if style:
                style = style.without_color if self._console.no_color else style
                text = style.update_link(None).render(text, color_system=ColorSystem.STANDARD)
            painted.append(text)
        return "".join(painted)


def plain(text: str, style: str = "") -> Text:
    """Anyone's text, whole: it folds at the window's edge."""
    return Text(printable(text), style, overflow="fold", tab_size=4)


def cropped(*parts: Text) -> Text:
    """Each line on one row, ending in an ellipsis if it does not fit."""
    return Text.assemble(*parts, no_wrap=True, overflow="ellipsis", tab_size=4)


def start_of(text: str, lines: int) -> str:
    """At most about that many lines, and an ellipsis if there was more."""
    start = "\n".join(text.split("\n", lines)[:lines])[: lines * 100]
    return text if start == text else f"{start} …"


@dataclass(frozen=True, slots=True)
class Hanging:
    """`body` to the right of `mark`. Later rows start with `rest`, or else with blanks."""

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
