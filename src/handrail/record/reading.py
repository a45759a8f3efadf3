"""Reads the log in the order it was written, across rotation, from a checkpoint."""

import fcntl
import json
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import BinaryIO, NamedTuple

from handrail.record import Json, fast_json
from handrail.record.log import acquire_lock
from handrail.record.log_line import LINE_BYTES


class Checkpoint(NamedTuple):
    """A place in the log. To store it, `json.dumps(checkpoint)`; then `Checkpoint(*stored)`."""

    file: str  # a digest of the file's first line: names shift, and inodes are reused
    offset: int


def read_events(log: str, after: Checkpoint | None = None) -> Iterator[tuple[Json, Checkpoint]]:
    """Yield each event with the checkpoint just past it, skipping lines that are not objects."""
    for line, checkpoint in read_lines(log, after):
        if (event := parse_event(line)) is not None:
            yield event, checkpoint


def read_lines(log: str, after: Checkpoint | None = None) -> Iterator[tuple[bytes, Checkpoint]]:
    """Yield each complete line past `after`, or every line if its file has been rotated away."""
    with _snapshot(log) as files:
        names = list(files)
        first = names.index(after.file) if after and after.file in files else 0
        for name in names[first:]:
            file, size = files[name]
            offset = file.seek(after.offset if after and after.file == name else 0)
            for line in file:
                offset += len(line)
                if offset > size or not line.endswith(b"\n"):  # partial, and perhaps replaced
                    break
                yield line, Checkpoint(name, offset)


def file_sizes(log: str) -> dict[str, int]:
    """Return the size of each of the log's files, oldest first, by its checkpoint name."""
    with _snapshot(log) as files:
        return {name: size for name, (_, size) in files.items()}


def last_event(log: str) -> Json | None:
    with _snapshot(log) as files:
        for file, size in reversed(files.values()):
            file.seek(max(0, size - 2 * LINE_BYTES))
            if event := next(filter(None, map(parse_event, reversed(file.readlines()))), None):
                return event
    return None


def parse_event(line: bytes) -> Json | None:
    try:
        event = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return event if isinstance(event, dict) else None


@contextmanager
def _snapshot(log: str) -> Iterator[dict[str, tuple[BinaryIO, int]]]:
    """Open every file and note its size, under the lock that keeps writers out."""
    with ExitStack() as opened:
        files = {}
        with ExitStack() as locked:
            with suppress(OSError):  # a copied log has no lock, and no writer
                lock = locked.enter_context(open(log + ".lock", "rb"))
                acquire_lock(lock.fileno(), fcntl.LOCK_SH)
            for path in _paths(log):
                file: BinaryIO = opened.enter_context(open(path, "rb"))
                files[fast_json.sha256(file.readline())[:32]] = (file, os.path.getsize(path))
        yield files


def _paths(log: str) -> list[str]:
    folder, name = os.path.split(os.path.abspath(log))
    names = os.listdir(folder) if os.path.isdir(folder) else []
    endings = (other.removeprefix(f"{name}.") for other in names if other.startswith(f"{name}."))
    archives = sorted(filter(str.isdecimal, endings), key=int, reverse=True)
    return [path for path in (*(f"{log}.{n}" for n in archives), log) if os.path.isfile(path)]
