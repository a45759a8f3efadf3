"""User-level directories, and private files in them. Paths are strings: pathlib is slow to load."""

import fcntl
import os
import time

# The plugin that `handrail hooks install` writes, in a project or in the home folder.
RECORDER_PLUGIN = ".agents/plugins/handrail-recorder"
# Where `handrail add --flat` puts what each package has in its own `.handrail`.
FLAT_PACKAGES = ".handrail/packages"
_LOCK_TIMEOUT = 3.0


def state_dir() -> str:
    """Return the directory of Handrail's own state: trust, settings, conversations and the log."""
    return _from_environment("HANDRAIL_HOME", "~/.handrail")


def make_state_dir(*parts: str) -> str:
    """Return a folder inside the state directory, creating each level for its owner alone."""
    folder = os.path.join(state_dir(), *parts)
    make_private_folder(folder)
    return folder


def make_private_folder(folder: str) -> None:
    """Create each level for its owner alone; `os.makedirs` gives its mode to the last only."""
    if not os.path.isdir(folder):
        make_private_folder(os.path.dirname(folder))
        os.makedirs(folder, 0o700, exist_ok=True)


def write_state(text: str | bytes, *parts: str) -> None:
    """Replace a file of the state directory in one step, readable by its owner alone."""
    path = os.path.join(make_state_dir(*parts[:-1]), parts[-1])
    temporary = f"{path}.{os.urandom(4).hex()}.tmp"
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as file:
            file.write(text.encode() if isinstance(text, str) else text)
        os.replace(temporary, path)
    finally:
        if os.path.exists(temporary):
            os.unlink(temporary)


def keep_state(text: str | bytes, *parts: str) -> None:
    """Write state that the guard relies on. With a read-only or full home, write it to $TMPDIR."""
    earlier = kept_path(*parts)
    try:
        write_state(text, *parts)
    except OSError:
        make_private_folder(_spare_dir())
        if not _is_private(_spare_dir()):
            raise
        write_state(text, _spare_dir() + state_dir(), *parts)
    else:
        if earlier != os.path.join(state_dir(), *parts):
            os.unlink(earlier)


def kept_path(*parts: str) -> str:
    """Return where `keep_state` last wrote a file, or else where it would try first."""
    if _is_private(_spare_dir()):
        spare = os.path.join(_spare_dir() + state_dir(), *parts)
        if os.path.lexists(spare):
            return spare
    return os.path.join(state_dir(), *parts)


def _spare_dir() -> str:
    return os.path.join(_from_environment("TMPDIR", "/tmp"), f"handrail-state-{os.getuid()}")


def _is_private(folder: str) -> bool:
    """Whether a folder is this user's alone. In /tmp, anyone could have made it first."""
    try:
        status = os.lstat(folder)
    except OSError:
        return False
    return status.st_uid == os.getuid() and status.st_mode & 0o777 == 0o700


def append_line(path: str, line: str, *, locked: bool) -> None:
    """Append a line to a private file. With no other writer, undo a write that was cut short."""
    data = line.encode() + b"\n"
    file = os.open(path, os.O_RDWR | os.O_APPEND | os.O_CREAT, 0o600)
    try:
        before = os.fstat(file)
        if before.st_mode & 0o077 and before.st_uid == os.getuid():
            os.fchmod(file, 0o600)
        if before.st_size and os.pread(file, 1, before.st_size - 1) != b"\n":
            data = b"\n" + data  # somebody else's text, or a fragment that was not ours to remove
        if os.write(file, data) < len(data):
            if locked:
                os.ftruncate(file, before.st_size)
            raise OSError("the disk is full")
    finally:
        os.close(file)


def acquire_lock(lock: int, kind: int) -> bool:
    """Take a file lock, and return False if that times out."""
    deadline = time.monotonic() + _LOCK_TIMEOUT
    while time.monotonic() < deadline:
        try:
            fcntl.flock(lock, kind | fcntl.LOCK_NB)
            return True
        except BlockingIOError:
            time.sleep(0.002)
    return False


def openhands_dir() -> str:
    """Return the user-level directory of OpenHands."""
    return _from_environment("OH_PERSISTENCE_DIR", "~/.openhands")


def _from_environment(variable: str, default: str) -> str:
    return os.path.abspath(os.path.expanduser(os.environ.get(variable) or default))
