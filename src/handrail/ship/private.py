"""Tell which of a project's files are private, and so must not be copied into shared ones."""

import os
import shutil
import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path

from handrail.credentials.secret_files import is_secret_file
from handrail.errors import HandrailError
from handrail.git import GitError, list_unignored_files, list_unignored_files_without_repository

PERSONAL_FILES = ("CLAUDE.local.md", "AGENTS.local.md", "settings.local.json")


class PrivateFiles:
    """What git ignores, personal files, and links to those or to a file for secrets.

    `include` holds paths and globs that may be shared although git ignores them. Links are
    judged by their targets as far as `boundary`, a folder around `root`.
    """

    def __init__(
        self, root: Path, include: Sequence[str] = (), boundary: Path | None = None
    ) -> None:
        self._root = root.resolve()
        self._around = PrivateFiles(boundary) if boundary and boundary != self._root else self
        self._include = [os.path.normpath(pattern) for pattern in include]
        self._unignored = cache(_unignored_paths)
        self._is_ignored = cache(self._ignores)
        self._unignored(self._root)  # if git fails, stop the command rather than fail each input

    def reason(self, name: str) -> str:
        """Return why the file or folder is private, or "" if it may be shared."""
        path = self._root / name
        if not os.path.lexists(path):
            return ""
        if path.name in PERSONAL_FILES:
            return "it is personal"
        if self._is_ignored(path) and not self._is_included(name):
            return "git ignores it"
        real = Path(os.path.realpath(path))
        holder = self if real.is_relative_to(self._root) else self._around
        if real == path or not real.is_relative_to(holder._root):
            return ""
        target = str(real.relative_to(holder._root))
        if is_secret_file(target):
            return f"it is a link to {target}, a file for secrets"
        return f"it is a link to {target}, which is private" if holder.reason(target) else ""

    def _is_included(self, name: str) -> bool:
        """Return whether a pattern names it or a folder above it, or may name a file inside it."""
        if (self._root / name).is_dir() and any(self._may_hold(name, p) for p in self._include):
            return True
        steps = (name, *map(str, Path(name).parents[:-1]))
        return any(fnmatchcase(step, pattern) for step in steps for pattern in self._include)

    @staticmethod
    def _may_hold(folder: str, pattern: str) -> bool:
        return pattern.startswith("*") or all(
            map(fnmatchcase, folder.split("/"), pattern.split("/"))
        )

    def _ignores(self, path: Path) -> bool:
        if path == self._root:
            return False
        if self._is_ignored(path.parent):
            return True
        folder = Path(os.path.realpath(path.parent))
        if not folder.is_relative_to(self._root):
            return False
        # A submodule has its own rules.
        above = (folder, *folder.parents)
        top = next(each for each in above if each == self._root or (each / ".git").exists())
        return _composed(str((folder / path.name).relative_to(top))) not in self._unignored(top)


def _unignored_paths(top: Path) -> set[str]:
    """Return the files below `top` that git does not ignore, and the folders that hold them."""
    in_repository = any((folder / ".git").exists() for folder in (top, *top.parents))
    try:
        files = list_unignored_files(top) if in_repository else []
        if not (files or shutil.which("git") or (top / ".gitignore").exists()):
            files = [str(path.relative_to(top)) for path in top.rglob("*")]
        elif not files:  # a repository that ignores all of `top` says nothing of its files
            files = list_unignored_files_without_repository(top)
    except GitError as error:
        raise HandrailError(f"cannot tell which files git ignores in {top}: {error}") from None
    paths = [Path(_composed(file)) for file in files]
    return {str(step) for path in paths for step in (path, *path.parents)}


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)  # as git on macOS spells it
