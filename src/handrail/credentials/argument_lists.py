"""Finds the secrets of a command that is written as a list, like `["twine", "upload", "-p", X]`."""

from bisect import bisect_right
from itertools import accumulate

from handrail.credentials.commands import SECRET_ARGUMENTS, find_arguments
from handrail.credentials.labels import SETTERS, is_secret_name
from handrail.credentials.scanning import SPACE, WORD, Span, skip, skip_to

_FIRST_WORDS = {command.split()[0] for command in (*SECRET_ARGUMENTS, *SETTERS)}
_NO_SYNTAX = str.maketrans(dict.fromkeys(SPACE + ";|&()<>`\"'\\", "_"))


def secret_items(items: list[str]) -> set[int]:
    """Return the indexes of the arguments that hold a secret."""
    words = [item.translate(_NO_SYNTAX) for item in items]
    line = " ".join(words)
    starts = [0, *accumulate(len(word) + 1 for word in words)]
    found = {bisect_right(starts, start) - 1 for start, _ in find_arguments(line)}
    for at, word in enumerate(words[:-1]):
        if line.endswith(SETTERS, 0, starts[at]) and is_secret_name(word):
            found.add(at + 1)
    return found


def find_in_lists(text: str) -> list[Span]:
    """Find the secret strings in the argument lists of some code or JSON."""
    spans = []
    for cue in (word + quote + "," for word in _FIRST_WORDS for quote in "\"'"):
        end = 0
        while (start := text.find(cue, end)) >= 0:
            items, end = _items(text, start + len(cue))
            if text[start - 1 : start] in (cue[-2], "/"):
                items.insert(0, (start, start + len(cue) - 2))
                found = (items[at] for at in secret_items([text[a:b] for a, b in items]))
                spans += [(a, b) for a, b in found if text[a - 1] in "\"'"]
    return spans


def _items(text: str, at: int) -> tuple[list[Span], int]:
    """Return the strings and variables from here to the end of a list, and that end."""
    items: list[Span] = []
    while True:
        start = skip(text, at, SPACE + ",:[")
        if text.startswith(('"', "'"), start):
            quote, end = text[start], start + 1
            while text.startswith("\\", end := skip_to(text, end, quote + "\\\n")):
                end += 2
            if not text.startswith(quote, end):
                return items, start
            items.append((start + 1, end))
            at = end + 1
        elif text.startswith(",", at := skip(text, start, WORD + ".")) and at > start:
            items.append((start, at))
        else:
            return items, start
