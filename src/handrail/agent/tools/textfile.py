"""Text files that are written back as they were found: encoding, byte-order mark and mode."""

import difflib
import operator
import os
import re
import stat
import tempfile
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from handrail.agent.events import Diff
from handrail.agent.tools.base import ToolError
from handrail.encoding import decode, lines

MAX_BYTES = 10 * 1024 * 1024
_CONTEXT = 3  # lines


@dataclass(frozen=True, slots=True)
class TextFile:
    text: str  # with its own line ends
    encoding: str = "utf-8"
    mark: bytes = b""

    @property
    def newline(self) -> str:
        """The ending of most of its lines."""
        if "\n" not in self.text and "\r" in self.text:
            return "\r"
        return "\r\n" if 2 * self.text.count("\r\n") > self.text.count("\n") else "\n"

    def encode(self) -> bytes:
        try:
            return self.mark + self.text.encode(self.encoding, "surrogateescape")
        except UnicodeEncodeError as error:
            character = error.object[error.start]
            raise ToolError(
                f"Nothing was changed: the file's encoding, {self.encoding}, has no {character!r}."
            ) from None


def locate(root: Path, given: str) -> Path:
    if "\0" in given:
        raise ToolError("A path cannot contain a NUL character.")
    return root / os.path.expanduser(given)


def inside(root: Path, path: str | Path) -> bool:
    return Path(os.path.realpath(path)).is_relative_to(root)


def read_bytes(path: Path) -> bytes:
    if not path.exists():
        raise ToolError(f"{path} does not exist.")
    if not path.is_file():
        raise ToolError(f"{path} is not a regular file.")
    if path.stat().st_size > MAX_BYTES:
        raise ToolError(f"{path} is over the limit of 10 MiB. Use the terminal for it.")
    return path.read_bytes()


def read_text(path: Path) -> TextFile:
    data = read_bytes(path)
    saved = decode(data)
    if saved is None:
        raise ToolError(f"{path} is a binary file.")
    if saved.codec.startswith("utf"):
        return TextFile(
            saved.raw, saved.codec, "\ufeff".encode(saved.codec) if saved.has_bom else b""
        )
    encoding = _legacy_encoding(data)
    return TextFile(data.decode(encoding), encoding)


def _legacy_encoding(data: bytes) -> str:
    """A guess, but always one that gives the same bytes back."""
    from charset_normalizer import from_bytes

    # Lone accents among ASCII letters are too little for a detector, and nearly always Western.
    western = not re.search(rb"[\x80-\xff]{4}", data)
    best = None if western else from_bytes(data).best()
    for encoding in (best.encoding if best else "cp1252", "cp1252"):
        if data.decode(encoding, "replace").encode(encoding, "replace") == data:
            return encoding
    return "latin-1"


def write_bytes(path: Path, data: bytes) -> None:
    """Replace the file in one step, so that a full disk leaves the old content."""
    path = path.resolve()
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            path.write_bytes(data)
        except OSError:
            path.unlink(missing_ok=True)
            raise
        return
    if not os.access(path, os.W_OK):
        raise ToolError(f"{path} is read-only.")
    before = path.stat()
    if before.st_nlink > 1 or not os.access(path.parent, os.W_OK):
        _overwrite(path, data)  # replacing it would part it from its other names, or fail
        return
    handle, temporary = tempfile.mkstemp(dir=path.parent, prefix=".handrail-")
    try:
        with open(handle, "wb") as file:
            file.write(data)
            if os.geteuid() == 0:
                os.fchown(handle, before.st_uid, before.st_gid)
            os.fchmod(handle, stat.S_IMODE(before.st_mode))
        os.replace(temporary, path)
    except OSError:
        os.unlink(temporary)
        raise


def _overwrite(path: Path, data: bytes) -> None:
    """The end goes first: a disk that has no room for it has then changed nothing else."""
    size = path.stat().st_size
    try:
        with path.open("ab") as file:
            file.write(data[size:])
    except OSError:
        os.truncate(path, size)
        raise
    with path.open("r+b") as file:
        file.write(data[:size])
        file.truncate(len(data))


def with_newline(text: str, newline: str) -> str:
    return text.replace("\r\n", "\n").replace("\n", newline)


def diff(path: str, old: str | None, new: str | None, moved_to: str | None = None) -> Diff:
    """None stands for a file that does not exist."""
    before, after = ([line.rstrip("\r\n") for line in lines(t or "")] for t in (old, new))
    source = "/dev/null" if old is None else path
    target = "/dev/null" if new is None else moved_to or path
    # difflib takes seconds over a long file, so it is spared the lines that both ends share.
    head = max(_shared(before, after) - _CONTEXT, 0)
    tail = max(_shared(before[head:][::-1], after[head:][::-1]) - _CONTEXT, 0)
    before, after = (each[head : len(each) - tail] for each in (before, after))
    changes = difflib.unified_diff(before, after, source, target, lineterm="")
    text = "\n".join(_shifted(line, head) for line in changes)
    return Diff(moved_to or path, text or f"--- {source}\n+++ {target}")


def _shared(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(operator.eq, one, other)))


def _shifted(line: str, by: int) -> str:
    if not line.startswith("@@"):
        return line
    return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + by), line)
