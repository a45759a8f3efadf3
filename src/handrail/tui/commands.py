"""The commands that only the terminal has. The rest of what is typed goes to `agent.commands`."""

import os
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from handrail.agent import commands
from handrail.agent.approvals import MODES
from handrail.agent.conversation import Conversation
from handrail.agent.display.menus import MODE_LABELS
from handrail.agent.models.choice import choose_model
from handrail.agent.store import saved_conversations
from handrail.errors import HandrailError
from handrail.text import one_line
from handrail.tui import dialogs, keys, overview
from handrail.tui.question import Option
from handrail.tui.render import indented, plain
from handrail.tui.screen import Screen
from handrail.tui.scrollback import diffs

_OWN = {
    "new": "Start a new conversation, and load the project's files again.",
    "skills": "List the skills, hooks, agents and MCP servers that are loaded.",
    "history": "Go back to an earlier conversation.",
    "exit": "Leave.",
}


@dataclass(frozen=True, slots=True)
class Commands:
    """Runs what is typed in one conversation."""

    screen: Screen
    conversation: Conversation
    echo: Callable[[str], None]
    switch: Callable[..., Awaitable[None]]  # to another conversation, with these options changed
    forget_model: Callable[[], None]  # the one that the command line named

    def menu(self) -> dict[str, str]:
        """Return the description of each `/name`, the project's included."""
        entries = _built_in()
        for command in commands.menu(self.conversation):
            entries.setdefault(f"/{command.name}", f"{command.hint} {command.description}".strip())
        return entries

    def must_wait(self, message: str) -> bool:
        """Return whether `message` is a command for after the turn."""
        match message.split(" "):
            case ["/new" | "/history", *_] | ["/confirm" | "/model"]:
                return True
        return commands.needs_idle(message)

    def run_immediate(self, message: str) -> bool:
        """Run `message` if it is a command that can run during a turn. Return whether it was."""
        match message.split(" ", 1)[0]:
            case "/help":
                listed = {"Commands": _built_in().items(), "Keys": keys.HELP.items()}
                self.screen.print(*overview.sections(listed))
            case "/skills":
                self.screen.print(*overview.loaded(self.conversation))
            case "/exit":
                self.screen.leave()
            case _ if self.conversation.busy and commands.match_built_in(message):
                if self.must_wait(message):
                    return False
                self.screen.app.create_background_task(self.run(message))
            case _:
                return False
        return True

    def is_known(self, message: str) -> bool:
        """Return whether `message` may be sent. A mistyped command goes back into the draft."""
        try:
            commands.require_known_command(self.conversation, message, list(_OWN))
        except commands.UnknownCommandError as error:
            self.screen.print_error(error)
            self.screen.restore_draft(message)
            return False
        return True

    async def run(self, message: str) -> None:
        """Do what `message` asks, and show how that went."""
        try:
            match message.split(" ", 1):
                case ["/new", *_]:
                    await self.switch()
                case ["/history", *wanted]:
                    await self._resume("".join(wanted).strip())
                case ["/confirm"]:
                    await self._submit(f"/confirm {await self._choose_mode()}")
                case ["/model"]:
                    await dialogs.choose_model(self.screen)
                    self.conversation.switch_model(choose_model(environment=os.environ))
                    self.forget_model()
                case _ if self.is_known(message):
                    await self._submit(message)
        except (HandrailError, OSError) as error:
            self.screen.print_error(error)

    async def _submit(self, message: str) -> None:
        self.echo(message)
        if message.startswith(("/condense", "/compact")):
            self.screen.activity = "Condensing"
        reply = await commands.submit(self.conversation, message)
        if isinstance(reply, commands.Reply):
            if reply.diffs:
                self.screen.print("", diffs(reply.diffs, whole=True, titled=True))
            if reply.text:
                self.screen.print("", indented(plain(reply.text)))

    async def _resume(self, wanted: str) -> None:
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

    async def _choose_mode(self) -> str:
        options = [Option(MODE_LABELS[mode].capitalize(), (mode,)) for mode in MODES]
        now = MODES.index(self.conversation.approvals)
        return MODES[await self.screen.choose("When should a call wait for you?", options, now)]


def _built_in() -> dict[str, str]:
    shared = {
        each.name: f"{each.description} ({each.hint})" if each.hint else each.description
        for each in commands.BUILT_IN
    }
    return {f"/{name}": description for name, description in (shared | _OWN).items()}
