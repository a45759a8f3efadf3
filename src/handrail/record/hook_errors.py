"""Stores the hook's errors for `handrail hooks status`, since the agent must not see them.

Each kind has one file: its text is the latest message and its mtime is when. On a full disk the
file stays empty, which still shows the error; a folder could not be made there. If the state
directory cannot be written at all, the file goes to the temporary directory.
"""

import os
import sys
from contextlib import suppress
from typing import NamedTuple

from handrail.credentials.redaction import redact
from handrail.places import make_private_folder, state_dir
from handrail.record import fast_json

_KINDS = {
    "input": "A hook was given input that it could not read.",
    "log": "An event could not be written.",
    "provider": "The policy provider failed.",
    "transcript": "A saved conversation could not be read.",
    "hook": "A hook failed.",
}


class HookError(NamedTuple):
    kind: str
    time: float
    message: str


def save(kind: str, message: str) -> None:
    """Print the message and store it as the latest of its kind. Never raises OSError."""
    message = redact(message)[:1000]
    with suppress(OSError):
        print(f"handrail: {message}", file=sys.stderr, flush=True)
    for folder in _folders():
        with suppress(OSError):
            make_private_folder(folder)
            if _is_ours(folder):
                with open(_path(folder, kind), "wb", opener=_open_private) as file:
                    file.write(message.encode(errors="replace"))
                return


def saved_errors() -> list[HookError]:
    """Return the latest error of each kind, oldest first."""
    found = []
    for kind, path in _files():
        with open(path, encoding="utf-8", errors="replace") as file:
            message = file.read() or f"{_KINDS[kind]} The disk was too full to say more."
        found.append(HookError(kind, os.path.getmtime(path), message))
    latest = {error.kind: error for error in sorted(found, key=lambda each: each.time)}
    return sorted(latest.values(), key=lambda each: each.time)


def clear() -> None:
    for _, path in _files():
        os.remove(path)


def _files() -> list[tuple[str, str]]:
    folders = filter(_is_ours, _folders())
    paths = ((kind, _path(folder, kind)) for folder in folders for kind in _KINDS)
    return [(kind, path) for kind, path in paths if os.path.isfile(path)]


def _path(folder: str, kind: str) -> str:
    return os.path.join(folder, f"trouble-{kind}.v1.txt")


def _folders() -> tuple[str, str]:
    fallback = f"handrail-trouble-{fast_json.sha256(os.fsencode(state_dir()))[:16]}"
    temporary = os.environ.get("TMPDIR") or "/tmp"
    return state_dir(), os.path.join(temporary, fallback)


def _is_ours(folder: str) -> bool:
    """Check the owner, since anyone can put a folder or a link in the temporary directory."""
    return os.path.isdir(folder) and os.lstat(folder).st_uid == os.getuid()


def _open_private(path: str, flags: int) -> int:
    return os.open(path, flags | os.O_NOFOLLOW, 0o600)
