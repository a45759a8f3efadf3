"""How `inspect` and the web describe each skill, agent, hook, server and plugin, secrets masked."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from handrail.config.hooks.table import flatten
from handrail.config.setup_scripts import scripts_in
from handrail.config.skills.activation import Activation
from handrail.config.tokens import tokens
from handrail.config.values import AgentDefinition, Hook, McpServer, Origin, Plugin, Project, Skill
from handrail.credentials.masking import mask_command, mask_settings
from handrail.text import count, one_line

_LIST_WIDTH = 38
_SCRIPTS = {"setup.sh": "before the conversation", "pre-commit.sh": "before each commit"}
_SCRIPTS_RUN = (
    "in OpenHands Cloud, and with `handrail run --setup`; not in the SDK, the CLI or Canvas"
)


class Row(NamedTuple):
    name: str
    detail: str
    origin: Origin
    text: str | None = None  # what the model is given, to count its tokens
    extra_line: str = ""  # shown on a line of its own


def sections(project: Project) -> dict[str, list[Row]]:
    """Return the project's items as table rows, by heading."""
    rows: dict[str, list[Row]] = {"Always on": [], "Path rules": [], "Skills": [], "Commands": []}
    for skill in project.skills:
        row = Row(skill.name, activation(skill), skill.origin, skill.body)
        rows[_section(skill)].append(row)
    rows["Agents"] = [Row(one.name, agent(one), one.origin, one.prompt) for one in project.agents]
    rows["Hooks"] = [
        Row(hook.event, hook_trigger(hook), hook.origin, extra_line=hook_action(hook))
        for hook in project.hooks
    ]
    rows["Scripts"] = [
        Row(path.name, _SCRIPTS[path.name], Origin(path, "project"), extra_line=_SCRIPTS_RUN)
        for path in scripts_in(project)
    ]
    servers = (*project.mcp_servers, *project.disabled_servers)
    rows["MCP servers"] = [Row(one.name, server(one, project.root), one.origin) for one in servers]
    rows["Plugins"] = [Row(one.name, plugin(one), one.origin) for one in project.plugins]
    return {title: section for title, section in rows.items() if section}


def _section(skill: Skill) -> str:
    if skill.form == "command" or skill.activation == "task":
        return "Commands"
    return {"always": "Always on", "path": "Path rules"}.get(skill.activation, "Skills")


def activation(skill: Skill) -> str:
    if skill.activation == "always":
        return f"{skill.family.title()} models only" if skill.family else "every request"
    if skill.activation == "path":
        return f"on {_abbreviate(skill.globs)}"
    command = f"/{skill.commands[0]}" if skill.commands else None
    if skill.activation == "task" or skill.form == "command":
        start = [command] if command else skill.keywords[-1:]
        inputs = [f"<{each.name}>" for each in skill.inputs]
        usage = " ".join([*start, *([skill.argument_hint] if skill.argument_hint else inputs)])
        others = [f"“{word}”" for word in skill.keywords if word != f"/{skill.name}"]
        return f"{usage} or {_abbreviate(others)}" if others else usage
    if skill.keywords:
        return _abbreviate([f"“{keyword}”" for keyword in skill.keywords])
    if skill.listed:
        return "when the model asks"
    return f"{command} only" if command else "never: not listed, and no trigger"


def agent(definition: AgentDefinition) -> str:
    tools = "the parent's tools" if definition.tools is None else _abbreviate(definition.tools)
    parts = [tools or "no tools", definition.model, _counted(definition.hooks, "hook")]
    return "; ".join(filter(None, parts))


def hook_trigger(hook: Hook) -> str:
    everything = "every tool" if hook.event.endswith("ToolUse") else "every time"
    when = everything if hook.matcher in ("", "*") else hook.matcher
    return f"{when}, {hook.timeout} s" + (", async" if hook.background else "")


def hook_action(hook: Hook) -> str:
    if hook.command:
        return f"$ {mask_command(hook.command)}"
    return f"{hook.type}: {mask_command(hook.prompt or hook.system_prompt or '')}"


def server(definition: McpServer, root: Path) -> str:
    settings = shown_settings(definition, root)
    arguments = settings.get("args")
    words = [settings.get("command", ""), *(arguments if isinstance(arguments, list) else ())]
    target = " ".join(map(str, words)) if definition.transport == "stdio" else settings.get("url")
    return one_line(str(target), 80) + ("" if definition.enabled else " (switched off)")


def plugin(definition: Plugin) -> str:
    commands = [skill for skill in definition.skills if skill.form == "command"]
    parts = [
        _counted([skill for skill in definition.skills if skill.form != "command"], "skill"),
        _counted(commands, "command"),
        _counted(definition.agents, "agent"),
        _counted(flatten(definition.hook_groups), "hook"),
        _counted(definition.mcp_servers, "server"),
    ]
    return f"{definition.version}: {', '.join(filter(None, parts)) or 'empty'}"


def reason(hit: Activation) -> str:
    """Say why a skill was activated, and what that costs."""
    if hit.is_command:
        why = f"as the command {hit.trigger}"
    else:
        why = f"by the glob {hit.trigger}" if hit.skill.globs else f"by the keyword “{hit.trigger}”"
    asks = f"; asks for {', '.join(each.name for each in hit.missing)}" if hit.missing else ""
    return f"{why}, adding about {count(tokens(hit.text), 'token')}{asks}"


def _counted(items: Sequence[object], noun: str) -> str:
    return count(len(items), noun) if items else ""


def _abbreviate(words: Sequence[str]) -> str:
    """Join as many words as fit, and count the rest."""
    shown = min(len(words), 1)
    while shown < len(words) and len(", ".join(words[: shown + 1])) <= _LIST_WIDTH:
        shown += 1
    return ", ".join(words[:shown]) + (f" +{len(words) - shown}" if shown < len(words) else "")


def shown_settings(server: McpServer, root: Path) -> dict[str, Any]:
    """Return a server's settings as written, with no variable expanded and secrets masked."""
    settings = {key: value for key, value in server.declared.items() if value not in (None, {})}
    return mask_settings(settings, lambda text: portable(text, root)) | {"enabled": server.enabled}


def portable(text: str, root: Path) -> str:
    """Replace the paths that differ between machines with placeholders."""
    for folder, mark in sorted([(str(root), "<DIR>"), (str(Path.home()), "~")], reverse=True):
        if folder != "/":
            text = re.sub(re.escape(folder) + r"(?![\w-])", mark, text)
    return re.sub(r"(/plugin-data/[^/]+)-[0-9a-f]{16}", r"\1-<HASH>", text)
