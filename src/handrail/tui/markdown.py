"""Render the model's Markdown in the terminal, whole or while it streams."""

import time
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich import markdown as rich
from rich.console import Console, ConsoleOptions, Group, RenderResult
from rich.segment import Segment, SegmentLines
from rich.syntax import Syntax
from rich.table import Table

from handrail.text import printable

# rich shows nothing for HTML or a link's definition, so `List<int>` would lose its end.
_PARSER = MarkdownIt().enable(["strikethrough", "table"])
_PARSER.disable(["html_block", "html_inline", "reference", "image"])
_PREVIEW_CHARACTERS = 4000  # of one line


class _Code(rich.CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield Syntax(str(self.text).rstrip(), self.lexer_name, theme="ansi_dark", word_wrap=True)


class _Heading(rich.Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        self.text.justify = "left"
        yield self.text


class _Table(rich.TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            table.show_edge = False
            for column in table.columns:
                column.overflow = "fold"
            yield table


class Markdown(rich.Markdown):
    elements: ClassVar = {
        **rich.Markdown.elements,
        "fence": _Code,
        "code_block": _Code,
        "heading_open": _Heading,
        "table_open": _Table,
    }

    def __init__(self, text: str) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = _PARSER.parse(printable(text))
        if any(token.level >= _PARSER.options["maxNesting"] - 1 for token in self.parsed):
            # The parser has dropped what lies deeper.
            self.parsed = [Token("code_block", "code", 0, content=printable(text))]
        for token in self.parsed:
            for child in token.children or ():
                if child.type == "softbreak":  # in a chat, a line break is meant
                    child.type = "hardbreak"

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        """Render without the blank row that rich adds before a list or table, or after a rule."""
        parts = Group(*super().__rich_console__(console, options))  # type: ignore[arg-type]
        lines = console.render_lines(parts, options, pad=False)
        filled = [index for index, line in enumerate(lines) if Segment.get_line_length(line)]
        yield SegmentLines(lines[filled[0] : filled[-1] + 1] if filled else [], new_lines=True)


class Stream:
    """Splits a streamed reply into blocks. Scrollback is final, so only finished ones go there."""

    def __init__(self, pause: float = 0.05) -> None:
        self._pause = pause  # seconds between parses, each of which reads the whole open block
        self.settled = ""
        self.open = ""
        self._parsed_at = 0.0

    def add(self, piece: str) -> str:
        """Append `piece`, and return the blocks that can no longer change."""
        self.open += piece
        if "\n" not in piece or time.monotonic() - self._parsed_at < self._pause:
            return ""
        whole_lines = self.open.split("\n")[:-1]
        tokens = _PARSER.parse(printable("\n".join(whole_lines)))
        self._parsed_at = time.monotonic()
        last = max((token.map[0] for token in tokens if token.map and not token.level), default=0)
        done = "".join(f"{line}\n" for line in whole_lines[:last])
        self.settled += done
        self.open = self.open[len(done) :]
        return done

    def preview(self, rows: int) -> Markdown:
        """Render the end of the open block, and its first two lines, which determine its type."""
        lines = self.open.split("\n")
        del lines[2:-rows]
        return Markdown("\n".join(line[-_PREVIEW_CHARACTERS:] for line in lines))
