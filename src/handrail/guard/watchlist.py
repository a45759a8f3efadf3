"""Picks out, among many files, the few that a rule may protect. The rules themselves decide."""

import os
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import suppress

from handrail.credentials.secret_files import matching_patterns

MAX_ENTRIES = 20_000  # Looked at for one call.
_NOT_SEARCHED = (".git", ".venv", "venv", "node_modules", "__pycache__")
_SEPARATORS = str.maketrans(dict.fromkeys("*?/\\~{},", " "))


class Watchlist:
    """Secret files, and paths that resemble one of `patterns`, which are those of users' rules."""

    def __init__(self, patterns: Sequence[str] = ()) -> None:
        self._patterns = patterns
        self._fragments: set[str] | None = None
        self._looked_at = 0

    def includes(self, path: str) -> bool:
        if self._fragments is None:
            self._fragments = set(map(_longest_literal, self._patterns))
        return any(part in path for part in self._fragments) or bool(matching_patterns(path))

    def below(self, folder: str) -> Iterator[str]:
        """Yield the watched files in a folder and its subfolders, the nearest first."""
        pending = deque([folder])
        while pending:
            with suppress(OSError), os.scandir(pending.popleft()) as entries:
                for entry in entries:
                    self._looked_at += 1
                    if self._looked_at > MAX_ENTRIES:
                        return
                    if not entry.is_dir(follow_symlinks=False):
                        if entry.is_symlink() or self.includes(entry.path):
                            yield entry.path
                    elif entry.name not in _NOT_SEARCHED:
                        pending.append(entry.path)


def _longest_literal(pattern: str) -> str:
    """Return text that every path which matches the pattern must hold."""
    import re

    pieces = re.sub(r"\[.*?\]|\{.*\}", "*", pattern).translate(_SEPARATORS).split()
    return max((piece for piece in pieces if piece.strip(".")), key=len, default="")
