"""The modes and the answers that an editor offers. Their ids are those of OpenHands."""

from acp import schema

from handrail.agent.approvals import MODES, Mode
from handrail.agent.display.menus import MODE_LABELS, OPENHANDS_NAMES

_MODE_TEXTS: dict[Mode, str] = {
    "always": "Ask before each command or change.",
    "risky": "Ask when the model rates a call as risky.",
    "never": "Hooks and the guard still apply.",
}


def _option(key: str, name: str, kind: schema.PermissionOptionKind) -> schema.PermissionOption:
    return schema.PermissionOption(option_id=key, name=name, kind=kind)


# A delegating agent takes the first option unasked, so that one must not outlast the request.
ONCE = (_option("accept", "Allow", "allow_once"), _option("reject", "Reject", "reject_once"))
FROM_NOW_ON: dict[Mode, schema.PermissionOption] = {
    "risky": _option("risk_based", "Allow, and ask only when risky", "allow_always"),
    "never": _option("always_proceed", "Allow, and stop asking", "allow_always"),
}
TRUST = (
    _option("accept", "Trust it for this session", "allow_once"),
    _option("trust", "Trust it until this list grows", "allow_always"),
    _option("reject", "Do not trust it", "reject_once"),
)


def mode_state(current: Mode) -> schema.SessionModeState:
    return schema.SessionModeState(
        current_mode_id=OPENHANDS_NAMES[current],
        available_modes=[
            schema.SessionMode(
                id=OPENHANDS_NAMES[mode],
                name=MODE_LABELS[mode].capitalize(),
                description=_MODE_TEXTS[mode],
            )
            for mode in MODES
        ],
    )
