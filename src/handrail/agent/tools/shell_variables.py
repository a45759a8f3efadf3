"""Tells the guard what the agent's shell has defined: variables, aliases and functions."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache

from handrail.guard.shell.carry_over import after, without_secret
from handrail.guard.shell.state import ALIAS, BREAK, FUNCTION, UNEXPORTED

_QUOTED = r""""(?:[^"\\]++|\\.)*+"|\$'(?:[^'\\]++|\\.)*+\'"""
_ENTRY = re.compile(
    rf"^declare -(?P<flags>\S+) (?P<name>\w+)=(?P<value>{_QUOTED}|'?\((?:{_QUOTED}|[^\n])*+)"
    r"|^alias (?:-- )?(?P<alias>[^=\s]+)=(?P<text>(?:'[^']*'|\\')+)",
    re.MULTILINE | re.DOTALL,
)


_without_secret = lru_cache(1024)(without_secret)


class ShellVariables:
    """One shell's definitions, in the form of the guard's `Scope.variables`.

    Functions are taken from the agent's own commands. Those of a sourced file are a script on disk,
    and following each branch of one such as `nvm` would deny ordinary work.
    """

    def __init__(self, environment: Mapping[str, str]) -> None:
        self._environment = environment
        self._functions: dict[str, str] = {}

    def note_functions(self, command: str, cwd: str) -> None:
        if re.search(r"\(\s*\)|\b(?:function|unset)\s", command):
            _, defined = after(command, cwd, self._functions)
            self._functions = {k: v for k, v in defined.items() if k.startswith(FUNCTION)}

    def current(
        self, listing: bytes, cwd: str, running: Sequence[str]
    ) -> tuple[str, dict[str, str]]:
        """Return the folder and variables at the last prompt, and then after `running` lines."""
        variables = self._functions | {
            name: _without_secret(name, value, cwd)
            if value and value != self._environment.get(name)
            else value
            for name, value in _parse(listing.decode(errors="replace")).items()
        }
        for line in running:
            cwd, variables = after(line, cwd, variables, running=True)
        return cwd, variables


def exports(listing: bytes, leave_out: Sequence[str]) -> str:
    """Return the commands that export, in a new shell, what another has exported."""
    entries = _ENTRY.finditer(listing.decode(errors="replace"))
    own = {"PWD", "OLDPWD", "SHLVL", "PROMPT_COMMAND", *leave_out}
    return "\n".join(
        each[0] for each in entries if each["flags"] == "x" and each["name"] not in own
    )


def _parse(listing: str) -> dict[str, str]:
    """Read the output of `declare -p` and `alias -p`."""
    variables = {}
    for entry in _ENTRY.finditer(listing):
        if entry["alias"]:
            variables[ALIAS + entry["alias"]] = entry["text"][1:-1].replace("'\\''", "'")
            continue
        name, value = entry["name"], entry["value"]
        elements = re.findall(rf"(?s)\]=({_QUOTED})", value) if value[0] in "('" else [value]
        variables[name] = BREAK.join(map(_unquote, elements))
        if "x" not in entry["flags"]:
            variables[UNEXPORTED + name] = ""
    return variables


def _unquote(word: str) -> str:
    if word.startswith('"'):
        return re.sub(r'\\([$`"\\])', r"\1", word[1:-1]) if "\\" in word else word[1:-1]
    escaped = word[2:-1].replace("\\E", "\\e").encode()
    return re.sub(rb"(?s)\\([0-7]{1,3}|.)", _unescape, escaped).decode(errors="replace")


def _unescape(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    if code[:1] in b"01234567":
        return bytes([int(code, 8) % 256])
    return {b"n": b"\n", b"t": b"\t", b"r": b"\r", b"e": b"\x1b"}.get(code, code)
