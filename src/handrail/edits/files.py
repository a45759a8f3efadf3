"""Snapshots of files and symbolic links: taking them, and writing them to disk."""

import hashlib
import os
import stat
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from handrail.errors import HandrailError

MAX_BYTES = 256 * 1024 * 1024
MAX_TEXT_BYTES = 2 * 1024 * 1024
_LEFT_TO_UMASK = {0o644: 0o666, 0o755: 0o777}


@dataclass(frozen=True, slots=True)
class File:
    data: bytes  # for a symbolic link, its target
    mode: int = 0o644
    link: bool = False

    @property
    def executable(self) -> bool:
        return bool(self.mode & stat.S_IXUSR)

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.data).hexdigest()


@dataclass(frozen=True, slots=True)
class Change:
    path: Path
    before: File | None
    after: File | None
    original: Path | None = None  # whose attributes it keeps: its own, or those of a moved file


def snapshot(path: Path) -> File | None:
    """Return the file or link at `path`; None if it is a folder or does not exist."""
    try:
        status = path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    mode = status.st_mode
    if stat.S_ISDIR(mode):
        return None
    if stat.S_ISLNK(mode):
        return File(os.fsencode(os.readlink(path)), 0o777, link=True)
    if not stat.S_ISREG(mode):
        raise HandrailError(f"{path} is a pipe, socket or device, not a file")
    if status.st_size > MAX_BYTES:
        raise HandrailError(f"{path} is larger than the limit of 256 MiB")
    return File(path.read_bytes(), stat.S_IMODE(mode))


def check_text_size(path: Path, name: str) -> None:
    if os.path.isfile(path) and path.stat().st_size > MAX_TEXT_BYTES:
        raise HandrailError(f"{name} is larger than the limit of 2 MiB")


def create(path: Path, file: File, *, durable: bool = False) -> None:
    """Make `path`, which must not exist. The umask or the folder's default ACL limits its mode."""
    path.parent.mkdir(parents=True, exist_ok=True)
    if file.link:
        os.symlink(file.data, os.fsencode(path))
        return
    mode = _LEFT_TO_UMASK.get(file.mode, file.mode)
    with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as stream:
        stream.write(file.data)
        stream.flush()
        if durable:
            os.fsync(stream.fileno())


def walk(folder: Path) -> Iterator[Path]:
    """Yield every file and link below `folder`, in a stable order. Links are not followed."""
    for path in sorted(folder.iterdir()):
        if path.is_dir() and not path.is_symlink():
            yield from walk(path)
        else:
            yield path
