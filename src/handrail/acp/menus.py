"""The menus that an editor shows: modes, permission options and slash commands."""

from acp import schema

from handrail.acp.updates import fenced
from handrail.agent.approvals import MODES, Mode
from handrail.agent.conversation import Conversation
from handrail.agent.display.menus import MODE_LABELS, OPENHANDS_NAMES, project_commands

_MODE_DESCRIPTIONS: dict[Mode, str] = {
    "always": "Ask before each command or change.",
    "risky": "Ask when the model rates a call as risky.",
    "auto": "Ask only about what the sandbox does not confine.",
    "never": "Hooks, the guard and the sandbox still apply.",
    "plan": "Read and investigate, and answer with a plan.",
}
_BUILT_IN_COMMANDS: dict[str, tuple[str, str | None]] = {
    "help": ("List the commands.", None),
    "confirm": ("Choose when to be asked.", " | ".join(OPENHANDS_NAMES.values())),
    "condense": ("Summarise the older messages, to make room.", None),
    "mcp": ("Show the state of each MCP server.", None),
}


def _option(key: str, name: str, kind: schema.PermissionOptionKind) -> schema.PermissionOption:
    return schema.PermissionOption(option_id=key, name=name, kind=kind)


# The ids of modes and options are those of OpenHands.
# A delegating agent picks the first option without asking, so that one must apply only once.
ONCE_OPTIONS = (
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


def mode_state(current: Mode) -> schema.SessionModeState:
    modes = []
    for mode in MODES:
        label, about = MODE_LABELS[mode].capitalize(), _MODE_DESCRIPTIONS[mode]
        modes.append(schema.SessionMode(id=OPENHANDS_NAMES[mode], name=label, description=about))
    return schema.SessionModeState(current_mode_id=OPENHANDS_NAMES[current], available_modes=modes)


def commands(conversation: Conversation) -> list[schema.AvailableCommand]:
    entries = dict(_BUILT_IN_COMMANDS)
    for command in project_commands(conversation.project, conversation.servers):
        # Zed refuses arguments to a command that has no hint, and any skill may take some.
        entries.setdefault(command.name, (command.description, command.hint or "arguments, if any"))
    available = []
    for name, (about, hint) in entries.items():
        takes = schema.UnstructuredCommandInput(hint=hint) if hint else None
        arguments = schema.AvailableCommandInput(takes) if takes else None
        available.append(schema.AvailableCommand(name=name, description=about, input=arguments))
    return available


def help_text(conversation: Conversation) -> str:
    return fenced("\n".join(f"/{each.name}  {each.description}" for each in commands(conversation)))


def servers_text(conversation: Conversation) -> str:
    lines = [f"{status.name}: {status.summary}" for status in conversation.servers]
    return fenced("\n".join(lines)) if lines else "There are no MCP servers."
