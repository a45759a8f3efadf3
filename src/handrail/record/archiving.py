"""Compresses the log's closed segments, and deletes those past the retention that the user set.

Writers go on meanwhile. Each step leaves a whole record if it is killed, and the next rotation
does what remains.
"""

import fcntl
import gzip
import json
import os
import shutil
import subprocess
import sys
from contextlib import suppress

from handrail.errors import HandrailError
from handrail.places import acquire_lock, append_line
from handrail.record import Json, dig, merged, segments
from handrail.record.reading import Segment, list_segments, parse_event, segment_lines

_INLINE_BYTES = 16 * 1024 * 1024  # about a fifth of a second
_LEVEL = 3


def archive_soon(log: str, keep: int | None) -> None:
    """Archive now if that is quick, or else in a process that the hook does not wait for."""
    with suppress(OSError, HandrailError):  # as on a full disk: the segments stay as they are
        expiring = sum(segment.size for segment in _past_retention(log, keep))
        if max(expiring, sum(map(os.path.getsize, _uncompressed(log)))) <= _INLINE_BYTES:
            return archive(log, keep)
        command = ["/bin/sh", "-c", '"$@" </dev/null >/dev/null 2>&1 &', "sh"]
        command += [sys.executable, "-P", "-m", __name__, log, str(keep or 0)]
        subprocess.run(command, check=False, start_new_session=True)


def archive(log: str, keep: int | None) -> None:
    """Compress, and `keep` only so many closed segments, unless another process is at it."""
    lock_path = f"{log}.archiving.lock"
    with open(lock_path, "wb", opener=_open_private) as lock, suppress(BlockingIOError):
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        _expire(log, keep)
        while (paths := _uncompressed(log)) and all(_compress(log, path) for path in paths):
            _expire(log, keep)


def _past_retention(log: str, keep: int | None) -> list[Segment]:
    return [each for each in list_segments(log) if each.path != log][:-keep] if keep else []


def _expire(log: str, keep: int | None) -> None:
    for segment in _past_retention(log, keep):
        with suppress(HandrailError):  # a damaged one stays, since its usage cannot be kept
            _keep_usage(log, segment)
            for path in filter(None, (segment.rest, segment.path)):
                for form in (path.removesuffix(".gz") + ".gz", path):
                    with suppress(FileNotFoundError):
                        os.remove(form)


def _keep_usage(log: str, segment: Segment) -> None:
    lines = (line for line, _ in segment_lines(log, segment) if b'"usage"' in line)
    events = [_usage_of(e) for e in map(parse_event, lines) if dig(e, "gen_ai", "usage")]
    line = json.dumps({"segment": segment.name, "events": events}, separators=(",", ":"))
    append_line(segments.usage_path(log), line, locked=True)
    with open(segments.usage_path(log), "rb") as file:
        os.fsync(file.fileno())


def _usage_of(event: object) -> Json:
    """Return an event's usage and what it is totalled by, without any text."""
    kept = {key: dig(event, key) for key in ("timestamp", "repository", "model")}
    kept["session"] = {key: dig(event, "session", key) for key in ("id", "parent_id")}
    nested = (("harness", "name"), ("run", "run_id"), ("gen_ai", "usage"))
    return merged(kept, {outer: {key: dig(event, outer, key)} for outer, key in nested})


def _uncompressed(log: str) -> list[str]:
    pairs = [(path, segments.rest_path(log, n)) for n, name, path in segments.closed(log) if name]
    paths = (path for pair in pairs for path in pair if not path.endswith(".gz"))
    return list(filter(os.path.isfile, paths))


def _compress(log: str, path: str) -> bool:
    """Replace a file with its compressed form, unless it changes meanwhile."""
    temporary, before = f"{log}.tmp", os.stat(path)
    try:
        with open(path, "rb") as plain, open(temporary, "wb", opener=_open_private) as file:
            with gzip.GzipFile("", "wb", _LEVEL, file) as packed:
                shutil.copyfileobj(plain, packed)
            file.flush()
            os.fsync(file.fileno())
        with open(f"{log}.lock", "ab", opener=_open_private) as lock:
            locked = acquire_lock(
                lock.fileno(), fcntl.LOCK_EX
            )  # so a reader lists one or the other
            if not locked or os.stat(path).st_ctime_ns != before.st_ctime_ns:
                return False
            os.utime(temporary, ns=(before.st_atime_ns, before.st_mtime_ns))
            os.replace(temporary, f"{path}.gz")
            os.remove(path)
        return True
    finally:
        with suppress(FileNotFoundError):
            os.remove(temporary)


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)


if __name__ == "__main__":
    archive(sys.argv[1], int(sys.argv[2]))
