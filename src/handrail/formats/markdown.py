"""Telling Markdown's code from its prose, as CommonMark does.

The parser is slow to import, so callers first make sure that the text holds what they look for.
"""

import re
from collections.abc import Iterator
from itertools import accumulate

from markdown_it import MarkdownIt

# Without HTML blocks, what skills put between tags such as <context> is read as Markdown too.
_BLOCKS = MarkdownIt("commonmark").disable(["html_block", "inline", "text_join"])
# The parser gives no offsets within a block. An escape or a lone run of backticks opens no span.
_SPAN = re.compile(r"\\.|(?P<span>(`++).+?(?<!`)\2(?!`))|`+", re.DOTALL)


def code_spans(text: str) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each inline code span, with its backticks."""
    return ((start, end) for start, end, is_span in _code(text) if is_span)


def prose(text: str) -> str:
    """Return the text with its code blanked, so that all else keeps its offset."""
    pieces, done = [], 0
    for start, end, _ in _code(text):
        pieces += [text[done:start], re.sub(".", " ", text[start:end])]
        done = end
    return "".join(pieces) + text[done:]


def _code(text: str) -> Iterator[tuple[int, int, bool]]:
    lines = re.findall(r"[^\r\n]*(?:\r\n?|\n|\Z)", text)
    offsets = [0, *accumulate(map(len, lines))]
    for token in _BLOCKS.parse(text):
        start, end = (offsets[line] for line in token.map or (0, 0))
        if token.type in ("fence", "code_block"):
            yield start, end, False
        elif token.type == "inline":
            found = _SPAN.finditer(text, start, end)
            yield from ((*match.span(), True) for match in found if match["span"])
