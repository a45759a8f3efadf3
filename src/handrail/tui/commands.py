"""The commands of the terminal itself. Any other `/name` is the project's, for the agent."""

import os
import re
from collections.abc import Awaitable, Callable
from difflib import get_close_matches
from typing import TYPE_CHECKING

from handrail.agent.approvals import MODES
from handrail.agent.display.menus import MODE_LABELS, mode_named, project_commands
from handrail.agent.store import saved_conversations
from handrail.config.skills.activation import by_message
from handrail.config.values import Project
from handrail.errors import HandrailError
from handrail.text import one_line
from handrail.tui import keys, overview
from handrail.tui.first_run import choose_model
from handrail.tui.question import Option
from handrail.tui.render import plain

if TYPE_CHECKING:
    from handrail.tui.chat import Chat

_OURS = {
    "/help": "Show the commands and keys.",
    "/new": "Start a new conversation, and load the project's files again.",
    "/skills": "List the skills, hooks, agents and MCP servers that are loaded.",
    "/history": "Go back to an earlier conversation.",
    "/confirm": "Choose when to be asked: always, risky or never.",
    "/condense": "Summarise the older messages, to make room.",
    "/model": "Choose and save a model, and start a new conversation with it.",
    "/exit": "Leave.",
}
_COMMAND = re.compile(r"(/[\w:.-]+)(?:\s+(.*))?", re.DOTALL)


def menu(project: Project) -> dict[str, str]:
    theirs = {f"/{c.name}": f"{c.hint} {c.description}".strip() for c in project_commands(project)}
    return _OURS | {name: about for name, about in theirs.items() if name not in _OURS}


def run_at_once(chat: "Chat", message: str) -> bool:
    """Run the message if it is a command that can be run in the middle of a turn."""
    match message.rstrip().split(" ", 1)[0]:
        case "/help":
            chat.screen.print(
                *overview.sections({"Commands": _OURS.items(), "Keys": keys.HELP.items()})
            )
        case "/skills":
            chat.screen.print(*overview.loaded(chat.conversation))
        case "/exit":
            chat.screen.leave()
        case _:
            return False
    return True


async def run(chat: "Chat", message: str) -> bool:
    """Run the message if it is one of these commands, and say whether it was."""
    if not (match := _COMMAND.fullmatch(message)):
        return False
    name, argument = match[1], match[2] or ""
    if name in _IN_TURN:
        await _IN_TURN[name](chat, argument)
        return True
    if run_at_once(chat, name):
        return True
    triggers = (hit.trigger.lower() for hit in by_message(chat.conversation.project, message))
    if name.lower() in triggers or os.path.exists(name):
        return False
    chat.screen.hand_back(message)
    near = "".join(
        f" Did you mean {n}?" for n in get_close_matches(name, chat.screen.menu.entries, 1)
    )
    raise HandrailError(
        f"There is no command {name}.{near} To send it as text, start with a space."
    )


async def _new(chat: "Chat", _: str) -> None:
    await chat.open()


async def _history(chat: "Chat", wanted: str) -> None:
    if not wanted:
        saved = saved_conversations(chat.conversation.project.root)
        others = [each for each in saved if each.id != chat.conversation.id]
        if not others:
            return chat.screen.print("", plain("This project has no other conversation.", "dim"))
        options = [
            Option(f"{s.updated.astimezone():%b %d %H:%M}  {one_line(' '.join(s.title.split()))}")
            for s in others
        ]
        wanted = others[await chat.screen.choose("Go back to which conversation?", options)].id
    if chat.conversation.id.startswith(wanted):
        raise HandrailError("That is this conversation.")
    await chat.open(resume=wanted)


async def _confirm(chat: "Chat", wanted: str) -> None:
    if not wanted:
        options = [Option(MODE_LABELS[mode].capitalize(), (mode,)) for mode in MODES]
        now = MODES.index(chat.conversation.approvals)
        wanted = MODES[await chat.screen.choose("When should a call wait for you?", options, now)]
    chat.conversation.approvals = mode = mode_named(wanted)
    chat.screen.print("", plain(f"From now on: {MODE_LABELS[mode]}.", "dim"))


async def _condense(chat: "Chat", _: str) -> None:
    chat.doing("Condensing")
    if not await chat.conversation.condense():
        chat.screen.print("", plain("There is too little to condense.", "dim"))


async def _model(chat: "Chat", _: str) -> None:
    await choose_model(chat.screen)
    await chat.open(model=None, base_url=None, replay=None)


_IN_TURN: dict[str, Callable[["Chat", str], Awaitable[None]]] = {
    "/new": _new,
    "/history": _history,
    "/confirm": _confirm,
    "/condense": _condense,
    "/model": _model,
}
