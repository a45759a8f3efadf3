"""Build the shell command that runs the recorder from hooks.json, and parse it back."""

import json
import os
import re
import shlex
import sysconfig
from dataclasses import dataclass
from pathlib import Path

PROGRAM = "handrail-hook"
_DENIAL = {
    "decision": "deny",
    "reason": "This project requires Handrail, and handrail-hook could not be run. Install it.",
}
# A deny elsewhere is ignored or, on Stop, would keep the agent running for ever.
_CAN_DENY = ("prompt-submit", "pre-tool")
_FALLBACK = re.compile(r"(\s+2>/dev/null)?(\s*\|\|\s*echo\s+'[^']*')?\s*\Z")


@dataclass(frozen=True, slots=True)
class Command:
    subcommand: str
    program: str = PROGRAM
    log: str | None = None
    required: bool = False

    def __str__(self) -> str:
        """Return the shell command. Even if the program fails, it prints JSON and exits with 0."""
        log = ["--log", self.log] if self.log else []
        call = shlex.join([self.program, "--platform", "openhands", *log, self.subcommand])
        answer = _DENIAL if self.required and self.subcommand in _CAN_DENY else {}
        return f"{call} 2>/dev/null || echo '{json.dumps(answer)}'"


def parse_command(text: object) -> Command | None:
    """Parse a plain call of the recorder. Return None for all else, even a script around one."""
    if not isinstance(text, str) or PROGRAM not in text:
        return None
    call = _FALLBACK.sub("", text, count=1)
    lexer = shlex.shlex(call, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return None
    required = '"deny"' in text[len(call) :]
    match words:
        case [program, "--platform", "openhands", subcommand]:
            found = Command(subcommand, program, None, required)
        case [program, "--platform", "openhands", "--log", log, subcommand]:
            found = Command(subcommand, program, log, required)
        case _:
            return None
    return found if os.path.basename(found.program) == PROGRAM else None


def installed_program() -> str:
    return os.path.join(sysconfig.get_path("scripts"), PROGRAM)


def portable_path(log: str, project: Path | None) -> str:
    """Return the log's path relative to the project or to `~` if possible, to suit any machine."""
    path = Path(os.path.abspath(os.path.expanduser(log)))
    if project and path.is_relative_to(project):  # hooks run in the project
        return f"./{path.relative_to(project)}"
    return f"~/{path.relative_to(Path.home())}" if path.is_relative_to(Path.home()) else str(path)
