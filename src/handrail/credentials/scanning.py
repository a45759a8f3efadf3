"""Helpers for finding secrets in linear time, without `re`, which the hook cannot afford.

Each kind of secret has a cue, a fixed string to search for, and a reader that measures what follows
it. The search resumes where the reader stopped, and a reader looks only a bounded way past that.
"""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterable

Span = tuple[int, int]

ALNUM = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
WORD = ALNUM + "_-"
BASE64 = ALNUM + "+/"
QUOTES = "\"'`"
SPACE = " \t\r\n"


def scan(text: str, cues: "Iterable[str]", read: "Callable[[str, int, int], Span]") -> list[Span]:
    """Collect what `read` finds, given each cue's bounds. An empty span means no secret there."""
    spans = []
    for cue in filter(text.__contains__, cues):
        end = 0
        while (at := text.find(cue, end)) >= 0:
            start, end = read(text, at, at + len(cue))
            if start < end:
                spans.append((start, end))
    return spans


def skip(text: str, at: int, characters: str) -> int:
    """Return the first index from `at` on whose character is not one of `characters`."""
    while at < len(text) and text[at] in characters:
        at += 1
    return at


def skip_to(text: str, at: int, characters: str) -> int:
    """Return the first index from `at` on whose character is one of `characters`, or the end."""
    while at < len(text) and text[at] not in characters:
        at += 1
    return at
