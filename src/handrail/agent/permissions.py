"""Remembered approvals: what the user always allows in one project, kept in their own state."""

import hashlib
import json
import os
import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

from handrail.errors import HandrailError
from handrail.places import state_dir, write_state
from handrail.shell.plain_commands import plain_commands
from handrail.shell.programs import PROJECT_RUNNERS, WRAPPERS, interpreter_language

_VERSION = 1
_SUBCOMMAND = re.compile(r"[a-z][\w:-]*")
# Programs whose first argument is no subcommand, and which run no other program of its choice.
_WITHOUT_SUBCOMMANDS = (
    *("cat", "cd", "cut", "diff", "du", "echo", "file", "grep", "head", "jq", "ls", "mkdir"),
    *("printf", "pwd", "sleep", "stat", "tail", "touch", "tr", "tree", "true", "wc", "which"),
    *("eslint", "jest", "mypy", "prettier", "pytest", "tsc", "vitest"),
)
# Subcommands that say little without the next, and programs with only such.
_GROUPS = (
    *("run", "run-script", "compose", "pip", "stash", "remote", "worktree", "submodule"),
    *("config", "container", "image", "system", "volume"),
)
_ONLY_GROUPS = ("aws", "az", "gh", "glab")


@dataclass(frozen=True, slots=True)
class Permission:
    """A command with exactly these words, one that starts with them, or edits in the project."""

    kind: Literal["command", "prefix", "edits"]
    words: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.kind == "edits":
            return "edits in this project"
        return f"`{shlex.join(self.words)}{' …' if self.kind == 'prefix' else ''}`"

    def covers(self, need: "Permission") -> bool:
        if self.kind == "prefix":
            return need.words[: len(self.words)] == self.words
        return self == need

    def widened(self) -> "Permission":
        """Return what to offer for this command: its prefix, if it has one that says enough."""
        length = _prefix_length(self.words) if self.kind == "command" else 0
        return Permission("prefix", self.words[:length]) if length else self


EDITS = Permission("edits")


def needed_for_command(line: str) -> list[Permission]:
    """Return what each part of a command line needs, or nothing if no permission can cover it."""
    return [Permission("command", words) for words in plain_commands(line)]


class Permissions:
    """One project's permissions. They are read at each use, so that a revocation holds at once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._file = ("permissions", f"{hashlib.sha256(os.fsencode(root)).hexdigest()}.json")

    def all(self) -> list[Permission]:
        path = Path(state_dir(), *self._file)
        try:
            saved = json.loads(path.read_bytes())["allow"]
            return [Permission(each["kind"], tuple(each["words"])) for each in saved]
        except (FileNotFoundError, NotADirectoryError):
            return []
        except (OSError, ValueError, LookupError, TypeError) as error:
            raise HandrailError(f"{path} cannot be read ({error}). Delete it.") from None

    def missing(self, needs: Sequence[Permission]) -> tuple[Permission, ...]:
        """Return the permissions that would have to be added to cover `needs`."""
        granted = self.all()
        uncovered = (need for need in needs if not any(each.covers(need) for each in granted))
        return tuple(dict.fromkeys(need.widened() for need in uncovered))

    def grant(self, permissions: Iterable[Permission]) -> None:
        self._save([*self.all(), *permissions])

    def revoke(self, permissions: Sequence[Permission]) -> None:
        self._save(each for each in self.all() if each not in permissions)

    def _save(self, permissions: Iterable[Permission]) -> None:
        allow = [asdict(each) for each in dict.fromkeys(permissions)]
        saved = {"version": _VERSION, "root": str(self._root), "allow": allow}
        write_state(json.dumps(saved), *self._file)


def _prefix_length(words: Sequence[str]) -> int:
    """Return how many words name what a command does, or 0 if only all of them do."""
    program, first, second = (*words, "", "")[:3]
    if first in PROJECT_RUNNERS.get(program, ()):
        inner = _prefix_length(words[2:]) if second and second[0] != "-" else 0
        return inner and inner + 2
    if interpreter_language(program):
        if first == "-m":
            inner = _prefix_length(words[2:]) if second else 0
            return inner and inner + 2
        return 2 if "." in first and first[0] != "-" else 0  # a script
    if program in _WITHOUT_SUBCOMMANDS or program.startswith("./"):
        return 1
    if program in WRAPPERS or program in ("eval", "xargs", "find", "rm", "mv", "cp", "ssh"):
        return 0
    if first in _GROUPS or (program in _ONLY_GROUPS and _SUBCOMMAND.fullmatch(first)):
        return 3 if _SUBCOMMAND.fullmatch(second) else 0
    return 2 if _SUBCOMMAND.fullmatch(first) else 0
