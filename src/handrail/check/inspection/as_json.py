"""The JSON output of `inspect`. docs/configuration.md describes each key."""

from collections.abc import Iterable
from dataclasses import asdict
from hashlib import sha256
from typing import Any

from handrail.check.inspection.descriptions import portable, shown_settings
from handrail.check.inspection.loading import Inspection
from handrail.config.context import Item, label
from handrail.config.hooks.table import snake_case
from handrail.config.setup_scripts import scripts_in
from handrail.config.skills.activation import Activation
from handrail.config.skills.schema import MAX_DESCRIPTION
from handrail.config.tokens import always_on_tokens, tokens
from handrail.config.values import AgentDefinition, Hook, HookGroup, Origin, Plugin, Skill
from handrail.credentials.masking import mask_command

VERSION = 1
Json = dict[str, Any]


def as_json(inspection: Inspection) -> Json:
    return _Writer(inspection).report()


class _Writer:
    def __init__(self, inspection: Inspection) -> None:
        self.inspection = inspection
        self.project, self.runtime = inspection.combined, inspection.runtime
        published = inspection.published.plugins if inspection.published else ()
        self.published = {plugin.root for plugin in published}

    def report(self) -> Json:
        project, own = self.project, self.inspection.project
        skills = [self.skill(skill) for skill in _by_name(project.skills)]
        servers = _by_name((*project.mcp_servers, *project.disabled_servers))
        diagnostics = [
            asdict(each) | {"path": label(each.path, project.root)} for each in project.diagnostics
        ]
        return {
            "version": VERSION,
            "dir": str(project.root),
            "runtime": self.runtime.name,
            "sdk": self.runtime.sdk,
            "always_on_tokens": always_on_tokens(own.skills, own.agents),
            "rules": [skill for skill in skills if skill["kind"] == "repo"],
            "skills": [skill for skill in skills if skill["kind"] != "repo"],
            "agents": [self.agent(agent) for agent in _by_name(project.agents)],
            "hooks": self.hooks(project.hook_groups),
            "hooks_error": project.hooks_error.message if project.hooks_error else None,
            "scripts": [
                {"name": path.name, "source": label(path, project.root)}
                | {"runs": self.runtime.setup_scripts}
                for path in scripts_in(project)
            ],
            "plugins": [self.plugin(plugin) for plugin in _by_name(project.plugins)],
            "mcp_servers": {each.name: shown_settings(each, project.root) for each in servers},
            "messages": [
                {"text": text, "triggered": _triggered(hits)}
                for text, hits in self.inspection.messages
            ],
            "touched": [
                {"path": path, "triggered": _triggered(hits)}
                for path, hits in self.inspection.touched
            ],
            "shadows": [
                {"kind": each.kind, "name": each.name}
                | {"winner": self.source(each.winner), "loser": self.source(each.loser)}
                for each in project.shadows
            ],
            "errors": [
                "{path}:{line}: {message}".format_map(each)
                for each in diagnostics
                if each["severity"] != "note"
            ],
            "diagnostics": diagnostics,
        }

    def source(self, origin: Origin) -> str:
        return label(origin.path, self.project.root)

    def place(self, origin: Origin) -> Json:
        published = origin.plugin_root in self.published
        return {"source": self.source(origin), "scope": origin.scope, "published": published}

    def skill(self, skill: Skill) -> Json:
        flat_kind = "repo" if skill.activation == "always" else "knowledge"
        description = skill.description
        if self.runtime.sdk and description and len(description) > MAX_DESCRIPTION:
            # Where OpenHands cuts it depends on the length of the file's path.
            description = description[:200] + "<CLIPPED>"
        if description:
            description = portable(description, self.project.root)
        return {
            "name": skill.name,
            "kind": "agentskills" if skill.form == "folder" else flat_kind,
            "trigger_type": None if skill.activation in ("always", "request") else skill.activation,
            "triggers": skill.globs or skill.keywords,
            "commands": skill.commands,
            "description": description,
            "listed": skill.listed,
            "family": skill.family,
            "inputs": [each.name for each in skill.inputs],
            "resources": skill.resources,
            "mcp_servers": _names(skill.mcp_servers),
            **self.place(skill.origin),
            **_size_and_hash(skill.body),
        }

    def agent(self, agent: AgentDefinition) -> Json:
        return {
            "name": agent.name,
            "description": portable(agent.description, self.project.root),
            "model": "inherit" if agent.model is None else agent.model,
            "tools": agent.tools,
            "skills": agent.skills,
            "permission_mode": agent.permission_mode,
            "max_iteration_per_run": agent.max_steps,
            "hooks": self.hooks(agent.hook_groups),
            "mcp_servers": _names(agent.mcp_servers),
            **self.place(agent.origin),
            **_size_and_hash(agent.prompt),
        }

    def hooks(self, groups: Iterable[HookGroup]) -> Json:
        table: Json = {}
        for group in groups:
            entry = {"matcher": group.matcher, "hooks": [self.hook(hook) for hook in group.hooks]}
            table.setdefault(snake_case(group.event), []).append(entry)
        return table

    def hook(self, hook: Hook) -> Json:
        command = portable(mask_command(hook.command), self.project.root)
        renamed = {"async": hook.background, "command": command}
        keys = self.runtime.hook_fields
        return {key: renamed[key] if key in renamed else getattr(hook, key) for key in keys}

    def plugin(self, plugin: Plugin) -> Json:
        commands = [skill for skill in plugin.skills if skill.form == "command"]
        return {
            "name": plugin.name,
            "version": plugin.version,
            "format": plugin.format,
            "source": label(plugin.root, self.project.root),
            "published": plugin.root in self.published,
            "skills": _names(skill for skill in plugin.skills if skill.form != "command"),
            "commands": sorted(command.origin.path.stem for command in commands),
            "agents": _names(plugin.agents),
            "hooks": sorted(self.hooks(plugin.hook_groups)),
            "mcp_servers": _names(plugin.mcp_servers),
        }


def _by_name(items: Iterable[Item]) -> list[Item]:
    return sorted(items, key=lambda item: item.name)


def _names(items: Iterable[Item]) -> list[str]:
    return sorted({item.name for item in items})


def _size_and_hash(text: str) -> Json:
    digest = sha256(text.encode(errors="surrogatepass")).hexdigest()
    return {"tokens": tokens(text), "sha256": digest}


def _triggered(activations: list[Activation]) -> list[Json]:
    ordered = sorted(activations, key=lambda each: each.skill.name)
    return [{"name": each.skill.name, "trigger": each.trigger} for each in ordered]
