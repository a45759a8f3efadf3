"""Resolves a written path to the files that it means, and finds the protected places."""

import os
from collections.abc import Iterator
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple

from handrail.guard import PROJECT_POLICY, project_folders, user_policy
from handrail.guard.shell.find import ANY_DEPTH
from handrail.guard.shell.state import UNKNOWN, UNSET
from handrail.guard.watchlist import MAX_ENTRIES, Watchlist
from handrail.places import openhands_dir, state_dir

MAX_NAME = 4096  # The system refuses a longer path.
MAX_MATCHES = 200  # Past these, only the matches that are watched count.
MAX_WILD_LEVELS = 3  # Past that, one pattern could walk a whole disk.
_TEMPORARY = ("/tmp", "/var/tmp", "/dev/shm", "/var/folders")
_HOOKS = os.path.join(".openhands", "hooks.json")
Kind = Literal["read", "write", "move", "delete"]


class Access(NamedTuple):
    kind: Kind
    path: str  # With symlinks resolved.
    unresolved: str  # Absolute, but with its symlinks.
    recursive: bool
    any_depth: bool = False  # Its name is a pattern for the subfolders too, as with `find`.
    found: bool = False  # A search through a folder came upon it.


class ProtectedPaths:
    """The places that the preset protects, with symlinks resolved as in an `Access`."""

    def __init__(self, workspace: str) -> None:
        real = os.path.realpath
        self.workspace = workspace
        self.home = real(os.path.expanduser("~"))
        self.state = real(state_dir())
        self.temporary = {real(name) for name in (os.environ.get("TMPDIR"), *_TEMPORARY) if name}
        roots = project_folders(workspace)
        self.git = os.path.join(roots[-1], ".git")
        files = [
            user_policy(),
            os.path.join(openhands_dir(), "hooks.json"),
            os.path.join(self.home, _HOOKS),
            *(os.path.join(root, name) for root in roots for name in (PROJECT_POLICY, _HOOKS)),
        ]
        # For each of the guard's files: where it is, what it links to, and the folder it is in.
        self.guarded = [
            (os.path.join(real(folder), name), real(os.path.join(folder, name)), folder)
            for folder, name in map(os.path.split, files)
        ]

    @cached_property
    def hook_files(self) -> set[str]:
        """Where each file that hooks depend on is, and what it links to."""
        from handrail.guard.hook_files import hook_files  # Only a write pays for it.

        real = os.path.realpath
        return {
            path
            for folder, name in map(os.path.split, hook_files(self.workspace))
            for path in (os.path.join(real(folder), name), real(os.path.join(folder, name)))
        }


def accesses(
    kind: Kind, word: str, cwd: str, recursive: bool = False, watchlist: Watchlist | None = None
) -> Iterator[Access]:
    """Yield an access for the word itself, wildcards and all, and for each file that it matches."""
    if not 0 < len(word) <= MAX_NAME:
        return
    deep = ANY_DEPTH in word
    word = word.replace("\0", "")
    literal = _literal_paths(kind, word.replace(ANY_DEPTH, "/"), cwd)
    # `cp -r *` and `tar c *` take a whole folder, and single out no file.
    takes_all = (kind == "read" and recursive) or (kind == "write" and deep)
    matches = _glob_matches(kind, word, cwd, watchlist or Watchlist())
    for path in (*literal, *(() if takes_all and os.path.basename(word) == "*" else matches)):
        folder, name = os.path.split(path)
        # Removing a link leaves its target alone, unless the path ends in a slash.
        stays_on_link = kind in ("move", "delete") and name not in ("", ".", "..")
        real = os.path.join(_resolve(folder), name) if stays_on_link else _resolve(path)
        yield Access(
            kind,
            path=real,
            unresolved=os.path.normpath(path),
            recursive=recursive or deep,
            any_depth=deep,
        )


def base_names(word: str, cwd: str) -> list[str]:
    """Return the names that the matching files would have in a folder that they are copied to."""
    if not _has_wildcard(name := os.path.basename(word)):
        return [name]
    matches = _glob_matches("move", word, cwd, Watchlist())
    return [os.path.basename(path) for path in matches] or [UNKNOWN]


def is_inside(path: str, folder: str) -> bool:
    """Whether `path` is `folder` or lies below it."""
    return path == folder or path.startswith(folder.rstrip("/") + "/")


def _literal_paths(kind: Kind, word: str, cwd: str) -> Iterator[str]:
    path = os.path.join(cwd, word)
    yield path.replace(UNSET, UNKNOWN)
    if UNSET in path and word.replace(UNSET, ""):
        # `rm -r $OUT/*` is `rm -r /*` when OUT is empty.
        emptied = os.path.join(cwd.replace(UNSET, ""), word.replace(UNSET, ""))
        if kind == "delete" and os.path.lexists(emptied.rstrip("*")):
            yield emptied


def _glob_matches(kind: Kind, word: str, cwd: str, watchlist: Watchlist) -> Iterator[str]:
    """Yield the matching files. To change at any depth, only the top and hidden folders count."""
    root, deep, name = word.rpartition(ANY_DEPTH)
    if not 0 < sum(map(_has_wildcard, word.split("/"))) <= MAX_WILD_LEVELS:
        return
    from glob import iglob

    patterns = [word.replace(ANY_DEPTH, "/")]
    if deep and (not _has_wildcard(name) or (kind == "delete" and name != "*")):
        patterns.append(f"{root}/.*/{name}")
    for pattern in patterns:
        matches = (os.path.join(cwd, match) for match in iglob(pattern, root_dir=cwd))
        yield from islice(matches, MAX_MATCHES)
        yield from islice(filter(watchlist.includes, islice(matches, MAX_ENTRIES)), MAX_MATCHES)
    if deep and kind == "read":
        from fnmatch import fnmatchcase

        below = watchlist.below(os.path.join(cwd, root or "/"))
        yield from islice((p for p in below if fnmatchcase(p, f"*/{name}")), MAX_MATCHES)


def _has_wildcard(word: str) -> bool:
    return any(wildcard in word for wildcard in "*?[")


def _resolve(path: str) -> str:
    # /dev/stdout and the like lead to this process's own terminal or pipes, not the command's.
    if path.startswith(("/dev/std", "/dev/fd/", "/proc/self/fd/")) and ".." not in path:
        return path
    return os.path.realpath(path)
