"""The command line and the probe that `handrail-hook` and its installer agree on."""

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
