"""Works out what a command leaves in its shell for the next call: a folder and variables."""

import os
from collections.abc import Mapping

from handrail.credentials.redaction import redact
from handrail.guard.shell.state import UNKNOWN
from handrail.guard.shell.walker import scope_after
from handrail.shell.limits import TooComplex

MAX_VALUE = 32 * 1024


def after(
    script: str, cwd: str, variables: Mapping[str, str], *, running: bool = False
) -> tuple[str, dict[str, str]]:
    """Return the folder and variables after a script, or those that its input will meet."""
    try:
        scope = scope_after(script, cwd, variables, running=running)
    except TooComplex:
        return cwd, dict(variables)
    return next(filter(os.path.isdir, (scope.cwd, *scope.elsewhere)), cwd), scope.carried()


def without_secret(name: str, value: str, cwd: str) -> str:
    """Return a value as the guard may know it, since a denial quotes the paths that it expands."""
    if len(value) > MAX_VALUE:
        return UNKNOWN
    if " " in name:  # A function or an alias.
        return redact(value)
    is_secret = redact(assignment := f"{name}={value}") != assignment
    return UNKNOWN if is_secret and not os.path.lexists(os.path.join(cwd, value)) else value
