"""Remembers OpenHands' shell from one call to the next, in a small file for each conversation.

A result names the shell's folder. Its variables are known only from the commands that were seen.
"""

import os

from handrail.places import state_dir, write_state
from handrail.record import Json, dig, fast_json, text_at
from handrail.toolcalls.names import TERMINAL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

MAX_AGE = 30 * 24 * 3600  # seconds. A conversation that crashes leaves its file behind.
_FOLDER = "shells"
# A command without any of these defines nothing, and is spared the parser.
_DEFINING = (
    "=",
    "(",
    "function ",
    "unset ",
    "unalias ",
    "export ",
    "read",
    "for ",
    "pushd",
    "popd",
)


def recall(payload: Json) -> "tuple[str | None, Mapping[str, str]]":
    """Return the folder and variables that a call starts with. No folder means the workspace."""
    cwd, changed = _load(payload)
    return cwd or None, {**os.environ, **changed} if changed else os.environ


def remember(payload: Json) -> None:
    """Note what a terminal call left in the shell, or forget a shell that has ended."""
    if not text_at(payload, "session_id"):
        return
    try:
        if payload.get("event_type") == "PostToolUse":
            _update(payload)
        else:
            _forget(payload)
    except OSError as error:
        from handrail.record.recorder import report_error

        report_error("hook", f"The guard cannot keep track of the shell's folder: {error}")


def _update(payload: Json) -> None:
    result, command = payload.get("tool_response"), text_at(payload, "tool_input", "command")
    reported = text_at(result, "metadata", "working_dir")  # Empty while the command still runs.
    if dig(result, "is_error") and not reported:
        return  # It was never started.
    workspace = text_at(payload, "working_dir")
    cwd, changed = _load(payload)
    before = start, _ = cwd or workspace, changed
    if not reported or any(sign in command for sign in _DEFINING):
        cwd, changed = _follow(command, start, changed, running=not reported)
    cwd = reported or cwd
    if cwd != start:
        changed = {"DIRSTACK": "", **changed, "OLDPWD": start}
    if (cwd, changed) != before or dig(payload, "tool_input", "reset"):
        write_state(fast_json.dumps([cwd, changed]), _FOLDER, _name(payload))


def _follow(
    command: str, cwd: str, changed: dict[str, str], *, running: bool
) -> tuple[str, dict[str, str]]:
    """Return the folder after a command, and the variables that differ from the environment."""
    from handrail.guard.shell.carry_over import after, without_secret

    cwd, now = after(command, cwd, {**os.environ, **changed}, running=running)
    new = {name: value for name, value in now.items() if value != os.environ.get(name)}
    unset = dict.fromkeys(os.environ.keys() - now.keys(), "")
    return cwd, unset | {name: without_secret(name, value, cwd) for name, value in new.items()}


def _load(payload: Json) -> tuple[str, dict[str, str]]:
    if payload.get("tool_name") != TERMINAL or dig(payload, "tool_input", "reset"):
        return "", {}
    try:
        with open(os.path.join(state_dir(), _FOLDER, _name(payload)), "rb") as file:
            cwd, changed = fast_json.loads(file.read())
        return str(cwd), dict(changed)
    except (OSError, ValueError, TypeError):
        return "", {}


def _forget(payload: Json) -> None:
    from contextlib import suppress
    from time import time

    with suppress(FileNotFoundError), os.scandir(os.path.join(state_dir(), _FOLDER)) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                if entry.name == _name(payload) or entry.stat().st_mtime < time() - MAX_AGE:
                    os.unlink(entry)


def _name(payload: Json) -> str:
    return text_at(payload, "session_id").encode(errors="replace").hex()[:200] + ".json"
