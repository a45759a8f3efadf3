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
_ALIASES = ("openhands", "open hands", "openhands.dev", "openhands cli", "openhands agent")


def is_openhands(name: str) -> bool:
    """Return whether `name` is an alias of OpenHands. "OpenHands LM" is a model, and is not."""
    spaced = name.strip().lower().replace("_", " ").replace("-", " ")
    return spaced in _ALIASES
