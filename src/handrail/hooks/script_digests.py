"""Hash the project's scripts that a hook, a server or an inline command runs."""

import hashlib
import os
from functools import lru_cache
from pathlib import Path

from handrail.config.executables import Executable
from handrail.config.reader import project_top, real_path

_LARGE = 1024 * 1024  # bytes; a program this large is hashed again only if its status changes


def script_digests(item: Executable, root: Path) -> dict[Path, str]:
    """Return a digest for each script that exists. One that is missing runs nothing."""
    if not item.line:
        return {}
    from handrail.shell.scripts import scripts_run  # imports the bash parser

    folders = [project_top(root), item.origin.plugin_root or real_path(item.origin.path.parent)]
    cwd = str(root / (item.cwd or ""))
    digests = {}
    for path in map(Path, scripts_run(item.line, cwd, item.variables, imports=True)):
        target = real_path(path)
        is_own = any(map(target.is_relative_to, folders))
        if (is_own or any(map(path.is_relative_to, folders))) and os.path.isfile(path):
            # What a link leads to elsewhere, such as an interpreter, is the user's to update.
            digests[path] = f"{target} {file_digest(target) if is_own else ''}"
    return digests


def file_digest(path: Path) -> str:
    """Return the hash of a regular file's content, or "" if it cannot be read."""
    try:
        status = os.stat(path)
        if not os.path.isfile(path):
            return ""
        if status.st_size < _LARGE:
            return _hash(path)
        return _hash_once(path, (status.st_ino, status.st_size, status.st_ctime_ns))
    except OSError:
        return ""


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=64)
def _hash_once(path: Path, version: tuple[int, ...]) -> str:
    return _hash(path)
