"""Formatting text for display: escaping control characters, plurals and "did you mean"."""

from collections.abc import Iterable, Sequence

MAX_RESULT_CHARACTERS = 30_000  # of one result, as the model sees it
BYTES_PER_TOKEN = 4  # for estimates: exact counts depend on the model
_CONTROLS = [*range(0x20), *range(0x7F, 0xA0)]
_REORDERING = [*range(0x202A, 0x202F), *range(0x2066, 0x206A), 0x2028, 0x2029]
_SURROGATES = range(0xD800, 0xE000)
_ESCAPES = {code: ascii(chr(code))[1:-1] for code in (*_CONTROLS, *_REORDERING, *_SURROGATES)}
_ESCAPES_IN_BLOCKS = {code: text for code, text in _ESCAPES.items() if chr(code) not in "\n\t"}


def printable(text: str) -> str:
    """Spell out control characters, keeping line breaks and tabs."""
    return text.replace("\r\n", "\n").translate(_ESCAPES_IN_BLOCKS)


def one_line(text: str, width: int | None = None) -> str:
    """Spell out every control character, and end with an ellipsis past `width`."""
    line = text.translate(_ESCAPES)
    return line if width is None or len(line) <= width else line[: width - 1] + "…"


def columns(rows: Iterable[Sequence[str]]) -> list[str]:
    """Return a line for each row, with the cells aligned."""
    table = [[*map(one_line, row)] for row in rows]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in table]


def clip(text: str, limit: int = MAX_RESULT_CHARACTERS) -> str:
    """Shorten `text` by its middle: the ends are where the cause and the outcome usually are."""
    if len(text) <= limit:
        return text
    half = limit // 2
    return f"{text[:half]}\n[… {len(text) - 2 * half:,} characters left out …]\n{text[-half:]}"


def closest(word: str, choices: Iterable[str], cutoff: float = 0.75) -> str | None:
    """Return the choice that `word` most likely misspells, ignoring case, if any is close.

    `cutoff` is the least similarity, from 0 to 1. Raise it where a guess is acted on.
    """
    from difflib import get_close_matches  # only needed once something is wrong

    by_lower_case = {choice.lower(): choice for choice in choices}
    close = get_close_matches(word.lower()[:200], by_lower_case, 1, cutoff)
    return by_lower_case[close[0]] if close else None


def count(number: int, noun: str, plural: str | None = None) -> str:
    """Return a number with its noun: `1 skill`, `1,200 skills`."""
    plural = plural or f"{noun}s"
    return f"{number:,} {noun if number == 1 else plural}"
