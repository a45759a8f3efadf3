"""The `invoke_skill` tool, by which the model loads a listed skill."""

from collections.abc import Callable

from handrail.agent.events import SkillActivated
from handrail.agent.prompt import format_skill
from handrail.agent.skill_activator import SkillActivator
from handrail.agent.tools.base import Arguments, Output, Tool, ToolError
from handrail.text import closest
from handrail.toolcalls.names import INVOKE_SKILL


class SkillArguments(Arguments):
    name: str


class InvokeSkill(Tool[SkillArguments]):
    name = INVOKE_SKILL
    kind = "InvokeSkill"
    description = "Load the full instructions of one of the listed skills."
    arguments = SkillArguments
    always_harmless = True  # its inline commands are part of what the user trusted

    def __init__(self, activator: SkillActivator, emit: Callable[[SkillActivated], object]) -> None:
        self._activator = activator
        self._skills = {skill.name: skill for skill in activator.project.skills if skill.listed}
        self._emit = emit

    def title(self, arguments: SkillArguments) -> str:
        return arguments.name

    def failure_fields(self, arguments: SkillArguments) -> dict[str, str]:
        return {"skill_name": arguments.name}

    async def run(self, arguments: SkillArguments) -> Output:
        skill = self._skills.get(arguments.name.strip().removeprefix("/"))
        if skill is None:
            near = closest(arguments.name, self._skills, cutoff=0)
            raise ToolError(
                f"No skill that you can load is named {arguments.name}. Nearest: {near}."
            )
        text = format_skill(self._activator.project, skill, await self._activator.render(skill))
        self._emit(SkillActivated(name=skill.name, reason="invoked", text=text))
        return Output(text, {"skill_name": skill.name})
