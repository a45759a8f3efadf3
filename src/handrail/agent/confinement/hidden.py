"""Finding the credentials and the sockets to hide from commands."""

import hashlib
import os
import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import cache
from itertools import islice
from pathlib import Path

from handrail.credentials.secret_files import NEVER, SECRET_FILES, is_store
from handrail.git import GitError, git
from handrail.guard.paths import ProtectedPaths
from handrail.guard.standard import is_secret
from handrail.places import state_dir

_HOME_ENTRIES, _HOME_DEPTH = 2000, 3
_NOT_SEARCHED = {".git", ".venv", "venv", "node_modules", "__pycache__", ".cache", "Library"}
_PATTERNS = [pattern for patterns, deny, _ in SECRET_FILES if deny != NEVER for pattern in patterns]
# Variables that name a credential file, an agent's socket or a folder of them.
_POINTERS = (
    *("SSH_AUTH_SOCK", "GNUPGHOME", "XDG_RUNTIME_DIR", "KUBECONFIG", "NETRC", "CLOUDSDK_CONFIG"),
    *("GOOGLE_APPLICATION_CREDENTIALS", "AWS_SHARED_CREDENTIALS_FILE", "XAUTHORITY"),
)


def walk(folder: Path, depth: int = 100) -> Iterator[os.DirEntry[str]]:
    """Yield the entries below a folder, the nearest first, leaving out installed packages."""
    pending = deque([(str(folder), 1)])
    while pending:
        path, level = pending.popleft()
        with suppress(OSError), os.scandir(path) as entries:
            for entry in entries:
                yield entry
                is_searched = level < depth and entry.name not in _NOT_SEARCHED
                if is_searched and entry.is_dir(follow_symlinks=False):
                    pending.append((entry.path, level + 1))


def secret_files(entries: Iterable[os.DirEntry[str]], root: Path) -> list[Path]:
    """Return the files among `entries` that are on the guard's list."""
    places, may_be_secret = ProtectedPaths(str(root)), _secret_names().fullmatch
    named = (entry.path for entry in entries if may_be_secret(entry.name.casefold()))
    return [Path(path) for path in named if is_secret(path, places)]


def credentials(root: Path, homes: Iterable[Path], environment: Mapping[str, str]) -> set[Path]:
    """Return the user's credential stores, Handrail's state, and the sockets of other programs."""
    found = [Path(state_dir()), Path("/run"), *_sockets()]
    found += (Path(part) for n in _POINTERS for part in environment.get(n, "").split(":") if part)
    for home in homes:
        for store in filter(is_store, _PATTERNS):
            found += (Path(f"{base}{store}") for base in ("", home, home / ".config"))
        found.append(home / "Library/Keychains")
        nearby = secret_files(islice(walk(home, _HOME_DEPTH), _HOME_ENTRIES), root)
        in_project = root.parents and not home.is_relative_to(root)
        found += (path for path in nearby if not (in_project and path.is_relative_to(root)))
    real = {Path(os.path.realpath(path)) for path in found if os.path.exists(path)}
    # Some point a variable at /dev/null or /tmp, and a server of the project's is no secret.
    kept = {path for path in real if not (path.is_char_device() or path == Path("/tmp"))}
    return {path for path in kept if not (path.is_socket() and path.is_relative_to(root))}


def committed(root: Path, files: Iterable[Path]) -> set[Path]:
    """Return the files whose content git holds. Hiding them would only break git and tests."""
    found = set()
    if names := [f":(literal){path}" for path in files]:
        with suppress(GitError, OSError):
            for row in git(root, "ls-files", "-z", "--stage", "--", *names).split("\0")[:-1]:
                details, _, name = row.partition("\t")
                stored, data = details.split()[1], (root / name).read_bytes()
                algorithm = "sha1" if len(stored) == 40 else "sha256"
                if hashlib.new(algorithm, b"blob %d\0%b" % (len(data), data)).hexdigest() == stored:
                    found.add(root / name)
    return found


def _sockets() -> list[Path]:
    """Return the paths of Unix sockets. A read-only mount would not stop a connection."""
    with suppress(OSError):
        table = Path("/proc/net/unix").read_bytes()
        paths = (Path(os.fsdecode(name)) for name in set(re.findall(rb"(?m)\d (/.*)$", table)))
        return [path for path in paths if os.path.exists(path) and path.is_socket()]
    return []


@cache
def _secret_names() -> re.Pattern[str]:
    """Return a quick test that passes every name on the guard's list, and few others."""
    names = {re.escape(each.rpartition("/")[2].casefold()) for each in _PATTERNS}
    either = "|".join(names).replace(r"\*", ".*").replace("<data>", r"\w+")
    return re.compile(rf"\.?(?:{either})", re.DOTALL)
