"""The shell analyser's state: commands, scopes, and markers for text that is not yet known."""

import os
import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from handrail.guard.getopt import Options
from handrail.shell.limits import MAX_WORD, TooComplex

# Private-use characters, which pass through quoting, paths and a second parse like any letter.
UNKNOWN = "\ue000"  # The output of some program.
UNSET = "\ue001"  # A variable that nothing visible sets, and so may be empty.
DOWNLOADED = "\ue002"  # Text from the network.
BREAK = "\0"  # Between the words that one expansion gives.
# The unquoted braces and comma of `{a,b}`. A variable that two branches set takes this form too.
OPEN, COMMA, CLOSE = "\ue010", "\ue011", "\ue012"
MARK = str.maketrans({"{": OPEN, ",": COMMA, "}": CLOSE})
UNMARK = str.maketrans({OPEN: "{", COMMA: ",", CLOSE: "}"})
MAX_FOLDERS = 16
# A scope's variables also hold these, each under its prefix and its name.
FUNCTION, ALIAS, UNEXPORTED = "function ", "alias ", "unexported "
PENDING = "pending "  # With a number: the earlier commands that may run first, or never.


class Command(NamedTuple):
    argv: tuple[str, ...]
    cwd: str
    source: str  # As it was typed.
    reads: tuple[str, ...] = ()  # Through redirections.
    writes: tuple[str, ...] = ()
    is_executed: bool = False  # It downloads something, which a shell or an interpreter then runs.
    has_input: bool = False  # Something is piped or redirected into it.

    @property
    def program(self) -> str:
        return os.path.basename(self.argv[0]) if self.argv else ""

    @property
    def arguments(self) -> tuple[str, ...]:
        return self.argv[1:]


class Scope:
    """A shell's working folder and variables. A subshell gets a copy."""

    def __init__(self, cwd: str, variables: dict[str, str]):
        self.cwd = cwd
        self.variables = variables
        self.elsewhere: tuple[str, ...] = ()  # Where it is if a `cd` failed or was not reached.
        self.pushed: tuple[str, ...] = ()

    @classmethod
    def resume(cls, cwd: str, variables: Mapping[str, str]) -> "Scope":
        """Start from an environment, or from what an earlier call left in the shell."""
        scope = cls(cwd, {**variables, "PWD": cwd})
        if "DIRSTACK" in variables:  # Only a shell has it.
            scope.pushed = tuple(variables["DIRSTACK"].split(BREAK)[:0:-1])
        else:
            scope.variables.pop("OLDPWD", None)
        return scope

    def carried(self) -> dict[str, str]:
        """Return the variables to `resume` from."""
        named = {k: v for k, v in self.variables.items() if not (k.isdigit() or k in ("@", "*"))}
        return named | {"DIRSTACK": BREAK.join((self.cwd, *reversed(self.pushed)))}

    def fork(self) -> "Scope":
        child = Scope(self.cwd, dict(self.variables))
        child.elsewhere, child.pushed = self.elsewhere, self.pushed
        return child

    def merge(self, other: "Scope") -> None:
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

    def assign(self, name: str, value: str) -> None:
        if name.endswith("+"):  # `name+=value`
            value = self.variables.get(name[:-1], "") + value
        name = name.removesuffix("+")
        if name not in self.variables:
            self.variables[UNEXPORTED + name] = ""
        self.variables[name] = value

    def export(self, name: str) -> None:
        self.variables.pop(UNEXPORTED + name, None)

    def enter_new_shell(self) -> None:
        """Allow for a new shell not inheriting the variables that were never exported."""
        for key in [key for key in self.variables if key.startswith(UNEXPORTED)]:
            if value := self.variables.get(name := key.removeprefix(UNEXPORTED)):
                self.variables[name] = OPEN + UNSET + COMMA + value + CLOSE
            del self.variables[key]

    def set_arguments(self, arguments: Sequence[str]) -> None:
        self.variables |= {str(number): word for number, word in enumerate(arguments, 1)}
        self.variables |= dict.fromkeys("@*", BREAK.join(arguments))

    def apply_builtin(self, command: Command, stdin: str) -> None:
        """Apply a command that changes the shell's own folder or variables."""
        match command.program:
            case "cd" | "pushd":
                operands = Options(command.arguments).operands
                folder = operands[0] if operands else self.variables.get("HOME", "/")
                if command.program == "pushd":
                    self.pushed += (self.cwd,)
                self.move(self.variables.get("OLDPWD", UNKNOWN) if folder == "-" else folder)
            case "popd" if self.pushed:
                self.move(self.pushed[-1])
                self.pushed = self.pushed[:-1]
            case "set" if "--" in command.arguments:
                self.set_arguments(Options(command.arguments).after_dashes)
            case "alias":
                definitions = (word.partition("=") for word in command.arguments if "=" in word)
                self.variables |= {ALIAS + name: value for name, _, value in definitions}
            case "unalias":
                for name in command.arguments:
                    self.variables.pop(ALIAS + name, None)
            case "read" | "mapfile" | "readarray":
                for name in Options(command.arguments, "-d -n -N -p -u").operands:
                    self.variables[name] = BREAK.join(stdin.splitlines()) or UNKNOWN

    def allow_for_failed_cd(self, previous: str, earlier: Sequence[Command]) -> None:
        """Keep `previous` as a possible folder: after `cd missing; rm -r *` the shell is there."""
        if self.cwd == previous or UNKNOWN in self.cwd or os.path.isdir(self.cwd):
            return
        name = os.path.basename(self.cwd)
        if not any(_handles_missing_folder(command, name) for command in earlier):
            self.may_be_in(previous)


def _handles_missing_folder(command: Command, folder: str) -> bool:
    """Whether a command may make the folder, or end the script if there is none."""
    if command.program in ("cd", "pushd", "test", "ls", "echo"):
        return False
    stops = command.program == "set" and Options(command.arguments).has("-e")
    return stops or command.program in ("exit", "return") or any(folder in w for w in command.argv)


def alternatives(word: str) -> list[str]:
    """Return the words that a word's marked braces expand to."""
    done, pending, work = [], [word], 0
    while pending:
        word = pending.pop()
        innermost = re.search(f"{OPEN}([^{OPEN}{CLOSE}]*){CLOSE}", word) if OPEN in word else None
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


def for_display(text: str) -> str:
    """Replace the markers with an ellipsis."""
    return text.translate({ord(mark): "…" for mark in (UNKNOWN, UNSET, DOWNLOADED)})
