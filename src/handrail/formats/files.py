"""Reading a file that is to be parsed, within a size limit."""

import os
import stat
from pathlib import Path

from handrail.formats.nodes import ParseError

MAX_BYTES = 2 * 1024 * 1024


def read_file(path: Path) -> bytes:
    """Return the bytes of a regular file of at most `MAX_BYTES`, or raise `ParseError`."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):  # opening a pipe would block forever
            cause = "This is not a regular file"
            raise ParseError("file-unreadable", 1, cause, "Replace it with one.")
        if status.st_size > MAX_BYTES:
            cause = f"The file is over Handrail's limit of {MAX_BYTES >> 20} MiB"
            fix = "Split it, or move the bulk to another file."
            raise ParseError("file-too-large", 1, cause, fix)
        with open(path, "rb", buffering=0) as file:
            return file.readall()
    except OSError as error:
        raise unreadable(path, error.strerror) from None


def unreadable(path: Path, reason: str | None = None) -> ParseError:
    if is_dangling(path):
        cause, fix = "This link leads nowhere", "Repair it, or remove it."
    else:
        cause = f"It cannot be read ({reason})"
        fix = "Check its permissions, and those of its folder."
    return ParseError("file-unreadable", 1, cause, fix)


def is_dangling(path: Path) -> bool:
    return os.path.islink(path) and not os.path.exists(path)
