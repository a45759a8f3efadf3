"""A project's items as table rows under headings, for `inspect` and the web."""

from typing import NamedTuple

from handrail.check.inspection import descriptions
from handrail.config.values import Origin, Project, Skill


class Row(NamedTuple):
    name: str
    detail: str
    origin: Origin
    text: str | None = None  # what the model is given, to count its tokens
    extra_line: str = ""  # shown on a line of its own


def sections(project: Project) -> dict[str, list[Row]]:
    rows: dict[str, list[Row]] = {
        title: [] for title in ("Always on", "Path rules", "Skills", "Commands")
    }
    for skill in project.skills:
        row = Row(skill.name, descriptions.activation(skill), skill.origin, skill.body)
        rows[_section(skill)].append(row)
    rows["Agents"] = [
        Row(agent.name, descriptions.agent(agent), agent.origin, agent.prompt)
        for agent in project.agents
    ]
    rows["Hooks"] = [
        Row(
            hook.event,
            descriptions.hook_trigger(hook),
            hook.origin,
            extra_line=descriptions.hook_action(hook),
        )
        for hook in project.hooks
    ]
    rows["MCP servers"] = [
        Row(server.name, descriptions.server(server, project.root), server.origin)
        for server in (*project.mcp_servers, *project.disabled_servers)
    ]
    rows["Plugins"] = [
        Row(plugin.name, descriptions.plugin(plugin), plugin.origin) for plugin in project.plugins
    ]
    return {title: section for title, section in rows.items() if section}


def _section(skill: Skill) -> str:
    if skill.form == "command" or skill.activation == "task":
        return "Commands"
    return {"always": "Always on", "path": "Path rules"}.get(skill.activation, "Skills")
