"""Hash the project's scripts that a hook, a server or an inline command runs."""

import hashlib
import json
import os
import re
from functools import lru_cache
from pathlib import Path

from handrail.config.executables import Executable
from handrail.config.reader import project_top, real_path
from handrail.formats.files import read_file
from handrail.formats.nodes import ParseError

_LARGE = 1024 * 1024  # bytes; a program this large is hashed again only if its status changes
_TASK_FILES = {"make": ("GNUmakefile", "makefile", "Makefile"), "just": ("justfile", "Justfile")}
_PACKAGE_MANAGERS = {"npm", "pnpm", "yarn", "bun"}


def script_digests(item: Executable, root: Path) -> dict[Path, str]:
    """Return a digest for each script that exists. One that is missing runs nothing."""
    if not item.line:
        return {}
    from handrail.shell.scripts import scripts_run  # imports the bash parser

    folders = [project_top(root), item.origin.plugin_root or real_path(item.origin.path.parent)]
    cwd, words = root / (item.cwd or ""), set(re.findall(r"[\w:.-]+", item.line))
    tasks = _package_scripts(cwd / "package.json", words) if words & _PACKAGE_MANAGERS else {}
    # Only these scripts count, so that a new dependency does not ask again.
    digests = {cwd / "package.json": json.dumps(tasks)} if tasks else {}
    paths = [cwd / name for word in words & _TASK_FILES.keys() for name in _TASK_FILES[word]]
    for line in (item.line, *tasks.values()):
        paths += map(Path, scripts_run(line, str(cwd), item.variables, imports=True))
    for path in sorted(set(paths)):
        target = real_path(path)
        is_own = any(map(target.is_relative_to, folders))
        if (is_own or any(map(path.is_relative_to, folders))) and os.path.isfile(path):
            # What a link leads to elsewhere, such as an interpreter, is the user's to update.
            digests[path] = f"{target} {_file_digest(target) if is_own else ''}"
    return digests


def _file_digest(path: Path) -> str:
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


def _package_scripts(path: Path, names: set[str]) -> dict[str, str]:
    """Return the named scripts of a package.json, with those that run before and after them."""
    wanted = {prefix + name for prefix in ("", "pre", "post") for name in names}
    try:
        scripts = json.loads(read_file(path))["scripts"]
        return {name: str(line) for name, line in scripts.items() if name in wanted}
    except (ParseError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}


def _hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@lru_cache(maxsize=64)
def _hash_once(path: Path, version: tuple[int, ...]) -> str:
    return _hash(path)
