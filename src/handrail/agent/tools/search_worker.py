"""The child process behind `glob` and `grep`: a JSON request on stdin, a page of results on stdout.

`git grep` finds the files worth reading, and only those of one page are decoded here. It is a
process so that the sandbox confines it, and a runaway pattern can be stopped.
"""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from threading import Thread

from handrail.encoding import decode
from handrail.formats.globs import expand_braces, glob_matches
from handrail.git import (
    GitError,
    git,
    list_unignored_files,
    list_unignored_files_without_repository,
)

MAX_FILES = 100
MAX_MATCHES = 200
MAX_CHARACTERS = 20_000
MAX_CONTEXT = 30
_LINE_WIDTH = 240
_MAX_BYTES = 64 * 2**20
_NEVER_SOURCE = {".venv", "__pycache__", "node_modules"}
_UTF_16 = r"\x00[ -~]\x00|\x00\n|\n\x00"  # which git cannot search
_Hit = tuple[str, dict[int, str]]  # a file, and the lines to show for one match, by number


def find(start: Path, glob: str | None, pattern: str | None, context: int) -> Iterator[_Hit]:
    """Yield each line that matches `pattern`, or without one, each file that matches `glob`."""
    # Without a capital in it, a pattern ignores case.
    flags = "m" if re.search(r"(?<!\\)[A-Z]", pattern or "") else "mi"
    folder, names = (start, None) if start.is_dir() else (start.parent, [start.name])
    if pattern is not None and not names:
        with suppress(GitError, ValueError):  # git has no PCRE, or PCRE lacks this syntax
            names = _list_candidates(folder, f"(*ANYCRLF)(*UCP)(?{flags}){pattern}")
    for name in filter(_matcher(glob), _list_files(folder) if names is None else names):
        if not (path := folder / name).is_file():
            continue
        if pattern is None:
            yield str(path), {}
        # Not through a link: it may lead out of the project, where reading needs approval.
        elif path == start or path.resolve() == folder.resolve() / name:
            regex = re.compile(pattern, re.MULTILINE | (re.IGNORECASE if "i" in flags else 0))
            yield from ((str(path), lines) for lines in _search(path, regex, context))


def page(hits: Iterable[_Hit], offset: int) -> tuple[dict[str, dict[int, str]], int | None]:
    """Return the lines of each file from hit `offset` on, and the next offset if more follow."""
    files: dict[str, dict[int, str]] = {}
    size = 0
    for taken, (file, lines) in enumerate(islice(hits, offset, None)):
        is_new = file not in files
        if taken == MAX_MATCHES or size > MAX_CHARACTERS or len(files) + is_new > MAX_FILES:
            return files, offset + taken
        shown = files.setdefault(file, {})
        size += len(file) * is_new + sum(len(lines[n]) + 3 for n in lines.keys() - shown.keys())
        shown |= lines
    return files, None


def _matcher(glob: str | None) -> Callable[[str], bool]:
    """Return a test for names. It first seeks the glob's longest plain part, which is quick."""
    globs = expand_braces(glob.removeprefix("./")) if glob else ()
    parts = {each: max(re.split(r"\*\*/|[*?]", each), key=len) for each in globs}
    return lambda name: (
        not parts or any(p in name and glob_matches(g, name) for g, p in parts.items())
    )


def _list_candidates(folder: Path, pattern: str) -> list[str]:
    """Return the files that may match. Git reads no index, so it enters nested repositories."""
    tracked: list[str] = []

    def list_tracked_though_ignored() -> None:
        with suppress(GitError):
            tracked.extend(git(folder, "ls-files", "-z", "-ci", "--exclude-standard").split("\0"))

    in_repository = is_ignored = False
    with suppress(GitError):
        is_ignored = bool(git(folder, "check-ignore", "--no-index", ".", success=(0, 1)))
        in_repository = not is_ignored
    (listing := Thread(target=list_tracked_though_ignored)).start()
    options = ["--no-index", "--no-color", "--no-recurse-submodules", "-alzP"]
    options += [] if is_ignored else ["--exclude-standard"]
    options += ["-e", pattern, "-e", _UTF_16, "--"]
    options += [] if in_repository else [f":(exclude,glob)**/{name}/**" for name in _NEVER_SOURCE]
    found = git(
        folder,
        "grep",
        *options,
        settings=["grep.fullName=false"],
        variables={"LC_ALL": "C.UTF-8"},
        success=(0, 1),
    )
    listing.join()
    return sorted({*found.split("\0"), *tracked} - {""})


def _list_files(folder: Path) -> list[str]:
    """Return the files that git does not ignore, or else all that look like source."""
    listed: list[str] = []
    with suppress(GitError):
        listed = list_unignored_files(folder)
    if not set(listed) - {"./"}:  # it is in no repository, or is ignored there
        everything = list_unignored_files_without_repository(folder)
        listed = [name for name in everything if _NEVER_SOURCE.isdisjoint(name.split("/"))]
    found = sorted({name.rstrip("/") for name in listed} - {"", "."})
    return [each for name in found for each in _expand_repository(folder, name)]


def _expand_repository(folder: Path, name: str) -> list[str]:
    """Return `[name]`, or the files in it if it is a nested repository, which git does not list."""
    path = f"{folder}/{name}"
    if os.access(f"{path}/.git", os.F_OK) and not os.path.islink(path):
        return [f"{name}/{inner}" for inner in _list_files(Path(path))]
    return [name]


def _search(path: Path, pattern: re.Pattern[str], context: int) -> Iterator[dict[int, str]]:
    """Yield each matching line as `number: text`, with those around it as `number- text`."""
    try:
        with path.open("rb") as file:
            head = file.read(8192)
            decoded = decode(head) and decode(head + file.read(_MAX_BYTES))
            is_cut = decoded and file.read(1)
    except OSError:
        return
    if is_cut:
        yield {0: "(only its first 64 MiB were searched)"}
    if not decoded or not pattern.search(decoded.text):
        return
    lines = decoded.text.removesuffix("\n").split("\n")

    def show(index: int) -> str:
        line = lines[index] if context else lines[index].strip()
        match = pattern.search(lines[index])
        start = max(match.start() - 80, 0) if match and len(line) > _LINE_WIDTH else 0
        line = f"…{lines[index][start:]}" if start else line
        cut = "…" if len(line) > _LINE_WIDTH else ""
        return f"{index + 1}{':' if match else '-'} {line[:_LINE_WIDTH]}{cut}"

    for at in (index for index, line in enumerate(lines) if pattern.search(line)):
        yield {
            n + 1: show(n) for n in range(max(at - context, 0), min(at + context + 1, len(lines)))
        }


if __name__ == "__main__":
    where, skipped, *wanted = json.load(sys.stdin)
    json.dump(page(find(Path(where), *wanted), skipped), sys.stdout)
