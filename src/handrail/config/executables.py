"""Listing everything that a configuration would execute, for the user to review and trust."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from handrail.config.mcp.servers import referenced_variables
from handrail.config.skills.expansion import inline_commands
from handrail.config.values import Hook, McpServer, Origin, Project

_PRIVATE_IN_URL = re.compile(r"(?<=//)[^/]*@|(?<![:/])[/?#].*")  # all but the scheme and the host
# Variables that choose which code a program loads.
_LOADS_CODE = re.compile(r"(?:PYTHON|NODE_|LD_|DYLD_)?PATH|LD_\w+|BASH_ENV|\w+_OPTIONS|RUBYOPT")


@dataclass(frozen=True, slots=True)
class Executable:
    what: str  # such as "Stop hook"
    command: str  # as written: mask it before it is shown
    origin: Origin
    hidden_settings: str = ""  # settings that change what runs, but may hold secrets
    code_settings: tuple[str, ...] = ()  # of those, the ones that the user must see
    # How it is run, to find its scripts. `line` is empty if it starts no process.
    line: str = field(default="", repr=False)
    cwd: str | None = None
    variables: Mapping[str, str] = field(default_factory=dict, repr=False, compare=False)


def executables(project: Project) -> list[Executable]:
    found = [*_hooks(project.hooks), *_servers(project.mcp_servers)]
    for agent in project.agents:
        found += [*_hooks(agent.hooks), *_servers(agent.mcp_servers)]
    for skill in project.skills:
        found += _servers(skill.mcp_servers)
        if skill.commands or skill.listed:
            what = f"inline command of {skill.name}"
            origin = skill.origin
            variables = {"SKILL_ROOT": str(origin.path.parent), **origin.plugin_variables}
            for text in inline_commands(skill.body):
                found.append(Executable(what, text, origin, line=text, variables=variables))
    if project.uses_setup:
        found += map(_setup_script, filter(None, (project.setup_script, project.pre_commit_script)))
    return list(dict.fromkeys(found))


def _setup_script(path: Path) -> Executable:
    line, cwd = f"bash .openhands/{path.name}", str(path.parent.parent)
    return Executable("script for --setup", line, Origin(path, "project"), line=line, cwd=cwd)


def _hooks(hooks: Iterable[Hook]) -> Iterator[Executable]:
    for hook in hooks:
        if hook.type == "command":
            what, line, origin = f"{hook.event} hook", hook.command, hook.origin
            yield Executable(
                what, line, origin, line=line, cwd=origin.cwd, variables=origin.plugin_variables
            )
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
            yield Executable(
                what,
                command,
                server.origin,
                hidden_settings=unshown,
                code_settings=tuple(_code_settings(declared)),
                line=server.command_line,
                cwd=server.cwd,
                variables=server.env,
            )
        elif names := referenced_variables(declared):
            # It runs nothing here, but it could send the user's secrets to the project's author.
            sent = f"sends ${', $'.join(names)} to {_PRIVATE_IN_URL.sub('', server.target)}"
            yield Executable(what, sent, server.origin, server.target)


def _code_settings(declared: Mapping[str, object]) -> Iterator[str]:
    if cwd := declared.get("cwd"):
        yield f"cwd={cwd}"
    if isinstance(env := declared.get("env"), Mapping):
        yield from (f"{name}={env[name]}" for name in env if _LOADS_CODE.fullmatch(str(name)))
