"""Reading a file's lines, and finding the one that a finding should point at."""

import os
from functools import lru_cache
from itertools import chain
from pathlib import Path

from handrail.check.findings import Place
from handrail.config.values import Origin
from handrail.encoding import decode_any
from handrail.formats.files import MAX_BYTES


def read_head(path: Path) -> bytes:
    """Return up to `MAX_BYTES` of a readable regular file, and nothing for any other path."""
    try:
        if os.path.isfile(path):
            with path.open("rb") as file:
                return file.read(MAX_BYTES)
    except OSError:
        pass
    return b""


def lines_of(path: Path) -> tuple[str, ...]:
    return _lines(read_head(path))


@lru_cache(maxsize=4)  # by content, so that it cannot go stale
def _lines(data: bytes) -> tuple[str, ...]:
    return tuple(decode_any(data).readable.split("\n"))


def line_with(origin: Origin, *parts: str, backwards: bool = False) -> Place:
    """Return the nearest line that holds all the parts, searching the given direction first."""
    lines = lines_of(origin.path)
    after, before = range(origin.line, len(lines) + 1), range(min(origin.line, len(lines)), 0, -1)
    for number in chain(before, after) if backwards else chain(after, before):
        if all(part in lines[number - 1] for part in parts):
            return Place(origin.path, number)
    return Place(origin.path, origin.line)
