"""The `invoke_skill` tool."""

import difflib
from collections.abc import Callable

from handrail.agent.events import SkillActivated
from handrail.agent.prompt import quoted
from handrail.agent.skill_activator import SkillActivator
from handrail.agent.tools.base import Arguments, Output, Tool, ToolError
from handrail.config.values import Project


class SkillArguments(Arguments):
    name: str


class InvokeSkill(Tool[SkillArguments]):
    name = "invoke_skill"
    kind = "InvokeSkill"
    description = "Load the full instructions of one of the listed skills."
    arguments = SkillArguments

    def __init__(
        self,
        project: Project,
        activator: SkillActivator,
        announce: Callable[[SkillActivated], object],
    ) -> None:
        self._project = project
        self._skills = {skill.name: skill for skill in project.skills if skill.listed}
        self._activator = activator
        self._announce = announce

    def title(self, arguments: SkillArguments) -> str:
        return arguments.name

    def harmless(self, arguments: SkillArguments) -> bool:
        return True  # its inline commands are part of what the user trusted

    def failure_fields(self, arguments: SkillArguments) -> dict[str, str]:
        return {"skill_name": arguments.name}

    async def run(self, arguments: SkillArguments) -> Output:
        skill = self._skills.get(arguments.name.strip().removeprefix("/"))
        if skill is None:
            near = ", ".join(difflib.get_close_matches(arguments.name, self._skills, 5, 0))
            raise ToolError(
                f"No skill that you can load is named {arguments.name}. Nearest: {near}."
            )
        text = quoted(self._project, skill, await self._activator.render(skill))
        self._announce(SkillActivated(skill.name, "invoked", text))
        return Output(text, {"skill_name": skill.name})
