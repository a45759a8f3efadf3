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
    *("bisect", "config", "container", "image", "system", "volume"),
)
_ONLY_GROUPS = ("aws", "az", "gh", "glab")
# Programs and subcommands that run what follows them, or whose operands are all that matters.
_NEVER_WIDENED = (
    *WRAPPERS,
    *("eval", "source", "xargs", "find", "ssh", "watch", "parallel", "awk", "sed", "tar", "curl"),
    *("wget", "rm", "rmdir", "mv", "cp", "ln", "tee", "rsync", "chmod", "chown", "kill", "pkill"),
)
_RUNNING_SUBCOMMANDS = ("exec", "x", "filter-branch", "difftool")
# Options that run a program, write a file or destroy work. Git takes them abbreviated too.
_RISKY_OPTIONS = (
    *("exec", "toolexec", "vettool", "pre", "hostname-bin", "eval", "script-shell", "node-options"),
    *("upload-pack", "receive-pack", "open-files-in-pager", "config", "template", "output"),
    *("force-with-lease", "mirror", "delete", "hard", "no-verify"),
)
_RISKY_WORDS = {
    ("git", "rebase"): r"-\w*x",
    ("git", "grep"): r"-\w*O",
    ("git", "clone"): r"-\w*[cu]",
    ("git", "push"): r"-\w*[fd]|[+:]",
    ("git", "bisect"): r"run$",
    ("make",): r"\w+[:+!]?=|-\w*[fCE]",
}


@dataclass(frozen=True, slots=True)
class Permission:
    """A command with exactly these words, one that starts with them, or edits in the project."""

    kind: Literal["command", "prefix", "edits"]
    words: tuple[str, ...] = ()  # quoted as for a shell

    def __str__(self) -> str:
        if self.kind == "edits":
            return "edits in this project"
        return f"`{' '.join(self.words)}{' …' if self.kind == 'prefix' else ''}`"

    def covers(self, need: "Permission") -> bool:
        if self.kind == "prefix":
            return need.words[: len(self.words)] == self.words and not _is_risky(need.words)
        return self == need

    def widened(self) -> "Permission":
        """Return what to offer for this command: its prefix, if it has one that says enough."""
        is_plain = self.kind == "command" and not _is_risky(self.words)
        length = _prefix_length(self.words) if is_plain else 0
        return Permission("prefix", self.words[:length]) if length else self


EDITS = Permission("edits")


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

    def needed_for(self, line: str, cwd: Path) -> list[Permission]:
        """Return what each part of a command line needs, or nothing if no permission can cover it.

        A prefix holds in all of the project's folders, and an exact command only at its top.
        """
        needs = [Permission("command", words) for words in plain_commands(line)]
        match [need.words for need in needs if need.words[0] in ("cd", "pushd", "popd")]:
            case []:
                folders = {cwd.resolve()}
            case [("cd", target)] if not re.search(r"^-|[$*?[{~]", target):
                folders = {cwd.resolve(), Path(cwd, *shlex.split(target)).resolve()}
            case _:
                return []
        offers = [need.widened() for need in needs]
        is_inside = all(folder.is_relative_to(self._root) for folder in folders)
        strays = folders != {self._root} and any(offer.kind == "command" for offer in offers)
        varies = any("$" in word for offer in offers for word in offer.words)
        return needs if is_inside and not strays and not varies else []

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


def _is_risky(words: Sequence[str]) -> bool:
    """Return whether an argument makes a command do more than its name says."""
    program, *arguments = (re.sub(r"""\$\w+|["']""", "", word) for word in words)
    named = (os.path.basename(program), *arguments)
    own = [pattern for start, pattern in _RISKY_WORDS.items() if named[: len(start)] == start]
    pattern = "|".join([r"\S*\{\S*,", *own])  # braces could expand to any option
    options = (found[1] for word in arguments if (found := re.match(r"--?([\w-]{3,})", word)))
    return any(re.match(pattern, word) for word in arguments) or any(
        risky.startswith(option) for option in options for risky in _RISKY_OPTIONS
    )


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
    runs_more = first in _RUNNING_SUBCOMMANDS or second in ("exec", "foreach")
    if os.path.basename(program) in _NEVER_WIDENED or runs_more:
        return 0
    if first in _GROUPS or (program in _ONLY_GROUPS and _SUBCOMMAND.fullmatch(first)):
        return 3 if _SUBCOMMAND.fullmatch(second) else 0
    return 2 if _SUBCOMMAND.fullmatch(first) else 0
