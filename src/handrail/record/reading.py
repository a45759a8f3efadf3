"""Reads the log in the order it was written, one segment at a time, from a checkpoint."""

import fcntl
import gzip
import json
import os
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from io import BufferedReader
from typing import NamedTuple

from handrail.errors import HandrailError
from handrail.places import acquire_lock
from handrail.record import Json, segments
from handrail.record.log_line import LINE_BYTES


class Checkpoint(NamedTuple):
    """A place in the log. To store it, `json.dumps(checkpoint)`; then `Checkpoint(*stored)`."""

    file: str  # the segment's name, which outlasts rotation and compression
    offset: int  # in its uncompressed bytes


class Segment(NamedTuple):
    """One file of the log, as it was when listed."""

    name: str
    path: str
    rest: str | None  # the file with the text that was cut from its lines
    size: int  # on disk
    modified: float
    stamp: str  # changes whenever either file does


def list_segments(log: str) -> list[Segment]:
    """Return the log's segments, oldest first, under the lock that keeps writers out."""
    found: dict[str, Segment] = {}
    with ExitStack() as locked:
        with suppress(OSError):  # a copied log has no lock, and no writer
            acquire_lock(locked.enter_context(open(log + ".lock", "rb")).fileno(), fcntl.LOCK_SH)
        for number, name, path in [*segments.closed(log), (segments.live_number(log), "", log)]:
            with suppress(FileNotFoundError):  # retention has just deleted it
                if os.path.isfile(path):
                    segment = _describe(path, name, segments.rest_path(log, number))
                    while segment.name in found:  # two that start with the same line
                        segment = segment._replace(name=segment.name + "+")
                    found[segment.name] = segment
    return list(found.values())


def file_sizes(log: str) -> dict[str, int]:
    """Return the size on disk of each segment, oldest first, by its name."""
    return {segment.name: segment.size for segment in list_segments(log)}


def read_events(log: str, after: Checkpoint | None = None) -> Iterator[tuple[Json, Checkpoint]]:
    """Yield each event with the checkpoint just past it, skipping lines that are not objects."""
    for line, checkpoint in read_lines(log, after):
        if (event := parse_event(line)) is not None:
            yield event, checkpoint


def read_lines(
    log: str, after: Checkpoint | None = None, on_gap: Callable[[], None] = lambda: None
) -> Iterator[tuple[bytes, Checkpoint]]:
    """Yield each complete line past `after`, or every line if its segment is gone.

    `on_gap` is called for a segment that retention deleted before its turn.
    """
    listed = list_segments(log)
    first = next((at for at, each in enumerate(listed) if after and each.name == after.file), 0)
    for segment in listed[first:]:
        start = after.offset if after and after.file == segment.name else 0
        try:
            for line, end in segment_lines(log, segment, start):
                yield line, Checkpoint(segment.name, end)
        except FileNotFoundError:
            on_gap()


def segment_lines(log: str, segment: Segment, offset: int = 0) -> Iterator[tuple[bytes, int]]:
    """Yield each complete line from `offset` on, with the offset just past it."""
    is_growing = segment.path == log and not log.endswith(".gz")
    with open_segment(log, segment) as file:
        file.seek(offset)
        for line in file:
            offset += len(line)
            if not line.endswith(b"\n") or (is_growing and offset > segment.size):
                break  # partial, and perhaps replaced
            yield line, offset


@contextmanager
def open_segment(log: str, segment: Segment) -> Iterator[BufferedReader]:
    """Open a segment, even if it was closed since. Raise FileNotFoundError if it is gone."""
    with ExitStack() as opened:
        file, path = None, segment.path
        if path == log:
            with suppress(FileNotFoundError):
                file = opened.enter_context(open_file(log))
            if not (file and segment.name.startswith(segments.name_of(file.readline()))):
                paths = {each.name: each.path for each in list_segments(log)}
                file, path = None, paths.get(segment.name, "")
        file = file or opened.enter_context(open_file(path))
        file.seek(0)
        yield file


@contextmanager
def open_file(path: str) -> Iterator[BufferedReader]:
    """Open one of the log's files for its plain bytes, even if it was compressed since."""
    with ExitStack() as opened:
        try:
            file = opened.enter_context(open(path, "rb"))
        except FileNotFoundError:
            file = opened.enter_context(open(path := f"{path}.gz", "rb"))
        try:
            yield BufferedReader(gzip.GzipFile(fileobj=file)) if path.endswith(".gz") else file
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            remedy = "Restore it, or move it out of that folder to read the others"
            raise HandrailError(f"{path} is damaged: {error}. {remedy}") from error


def last_event(log: str) -> Json | None:
    for segment in reversed(list_segments(log)):
        with suppress(FileNotFoundError):
            tail = list(segment_lines(log, segment, max(0, segment.size - 2 * LINE_BYTES)))
            if event := next(filter(None, (parse_event(line) for line, _ in reversed(tail))), None):
                return event
    return None


def expired_usage(log: str) -> Iterator[tuple[str, list[Json]]]:
    """Yield the name of each segment that retention deleted, with its usage events."""
    seen = set()  # a deletion that was killed is done again
    with suppress(FileNotFoundError), open(segments.usage_path(log), "rb") as file:
        for line in file:
            match parse_event(line):
                case {"segment": str(name), "events": list(events)} if hash(line) not in seen:
                    seen.add(hash(line))
                    yield name, [event for event in events if isinstance(event, dict)]


def parse_event(line: bytes) -> Json | None:
    try:
        event = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return event if isinstance(event, dict) else None


def stamp_of(path: str | None) -> str:
    """Return a string that changes whenever the file does; an empty one if there is no file."""
    try:
        status = os.stat(path or "")
    except OSError:
        return ""
    return f"{status.st_ino}:{status.st_size}:{status.st_mtime_ns}:{status.st_ctime_ns}"


def _describe(path: str, name: str, rest_path: str) -> Segment:
    rest = next(filter(os.path.isfile, (rest_path, f"{rest_path}.gz")), None)
    stamp, status = f"{stamp_of(path)} {stamp_of(rest)}", os.stat(path)
    if not name:
        with open_file(path) as file:
            name = segments.name_of(file.readline())
    return Segment(name, path, rest, status.st_size, status.st_mtime, stamp)
