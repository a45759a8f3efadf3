"""The menus that an editor shows: modes, permission options and slash commands."""

from collections.abc import Iterator

from acp import schema

from handrail.agent.approvals import MODES, Mode, Question
from handrail.agent.commands import BUILT_IN, menu
from handrail.agent.conversation import Conversation
from handrail.agent.display.menus import (
    MODE_LABELS,
    OPENHANDS_NAMES,
    always_allow_label,
    looser_modes,
)

NOBODY, REMEMBER = "unattended", "always_allow"  # the ids of two options
_MODE_DESCRIPTIONS: dict[Mode, str] = {
    "always": "Ask before each command or change.",
    "risky": "Ask when the model rates a call as risky.",
    "auto": "Ask only about what the sandbox does not confine.",
    "never": "Hooks, the guard and the sandbox still apply.",
    "plan": "Read and investigate, and answer with a plan.",
}


def _option(key: str, name: str, kind: schema.PermissionOptionKind) -> schema.PermissionOption:
    return schema.PermissionOption(option_id=key, name=name, kind=kind)


# The ids of these options and of the modes are those of OpenHands.
_ONCE_OPTIONS = (
    _option("accept", "Allow", "allow_once"),
    _option("reject", "Reject", "reject_once"),
)
MODE_OPTIONS: dict[Mode, schema.PermissionOption] = {
    "risky": _option("risk_based", "Allow, and ask only when risky", "allow_always"),
    "never": _option("always_proceed", "Allow, and stop asking", "allow_always"),
}
TRUST_OPTIONS = (
    _option("accept", "Trust it for this session", "allow_once"),
    _option("trust", "Trust it until this list changes", "allow_always"),
    _option("reject", "Do not trust it", "reject_once"),
)


def call_options(question: Question, mode: Mode) -> list[schema.PermissionOption]:
    """Return the answers to `question`. Of those that last, the narrowest comes first."""
    options = list(_ONCE_OPTIONS)
    if offer := always_allow_label(question):
        options.append(_option(REMEMBER, f"Allow, and {offer}", "allow_always"))
    return [*options, *(MODE_OPTIONS[looser] for looser in looser_modes(question, mode))]


def nobody_option(kind: schema.PermissionOptionKind) -> schema.PermissionOption:
    return _option(NOBODY, "Nobody is here to ask: run as if headless", kind)


def mode_state(conversation: Conversation) -> schema.SessionModeState:
    modes = [
        schema.SessionMode(
            id=OPENHANDS_NAMES[mode],
            name=MODE_LABELS[mode].capitalize(),
            description=f"{_MODE_DESCRIPTIONS[mode]} At the start: {conversation.sandbox}.",
        )
        for mode in MODES
    ]
    current = OPENHANDS_NAMES[conversation.approvals]
    return schema.SessionModeState(current_mode_id=current, available_modes=modes)


def commands(conversation: Conversation) -> Iterator[schema.AvailableCommand]:
    for command in menu(conversation):
        # Zed refuses arguments to a command that has no hint, and any skill may take some.
        hint = command.hint or ("" if command in BUILT_IN else "arguments, if any")
        takes = schema.UnstructuredCommandInput(hint=hint) if hint else None
        yield schema.AvailableCommand(
            name=command.name,
            description=command.description,
            input=schema.AvailableCommandInput(takes) if takes else None,
        )
