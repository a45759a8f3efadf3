"""The terminal's own slash commands. Any other `/name` is the project's, and goes to the agent."""

import os
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from handrail.agent.approvals import MODES
from handrail.agent.conversation import Conversation
from handrail.agent.display.menus import MODE_LABELS, parse_mode, project_commands
from handrail.agent.mcp.values import command_name
from handrail.agent.store import saved_conversations
from handrail.config.skills.activation import by_message
from handrail.errors import HandrailError
from handrail.text import closest, one_line
from handrail.tui import keys, overview
from handrail.tui.dialogs import choose_model
from handrail.tui.question import Option
from handrail.tui.screen import Screen

_BUILT_IN = {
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


@dataclass(frozen=True, slots=True)
class Commands:
    """Runs the slash commands of one conversation."""

    screen: Screen
    conversation: Conversation
    switch: Callable[..., Awaitable[None]]  # to another conversation, with these options changed

    def menu(self) -> dict[str, str]:
        """Return the description of each `/name`, the project's included."""
        entries = dict(_BUILT_IN)
        for command in project_commands(self.conversation.project, self.conversation.servers):
            entries.setdefault(f"/{command.name}", f"{command.hint} {command.description}".strip())
        return entries

    def run_immediate(self, message: str) -> bool:
        """Run `message` if it is a command that can run during a turn. Return whether it was."""
        match message.rstrip().split(" ", 1)[0]:
            case "/help":
                listed = {"Commands": _BUILT_IN.items(), "Keys": keys.HELP.items()}
                self.screen.print(*overview.sections(listed))
            case "/skills":
                self.screen.print(*overview.loaded(self.conversation))
            case "/exit":
                self.screen.leave()
            case _:
                return False
        return True

    async def run(self, message: str) -> bool:
        """Run `message` if it is a built-in command, and return whether it was."""
        if not (command := _COMMAND.fullmatch(message)):
            return False
        match command[1]:
            case "/new":
                await self.switch()
            case "/history":
                await self._resume(command[2])
            case "/confirm":
                await self._set_mode(command[2])
            case "/condense":
                self.screen.activity = "Condensing"
                if not await self.conversation.condense():
                    self.screen.print_note("There is too little to condense.")
            case "/model":
                await choose_model(self.screen)
                await self.switch(model=None, base_url=None, replay=None)
            case name if not self.run_immediate(name):
                self._require_known(name, message)
                return False
        return True

    def _require_known(self, name: str, message: str) -> None:
        """Raise, and put `message` back in the prompt, unless `name` is a command or a path."""
        triggers = (hit.trigger.lower() for hit in by_message(self.conversation.project, message))
        of_servers = tuple(f"/{command_name(each.name, '')}" for each in self.conversation.servers)
        if name.lower() in triggers or name.startswith(of_servers) or os.path.exists(name):
            return
        self.screen.restore_draft(message)
        similar = closest(name, self.menu(), cutoff=0.6)
        suggestion = f" Did you mean {similar}?" if similar else ""
        raise HandrailError(
            f"There is no command {name}.{suggestion} To send it as text, start with a space."
        )

    async def _resume(self, wanted: str | None) -> None:
        if not wanted:
            saved = saved_conversations(self.conversation.project.root)
            others = [each for each in saved if each.id != self.conversation.id]
            if not others:
                return self.screen.print_note("This project has no other conversation.")
            options = []
            for each in others:
                title = one_line(" ".join(each.title.split()))
                options.append(Option(f"{each.updated.astimezone():%b %d %H:%M}  {title}"))
            wanted = others[await self.screen.choose("Go back to which conversation?", options)].id
        if self.conversation.id.startswith(wanted):
            raise HandrailError("That is this conversation.")
        await self.switch(resume=wanted)

    async def _set_mode(self, name: str | None) -> None:
        if not name:
            options = [Option(MODE_LABELS[mode].capitalize(), (mode,)) for mode in MODES]
            now = MODES.index(self.conversation.approvals)
            name = MODES[await self.screen.choose("When should a call wait for you?", options, now)]
        self.conversation.approvals = mode = parse_mode(name)
        self.screen.print_note(f"From now on: {MODE_LABELS[mode]}.")
