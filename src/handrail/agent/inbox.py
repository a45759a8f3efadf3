"""Taking in a message: the start-up and prompt hooks, attachments, and the skills it triggers."""

import asyncio
from collections.abc import Sequence

from handrail.agent import audit_events
from handrail.agent.attachments import Attachments, attach
from handrail.agent.events import Notice, Prompted
from handrail.agent.mcp.prompts import PromptError
from handrail.agent.setup_script import SetupError, run_setup_script
from handrail.agent.state import AgentState
from handrail.config.skills.activation import by_command
from handrail.errors import HandrailError
from handrail.record import events as log
from handrail.text import clip, one_line


class Blocked(HandrailError):
    """A prompt hook refused the message."""


class Inbox:
    """Adds messages to one agent's history. Its session starts with the first."""

    def __init__(self, state: AgentState) -> None:
        self._state = state
        self._in_session = False

    async def start_session(self) -> None:
        await run_setup_script(self._state)
        if self._in_session:
            return
        state, self._in_session = self._state, True
        available = () if state.services.options.is_trial else state.services.project.skills
        state.recorder.write(*audit_events.skill_listing(available, state.role.skills))
        try:
            context = (await state.run_session_hooks("SessionStart")).context
        except asyncio.CancelledError:
            state.emit(Notice("The SessionStart hooks were stopped, so their text is missing."))
            raise
        if context:
            state.emit(Prompted(clip(context), source="session_start"))

    async def end_session(self) -> None:
        if self._in_session:
            self._in_session = False
            await self._state.run_session_hooks("SessionEnd")

    async def post(self, text: str, images: Sequence[str] = ()) -> None:
        """Add a message after any that were waiting, or raise `Blocked`."""
        try:
            await self.deliver_steering()
        except (asyncio.CancelledError, SetupError):
            self.withdraw_steering()
            self._save_unchecked(text, images)
            raise
        await self._submit(text, images)

    async def _submit(self, text: str, images: Sequence[str] = ()) -> None:
        """Add a message, or raise `Blocked`. One that is stopped on its way is still saved."""
        try:
            await self.start_session()
            await self._admit(text, images)
        except (asyncio.CancelledError, SetupError):
            self._save_unchecked(text, images)
            raise

    async def deliver_steering(self) -> bool:
        """Add what the user typed during the turn, and return whether there was any."""
        waiting, delivered = self._state.services.steering, False
        while waiting and self._state.parent is None:
            try:
                await self._submit(waiting.popleft())
                delivered = True
            except (Blocked, PromptError) as error:
                self._state.emit(Notice(str(error)))
        return delivered

    def withdraw_steering(self) -> None:
        """Save what is still waiting as part of the interrupted turn, so that it stays stopped."""
        waiting = self._state.services.steering
        while waiting and self._state.parent is None:
            self._save_unchecked(waiting.popleft())

    async def _admit(self, text: str, images: Sequence[str]) -> None:
        state, activator = self._state, self._state.services.activator
        project = state.services.project
        by_user, active = state.parent is None, state.history.skills
        text = await activator.ask_for_inputs(text) if by_user else text
        hooks = await state.run_session_hooks("UserPromptSubmit", message=text)
        if hooks.denied:
            state.recorder.write(log.blocked(state.hook_payload("UserPromptSubmit"), hooks.reason))
            raise Blocked(f"A hook blocked the prompt: {shorten(hooks.reason)}")
        attached = await self._attach(text) if by_user and "@" in text else Attachments()
        skills = await activator.for_message(text, active, commands=by_user)
        if by_user and not by_command(project, text):
            skills += await state.services.mcp.prompt(project.mcp_servers, text)
        skills += activator.for_paths(attached.paths, active)
        context = [attached.text, *(each.text for each in skills), clip(hooks.context)]
        images = (*images, *attached.images)
        state.emit(Prompted(text=text, context="\n\n".join(filter(None, context)), images=images))
        for skill in skills:
            state.emit(skill)
        for note in attached.notes:
            state.emit(Notice(note))

    async def _attach(self, text: str) -> Attachments:
        services = self._state.services
        return await asyncio.to_thread(
            attach, text, services.workspace, services.guard.with_default
        )

    def _save_unchecked(self, text: str, images: Sequence[str] = ()) -> None:
        """Save a message that the prompt hooks have not passed. If there are any, it is held."""
        withheld = any(hook.event == "UserPromptSubmit" for hook in self._state.hooks)
        self._state.emit(Prompted(text=text, images=tuple(images), withheld=withheld))


def shorten(reason: str) -> str:
    """Return a hook's reason as one short line."""
    return one_line(" ".join(reason.split()), 400)
