"""The command line, the probe and the notes that `handrail-hook` and its installer agree on."""

import os

from handrail.places import make_state_dir, state_dir
from handrail.record import Json, fast_json

EVENTS = {
    "session-start": "SessionStart",
    "prompt-submit": "UserPromptSubmit",
    "pre-tool": "PreToolUse",
    "post-tool": "PostToolUse",
    "stop": "Stop",
    "session-end": "SessionEnd",
}
PROBE = {"event_type": "HandrailProbe"}
REQUIRED = "--required"
IN_PLUGIN = "HANDRAIL_PLUGIN"  # a variable, since an earlier release would refuse a new option
AFTER_USERS = "+"  # starts a note from the user's plugin, which is only for the project's
NOTES = "hooked"  # the folder, in the state directory, of what is known about each session
_ALIASES = ("openhands", "open hands", "openhands.dev", "openhands cli", "openhands agent")


def is_openhands(name: str) -> bool:
    """Return whether `name` is an alias of OpenHands. "OpenHands LM" is a model, and is not."""
    spaced = name.strip().lower().replace("_", " ").replace("-", " ")
    return spaced in _ALIASES


def fails_open(command: str) -> bool:
    """Return whether a pre-tool hook's shell command allows every call if the program fails."""
    return "handrail-hook" in command and command.rstrip().endswith("|| echo '{}'")


def is_required(command: str) -> bool:
    """Return whether a hook's shell command is one that `hooks install --required` writes."""
    return "handrail-hook" in command and REQUIRED in command.split()


def note_path(session: str, kind: str) -> str:
    return f"{state_dir()}/{NOTES}/{session.replace('/', '_')}.{kind}"


def read_note(session: str, kind: str) -> Json:
    try:
        with open(note_path(session, kind), "rb") as file:
            return {**fast_json.loads(file.read())}
    except (OSError, ValueError, TypeError):
        return {}


def mark_seen(session: str, subcommand: str, tool: str, log: str) -> None:
    """Tell the hooks that OpenHands runs next that this event is judged and logged.

    The order is hooks.json, the user's plugin, the project's. Each plugin's shell command uses the
    note up, so that one note never stands for a later event.
    """
    if (plugin := os.environ.get(IN_PLUGIN)) == "project":
        return
    path, mark = note_path(session, "seen"), AFTER_USERS if plugin else ""
    try:
        try:
            file = os.open(path, os.O_WRONLY | os.O_TRUNC)
        except FileNotFoundError:
            make_state_dir(NOTES)
            file = os.open(path, os.O_WRONLY | os.O_CREAT, 0o600)
        os.write(file, os.fsencode(f"{mark}{subcommand}:{tool}:{log}\n"))
        os.close(file)
    except (OSError, ValueError):
        pass  # the event is then handled twice, which is the safe way to fail
