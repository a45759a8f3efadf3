"""A crash journal that rolls back a half-applied plan, even if its process was killed.

It lives in the state directory: a journal inside a repository could arrive with a clone.
"""

import base64
import fcntl
import hashlib
import json
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path
from typing import Any

from handrail import places
from handrail.edits.files import Change, File, create, snapshot, walk
from handrail.edits.writing import is_overwritten, rewrite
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
    root: Path,
    changes: list[Change],
    new_folders: Iterable[Path],
    scratch: Iterable[Path],
    emptied: Iterable[Path],
) -> Iterator[None]:
    """Undo `changes` unless the block ends normally; if it does, remove the `emptied` folders.

    The `scratch` folders are always deleted.
    """
    record: dict[str, Any] = {
        "version": VERSION,
        "new_folders": _innermost_first(new_folders),
        "scratch": list(map(str, scratch)),
    }
    with _lock():
        _undo(root)
        for change in changes:
            if snapshot(change.path) != change.before or not _has_no_symlinks(change.path.parent):
                raise HandrailError(f"{change.path} changed meanwhile, so nothing was written")
        contents = {change.original: change.after for change in changes}
        _save(root, record | {"changes": [_entry(one, contents.get(one.path)) for one in changes]})
        try:
            yield
            # From here on, a kill leaves nothing to undo and only folders to remove.
            record |= {"changes": [], "new_folders": _innermost_first(emptied)}
            _save(root, record)
        finally:
            _undo(root)


def _innermost_first(folders: Iterable[Path]) -> list[str]:
    return sorted(map(str, folders), reverse=True)


def _entry(change: Change, content: File | None) -> dict[str, Any]:
    """Describe a change. `content` is what may be written in place into the file now there."""
    old, new = change.before, change.after
    return {
        "path": str(change.path),
        "before": [base64.b64encode(old.data).decode(), old.mode, old.link] if old else None,
        "after": new.digest if new else None,
        "inode": _inode(change.path) if old else None,
        "in_place": base64.b64encode(content.data).decode() if content else None,
    }


def _undo(root: Path) -> None:
    """Bring back the old files, and only then remove the new: this too may be killed."""
    journal = _journal_path(root)
    try:
        record = json.loads(journal.read_bytes())
    except FileNotFoundError:
        return
    except ValueError:
        record = {}
    if record.get("version") != VERSION:
        raise HandrailError(f"cannot undo an interrupted change to {root}: {journal} is unreadable")
    entries = [one for one in record["changes"] if _has_no_symlinks(Path(one["path"]).parent)]
    added = [Path(one["path"]) for one in entries if not one["before"] and _is_ours(one)]
    scratch = [Path(name) for name in record["scratch"] if os.path.isdir(name)]
    originals: dict[str, list[Path]] = defaultdict(list)
    for path in chain(added, *map(walk, scratch)) if entries else ():
        originals[_inode(path)].append(path)
    old = [one for one in entries if one["before"]]
    blocked = [one for one in old if not _restore(one, originals)]
    needed = {path for one in blocked for path in originals[one.get("inode", "")]}
    for number, path in enumerate(added):
        if path in needed and scratch:  # a moved file, whose old name is not yet free
            originals[_inode(path)] = [scratch[0] / f"moved-{number}"]
            with suppress(OSError):
                path.rename(scratch[0] / f"moved-{number}")
        path.unlink(missing_ok=True)
    for folder in record["new_folders"]:
        with suppress(OSError):  # never made, or in use by now
            os.rmdir(folder)
    for entry in blocked:
        if not _restore(entry, originals):
            raise HandrailError(
                f"cannot undo an interrupted change to {root}: {entry['path']} cannot be put back. "
                f"Move what is in its way, or delete {journal} to keep things as they are"
            )
    for folder in scratch:
        shutil.rmtree(folder, ignore_errors=True)
    journal.unlink()


def _is_ours(entry: dict[str, Any]) -> bool:
    """Return whether the file is as we left it. One that was edited since is to stay."""
    now = snapshot(Path(entry["path"]))
    if now is None:
        return False
    if now.digest == entry["after"]:
        return True
    return entry.get("in_place") is not None and is_overwritten(
        now.data, base64.b64decode(entry["before"][0]), base64.b64decode(entry["in_place"])
    )


def _restore(entry: dict[str, Any], originals: dict[str, list[Path]]) -> bool:
    """Put an old file back, from `originals` if it is there. Return False if that is blocked."""
    path, (data, mode, link) = Path(entry["path"]), entry["before"]
    file = File(base64.b64decode(data), mode, link)
    if not entry["after"] and not snapshot(path):
        if path.is_dir() or any(map(Path.is_file, path.parents)):
            return False
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            originals[entry["inode"]].pop().rename(path)
        except (LookupError, OSError):
            _replace(path, file)
    if (now := snapshot(path)) and now != file and _is_ours(entry):
        (_replace if link or now.link else rewrite)(path, file)
    return True


def _inode(path: Path) -> str:
    status = path.lstat()
    return f"{status.st_dev}:{status.st_ino}"


def _save(root: Path, record: dict[str, Any]) -> None:
    _replace(_journal_path(root), File(json.dumps(record).encode(), 0o600))


def _replace(path: Path, file: File) -> None:
    temporary = path.with_name(".handrail-partial")
    temporary.unlink(missing_ok=True)
    create(temporary, replace(file, mode=0o600), durable=True)
    if not file.link:
        temporary.chmod(file.mode)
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
