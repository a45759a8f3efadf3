"""Appends whole lines to the log file, among concurrent writers, and rotates it."""

import fcntl
import os

from handrail.places import acquire_lock, append_line, make_private_folder, state_dir
from handrail.record import fast_json

_MAX_BYTES = 10 * 1024 * 1024
_RANGES = {"max_bytes": (1024, 2**40), "archives": (1, 10**9)}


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

                    append_line(rest_path(path, live_number(path)), rests[line], locked=locked)
            finally:
                append_line(path, line, locked=locked)
    finally:
        os.close(lock)
    if rotated:
        from handrail.record.archiving import archive_soon

        archive_soon(path, retention()[1])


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
