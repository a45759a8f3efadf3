"""Remembers OpenHands' shell from one call to the next, in a small file for each conversation.

A result names the shell's folder. Its variables are known only from the commands that were seen.
All the calls of one reply are judged before any runs, so allowed ones are pending until a result.
"""

import os

from handrail.places import keep_state, kept_path
from handrail.record import Json, dig, fast_json, text_at
from handrail.toolcalls.names import TERMINAL

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

MAX_AGE = 30 * 24 * 3600  # seconds. A conversation that crashes leaves its file behind.
MAX_PENDING = 16
MAX_COMMAND = 16 * 1024
_FOLDER = "shells"
# A command without any of these defines nothing, and is spared the parser.
_DEFINING = ("=", "(", "function", "unset", "unalias", "export", "read", "for ", "pushd", "popd")


def recall(payload: Json) -> "tuple[str | None, Mapping[str, str]]":
    """Return the folder and variables that a call starts with. No folder means the workspace."""
    cwd, changed, pending = _load(payload)
    if set(pending) - {text_at(payload, "tool_input", "command")}:  # Not just a second attempt.
        from handrail.guard.shell.state import PENDING

        changed |= {f"{PENDING}{number}": command for number, command in enumerate(pending)}
    return cwd or None, {**os.environ, **changed} if changed else os.environ


def remember(payload: Json) -> None:
    """Note a terminal call that is allowed or has ended, or forget a shell that is gone."""
    event = payload.get("event_type")
    try:
        if event in ("SessionStart", "SessionEnd"):
            _forget(payload)
        elif payload.get("tool_name") == TERMINAL and text_at(payload, "session_id"):
            (_note_call if event == "PreToolUse" else _note_result)(payload)
    except OSError as error:
        from handrail.record.recorder import report_error

        report_error("hook", f"The guard cannot keep track of the shell's folder: {error}")


def _note_call(payload: Json) -> None:
    command = text_at(payload, "tool_input", "command")[:MAX_COMMAND]
    if dig(payload, "tool_input", "reset"):
        from shlex import quote

        command = f"cd {quote(text_at(payload, 'working_dir'))}\n{command}"
    if any(sign in command for sign in ("cd", *_DEFINING)):
        from handrail.credentials.redaction import redact

        cwd, changed, pending = _load(payload | {"tool_input": None})  # Even a reset may not run.
        _save(payload, cwd, changed, [*pending, redact(command)][-MAX_PENDING:])


def _note_result(payload: Json) -> None:
    result, command = payload.get("tool_response"), text_at(payload, "tool_input", "command")
    reported = text_at(result, "metadata", "working_dir")  # Empty while the command still runs.
    start, earlier, pending = _load(payload)
    cwd = start = start or text_at(payload, "working_dir")
    changed = earlier
    has_started = reported or not dig(result, "is_error")
    if has_started and (not reported or any(sign in command for sign in _DEFINING)):
        cwd, changed = _follow(command, start, earlier, running=not reported)
    cwd = reported or cwd
    if cwd != start:
        changed = {"DIRSTACK": "", **changed, "OLDPWD": start}
    if changed != earlier or cwd != start or pending or dig(payload, "tool_input", "reset"):
        _save(payload, cwd, changed, [])


def _follow(
    command: str, cwd: str, changed: dict[str, str], *, running: bool
) -> tuple[str, dict[str, str]]:
    """Return the folder after a command, and the variables that differ from the environment."""
    from handrail.guard.shell.carry_over import after, without_secret

    cwd, now = after(command, cwd, {**os.environ, **changed}, running=running)
    new = {name: value for name, value in now.items() if value != os.environ.get(name)}
    unset = dict.fromkeys(os.environ.keys() - now.keys(), "")
    return cwd, unset | {name: without_secret(name, value, cwd) for name, value in new.items()}


def _load(payload: Json) -> tuple[str, dict[str, str], list[str]]:
    """Return the folder, the variables that commands have changed, and the pending commands."""
    if payload.get("tool_name") != TERMINAL or dig(payload, "tool_input", "reset"):
        return "", {}, []
    try:
        with open(kept_path(_FOLDER, _name(payload)), "rb") as file:
            workspace, cwd, changed, pending = fast_json.loads(file.read())
        if workspace == payload.get("working_dir"):
            return str(cwd), dict(changed), list(pending)
    except (OSError, ValueError, TypeError):
        pass
    return "", {}, []


def _save(payload: Json, cwd: str, changed: dict[str, str], pending: list[str]) -> None:
    record = [payload.get("working_dir"), cwd, changed, pending]
    keep_state(fast_json.dumps(record), _FOLDER, _name(payload))


def _forget(payload: Json) -> None:
    from contextlib import suppress
    from time import time

    folder = os.path.dirname(kept_path(_FOLDER, _name(payload)))
    with suppress(FileNotFoundError, NotADirectoryError), os.scandir(folder) as entries:
        for entry in entries:
            with suppress(FileNotFoundError):
                if entry.name == _name(payload) or entry.stat().st_mtime < time() - MAX_AGE:
                    os.unlink(entry)


def _name(payload: Json) -> str:
    return text_at(payload, "session_id").encode(errors="replace").hex()[:200] + ".json"
