"""Read an untrusted folder, with limits on its size and on where its links may point."""

import os
import stat
from collections.abc import Collection, Iterator
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any

from handrail.edits import File
from handrail.edits.files import MAX_BYTES, check_text_size
from handrail.edits.json_file import parse_editable_json
from handrail.encoding import decode, decode_any
from handrail.errors import HandrailError
from handrail.ship.private import PrivateFiles

MAX_FILES = 50_000
_MAX_NAMED = 20  # a private folder with more files is reported as one
_IGNORED_NAMES = {".git", ".DS_Store", "__pycache__", ".venv", ".pytest_cache", ".handrail"}
_INSTALL_FOLDERS = (".agents/plugins", ".agents/support")  # or `add .` would copy them again


class LinkEscapes(HandrailError):
    """A symbolic link points outside what may be read."""


class BrokenAtSource(HandrailError):
    """The input does not work at its source either, so skipping it is not a failure."""


class LeftOut(HandrailError):
    """A file is private, and the output is shared."""


class Undecodable(HandrailError):
    """A file has a byte that cannot be decoded."""


class TooLarge(HandrailError):
    """The folder as a whole exceeds a size limit."""


class Folder:
    """Files by their `/`-separated names. Links read as their targets, up to `boundary`.

    `private` files are neither listed nor read, and are noted in `left_out` when they are met.
    """

    def __init__(
        self,
        root: Path,
        boundary: Path | None = None,
        hidden: Collection[Path] = (),
        private: PrivateFiles | None = None,
    ) -> None:
        self.root = root.resolve()
        self.boundary = (boundary or root).resolve()
        self.broken_links: set[str] = set()  # found so far
        self.private = private
        self.left_out: dict[str, str] = {}  # each name's reason
        self.fallback_encoding = ""  # for text that cannot be decoded, which otherwise raises
        self.fallback_causes: list[str] = []  # one for each use of it
        self._hidden = hidden
        self._counted: set[str] = set()
        self._bytes = 0
        self.read = cache(self._read)

    def has(self, name: str) -> bool:
        return os.path.isfile(self.root / name)

    def has_folder(self, name: str) -> bool:
        return os.path.isdir(self.root / name)

    def leaves_out(self, name: str) -> str:
        """Return why a file or folder must not be copied, and note that. Return "" if it may be."""
        cause = self.private.reason(name) if self.private else ""
        if not cause:
            return ""
        reason, path = f"{cause}, and the output is shared", self.root / name
        names = [name]
        if path.is_dir() and not path.is_symlink():
            files = [*islice((each for each in path.rglob("*") if each.is_file()), _MAX_NAMED + 1)]
            if len(files) <= _MAX_NAMED:
                names = [str(file.relative_to(self.root)) for file in files]
        self.left_out |= dict.fromkeys(names, reason)
        return reason

    def names(self, folder: str = "") -> list[str]:
        """List every file below `folder`, sorted. A link that escapes is listed, but not read."""
        return list(self._walk(folder, ())) if self.has_folder(folder) else []

    def read_all(self) -> dict[str, File]:
        return {name: self.read(name) for name in self.names()}

    def text(self, name: str) -> str:
        """Return a configuration file's text, with LF line endings and no BOM."""
        check_text_size(self._resolve_inside(name), name)
        try:
            return decode_strictly(self.read(name).data, name)
        except Undecodable as error:
            if not self.fallback_encoding:
                raise
            self.fallback_causes.append(str(error))
            return decode_any(self.read(name).data, self.fallback_encoding).readable

    def json(self, name: str) -> dict[str, Any]:
        value = parse_editable_json(self.text(name), name)
        if not isinstance(value, dict | None):
            raise HandrailError(f"{name} must hold a JSON object")
        return value or {}

    def _read(self, name: str) -> File:
        path = self._resolve_inside(name)
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise HandrailError(f"{name} is not a regular file")
        self._count(name, status.st_size)
        return File(path.read_bytes(), 0o755 if status.st_mode & stat.S_IXUSR else 0o644)

    def _walk(self, folder: str, ancestors: tuple[str, ...]) -> Iterator[str]:
        real = os.path.realpath(self.root / folder)
        if not self._is_inside(real):
            if not self.leaves_out(folder):
                yield folder
        elif real not in ancestors:  # or a link has led back to a folder that holds it
            for entry in sorted(os.scandir(real), key=lambda entry: entry.name):
                name = f"{folder}/{entry.name}" if folder else entry.name
                ignored = entry.name in _IGNORED_NAMES or name in _INSTALL_FOLDERS
                if ignored or Path(entry.path) in self._hidden or self.leaves_out(name):
                    continue
                if name.encode(errors="replace").decode() != name:
                    raise HandrailError(f"the name of {name} is not UTF-8")
                if os.path.isdir(entry.path):
                    self._count(name, 0)
                    yield from self._walk(name, (*ancestors, real))
                elif entry.is_symlink() and not self._is_inside(os.path.realpath(entry.path)):
                    yield name
                elif os.path.isfile(entry.path):
                    self._count(name, entry.stat().st_size)
                    yield name
                elif entry.is_symlink():
                    self.broken_links.add(name)

    def _count(self, name: str, size: int) -> None:
        if name not in self._counted:
            self._counted.add(name)
            self._bytes += size
            check_size(len(self._counted), self._bytes)

    def _resolve_inside(self, name: str) -> Path:
        if reason := self.leaves_out(name):
            raise LeftOut(f"{name}: {reason}")
        real = os.path.realpath(self.root / name)
        if not self._is_inside(real):
            raise LinkEscapes(f"{name} is a link to {real}, outside the source")
        return Path(real)

    def _is_inside(self, real: str) -> bool:
        path = Path(real)
        inside = path.is_relative_to(self.boundary)
        return inside and ".git" not in path.parts[len(self.boundary.parts) :]


def decode_strictly(data: bytes, name: str) -> str:
    """Return a file's text, or raise if a byte is undecodable: a copy of it would be damaged."""
    decoded = decode(data)
    if decoded is None:
        raise HandrailError(f"{name} is not a text file")
    if decoded.bad_line:
        cause = decoded.describe_bad_byte(decoded.bad_line)
        raise Undecodable(f"{name}:{decoded.bad_line}: {cause}; save the file as UTF-8")
    return decoded.text


def check_size(files: int, size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge("the source is larger than the limit of 256 MiB")
    if files > MAX_FILES:
        raise TooLarge(f"the source has more files than the limit of {MAX_FILES:,}")
