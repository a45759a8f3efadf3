"""What a person types at a prompt: a built-in `/command`, a `!command`, or a message."""

import asyncio
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

from handrail.agent.approvals import MODES
from handrail.agent.conversation import Conversation
from handrail.agent.display.menus import MODE_LABELS, Command, parse_mode, project_commands
from handrail.agent.events import Diff, Result
from handrail.agent.mcp.values import command_name
from handrail.agent.models.base import EFFORTS, Effort
from handrail.config.skills.activation import by_message
from handrail.errors import HandrailError
from handrail.text import closest, count

BUILT_IN = (
    Command("diff", "", "Show the agent's changes to files, without yours."),
    Command("undo", "", "Take back the last turn: its changes to files, and its messages."),
    Command("confirm", " | ".join(MODES), "Choose when to be asked."),
    Command("permissions", "revoke N | revoke all", "List or revoke what is always allowed here."),
    Command("model", "provider/name", "Go on with another model."),
    Command("effort", " | ".join(EFFORTS), "Choose how hard the model reasons."),
    Command("condense", "what to keep", "Summarise the older messages, to make room."),
    Command("compact", "what to keep", "The same as /condense."),
    Command("clear", "", "Have the model forget the conversation so far."),
    Command("mcp", "", "Show the state of each MCP server."),
    Command("help", "", "List the commands."),
)
_DURING_A_TURN = ("diff", "confirm", "permissions", "model", "effort", "mcp", "help")
_IN_OTHER_AGENTS = {"quit": "exit", "resume": "history", "rewind": "undo", "plan": "confirm"}
_COMMAND = re.compile(r"/([\w:.-]+)(?:\s+(.*?))?\s*", re.DOTALL)


class UnknownCommandError(HandrailError):
    """Nothing was sent, so the text can go back into the prompt."""


@dataclass(frozen=True, slots=True)
class Reply:
    """What a built-in command has to show, besides the events that it emitted."""

    text: str = ""
    diffs: tuple[Diff, ...] = ()


def menu(conversation: Conversation) -> list[Command]:
    """Return the built-in commands, then the project's."""
    taken = {each.name for each in BUILT_IN}
    own = project_commands(conversation.project, conversation.servers)
    return [*BUILT_IN, *(each for each in own if each.name not in taken)]


def match_built_in(text: str) -> re.Match[str] | None:
    """Return the name and the argument, if `text` is a built-in command."""
    command = _COMMAND.fullmatch(text)
    return command if command and any(each.name == command[1] for each in BUILT_IN) else None


def needs_idle(text: str) -> bool:
    """Return whether `text` is a command that cannot run during a turn."""
    command = match_built_in(text)
    return command[1] not in _DURING_A_TURN if command else text.startswith("!")


async def submit(
    conversation: Conversation, text: str, images: Sequence[str] = (), others: Sequence[str] = ()
) -> Result | Reply:
    """Do what `text` asks. During a turn, a message steers it. A leading space makes it a message.

    `others` are the names of the front end's own commands, to suggest for a mistyped one.
    """
    if command := match_built_in(text):
        if conversation.busy and needs_idle(text):
            raise HandrailError(f"/{command[1]} must wait for the end of the turn.")
        return await _run_built_in(conversation, command[1], command[2] or "")
    if text.startswith("!"):
        return await conversation.run_command(text[1:].strip())
    require_known_command(conversation, text, others)
    if conversation.busy and not images:
        conversation.steer(text)
        return Reply()
    return await conversation.send(text, images)


def require_known_command(
    conversation: Conversation, text: str, others: Sequence[str] = (), *, only_typos: bool = False
) -> None:
    """Raise if `text` starts with a `/name` that is no command, no skill's trigger and no path.

    With `only_typos`, a name that is unlike any command passes, as in "/health returns 500".
    """
    if not (command := _COMMAND.fullmatch(text)):
        return
    names, typed = [*(each.name for each in menu(conversation)), *others], f"/{command[1]}"
    triggers = (hit.trigger.lower() for hit in by_message(conversation.project, text))
    # A server's prompts are not known until it has connected.
    is_prompt = any(command[1].startswith(command_name(s.name, "")) for s in conversation.servers)
    if command[1] in names or is_prompt or typed.lower() in triggers or os.path.exists(typed):
        return
    similar = closest(command[1], names, cutoff=0.8 if only_typos else 0.6)
    if only_typos and not similar:
        return
    if _IN_OTHER_AGENTS.get(command[1]) in names:
        similar = _IN_OTHER_AGENTS[command[1]]
    suggestion = f" Did you mean /{similar}?" if similar else ""
    raise UnknownCommandError(
        f"There is no command {typed}.{suggestion} To send it as text, start with a space."
    )


async def _run_built_in(conversation: Conversation, name: str, argument: str) -> Reply:
    if argument and not next(each.hint for each in BUILT_IN if each.name == name):
        raise HandrailError(f"/{name} takes nothing after it. To send text, start with a space.")
    match name:
        case "diff":
            diffs = await asyncio.to_thread(conversation.diff)
            return Reply(f"The agent has changed {count(len(diffs), 'file')}.", diffs)
        case "undo":
            conversation.undo()
        case "clear":
            conversation.clear()
        case "condense" | "compact":
            if not await conversation.condense(argument):
                return Reply("There is too little to condense.")
        case "confirm":
            conversation.approvals = parse_mode(argument or conversation.approvals)
            return Reply(f"From now on: {MODE_LABELS[conversation.approvals]}.")
        case "permissions":
            return Reply(_manage_permissions(conversation, argument.split()))
        case "model":
            if argument:
                conversation.switch_model(argument)
            return Reply(f"The model is {conversation.model}.")
        case "effort":
            conversation.effort = cast(Effort, argument.lower()) or conversation.effort
            return Reply(f"The effort is {conversation.effort or 'the default'}.")
        case "mcp":
            lines = [f"{status.name}: {status.summary}" for status in conversation.servers]
            return Reply("\n".join(lines) or "There are no MCP servers.")
        case "help":
            return Reply("\n".join(f"/{c.name}  {c.description}" for c in menu(conversation)))
    return Reply()


def _manage_permissions(conversation: Conversation, words: Sequence[str]) -> str:
    granted = {str(number): each for number, each in enumerate(conversation.permissions.all(), 1)}
    match words:
        case []:
            lines = [f"{number}. {each}" for number, each in granted.items()]
            if not lines:
                return "Nothing is always allowed in this project."
            return "\n".join(["Always allowed here:", *lines, "To revoke: /permissions revoke N"])
        case ["revoke", "all"]:
            revoked = list(granted.values())
        case ["revoke", *numbers] if numbers and all(number in granted for number in numbers):
            revoked = [granted[number] for number in numbers]
        case _:
            raise HandrailError(
                "Type /permissions for the list, then /permissions revoke N or all."
            )
    conversation.permissions.revoke(revoked)
    return f"Revoked: {', '.join(map(str, revoked)) or 'nothing'}."
