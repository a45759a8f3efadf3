"""Listing, finding and reading files for the loader, with a cache so that each is parsed once."""

import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from handrail.encoding import DecodedFile, decode_any
from handrail.formats import frontmatter
from handrail.formats.files import is_dangling, read_file
from handrail.formats.nodes import ParseError

_GIT_TIMEOUT = 10  # seconds
Listing = dict[str, os.DirEntry[str]]


class Source(NamedTuple):
    text: str  # with no byte-order mark, `\n` line endings, and U+FFFD for undecodable bytes
    file: DecodedFile


class Reader:
    """Caches everything that it reads, so make a new one after changing files."""

    def __init__(self, overlay: Mapping[Path, bytes] | None = None) -> None:
        """`overlay` maps real paths to contents that replace those on disk."""
        self._overlay = overlay
        self.unlistable: dict[Path, str | None] = {}
        self._listings: dict[Path, Listing] = {}
        self._holds_link: dict[str, bool] = {}
        self._reached_by_link: dict[str, bool] = {}
        self._sources: dict[Path, Source] = {}
        self.document = cache(frontmatter.split)
        self.nested = cache(find_nested)

    def listing(self, folder: Path) -> Listing:
        """Return a folder's entries sorted by name; none if it is not a folder."""
        if (found := self._listings.get(folder)) is None:
            try:
                with os.scandir(folder) as entries:
                    found = dict(sorted((entry.name, entry) for entry in entries))
            except OSError as error:
                found = {}
                if isinstance(error, PermissionError) or is_dangling(folder):
                    self.unlistable[folder] = error.strerror
            self._listings[folder] = found
        return found

    def folders(self, folder: Path) -> list[Path]:
        return [folder / name for name, entry in self.listing(folder).items() if is_folder(entry)]

    def walk(self, folder: Path) -> Iterator[Path]:
        """Yield every file below `folder`, not following links to folders."""
        pending = [folder]
        while pending:
            current = pending.pop()
            for name, entry in self.listing(current).items():
                if entry.is_dir(follow_symlinks=False):
                    pending.append(current / name)
                elif is_file(entry):
                    yield current / name

    def holds_link(self, entry: os.DirEntry[str]) -> bool:
        """Return whether an entry is a link, or a folder with one somewhere below it."""
        if (found := self._holds_link.get(entry.path)) is None:
            pending = [entry]
            while pending and not pending[-1].is_symlink():
                if (last := pending.pop()).is_dir():
                    pending += self.listing(Path(last)).values()
            found = self._holds_link[entry.path] = bool(pending)
        return found

    def is_reached_by_link(self, path: str) -> bool:
        """Return whether any part of a path is a link, looking at each folder only once."""
        if (found := self._reached_by_link.get(path)) is None:
            parent = os.path.dirname(path)
            found = os.path.islink(path) or (parent != path and self.is_reached_by_link(parent))
            self._reached_by_link[path] = found
        return found

    def source(self, path: Path) -> Source:
        """Return a file's decoded text, or raise `ParseError`."""
        if (found := self._sources.get(path)) is None:
            data = self._overlay.get(real_path(path)) if self._overlay else None
            file = decode_any(read_file(path) if data is None else data)
            if file.bad_bytes and file.looks_binary:
                cause, fix = "The file is not text", "Save it as UTF-8."
                raise ParseError("file-encoding", 1, cause, fix, crash=True)
            found = self._sources[path] = Source(file.readable, file)
        return found


def is_folder(entry: os.DirEntry[str]) -> bool:
    """Like `entry.is_dir()`, but does not raise on a symlink loop."""
    return os.path.isdir(entry) if entry.is_symlink() else entry.is_dir()


def is_file(entry: os.DirEntry[str]) -> bool:
    return os.path.isfile(entry) if entry.is_symlink() else entry.is_file()


def real_path(path: str | Path) -> Path:
    """Like `path.resolve()`, but does not raise on a symlink loop."""
    return Path(os.path.realpath(path))


def find_repository(folder: Path) -> Path | None:
    return next((up for up in (folder, *folder.parents) if os.path.exists(up / ".git")), None)


def project_top(root: Path) -> Path:
    """Return the project's repository, or else `root`. A home folder kept in git does not count."""
    repository, home = find_repository(root), real_path(Path.home())
    return repository if repository and not home.is_relative_to(repository) else root


def find_nested(root: Path, names: Collection[str], *, in_git: bool) -> list[Path]:
    """Find files in `root`'s subfolders that git does not ignore, by lower-case name."""
    paths = None
    if in_git:
        from handrail import git  # slow to import, and not every folder needs it

        patterns = (f":(glob,icase)**/{name}" for name in names)
        with suppress(git.GitError):
            paths = git.list_unignored_files(root, *patterns, timeout=_GIT_TIMEOUT)
    found = _find_by_walking(root, names) if paths is None else map(root.joinpath, paths)
    return [path for path in found if path.parent != root and os.path.isfile(path)]


def _find_by_walking(root: Path, names: Collection[str]) -> list[Path]:
    found = []
    for folder, subfolders, files in os.walk(root):
        subfolders[:] = sorted(sub for sub in subfolders if sub[0] != "." and sub != "node_modules")
        found += [Path(folder, name) for name in sorted(files) if name.lower() in names]
    return found
