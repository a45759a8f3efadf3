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

_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_MAX_LOOKAHEAD = 4096  # how far away a closing bracket or triple quote may be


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


def value_at(text: str, at: int, bare_until: str = SPACE + QUOTES + ",") -> Span:
    """Return the inside of a quoted string, even one within JSON, or else a bare word."""
    if text.startswith(('\\"', "\\'"), at):
        return at + 2, skip_to(text, at + 2, "\\\n")
    if text.startswith(("b", "f", "r", "u"), at) and text.startswith(('"', "'"), at + 1):
        at += 1
    if text.startswith(('"', "'", "`"), at):
        return _quoted(text, at)
    end = skip_to(text, at, bare_until)
    return at, _past_brackets(text, at, end) or at + len(text[at:end].rstrip(";"))


def _quoted(text: str, at: int) -> Span:
    quote = text[at]
    start = end = at + (3 if text.startswith(quote * 3, at) else 1)
    if start > at + 1 and (close := text.find(quote * 3, start, start + _MAX_LOOKAHEAD)) >= 0:
        return start, close
    while text.startswith("\\", end := skip_to(text, end, quote + "\\\n")):
        end += 2
    # A quote that never closes was itself a closing one, as in `grep "token=" app.py`.
    return start, end if text.startswith(quote, end) else skip_to(text, start, SPACE)


def _past_brackets(text: str, start: int, end: int) -> int | None:
    """Return the end of a list, mapping or call that opens in this word and holds a string."""
    word = text[start:end]
    for opening, closing in _BRACKETS.items():
        if word.count(opening) > word.count(closing):
            close = text.find(closing, end, end + _MAX_LOOKAHEAD)
            if close >= 0 and any(text.find(quote, end, close) >= 0 for quote in QUOTES):
                return close + 1
    return None
