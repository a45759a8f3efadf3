"""List the loaded rules, skills, agents, hooks and servers, for the banner and `/skills`."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from rich.console import RenderableType
from rich.table import Column, Table

from handrail.agent.conversation import Conversation
from handrail.config.tokens import summary
from handrail.hooks.runner import hook_label
from handrail.process.sandbox.policy import SandboxStatus
from handrail.text import count, one_line
from handrail.tui.render import indented, plain

Rows = Iterable[tuple[str, str]]


def banner(conversation: Conversation, *, replayed: bool) -> Iterator[RenderableType]:
    root = conversation.project.root
    place = "~" / root.relative_to(Path.home()) if root.is_relative_to(Path.home()) else root
    counts = [count(len(rows), noun) for noun, rows in _contents(conversation).items() if rows]
    yield ""
    yield plain("Handrail", "bold").append(plain(f" in {place}", "not bold"))
    yield plain(" · ".join([*counts, "/ for commands"]), "dim")
    yield _sandbox_line(conversation.sandbox)
    if replayed:
        yield plain("The model is replayed; hooks and tools are real.", "yellow")


def loaded(conversation: Conversation) -> Iterator[RenderableType]:
    contents = _contents(conversation).items()
    if found := {f"{noun[0].upper()}{noun[1:]}s": rows for noun, rows in contents if rows}:
        yield from sections(found)
    else:
        yield from ("", plain("No skills, hooks or MCP servers are loaded.", "dim"))


def sections(titled: Mapping[str, Rows]) -> Iterator[RenderableType]:
    for title, rows in titled.items():
        table = Table.grid(Column(overflow="fold"), Column(overflow="fold"), padding=(0, 2))
        for name, text in rows:
            description = one_line(" ".join(text.split()), 200)
            table.add_row(plain(one_line(name), "cyan"), plain(description))
        yield from ("", plain(title, "bold"), indented(table))


def _sandbox_line(status: SandboxStatus) -> RenderableType:
    if status.backend == "none":
        effect = "commands can do all that you can"
    else:
        writes = "writes only in the project" if status.mode == "workspace" else "changes nothing"
        effect = f"{writes}, {'with the' if status.network else 'no'} network"
    line = f"{status}: {effect}."
    return plain(line[0].upper() + line[1:], "yellow" if status.lacks or status.network else "dim")


def _contents(conversation: Conversation) -> dict[str, list[tuple[str, str]]]:
    project = conversation.project
    servers: dict[str, str] = {s.name: s.transport for s in project.mcp_servers}
    servers |= {s.name: f"{s.transport}, {s.summary}" for s in conversation.servers}
    rules, skills, hooks = [], [], []
    for skill in project.skills:
        if skill.activation in ("always", "path"):
            where = f"for {', '.join(skill.globs)}" if skill.globs else "always on"
            rules.append((skill.name, where))
        else:
            name = f"/{skill.commands[0]}" if skill.commands else skill.name
            words = [word for word in skill.keywords if word != f"/{skill.name}"]
            skills.append((name, summary(skill) + (f" (on: {', '.join(words)})" if words else "")))
    for hook in project.hooks:
        when = hook.event if hook.matcher in ("", "*") else f"{hook.event} {hook.matcher}"
        hooks.append((when, hook_label(hook)))
    agents = [(agent.name, agent.description) for agent in project.agents]
    mcp = list(servers.items())
    return {"rule": rules, "skill": skills, "agent": agents, "hook": hooks, "MCP server": mcp}
