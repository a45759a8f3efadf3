"""Activating the skills, commands and path rules that a message or a touched file triggers."""

import re
import shlex
from collections.abc import Awaitable, Callable, Container, Iterable
from dataclasses import dataclass, field

from handrail.agent.confinement.sandbox import Sandbox
from handrail.agent.events import SkillActivated
from handrail.agent.prompt import format_skill
from handrail.config.skills.activation import Activation, by_command, by_message, by_path
from handrail.config.skills.expansion import (
    fill_arguments,
    replace_inline_commands,
    split_arguments,
)
from handrail.config.values import Input, Project, Skill
from handrail.hooks.trust import ScriptWatch
from handrail.process.runner import CommandRunner
from handrail.text import clip

INLINE_TIMEOUT = 10
MAX_INLINE_OUTPUT = 50 * 1024
AskInput = Callable[[str, Input], Awaitable[str]]  # given the task's name


@dataclass(frozen=True)
class SkillActivator:
    project: Project
    processes: CommandRunner
    ask: AskInput | None
    scripts: ScriptWatch = field(default_factory=ScriptWatch)
    sandbox: Sandbox | None = None  # confines inline commands, but only in plan mode

    async def ask_for_inputs(self, message: str) -> str:
        """Ask the user for the inputs that a `/task` lacks, and return the message with them."""
        command = by_command(self.project, message)
        if command and self.ask:
            for wanted in command.missing:
                if value := await self.ask(command.skill.name, wanted):
                    message += " " + shlex.quote(f"{wanted.name}={value}")
        return message

    async def for_message(
        self, message: str, active: Container[str], *, commands: bool
    ) -> list[SkillActivated]:
        """Return the skills that a message triggers. Only the user's may give `commands`."""
        activated = []
        for hit in by_message(self.project, message):
            if hit.is_command and not commands:
                continue
            if hit.is_command:
                arguments = message.strip().removeprefix(hit.trigger).strip()
                text = await self.render(hit.skill, arguments)
                activated.append(self._event(hit, text, f"command {hit.trigger}"))
            elif hit.skill.name not in active:
                activated.append(self._event(hit, hit.text, f'keyword "{hit.trigger}"'))
        return activated

    def for_paths(self, paths: Iterable[str], active: Container[str]) -> list[SkillActivated]:
        hits = {hit.skill.name: hit for path in paths for hit in by_path(self.project, path)}
        new = [hit for name, hit in hits.items() if name not in active]
        return [self._event(hit, hit.text, f"path {hit.trigger}") for hit in new]

    async def render(self, skill: Skill, arguments: str = "") -> str:
        """Return the skill's text, with its arguments and the output of its inline commands."""
        commands: list[str] = []

        def placeholder(command: str) -> str:
            commands.append(command)
            return f"\0{len(commands) - 1}\0"

        # Taken out first, so that no argument can add a command or become part of one.
        text = replace_inline_commands(skill.body.replace("\0", "\ufffd"), placeholder)
        text, _ = fill_arguments(skill, arguments.replace("\0", ""), text)
        outputs = [await self._run_inline(skill, command, arguments) for command in commands]
        return re.sub(r"\0(\d+)\0", lambda place: outputs[int(place[1])], text)

    async def _run_inline(self, skill: Skill, command: str, arguments: str) -> str:
        if objection := self.scripts.objection(skill.origin, command):
            return f"[Error: `{command}` was not run, because {objection}]"
        variables = {"ARGUMENTS": arguments, "SKILL_ROOT": str(skill.origin.path.parent)}
        for wanted in skill.inputs:
            value, missing = fill_arguments(skill, arguments, f"${{{wanted.name}}}")
            variables[wanted.name] = "" if wanted in missing else value
        variables |= skill.origin.plugin_variables
        line, words = command, split_arguments(arguments)
        if self.sandbox and self.sandbox.read_only:
            if not (confined := self.sandbox.wrap(self.project.root)):
                return f"[Error: `{command}` was not run, because plan mode has no sandbox here]"
            line, words = 'exec "$@"', [*confined, "/bin/sh", "-c", command, "sh", *words]
        done = await self.processes.run(
            line, timeout=INLINE_TIMEOUT, variables=variables, arguments=words
        )
        if done.exit_code is None:
            return f"[Error: `{command}` timed out after {INLINE_TIMEOUT} s]"
        if done.exit_code:
            output = clip((done.stderr or done.stdout).strip(), 2000)
            return f"[Error: `{command}` exited with {done.exit_code}: {output}]"
        return clip(done.stdout.strip(), MAX_INLINE_OUTPUT)

    def _event(self, hit: Activation, text: str, reason: str) -> SkillActivated:
        if hit.missing:
            reason += f", without {', '.join(wanted.name for wanted in hit.missing)}"
            text += "\n\nThese inputs are missing. Ask the user for them before you start:"
            text += "".join(f"\n- {wanted.name}: {wanted.description}" for wanted in hit.missing)
        tag = "rule" if hit.skill.activation == "path" else "skill"
        text = format_skill(self.project, hit.skill, text, tag)
        return SkillActivated(name=hit.skill.name, reason=reason, text=text)
