"""Running a server's prompt as the slash command `/server:prompt`."""

import re
from collections.abc import Iterable
from html import escape

from handrail.agent.events import SkillActivated
from handrail.agent.mcp.managed_server import ManagedServer
from handrail.agent.mcp.values import Prompt, command_name
from handrail.agent.tools.base import ToolError
from handrail.config.skills.expansion import input_values, split_arguments
from handrail.config.values import Input
from handrail.errors import HandrailError
from handrail.text import one_line


class PromptError(HandrailError):
    """A server's prompt could not be had, so the turn does not start."""


async def run_prompt(servers: Iterable[ManagedServer], message: str) -> list[SkillActivated]:
    """Return the text of the prompt that `message` asks for, if it asks for one."""
    if not (found := re.fullmatch(r"/(\S+)(.*)", message.rstrip(), re.DOTALL)):
        return []
    command, given = found.groups()
    for server in servers:
        if not command.startswith(command_name(server.server.name, "")):
            continue
        await server.settled.wait()
        status = server.status
        prompt = next((each for each in status.prompts if each.command == command), None)
        if not prompt:
            known = ", ".join(f"/{each.command}" for each in status.prompts)
            why = status.problem or f"it has {known or 'none'}"
            raise PromptError(one_line(f"{status.name} has no prompt /{command}: {why}.", 500))
        try:
            output = await server.call(prompt.name, _arguments(prompt, given), "prompt")
        except ToolError as error:
            raise PromptError(one_line(f"/{command} failed: {error}", 500)) from None
        text = f'<prompt server="{escape(status.name)}">\n{output.text}\n</prompt>'
        return [SkillActivated(name=command, reason=f"command /{command}", text=text)]
    return []


def _arguments(prompt: Prompt, given: str) -> dict[str, str]:
    """Assign the words as for a skill's inputs: `name=value`, and then the others in order."""
    inputs = tuple(Input(name, "") for name in prompt.arguments)
    values = input_values(inputs, split_arguments(given))
    if missing := [name for name in prompt.required if name not in values]:
        usage = f"/{prompt.command} {prompt.hint}"
        raise PromptError(one_line(f"{', '.join(missing)} must be given: {usage}", 500))
    return values
