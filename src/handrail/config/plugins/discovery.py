"""Finding plugins and reading what they hold."""

import os
from dataclasses import replace
from pathlib import Path

from handrail.config.agents.discovery import folder_agents, markdown_files
from handrail.config.context import LoadContext
from handrail.config.hooks.files import read_hooks
from handrail.config.hooks.table import Dialect
from handrail.config.installed import load_installed
from handrail.config.mcp.files import NO_SERVERS, read_servers
from handrail.config.mcp.portable import read_portable
from handrail.config.plugins.commands import read_command
from handrail.config.plugins.manifests import MANIFESTS, read_manifest
from handrail.config.reader import is_dangling, real
from handrail.config.skills.discovery import folder_skills
from handrail.config.skills.files import SKILL_LOSS, read_skill
from handrail.config.skills.search import skill_file
from handrail.config.values import McpServer, Origin, Plugin, Skill

_FOLDERS = (".agents/plugins", ".openhands/plugins")


def find_plugins(loading: LoadContext) -> list[Plugin]:
    """The user's, then the project's. One of the project's takes the place of its namesake."""
    tops = [root / folder for root in loading.roots for folder in _FOLDERS]
    folders = _subfolders(loading, tops)
    if not loading.runtime.discovers_plugins:
        for folder in folders:
            message = "Plugins are not discovered, so nothing in this one is loaded."
            fix = "Copy its skills, agents and hooks into the project if they are needed there."
            loading.diagnose("plugin-not-discovered", folder, 1, message, fix)
        return []
    if loading.runtime.root_is_plugin and os.path.lexists(loading.root / MANIFESTS[0]):
        folders.insert(0, loading.root)
    project = loading.first_of_each("plugin", _read_all(loading, folders))
    user = loading.first_of_each("plugin", _user_plugins(loading)) if loading.user else []
    by_name = {plugin.name: plugin for plugin in user}
    for plugin in project:
        if namesake := by_name.get(plugin.name):
            loading.shadow("plugin", plugin.name, plugin.origin, namesake.origin)
        by_name[plugin.name] = plugin
    return [fill_plugin(loading, plugin) for plugin in by_name.values()]


def fill_plugin(loading: LoadContext, plugin: Plugin) -> Plugin:
    """Add its contents to what the manifest says."""
    portable = plugin.format == "agent-plugins"
    own = plugin.root / "dev.openhands" if portable else plugin.root
    for_claude = plugin.origin.path == plugin.root / MANIFESTS[1]
    dialect: Dialect = "claude" if for_claude and loading.runtime.claude_dialect else "openhands"

    commands, agents, groups = [], [], []
    if top := _part(loading, plugin, own / "commands"):
        reports = (
            loading.open(each, "the command is dropped") for each in markdown_files(loading, top)
        )
        commands = [command for report in reports if (command := read_command(report))]
    if top := _part(loading, plugin, own / "agents"):
        agents = folder_agents(loading, top, dialect)
    if os.path.lexists(path := own / "hooks/hooks.json"):
        groups = read_hooks(loading, replace(plugin.origin, path=path), dialect)
    return replace(
        plugin,
        skills=(*_skills(loading, plugin), *commands),
        agents=tuple(agents),
        hook_groups=tuple(groups),
        mcp_servers=tuple(_servers(loading, plugin)),
    )


def _subfolders(loading: LoadContext, tops: list[Path]) -> list[Path]:
    entries = (top / name for top in tops for name in loading.reader.listing(top))
    for link in filter(is_dangling, entries):
        loading.give_up(link)
    return [folder for top in tops for folder in loading.reader.folders(top)]


def _read_all(loading: LoadContext, folders: list[Path]) -> list[Plugin]:
    return [plugin for folder in folders if (plugin := read_manifest(loading, real(folder)))]


def _user_plugins(loading: LoadContext) -> list[Plugin]:
    installed = loading.in_home(".openhands/plugins/installed")
    tops = [loading.in_home(folder) for folder in _FOLDERS]
    folders = [each for each in _subfolders(loading, tops) if each != installed]
    adopted = load_installed(loading, installed, lambda path: read_manifest(loading, real(path)))
    return _read_all(loading, folders) + adopted


def _part(loading: LoadContext, plugin: Plugin, path: Path) -> Origin | None:
    found = os.path.lexists(path) and loading.confined(path, plugin.origin)
    return replace(plugin.origin, path=path) if found else None


def _skills(loading: LoadContext, plugin: Plugin) -> list[Skill]:
    top = _part(loading, plugin, plugin.root / "skills")
    skills = folder_skills(loading, top) if top else []
    if not (single := skill_file(loading.reader, plugin.root)):
        return skills
    policy = loading.runtime.root_skill
    if policy == "never" or (policy == "alone" and os.path.lexists(plugin.root / "skills")):
        reason = "beside a skills folder" if policy == "alone" else "at the top of a plugin"
        message = f"A SKILL.md {reason} is not read, so the plugin lacks this skill."
        fix = f"Move it to skills/{plugin.root.name}/SKILL.md."
        loading.diagnose("plugin-root-skill-unread", single, 1, message, fix)
    elif origin := _part(loading, plugin, single):
        skill = read_skill(loading.open(origin, SKILL_LOSS), plugin.root.name, own_mcp=False)
        return [skill, *skills] if skill else skills
    return skills


def _servers(loading: LoadContext, plugin: Plugin) -> list[McpServer]:
    portable = plugin.format == "agent-plugins"
    path = plugin.root / ("mcp.json" if portable else ".mcp.json")
    if not (origin := _part(loading, plugin, path)):
        return []
    report = loading.open(origin, NO_SERVERS)
    return read_portable(report, plugin.root) if portable else read_servers(report)
