"""Commands, and the marks that stand in their words for text that only running would reveal."""

from __future__ import annotations

import os
import re
from typing import NamedTuple

from handrail.shell.limits import MAX_WORD, TooComplex

# Private-use characters, which pass through quoting, paths and a second parse like any letter.
UNKNOWN = "\ue000"  # The output of some program.
UNSET = "\ue001"  # A variable that nothing in sight sets, and so may be empty.
DOWNLOADED = "\ue002"  # Text from the network.
BREAK = "\0"  # Between the words that one expansion gives.
# The unquoted braces and comma of `{a,b}`. A variable that two branches set takes this form too.
OPEN, COMMA, CLOSE = "\ue010", "\ue011", "\ue012"
MAX_FOLDERS = 16


class Command(NamedTuple):
    argv: tuple[str, ...]
    cwd: str
    source: str  # As it was typed.
    reads: tuple[str, ...] = ()  # Through redirections.
    writes: tuple[str, ...] = ()
    is_executed: bool = False  # It downloads something, which a shell or an interpreter then runs.

    @property
    def program(self) -> str:
        return os.path.basename(self.argv[0]) if self.argv else ""

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.argv[1:]


class Scope:
    """What a shell remembers from one command to the next, and a subshell only borrows."""

    def __init__(self, cwd: str, variables: dict[str, str]):
        self.cwd = cwd
        self.variables = variables
        self.elsewhere: tuple[str, ...] = ()  # Where it is if a `cd` failed or was not reached.
        self.pushed: tuple[str, ...] = ()

    def fork(self) -> Scope:
        child = Scope(self.cwd, dict(self.variables))
        child.elsewhere, child.pushed = self.elsewhere, self.pushed
        return child

    def merge(self, other: Scope) -> None:
        """Allow for the shell having taken another branch."""
        self.may_be_in(other.cwd, *other.elsewhere)
        for name, value in other.variables.items():
            if (own := self.variables.setdefault(name, value)) != value:
                either = dict.fromkeys([*alternatives(own), *alternatives(value)])
                self.variables[name] = OPEN + COMMA.join(either) + CLOSE if len(either) > 1 else own

    def may_be_in(self, *folders: str) -> None:
        others = dict.fromkeys((*self.elsewhere, *folders))
        self.elsewhere = tuple(folder for folder in others if folder != self.cwd)[:MAX_FOLDERS]

    def move(self, folder: str) -> None:
        starts, self.elsewhere = (self.cwd, *self.elsewhere), ()
        self.variables["OLDPWD"] = self.cwd
        self.cwd, *others = (os.path.normpath(os.path.join(start, folder)) for start in starts)
        self.variables["PWD"] = self.cwd
        self.may_be_in(*others)


def alternatives(word: str) -> list[str]:
    """The words that its marked braces stand for."""
    done, pending, work = [], [word], 0
    while pending:
        word = pending.pop()
        innermost = OPEN in word and re.search(f"{OPEN}([^{OPEN}{CLOSE}]*){CLOSE}", word)
        if not innermost:
            done.append(word)
            continue
        choices = innermost[1].split(COMMA) if COMMA in innermost[1] else [f"{{{innermost[1]}}}"]
        before, after = word[: innermost.start()], word[innermost.end() :]
        pending += [before + choice + after for choice in reversed(choices)]
        work += len(choices) * (100 + len(word))
        if work > MAX_WORD:
            raise TooComplex("its braces expand to too many words")
    return done


def shown(text: str) -> str:
    return text.translate({ord(mark): "…" for mark in (UNKNOWN, UNSET, DOWNLOADED)})
