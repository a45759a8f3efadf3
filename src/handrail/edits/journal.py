"""A crash journal that rolls back a half-applied plan, even if its process was killed.

It lives in the state directory: a journal inside a repository could arrive with a clone.
"""

import base64
import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from handrail import places
from handrail.edits.files import Change, File, create, snapshot
from handrail.errors import HandrailError

VERSION = 1


def folder() -> str:
    return places.make_state_dir("journal")


def recover(root: Path) -> None:
    """Undo the change to `root` that was interrupted, if there is one."""
    if _journal_path(root).exists():
        with _lock():
            _undo(root)


@contextmanager
def transaction(
    root: Path, changes: list[Change], new_folders: Iterable[Path], scratch: Iterable[Path]
) -> Iterator[None]:
    """Undo `changes` unless the block ends normally. Always delete the `scratch` folders."""
    record: dict[str, Any] = {
        "version": VERSION,
        "new_folders": sorted(map(str, new_folders), reverse=True),
        "scratch": list(map(str, scratch)),
        "changes": [_entry(change) for change in changes],
    }
    with _lock():
        _undo(root)
        for change in changes:
            if snapshot(change.path) != change.before or not _has_no_symlinks(change.path.parent):
                raise HandrailError(f"{change.path} changed meanwhile, so nothing was written")
        _replace(_journal_path(root), File(json.dumps(record).encode(), 0o600))
        try:
            yield
        except BaseException:
            _undo(root)
            raise
        _clean_up(root, record)


def _entry(change: Change) -> dict[str, Any]:
    old, new = change.before, change.after
    return {
        "path": str(change.path),
        "before": [base64.b64encode(old.data).decode(), old.mode, old.link] if old else None,
        "after": new.digest if new else None,
    }


def _undo(root: Path) -> None:
    journal = _journal_path(root)
    try:
        record = json.loads(journal.read_bytes())
    except FileNotFoundError:
        return
    except ValueError:
        record = {}
    if record.get("version") != VERSION:
        raise HandrailError(f"cannot undo an interrupted change to {root}: {journal} is unreadable")
    # A file that is neither as we found it nor as we left it was edited since, and stays.
    to_restore = []
    for entry in record["changes"]:
        path = Path(entry["path"])
        now = snapshot(path)
        if _has_no_symlinks(path.parent) and (now.digest if now else None) == entry["after"]:
            to_restore.append((path, entry["before"], now))
    for path, before, now in to_restore:
        if now and not before:
            path.unlink()
    for folder in record["new_folders"]:
        with suppress(OSError):  # never made, or in use by now
            os.rmdir(folder)
    for path, before, now in to_restore:
        if before and (file := File(base64.b64decode(before[0]), *before[1:])) != now:
            _replace(path, file)
    _clean_up(root, record)


def _clean_up(root: Path, record: dict[str, Any]) -> None:
    for folder in record["scratch"]:
        shutil.rmtree(folder, ignore_errors=True)
    _journal_path(root).unlink()


def _replace(path: Path, file: File) -> None:
    temporary = path.with_name(".handrail-partial")
    temporary.unlink(missing_ok=True)
    create(temporary, file, durable=True)
    os.replace(temporary, path)


def _has_no_symlinks(folder: Path) -> bool:
    return os.path.realpath(folder) == str(folder)


def _journal_path(root: Path) -> Path:
    name = hashlib.sha256(os.fsencode(root)).hexdigest()[:32]
    return Path(places.state_dir(), "journal", f"{name}.json")


@contextmanager
def _lock() -> Iterator[None]:
    """Lock the journals. The lock dies with its holder, so any journal found is abandoned."""
    descriptor = os.open(folder(), os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
