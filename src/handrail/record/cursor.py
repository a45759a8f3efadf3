"""Reads whole events for the index and the scanner, and notices if what they read was edited."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from io import BufferedReader
from typing import NamedTuple

from handrail.record import Json, rest, text_at
from handrail.record.reading import (
    Checkpoint,
    Segment,
    list_segments,
    open_file,
    open_segment,
    parse_event,
    segment_lines,
)

_CHUNK = 1 << 20


class Extent(NamedTuple):
    """How much of a segment and of its rest has been read. It is stored as a JSON list."""

    size: int = 0
    checksum: int = 0
    rest_size: int = 0
    rest_checksum: int = 0
    stamp: str = ""  # the segment's, when the checksums were last right
    finished: bool = False  # whether it had no more lines then


class Entry(NamedTuple):
    event: Json  # with its whole text
    line: bytes
    start: Checkpoint
    is_joined: bool  # whether `event` has more than `line`


class Cursor:
    """A reader's progress through the segments that the log has now."""

    def __init__(self, log: str, read: dict[str, Extent]) -> None:
        self.read = dict(read)  # oldest first
        self.segments = list_segments(log)
        self._log = log

    def forget_deleted(self) -> list[str]:
        """Forget the oldest segments if they are gone, and return their names."""
        names, gone = {segment.name for segment in self.segments}, []
        while self.read and (oldest := next(iter(self.read))) not in names:
            gone.append(oldest)
            del self.read[oldest]
        return gone

    def is_intact(self) -> bool:
        """Return whether the log has only grown. Files that were not touched are not opened."""
        known = self.segments[: len(self.read)]
        if [segment.name for segment in known] != list(self.read):
            return False
        for segment in known:
            extent = self.read[segment.name]
            if extent.stamp != segment.stamp:
                if not self._is_unedited(segment, extent, may_grow=segment is known[-1]):
                    return False
                finished = segment is not known[-1]
                self.read[segment.name] = extent._replace(stamp=segment.stamp, finished=finished)
        return True

    def entries(self) -> Iterator[Entry]:
        """Yield the events that are new. `read` covers each by the time that it is yielded."""
        for segment in self.segments:
            if not self.read.get(segment.name, Extent()).finished:
                with suppress(FileNotFoundError), ExitStack() as opened:  # retention deleted it
                    yield from self._entries_of(segment, _Rests(segment, opened))

    def _entries_of(self, segment: Segment, rests: "_Rests") -> Iterator[Entry]:
        size, checksum, rest_size, rest_checksum, *_ = self.read.get(segment.name, Extent())
        if segment.rest:
            with open_file(segment.rest) as file:
                rest_size, rest_checksum = _checksum(file, file.seek(rest_size), rest_checksum)
        others = (rest_size, rest_checksum, segment.stamp)
        for line, end in segment_lines(self._log, segment, size):
            start, size, checksum = size, end, zlib.crc32(line, checksum)
            self.read[segment.name] = Extent(size, checksum, *others)
            if (event := parse_event(line)) is not None:
                whole = rests.join(line, event)
                yield Entry(whole, line, Checkpoint(segment.name, start), whole is not event)
        if size or segment.path != self._log:  # without a line, the live one has no lasting name
            self.read[segment.name] = Extent(size, checksum, *others, finished=True)

    def _is_unedited(self, segment: Segment, extent: Extent, *, may_grow: bool) -> bool:
        with suppress(FileNotFoundError):
            with open_segment(self._log, segment) as file:
                lines = _checksum(file, end=extent.size)
                has_grown = file.readline().endswith(b"\n")
            rests = (0, 0)
            if segment.rest:
                with open_file(segment.rest) as file:
                    rests = _checksum(file, end=extent.rest_size)
            return (*lines, *rests) == extent[:4] and (may_grow or not has_grown)
        return False


def events_at(log: str, starts: Iterable[Checkpoint]) -> dict[Checkpoint, Json]:
    """Return the whole events that start at these places, reading each segment once."""
    offsets = defaultdict(set)
    for name, offset in starts:
        offsets[name].add(offset)
    found = {}
    for segment in (each for each in list_segments(log) if each.name in offsets):
        with suppress(FileNotFoundError), ExitStack() as opened:
            file, rests = opened.enter_context(open_segment(log, segment)), _Rests(segment, opened)
            for offset in sorted(offsets[segment.name]):
                file.seek(offset)
                if (event := parse_event(line := file.readline())) is not None:
                    found[Checkpoint(segment.name, offset)] = rests.join(line, event)
    return found


class _Rests:
    """The rests of one segment's events. Their file is opened once an event needs it."""

    def __init__(self, segment: Segment, opened: ExitStack) -> None:
        self._path, self._opened = segment.rest, opened
        self._file: BufferedReader | None = None
        self._offsets: dict[str, int] = {}

    def join(self, line: bytes, event: Json) -> Json:
        """Return the whole event, or `event` itself if there is no more of it."""
        if not self._path or b"truncated" not in line:
            return event
        if self._file is None:
            self._file, offset = self._opened.enter_context(open_file(self._path)), 0
            for each in self._file:
                self._offsets[rest.id_of(each)] = offset
                offset += len(each)
        if (start := self._offsets.get(text_at(event, "event", "id"))) is None:
            return event
        self._file.seek(start)
        return rest.join(line, self._file.readline()) or event


def _checksum(
    file: BufferedReader, size: int = 0, checksum: int = 0, *, end: int = 2**62
) -> tuple[int, int]:
    """Go on from the `checksum` of `size` bytes until `end`, and return the two."""
    while chunk := file.read(min(_CHUNK, end - size)):
        size, checksum = size + len(chunk), zlib.crc32(chunk, checksum)
    return size, checksum
