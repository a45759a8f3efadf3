"""Keeping the hooks under test from changing the project, while they see all of it.

An overlay costs the same for any size of project. Where there can be none, hooks get a copy.
"""

import os
import re
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Protocol

from handrail.check.testing import overlay
from handrail.check.testing.footprint import Footprint, footprint
from handrail.edits.attributes import copy_attributes
from handrail.errors import HandrailError
from handrail.shell.programs import SCRIPT_SUFFIXES

_GIT_POINTERS = re.compile(r"/\.git(/(.*/)?(gitdir|commondir|config|config\.worktree))?$")
_HOME = r"~|\$HOME|\$\{HOME\}"
_MAX_SCRIPT = 2**20


class Shield(Protocol):
    footprint: Footprint

    def reset(self) -> Sequence[str]:
        """Forget what hooks have written. Return the command through which to start the next."""

    def translate(self, text: str) -> str:
        """Return `text` with the project's paths as hooks are to see them."""

    def copy_file(self, source: str, target: str) -> None:
        """Copy a file of the project as hooks are to see it."""


@contextmanager
def shield(root: Path) -> Iterator[Shield]:
    with tempfile.TemporaryDirectory(prefix="handrail-test-", ignore_cleanup_errors=True) as name:
        scratch = Path(name).resolve()
        found = footprint(root, scratch)
        layers = Overlay(found, scratch)
        yield layers if layers.works() else Copy(found, scratch)


class Overlay:
    """Hooks see the project at its own path, and what they write goes to a layer on top."""

    def __init__(self, found: Footprint, scratch: Path) -> None:
        self.footprint, self._scratch = found, scratch

    def works(self) -> bool:
        if sys.platform != "linux":
            return False
        paths = self.footprint.paths
        # An overlay hides the mounts below it, and in a user namespace cannot write others' files.
        owners = {(status.st_uid, status.st_gid) for status in map(os.stat, paths)}
        if os.geteuid() and owners != {(os.geteuid(), os.getegid())}:
            return False
        try:
            if any(
                path in inner.parents for inner in (self._scratch, *_mounts()) for path in paths
            ):
                return False
            trial = [*self.reset(), "/bin/sh", "-c", ":"]
            return not subprocess.run(trial, capture_output=True, check=False).returncode
        except OSError:
            return False

    def reset(self) -> Sequence[str]:
        layers = Path(tempfile.mkdtemp(dir=self._scratch))
        command = [sys.executable, "-I", "-S", overlay.__file__]
        for number, path in enumerate(self.footprint.paths):
            layer = layers / str(number)
            if path.is_dir():
                layer.mkdir()
            else:
                shutil.copy2(path, layer)
            copy_attributes(path, layer)
            command += [str(path), str(layer)]
        return [*command, "--"]

    def translate(self, text: str) -> str:
        return text

    def copy_file(self, source: str, target: str) -> None:
        shutil.copy2(source, target)


class Copy:
    """Hooks see a copy. It is made once, and what they change in it is copied again."""

    def __init__(self, found: Footprint, scratch: Path) -> None:
        self.footprint, self._scratch = found, scratch
        self._prefix = str(scratch / "copy")
        self._home = os.path.realpath(os.path.expanduser("~"))
        spellings = [re.escape(str(path)) for path in found.paths]
        for path in found.paths:
            if Path(self._home) in path.parents:
                below = re.escape(str(path.relative_to(self._home)))
                spellings.append(f"(?:{_HOME})/{below}")
        self._paths = re.compile(rf"(?<![\w./}})-])(?:{'|'.join(spellings)})(?![\w.-])")
        self._tools = tuple(f"{path}/" for path in found.tools)
        self._copied: dict[str, tuple[int, ...]] = {}

    def reset(self) -> Sequence[str]:
        try:
            for path in self.footprint.paths:
                os.makedirs(self._prefix + str(path.parent), exist_ok=True)
                self._refresh(str(path))
        except OSError as error:
            raise HandrailError(f"cannot copy the project to run its hooks: {error}") from None
        # An installed script names its interpreter in full, and so loads the original packages.
        return ["/usr/bin/env", "PYTHONDONTWRITEBYTECODE=1"]

    def translate(self, text: str) -> str:
        return self._paths.sub(self._in_copy, text)

    def copy_file(self, source: str, target: str) -> None:
        text = self._text_with_paths(source)
        if (translated := self.translate(text)) == text:
            shutil.copy2(source, target)
        else:
            Path(target).write_bytes(os.fsencode(translated))
            shutil.copymode(source, target)

    def _in_copy(self, found: re.Match[str]) -> str:
        start, _, rest = found[0].partition("/")
        return f"{self._prefix}{self._home if start else ''}/{rest}"

    def _refresh(self, source: str) -> None:
        copy = self._prefix + source
        if os.path.lexists(copy) and _stamp(copy) != self._copied.get(copy):
            _remove(copy)
        with suppress(FileNotFoundError, PermissionError):  # hooks could not read it either
            mode = os.lstat(source).st_mode
            if not os.path.lexists(copy):
                self._copy(source, copy, mode)
                self._copied[copy] = _stamp(copy)
            if stat.S_ISDIR(mode) and source.endswith("/.git/objects"):  # git borrows these
                os.makedirs(f"{copy}/info", exist_ok=True)
                Path(copy, "info/alternates").write_bytes(os.fsencode(source))
            elif stat.S_ISDIR(mode) and source != str(self._scratch):
                names = set(os.listdir(source))
                for name in set(os.listdir(copy)) - names:
                    _remove(f"{copy}/{name}")
                for name in names:
                    self._refresh(f"{source}/{name}")

    def _copy(self, source: str, copy: str, mode: int) -> None:
        if stat.S_ISDIR(mode):
            os.mkdir(copy)
        elif stat.S_ISLNK(mode):
            written, real = os.readlink(source), os.path.realpath(source)
            spelled = os.path.normpath(os.path.join(os.path.dirname(source), written))
            stays = not os.path.isabs(written) and self._paths.match(spelled)
            os.symlink(written if stays else self.translate(real), copy)
        elif stat.S_ISREG(mode):
            self.copy_file(source, copy)

    def _text_with_paths(self, path: str) -> str:
        """Return the text of a script or a git pointer, as those could lead out of the copy."""
        is_script = path.endswith((*SCRIPT_SUFFIXES, "Makefile")) or os.access(path, os.X_OK)
        is_own = is_script and not path.startswith(self._tools)
        if not (is_own or _GIT_POINTERS.search(path)) or os.path.getsize(path) > _MAX_SCRIPT:
            return ""
        data = Path(path).read_bytes()
        return "" if b"\0" in data else os.fsdecode(data)


def _stamp(path: str) -> tuple[int, ...]:
    """Return what differs once a file has been changed. A folder's content does not count."""
    status = os.lstat(path)
    times = () if stat.S_ISDIR(status.st_mode) else (status.st_ctime_ns, status.st_mtime_ns)
    return status.st_ino, status.st_mode, *times


def _remove(path: str) -> None:
    (shutil.rmtree if stat.S_ISDIR(os.lstat(path).st_mode) else os.unlink)(path)


def _mounts() -> Iterator[Path]:
    for line in Path("/proc/self/mounts").read_bytes().splitlines():
        name = re.sub(rb"\\([0-7]{3})", lambda code: bytes([int(code[1], 8)]), line.split()[1])
        yield Path(os.fsdecode(name))
