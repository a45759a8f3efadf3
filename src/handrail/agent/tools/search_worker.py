"""The child process behind `glob` and `grep`: a JSON request on stdin, JSON results on stdout.

It is a process because a thread could not be stopped in the middle of a runaway pattern.
"""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path

from handrail.encoding import decode
from handrail.formats.globs import expand_braces, glob_matches
from handrail.git import GitError, list_unignored_files

MAX_FILES = 100
LINES_PER_FILE = 5
_MAX_BYTES = 10 * 1024 * 1024
_NEVER_SOURCE = {".git", ".venv", "__pycache__", "node_modules"}


def find(start: Path, glob: str, pattern: str | None) -> Iterator[tuple[str, list[str]]]:
    """Yield each file that matches, with its first matching lines."""
    globs = list(expand_braces(glob.removeprefix("./")))
    # Without a capital in it, a pattern ignores case.
    flags = re.MULTILINE | (0 if re.search(r"(?<!\\)[A-Z]", pattern or "") else re.IGNORECASE)
    for name in _list_files(start) if start.is_dir() else [start.name]:
        path = start / name if start.is_dir() else start
        if not any(glob_matches(each, name) for each in globs) or not path.is_file():
            continue
        if pattern is None:
            yield str(path), []
        elif lines := _matching_lines(path, re.compile(pattern, flags)):
            yield str(path), lines


def _list_files(folder: Path) -> list[str]:
    """Return the files that git does not ignore, or else all that look like source."""
    with suppress(GitError):
        if listed := list_unignored_files(folder):
            found = {name.rstrip("/") for name in listed} - {"", "."}
            return [each for name in sorted(found) for each in _expand_repository(folder, name)]
    names: list[str] = []
    for parent, folders, files in os.walk(folder):
        folders[:] = set(folders) - _NEVER_SOURCE
        names += (os.path.relpath(os.path.join(parent, file), folder) for file in files)
    return sorted(names)


def _expand_repository(folder: Path, name: str) -> list[str]:
    """Return `[name]`, or the files in it if it is a nested repository, which git does not list."""
    path = os.path.join(folder, name)
    if os.path.exists(os.path.join(path, ".git")) and not os.path.islink(path):
        return [f"{name}/{inner}" for inner in _list_files(Path(path))]
    return [name]


def _matching_lines(path: Path, pattern: re.Pattern[str]) -> list[str]:
    try:
        # Not through a link: it may lead out of the project, where reading needs approval.
        readable = not path.is_symlink() and path.stat().st_size <= _MAX_BYTES
        decoded = decode(path.read_bytes()) if readable else None
    except OSError:
        return []
    if decoded is None or not pattern.search(text := decoded.text):
        return []
    numbered = enumerate(text.split("\n"), 1)
    hits = [f"{number}: {line.strip()[:160]}" for number, line in numbered if pattern.search(line)]
    if len(hits) > LINES_PER_FILE:
        hits[LINES_PER_FILE:] = [f"({len(hits) - LINES_PER_FILE} more)"]
    return hits


if __name__ == "__main__":
    where, *wanted = json.load(sys.stdin)
    json.dump(dict(islice(find(Path(where), *wanted), MAX_FILES + 1)), sys.stdout)
