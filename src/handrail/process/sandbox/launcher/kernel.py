"""The kernel's calls that Python lacks: Landlock, capabilities, and another process's memory."""

import ctypes
import errno
import os
import struct
import sys

libc = ctypes.CDLL(None, use_errno=True)

# From linux/landlock.h.
_CREATE_RULESET, _ADD_RULE, _RESTRICT_SELF = 444, 445, 446
_EXECUTE, _WRITE_FILE, _READ_FILE, _READ_DIR = 1, 2, 4, 8
_MAKE_DEVICES, _TRUNCATE, _IOCTL, _CONNECT_UNIX = 1 << 6 | 1 << 11, 1 << 14, 1 << 15, 1 << 16
_FILE_RIGHTS = _EXECUTE | _WRITE_FILE | _READ_FILE | _TRUNCATE | _IOCTL | _CONNECT_UNIX
_RIGHTS = {"none": 0, "read": _EXECUTE | _READ_FILE, "write": ~_MAKE_DEVICES}
_RIGHTS_KNOWN = {1: 13, 2: 14, 3: 15, 4: 15, 5: 16, 6: 16, 7: 16, 8: 16}  # by ABI; later, 17
ABI_TRUNCATE, ABI_SIGNALS, ABI_UNIX_SOCKETS = 3, 6, 9
SET_DUMPABLE, SET_CHILD_SUBREAPER, SET_NO_NEW_PRIVS = 4, 36, 38  # from linux/prctl.h
_OPENAT2, _NO_LINKS = 437, struct.pack("QQQ", 0o10000000, 0, 4)  # O_PATH, RESOLVE_NO_SYMLINKS


def abi() -> int:
    """Return the kernel's version of Landlock, or 0."""
    return max(0, int(libc.syscall(_CREATE_RULESET, None, 0, 1))) if sys.platform == "linux" else 0


def restrict(rules: dict[str, str]) -> None:
    """Confine this thread to `rules`, which give the access to each path as in a policy."""
    version = abi()
    handled = (1 << _RIGHTS_KNOWN.get(version, 17)) - 1
    scopes = 3 if version >= ABI_SIGNALS else 0  # signals and abstract sockets
    ruleset = syscall(_CREATE_RULESET, struct.pack("QQQ", handled, 0, scopes), 24, 0)

    def grant(path: str, rights: int) -> None:
        try:
            file = os.open(path, os.O_PATH | os.O_NOFOLLOW)
        except OSError:
            return
        rights &= handled if os.path.isdir(path) else handled & _FILE_RIGHTS
        libc.syscall(_ADD_RULE, ruleset, 1, struct.pack("=Qi", rights, file), 0)
        os.close(file)

    def grant_around(path: str, rights: int) -> None:
        """Grant a tree. Rules only add, so a folder with a stricter part is granted by entry."""
        prefix = path.rstrip("/") + "/"
        holes = [
            access for each, access in rules.items() if each.startswith(prefix) and each != path
        ]
        shared = rights
        for access in holes:
            shared &= _RIGHTS[access]
        if shared:
            grant(path, shared)
        if shared != rights and os.access(path, os.R_OK):
            for name in os.listdir(path):
                if prefix + name not in rules:
                    grant_around(prefix + name, rights)

    grant("/", _READ_DIR)
    for path, access in rules.items():
        grant_around(path, _RIGHTS[access])
    libc.prctl(SET_NO_NEW_PRIVS, 1, 0, 0, 0)
    syscall(_RESTRICT_SELF, ruleset, 0)
    os.close(ruleset)


def syscall(number: int, *arguments: object) -> int:
    if (result := int(libc.syscall(number, *arguments))) < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


def drop_capabilities() -> None:
    """Leave root only CAP_DAC_OVERRIDE, for another user's checkout. Landlock still binds it."""
    header = struct.pack("II", 0x20080522, 0)
    if libc.capset(header, struct.pack("6I", 2, 2, 0, 0, 0, 0)):
        libc.capset(header, bytes(24))


def has_no_link(path: str) -> bool:
    """Return whether an absolute path, as far as it exists, is known to pass through no link."""
    if (file := libc.syscall(_OPENAT2, 0, os.fsencode(path), _NO_LINKS, 24)) < 0:
        return ctypes.get_errno() == errno.ENOENT
    os.close(file)
    return True


def read_memory(pid: int, address: int, size: int) -> bytes:
    """Return up to `size` bytes of a descendant's memory."""
    memory = os.open(f"/proc/{pid}/mem", os.O_RDONLY)
    try:
        return os.pread(memory, size, address & (1 << 56) - 1)
    finally:
        os.close(memory)
