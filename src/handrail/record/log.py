"""Appends whole lines to the log file, among concurrent writers, and rotates it."""

import fcntl
import os
import time

from handrail.places import make_private_folder, state_dir
from handrail.record import fast_json

_MAX_BYTES = 10 * 1024 * 1024
_RANGES = {"max_bytes": (1024, 2**40), "archives": (1, 10**9)}
_LOCK_TIMEOUT = 3.0


def log_path(chosen: str | None = None) -> str:
    """Return the path from `--log`, else from `$HANDRAIL_LOG`, else the default."""
    if path := chosen or os.environ.get("HANDRAIL_LOG"):
        return os.path.abspath(os.path.expanduser(path))
    return os.path.join(state_dir(), "logs", "runtime.jsonl")


def append(path: str, lines: list[str], rests: dict[str, str] | None = None) -> None:
    """Append each line whole or not at all. Raise OSError if one cannot be written.

    `rests` has, for each line that was cut, what to keep beside the log.
    """
    if os.path.exists(path) and not os.path.isfile(path):
        raise OSError(f"{path} is not a regular file")
    make_private_folder(os.path.dirname(path))
    lock = os.open(path + ".lock", os.O_RDWR | os.O_CREAT, 0o600)
    rotated = False
    try:
        # A writer that was stopped with the lock held must not stall the agent or cost an event.
        locked = acquire_lock(lock, fcntl.LOCK_EX)
        for line in lines:
            if locked:
                rotated |= _rotate_if_full(path, len(line.encode()) + 1)
            try:
                if rests and line in rests:  # first, so that whoever reads the line finds it
                    from handrail.record.segments import live_number, rest_path

                    write_line(rest_path(path, live_number(path)), rests[line], locked=locked)
            finally:
                write_line(path, line, locked=locked)
    finally:
        os.close(lock)
    if rotated:
        from handrail.record.archiving import archive_soon

        archive_soon(path)


def acquire_lock(lock: int, kind: int) -> bool:
    """Take a file lock, and return False if that times out."""
    deadline = time.monotonic() + _LOCK_TIMEOUT
    while time.monotonic() < deadline:
        try:
            fcntl.flock(lock, kind | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            time.sleep(0.002)
    return False


def retention() -> tuple[int, int | None]:
    """Return the size at which the log rotates, and how many archives are kept if not all."""
    path = os.path.join(state_dir(), "recorder.json")
    try:
        with open(path, "rb") as file:
            settings = {**fast_json.loads(file.read())}
    except (FileNotFoundError, NotADirectoryError):
        settings = {}
    except (OSError, ValueError, TypeError) as error:
        raise ValueError(f"{path} is not a JSON object: {error}") from error
    if (version := settings.pop("version", 1)) != 1:
        raise ValueError(f"{path}: version is {version!r}, and only 1 is known")
    for key, value in settings.items():
        if key not in _RANGES:
            raise ValueError(f"{path}: unknown setting {key!r}")
        least, most = _RANGES[key]
        if not isinstance(value, int) or not least <= value <= most:
            raise ValueError(f"{path}: {key} must be a whole number from {least} to {most}")
    return settings.get("max_bytes", _MAX_BYTES), settings.get("archives")


def _rotate_if_full(path: str, needed: int) -> bool:
    try:
        size = _drop_partial_line(path)
        max_bytes, _ = retention()
    except (FileNotFoundError, ValueError):  # `hooks status` names a mistake in the settings
        return False
    if not size or size + needed <= max_bytes:
        return False
    from handrail.record import segments

    with open(path, "rb") as file:
        name = segments.name_of(file.readline())
    os.replace(path, segments.closed_path(path, segments.live_number(path), name))
    return True


def _drop_partial_line(path: str) -> int:
    """Remove what a killed writer left of its line, and return the size that remains."""
    with open(path, "r+b", buffering=0) as file:
        size = end = file.seek(0, os.SEEK_END)
        while end:
            start = max(0, end - 4096)
            end = start + os.pread(file.fileno(), end - start, start).rfind(b"\n") + 1
            if end > start:
                break
        is_ours = end < size and b'{"timestamp":'.startswith(os.pread(file.fileno(), 13, end))
        return file.truncate(end) if is_ours else size


def write_line(path: str, line: str, *, locked: bool) -> None:
    """Append a line to a private file. With no other writer, undo a write that was cut short."""
    data = line.encode() + b"\n"
    file = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        before = os.fstat(file)
        if before.st_mode & 0o077 and before.st_uid == os.getuid():
            os.fchmod(file, 0o600)
        if before.st_size and os.pread(file, 1, before.st_size - 1) != b"\n":
            data = b"\n" + data  # somebody else's text, or a fragment that was not ours to remove
        if os.write(file, data) < len(data):
            if locked:
                os.ftruncate(file, before.st_size)
            raise OSError("the disk is full")
    finally:
        os.close(file)
