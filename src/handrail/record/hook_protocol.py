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


def is_openhands(name: str) -> bool:
    """Whether `name` is one of the harness's aliases. "OpenHands LM" is a model, and is not."""
    spaced = name.strip().lower().replace("_", " ").replace("-", " ")
    return spaced in (
        "openhands",
        "open hands",
        "openhands.dev",
        "openhands cli",
        "openhands agent",
    )
