"""The `/` menu: a few commands of our own, and the project's."""

from acp import schema

from handrail.acp.content import fenced
from handrail.agent.conversation import Conversation
from handrail.agent.display.menus import OPENHANDS_NAMES, project_commands
from handrail.config.values import Project

_OURS: dict[str, tuple[str, str | None]] = {
    "help": ("List the commands.", None),
    "confirm": ("Choose when to be asked.", " | ".join(OPENHANDS_NAMES.values())),
    "condense": ("Summarise the older messages, to make room.", None),
    "mcp": ("Show the state of each MCP server.", None),
}


def menu(project: Project) -> list[schema.AvailableCommand]:
    entries = dict(_OURS)
    for command in project_commands(project):
        # Zed refuses arguments to a command that has no hint, and any skill may take some.
        entries.setdefault(command.name, (command.description, command.hint or "arguments, if any"))
    return [
        schema.AvailableCommand(name=name, description=about, input=_input(hint))
        for name, (about, hint) in entries.items()
    ]


def help_text(project: Project) -> str:
    return fenced("\n".join(f"/{each.name}  {each.description}" for each in menu(project)))


def servers_text(conversation: Conversation) -> str:
    lines = [f"{status.name}: {status.summary}" for status in conversation.servers]
    return fenced("\n".join(lines)) if lines else "There are no MCP servers."


def _input(hint: str | None) -> schema.AvailableCommandInput | None:
    if hint is None:
        return None
    return schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint=hint))
