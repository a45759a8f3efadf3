"""Refusing the system calls that would change a protected path, or read a hidden one.

A mount needs something to stand on, so bubblewrap cannot protect a missing path without leaving a
placeholder, and Landlock cannot protect any part of a writable folder.
"""

import errno
import os

from handrail.process.sandbox.launcher.kernel import has_no_link, read_memory

# What each call does, and the positions of its paths. Before a path that is not the first
# argument comes its folder, if the call's name has "at" in it.
CALLS: dict[str, tuple[str, list[int]]] = {
    "open": ("open", [0]), "openat": ("open", [1]), "openat2": ("open", [1]),
    "creat": ("write", [0]), "truncate": ("write", [0]),
    "chmod": ("write", [0]), "fchmodat": ("write", [1]), "fchmodat2": ("write", [1]),
    "mkdir": ("make", [0]), "mkdirat": ("make", [1]),
    "mknod": ("make", [0]), "mknodat": ("make", [1]),
    "symlink": ("symlink", [1]), "symlinkat": ("symlink", [2]),
    "rmdir": ("remove", [0]), "unlink": ("remove", [0]), "unlinkat": ("remove", [1]),
    "link": ("move", [0, 1]), "linkat": ("move", [1, 3]),
    "rename": ("move", [0, 1]), "renameat": ("move", [1, 3]), "renameat2": ("move", [1, 3]),
}  # fmt: skip
WRITING = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
_CURRENT_FOLDER, _FOLLOW, _MAX_PATH, _MAX_LINKS = -100 & 0xFFFFFFFF, 0x400, 4096, 40


class FileRules:
    """Enforces a policy's exceptions. Case is ignored, as it is by some file systems."""

    def __init__(self, rules: dict[str, str], exceptions: dict[str, str]) -> None:
        table = dict.fromkeys(rules, "write") | exceptions
        self._access = {path.lower(): access for path, access in table.items()}
        self._below: dict[str, list[str]] = {}  # each folder's exceptions, from that folder
        for path in exceptions:
            folder = path
            while folder := folder.rpartition("/")[0]:
                self._below.setdefault(folder.lower(), []).append(path[len(folder) :])

    def check(self, pid: int, call: str, arguments: list[int]) -> int | None:
        """Raise if a call is refused. Return a file to hand out in its place, if any."""
        action, positions = CALLS[call]
        if action == "open":
            flags = arguments[positions[0] + 1]
            if call == "openat2":
                flags = int.from_bytes(read_memory(pid, flags, 8), "little")
            action = "write" if flags & WRITING else "read"
        follows = action in ("read", "write") or (call == "linkat" and arguments[4] & _FOLLOW)
        paths = []
        for at in positions:
            name = os.fsdecode(read_memory(pid, arguments[at], _MAX_PATH).partition(b"\0")[0])
            folder = arguments[at - 1] & 0xFFFFFFFF if at and "at" in call else _CURRENT_FOLDER
            start = "cwd" if folder == _CURRENT_FOLDER else f"fd/{folder}"
            paths.append(_resolve(pid, start, name, bool(follows) or not name))
        if not (error := self._error(action, paths)):
            return None
        # Tests load .env if there is one, and crash if they cannot. Git must not store it as empty.
        is_settings = ".env" in os.path.basename(paths[0]) and os.path.isfile(paths[0])
        if action == "read" and is_settings and not _link(f"/proc/{pid}/exe").endswith("/git"):
            return os.open(os.devnull, os.O_RDONLY)
        raise OSError(error, call)

    def _error(self, action: str, paths: list[str]) -> int:
        accesses = set(map(self._nearest, paths))
        if accesses == {"write"}:
            return errno.EROFS if self._carries_exception(action, paths) else 0
        if action in ("make", "symlink") and os.path.lexists(paths[0]):
            return errno.EEXIST  # which `mkdir -p` expects
        if action in ("read", "remove", "move") and not os.path.lexists(paths[0]):
            return errno.ENOENT  # and this, `rm -f`
        return errno.EACCES if "none" in accesses else 0 if action == "read" else errno.EROFS

    def _nearest(self, path: str) -> str:
        path = path.lower()
        while path and path not in self._access:
            path = path.rpartition("/")[0]
        return self._access.get(path, "write")

    def _carries_exception(self, action: str, paths: list[str]) -> bool:
        """Return whether a folder or a link would bring or take away an exception below it."""
        if action not in ("symlink", "move"):
            return False
        below = [rest for path in paths for rest in self._below.get(path.lower(), ())]
        if below and (action == "symlink" or any(map(os.path.islink, paths))):
            return True
        return any(os.path.lexists(path + rest) for path in paths for rest in below)


def _resolve(pid: int, start: str, name: str, follows: bool) -> str:
    """Return the real path that a name has for another process, from its `start` in /proc."""
    root = os.readlink(f"/proc/{pid}/root").rstrip("/")
    path = root if name.startswith("/") else os.readlink(f"/proc/{pid}/{start}").rstrip("/")
    if ".." not in name and has_no_link(plain := f"{path}/{name.lstrip('/')}"):
        return os.path.normpath(plain)  # the usual case, in one call
    pending, links = name.rstrip("/").split("/")[::-1], 0
    while pending:
        if (part := pending.pop()) == "..":
            path = path if path == root else path.rpartition("/")[0]
        elif part in ("self", "thread-self") and path == "/proc":
            path = f"/proc/{pid}" if part == "self" else f"/proc/{pid}/task/{pid}"
        elif part not in ("", "."):
            if not (target := (pending or follows) and _link(f"{path}/{part}")):
                path = f"{path}/{part}"
            elif (links := links + 1) > _MAX_LINKS:
                raise OSError(errno.ELOOP, name)
            else:
                if target.startswith("/"):
                    path = "" if path.startswith("/proc/") else root
                pending += target.split("/")[::-1]
    return path


def _link(path: str) -> str:
    try:
        return os.readlink(path)
    except OSError:
        return ""
