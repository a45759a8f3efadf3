"""Writing one file, so that it keeps its attributes and hard links, and survives a full disk."""

import ctypes
import operator
import os
import stat
import sys
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from handrail.edits.attributes import copy_attributes
from handrail.edits.files import File, create

_AT_FDCWD, _RENAME_EXCHANGE = -100, 2


def rewrite(path: Path, file: File) -> None:
    """Change an existing file: by a rename if a copy can stand in for it, or else in place."""
    temporary = path.with_name(f".handrail-{os.urandom(6).hex()}")
    try:
        if os.access(path.parent, os.W_OK) and create_like(temporary, file, path):
            put_in_place(temporary, path, file)
        else:
            overwrite(path, file)
    finally:
        with suppress(OSError):
            temporary.unlink()


def create_like(path: Path, file: File, original: Path) -> bool:
    """Make `path` with the attributes of `original`. Return whether it can stand in for it."""
    create(path, replace(file, mode=0o600), durable=True)
    complete = copy_attributes(original, path, file.mode)
    return file.link or (complete and original.stat().st_nlink == 1)


def put_in_place(staged: Path, path: Path, file: File) -> None:
    """Rename `staged` over `path`, or write in place where that fails, as on a mount point."""
    try:
        os.replace(staged, path)
    except OSError:
        if path.is_symlink():
            raise
        overwrite(path, file)


def overwrite(path: Path, file: File) -> None:
    """Write in place. If that fails or is interrupted, the old content is put back."""
    if file.link:
        raise PermissionError(f"the link {path} cannot be replaced")
    old = path.read_bytes()
    if old != file.data:
        descriptor = os.open(path, os.O_WRONLY | os.O_NOFOLLOW)
        try:
            _write_at(descriptor, file.data[len(old) :], len(old))  # a full disk shows here
            _write_at(descriptor, file.data[: len(old)], 0)
            os.ftruncate(descriptor, len(file.data))
            os.fsync(descriptor)
        except BaseException:
            os.ftruncate(descriptor, len(old))
            _write_at(descriptor, old, 0)
            raise
        finally:
            os.close(descriptor)
    if stat.S_IMODE(path.stat().st_mode) != file.mode:
        path.chmod(file.mode)


def is_overwritten(now: bytes, old: bytes, new: bytes) -> bool:
    """Return whether `overwrite` could have made `now` of `old`, even if it was killed."""
    done = sum(takewhile(bool, map(operator.eq, now, new)))
    extended = old + new[len(old) :]
    return now == new or (len(now) >= len(old) and extended[done:].startswith(now[done:]))


def exchange(staged: Path, path: Path) -> Path:
    """Put a folder in a file's place, or the reverse. Return where the old one went.

    It is a single step wherever the system can swap two names.
    """
    libc, names = ctypes.CDLL(None), (os.fsencode(staged), os.fsencode(path))
    with suppress(AttributeError):  # an old C library
        if sys.platform == "darwin":
            status = libc.renamex_np(*names, _RENAME_EXCHANGE)
        else:
            status = libc.renameat2(_AT_FDCWD, names[0], _AT_FDCWD, names[1], _RENAME_EXCHANGE)
        if status == 0:
            return staged
    old = path.rename(staged.with_suffix(".old"))
    staged.rename(path)
    return old


def _write_at(descriptor: int, data: bytes, offset: int) -> None:
    while data:
        written = os.pwrite(descriptor, data, offset)
        data, offset = data[written:], offset + written
