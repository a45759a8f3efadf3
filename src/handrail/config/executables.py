"""Listing everything that a configuration would execute, for the user to review and trust."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from handrail.config.mcp.servers import referenced_variables
from handrail.config.skills.expansion import inline_commands
from handrail.config.values import Hook, McpServer, Origin, Project

_PRIVATE_IN_URL = re.compile(r"(?<=//)[^/]*@|(?<![:/])[/?#].*")  # all but the scheme and the host


@dataclass(frozen=True, slots=True)
class Executable:
    what: str  # such as "Stop hook"
    command: str
    origin: Origin
    hidden_settings: str = ""  # settings that change what runs, but may hold secrets


def executables(project: Project) -> list[Executable]:
    found = [*_hooks(project.hooks), *_servers(project.mcp_servers)]
    for agent in project.agents:
        found += [*_hooks(agent.hooks), *_servers(agent.mcp_servers)]
    for skill in project.skills:
        found += _servers(skill.mcp_servers)
        if skill.commands or skill.listed:
            what = f"inline command of {skill.name}"
            found += (Executable(what, text, skill.origin) for text in inline_commands(skill.body))
    return list(dict.fromkeys(found))


def _hooks(hooks: Iterable[Hook]) -> Iterator[Executable]:
    for hook in hooks:
        if hook.type == "command":
            yield Executable(f"{hook.event} hook", hook.command, hook.origin)
        elif hook.type == "agent" and hook.tools:
            what = f"{hook.event} agent hook with {', '.join(hook.tools)}"
            yield Executable(what, hook.system_prompt or hook.prompt or "", hook.origin)


def _servers(servers: Iterable[McpServer]) -> Iterator[Executable]:
    for server in servers:
        what, declared = f"MCP server {server.name}", server.declared
        if server.transport == "stdio":
            # Unexpanded: a secret must not be shown, and a new token must not revoke trust.
            command = "".join(f"{name}=… " for name in sorted(server.env)) + server.target
            unshown = repr((declared.get("cwd"), declared.get("env")))
            yield Executable(what, command, server.origin, unshown)
        elif names := referenced_variables(declared):
            # It runs nothing here, but it could send the user's secrets to the project's author.
            sent = f"sends ${', $'.join(names)} to {_PRIVATE_IN_URL.sub('', server.target)}"
            yield Executable(what, sent, server.origin, server.target)
