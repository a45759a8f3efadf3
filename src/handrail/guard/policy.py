"""Loads policy files, through a cache that spares the hook from importing PyYAML."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple
from zlib import crc32

from handrail.errors import HandrailError
from handrail.guard import POLICY_NAME, policy_files, user_policy
from handrail.places import state_dir, write_state
from handrail.record import fast_json

CACHE_VERSION = 4
MAX_BYTES = 2 * 1024 * 1024
Entry = dict[str, str]  # A rule or an exception, with the keys that the file gave it.


class Policy(NamedTuple):
    path: str  # Empty for the default of Handrail's agent.
    preset: str = ""  # Empty if the file does not say.
    mode: str = "enforce"
    rules: Sequence[Entry] = ()
    allow: Sequence[Entry] = ()
    env: Sequence[str] = ()  # Secret variables for the agent's shell.
    sandbox: Mapping[str, Sequence[str]] = {}  # `writable`, `readable` and `hidden` paths.
    is_empty: bool = False  # The file holds nothing, or only comments.
    note: str = ""  # Why this applies although no file says so. It ends each of its denials.

    @property
    def has_rules(self) -> bool:
        return self.preset == "standard" or bool(self.rules)

    @property
    def loosens(self) -> bool:
        """Whether it would let through something that the standard preset or the sandbox denies."""
        return self.preset == "none" or self.mode == "observe" or bool(self.allow or self.opens)

    @property
    def opens(self) -> list[str]:
        """What it gives the agent's shell beyond the default, in words."""
        paths = (
            f"makes {p} {k}" for k in ("writable", "readable") for p in self.sandbox.get(k, ())
        )
        return [*paths, *(f"passes the variable {name}" for name in self.env)]


class Problem(NamedTuple):
    path: str
    line: int
    message: str

    def __str__(self) -> str:
        return f"{self.path}:{self.line}: {self.message}"


class InvalidFile(HandrailError):
    def __init__(self, problems: list[Problem]):
        super().__init__("\n".join(map(str, problems[:20])))
        self.problems = problems


def cache_name(path: str) -> str:
    return f"{crc32(os.fsencode(path)):08x}.json"


def load(path: str) -> Policy:
    data, name = _read(path), cache_name(path)
    # The cache holds the file's exact bytes, so no edit can leave it stale.
    key = {"version": CACHE_VERSION, "source": data.decode("latin-1")}
    with (
        suppress(OSError, ValueError, LookupError, TypeError),
        open(os.path.join(state_dir(), "policy-cache", name), "rb") as file,
    ):
        cached = fast_json.loads(file.read())
        if cached["key"] == key:
            return Policy(path, **cached["settings"])
    settings = _parse(path, data)
    with suppress(OSError):  # Without a cache the guard is only slower.
        write_state(fast_json.dumps({"key": key, "settings": settings}), "policy-cache", name)
    return Policy(path, **settings)


def problems(workspace: str, *, user: bool = True) -> list[Problem]:
    """Return every mistake in the policies that apply to a workspace. Writes nothing."""
    found = []
    for path in policy_files(workspace):
        try:
            if user or path != user_policy():
                _parse(path, _read(path))
        except InvalidFile as broken:
            found += broken.problems
    return found


def read_limited(path: str) -> bytes:
    """Return a file's bytes. Raises InvalidFile if it is missing, unreadable or too large."""
    if not os.path.isfile(path):
        folder, cause = os.path.dirname(path), "this is not a file, or is a link to a missing one"
        if os.path.lexists(folder) and not os.access(folder, os.X_OK):
            cause = "its folder cannot be read: check its permissions, or where it links to"
        raise InvalidFile([Problem(path, 1, cause)])
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InvalidFile([Problem(path, 1, f"cannot be read: {error.strerror}")]) from error
    if len(data) > MAX_BYTES:
        raise InvalidFile([Problem(path, 1, "the file is over the limit of 2 MiB")])
    return data


def _read(path: str) -> bytes:
    if os.path.basename(path) != POLICY_NAME:
        cause = f"only {POLICY_NAME} is read: rename this file, or move it out of the folder"
        raise InvalidFile([Problem(path, 1, cause)])
    return read_limited(path)


def _parse(path: str, data: bytes) -> dict[str, Any]:
    from handrail.guard.policy_yaml import parse

    settings, mistakes = parse(data)
    if mistakes:
        raise InvalidFile([Problem(path, line, message) for line, message in sorted(mistakes)])
    return settings
