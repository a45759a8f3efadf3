"""The loader's only contact with the disk. Share a Reader, and each file is parsed once."""

import os
import stat
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

from handrail.config.nested_files import find_nested
from handrail.formats import frontmatter
from handrail.formats.nodes import ParseError
from handrail.text import GUESSED, decoded

MAX_BYTES = 2 * 1024 * 1024
Listing = dict[str, os.DirEntry[str]]


class Source(NamedTuple):
    text: str  # without a byte-order mark, each line ending in `\n`
    encoding: str  # `utf-8`, `utf-8-sig`, `utf-16`..., or GUESSED
    bad_line: int = 1  # the first that is not UTF-8


class Reader:
    """It remembers what it has read, so take a new one after changing files."""

    def __init__(self, overlay: Mapping[Path, bytes] | None = None) -> None:
        """`overlay` has, by real path, contents to take in place of those on the disk."""
        self._overlay = overlay
        self.unlistable: dict[Path, str | None] = {}
        self._listings: dict[Path, Listing] = {}
        self._sources: dict[Path, Source] = {}
        self._documents: dict[tuple[str, bool], frontmatter.Document] = {}
        self.nested = cache(find_nested)

    def listing(self, folder: Path) -> Listing:
        """A folder's entries in order of name; none if it is not a folder."""
        if (found := self._listings.get(folder)) is None:
            try:
                with os.scandir(folder) as entries:
                    found = dict(sorted((entry.name, entry) for entry in entries))
            except OSError as error:
                found = {}
                if isinstance(error, PermissionError) or is_dangling(folder):
                    self.unlistable[folder] = error.strerror
            self._listings[folder] = found
        return found

    def folders(self, folder: Path) -> list[Path]:
        return [folder / name for name, entry in self.listing(folder).items() if is_folder(entry)]

    def walk(self, folder: Path) -> Iterator[Path]:
        """Every file below `folder`, not following links to folders."""
        pending = [folder]
        while pending:
            current = pending.pop()
            for name, entry in self.listing(current).items():
                if entry.is_dir(follow_symlinks=False):
                    pending.append(current / name)
                elif is_file(entry):
                    yield current / name

    def source(self, path: Path) -> Source:
        """Raises ParseError."""
        if (found := self._sources.get(path)) is None:
            data = self._overlay.get(real(path)) if self._overlay else None
            found = self._sources[path] = _decode(_read(path) if data is None else data)
        return found

    def document(self, text: str, *, forgiving: bool) -> frontmatter.Document:
        """Raises ParseError."""
        if (found := self._documents.get((text, forgiving))) is None:
            found = self._documents[text, forgiving] = frontmatter.split(text, forgiving=forgiving)
        return found


def is_folder(entry: os.DirEntry[str]) -> bool:
    """Unlike `entry.is_dir()`, this does not raise on a loop of links."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def is_file(entry: os.DirEntry[str]) -> bool:
    return os.path.isfile(entry) if entry.is_symlink() else entry.is_file()


def is_dangling(path: Path) -> bool:
    return os.path.islink(path) and not os.path.exists(path)


def real(path: Path) -> Path:
    """Unlike `path.resolve()`, this does not raise on a loop of links."""
    return Path(os.path.realpath(path))


def unreadable(path: Path, reason: str | None = None) -> ParseError:
    if is_dangling(path):
        return ParseError(
            "file-unreadable", 1, "This link leads nowhere", "Repair it, or remove it."
        )
    cause = f"It cannot be read ({reason})"
    return ParseError(
        "file-unreadable", 1, cause, "Check its permissions, and those of its folder."
    )


def _read(path: Path) -> bytes:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):  # to open a pipe would wait for ever
            raise ParseError(
                "file-unreadable", 1, "This is not a regular file", "Replace it with one."
            )
        if status.st_size > MAX_BYTES:
            cause = f"The file is over Handrail's limit of {MAX_BYTES >> 20} MiB"
            raise ParseError(
                "file-too-large", 1, cause, "Split it, or move the bulk to another file."
            )
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        raise unreadable(path, error.strerror) from None


def _decode(data: bytes) -> Source:
    text, encoding = decoded(data)
    if encoding != GUESSED:
        return Source(text, encoding)
    if b"\0" in data:
        raise ParseError(
            "file-encoding", 1, "The file is not text", "Save it as UTF-8.", crash=True
        )
    lines = enumerate(data.split(b"\n"), 1)
    bad = (at for at, line in lines if line.decode(errors="ignore").encode() != line)
    return Source(text, encoding, next(bad, 1))
