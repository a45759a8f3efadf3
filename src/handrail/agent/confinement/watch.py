"""Undoing the changes to protected paths that a backend cannot prevent.

A mount needs something to stand on, so bubblewrap cannot protect a missing path without leaving a
placeholder, and Landlock cannot protect any part of a writable folder.
"""

import os
import shutil
import stat
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from handrail.edits.files import File, create, snapshot
from handrail.errors import HandrailError
from handrail.process.sandbox.policy import SandboxPolicy

# People edit the first two while the agent works, and trust covers what they run.
_NOT_WATCHED = {"skills", "microagents", "node_modules", ".venv", "__pycache__", ".git"}
_INERT = (".log", ".jsonl", ".sample")  # a background hook may be writing a log
_Stamp = tuple[int, ...]


class Watch:
    """Compares the protected paths with how they were at the last `accept`."""

    def __init__(self, policy: SandboxPolicy, *, contents: bool) -> None:
        self._policy = policy
        self._contents = contents  # whether existing files can change too
        self._names: dict[str, set[str]] = defaultdict(set)
        for path, access in policy.exceptions.items():
            if access == "read":
                folder, name = os.path.split(path)
                self._names[folder].add(name)
        self._stamps: dict[str, _Stamp] = {}
        self._files: dict[str, File | None] = {}
        self.accept()
        self._at_start = set(self._stamps)

    @property
    def has_new_paths(self) -> bool:
        """Whether the user has made one that was missing, and that can now be made read-only."""
        return not self._contents and not self._at_start.issuperset(self._stamps)

    def accept(self) -> None:
        """Take the paths as they are now for the user's."""
        before, self._stamps = self._stamps, dict(self._scan())
        for path, stamp in self._stamps.items():
            if stamp != before.get(path):
                with suppress(OSError, HandrailError):
                    self._files[path] = snapshot(Path(path)) if stamp else None

    def undo(self, keep_in: Path, *, only_new: bool) -> list[str]:
        """Put back what has changed, moving what is in the way to `keep_in`. Return the paths."""
        now = dict(self._scan())
        changed = {path for path, _ in now.items() ^ self._stamps.items()}
        suspect = changed - self._stamps.keys() if only_new else changed
        undone = [path for path in sorted(suspect) if self._put_back(Path(path), keep_in)]
        if changed:
            self.accept()
        return undone

    def _put_back(self, path: Path, keep_in: Path) -> bool:
        was_there, old = str(path) in self._stamps, self._files.get(str(path))
        if self._policy.access(path) == "write":
            return False
        with suppress(OSError, HandrailError):
            if was_there and old and snapshot(path) == old:
                return False
        if not was_there and not os.path.lexists(path):  # it went with its folder
            return False
        with suppress(OSError):
            # Never through a link that the command has made: it could lead anywhere.
            links = (each for each in reversed(path.parents) if each.is_symlink())
            if os.path.lexists(in_the_way := next(links, path)):
                keep_in.mkdir(0o700, parents=True, exist_ok=True)
                shutil.move(in_the_way, tempfile.mkdtemp(prefix="undone-", dir=keep_in))
            if was_there and old:
                create(path, old)
            elif was_there:
                path.mkdir(parents=True)
        return True

    def _scan(self) -> Iterator[tuple[str, _Stamp]]:
        for folder, names in self._names.items():
            with suppress(OSError):
                for name in names if len(names) < 20 else names.intersection(os.listdir(folder)):
                    if os.access(path := f"{folder}/{name}", os.F_OK, follow_symlinks=False):
                        yield from self._stamp(path)

    def _stamp(self, path: str) -> Iterator[tuple[str, _Stamp]]:
        status = os.lstat(path)
        is_folder = stat.S_ISDIR(status.st_mode)
        is_compared = stat.S_ISLNK(status.st_mode) or (self._contents and not is_folder)
        yield path, (status.st_ino, status.st_size, status.st_ctime_ns) if is_compared else ()
        if is_folder and self._contents:
            for name in os.listdir(path):
                if name not in _NOT_WATCHED and not name.endswith(_INERT):
                    yield from self._stamp(f"{path}/{name}")
