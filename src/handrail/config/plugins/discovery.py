"""Finding plugins, and loading their skills, commands, agents, hooks and MCP servers."""

import os
from dataclasses import replace
from glob import glob
from pathlib import Path

from handrail.config.agents.discovery import folder_agents, markdown_files
from handrail.config.context import LoadContext, Report
from handrail.config.documents import read_markdown
from handrail.config.hooks.files import read_hooks
from handrail.config.hooks.table import Dialect
from handrail.config.installed import load_installed
from handrail.config.mcp.agent_plugins import read_portable
from handrail.config.mcp.files import NO_SERVERS, read_servers
from handrail.config.plugins.manifests import MANIFESTS, read_manifest
from handrail.config.reader import real_path
from handrail.config.scalars import as_text
from handrail.config.skills.discovery import folder_skills, skill_file
from handrail.config.skills.files import SKILL_LOSS, command_names, read_skill
from handrail.config.values import McpServer, Origin, Plugin, Skill
from handrail.formats.files import is_dangling
from handrail.formats.nodes import Node
from handrail.places import RECORDER_PLUGIN

_FOLDERS = (".agents/plugins", ".openhands/plugins")
_HOOKS = "hooks/hooks.json"


def find_plugins(context: LoadContext) -> list[Plugin]:
    """Load the user's plugins, then the project's, which replace those of the same name."""
    tops = [root / folder for root in context.roots for folder in _FOLDERS]
    folders = _subfolders(context, tops)
    if not context.runtime.discovers_plugins:
        for folder in folders:
            message = (
                f"{context.runtime.title} discovers no plugins, so it loads nothing of this one. "
                "That concerns only the CLI: the SDK, Agent Canvas and Handrail discover it."
            )
            fix = "Copy its skills, agents and hooks into the project if the CLI needs them."
            context.diagnose("plugin-not-discovered", folder, 1, message, fix)
        return []
    if context.runtime.root_is_plugin and os.path.lexists(context.root / MANIFESTS[0]):
        folders.insert(0, context.root)
    project = context.first_by_name("plugin", _read_manifests(context, folders))
    user = context.first_by_name("plugin", _user_plugins(context)) if context.user else []
    by_name = {plugin.name: plugin for plugin in user}
    for plugin in project:
        if shadowed := by_name.get(plugin.name):
            context.shadow("plugin", plugin.name, plugin.origin, shadowed.origin)
            if shadowed.root != plugin.root and (hooks := shadowed.root / _HOOKS).exists():
                cause = f"{context.label(plugin.root)} has the name of this plugin of yours"
                message, fix = f"{cause}, so these hooks do not run here.", "Rename one of the two."
                context.diagnose("hooks-user-file-shadowed", hooks, 1, message, fix)
        by_name[plugin.name] = plugin
    return [load_contents(context, plugin) for plugin in by_name.values()]


def load_contents(context: LoadContext, plugin: Plugin) -> Plugin:
    """Return `plugin`, as read from its manifest, with its skills, agents, hooks and servers."""
    portable = plugin.format == "agent-plugins"
    own = plugin.root / "dev.openhands" if portable else plugin.root
    for_claude = plugin.origin.path == plugin.root / MANIFESTS[1]
    dialect: Dialect = "claude" if for_claude and context.runtime.claude_dialect else "openhands"

    commands, agents, groups = [], [], []
    if top := _origin_if_present(context, plugin, own / "commands"):
        files = markdown_files(context, top)
        reports = (context.open(each, "the command is dropped") for each in files)
        commands = [command for report in reports if (command := _read_command(report))]
    if top := _origin_if_present(context, plugin, own / "agents"):
        agents = folder_agents(context, top, dialect)
    if os.path.lexists(path := own / _HOOKS):
        groups = read_hooks(context, replace(plugin.origin, path=path), dialect)
    return replace(
        plugin,
        skills=(*_skills(context, plugin), *commands),
        agents=tuple(agents),
        hook_groups=tuple(groups),
        mcp_servers=tuple(_servers(context, plugin)),
    )


def _subfolders(context: LoadContext, tops: list[Path]) -> list[Path]:
    tops = [top for top in tops if _may_enter(context, top, plugins="*")]
    entries = (top / name for top in tops for name in context.reader.listing(top))
    for link in filter(is_dangling, entries):
        context.report_unreadable(link)
    folders = (folder for top in tops for folder in context.reader.folders(top))
    if not context.runtime.recorder_plugin:
        folders = (folder for folder in folders if not folder.match(RECORDER_PLUGIN))
    return [folder for folder in folders if _may_enter(context, folder)]


def _may_enter(context: LoadContext, folder: Path, plugins: str = ".") -> bool:
    """Whether links may be followed to `folder`, in which `plugins` matches each plugin's root."""
    patterns = (f"{plugins}/{own}{_HOOKS}" for own in ("", "dev.openhands/"))
    has_hooks = any(glob(each, root_dir=folder, include_hidden=True) for each in patterns)
    if has_hooks and context.runtime.discovers_plugins:
        return context.may_follow_to_hooks(folder)
    return context.may_follow(folder)


def _read_manifests(context: LoadContext, folders: list[Path]) -> list[Plugin]:
    return [plugin for folder in folders if (plugin := read_manifest(context, real_path(folder)))]


def _user_plugins(context: LoadContext) -> list[Plugin]:
    installed = context.in_home(".openhands/plugins/installed")
    tops = [context.in_home(folder) for folder in _FOLDERS]
    folders = [each for each in _subfolders(context, tops) if each != installed]
    adopted = load_installed(
        context, installed, lambda path: read_manifest(context, real_path(path))
    )
    return _read_manifests(context, folders) + adopted


def _origin_if_present(context: LoadContext, plugin: Plugin, path: Path) -> Origin | None:
    found = os.path.lexists(path) and context.may_read(path, plugin.origin)
    return replace(plugin.origin, path=path) if found else None


def _skills(context: LoadContext, plugin: Plugin) -> list[Skill]:
    top = _origin_if_present(context, plugin, plugin.root / "skills")
    skills = folder_skills(context, top) if top else []
    if not (single := skill_file(context.reader, plugin.root)):
        return skills
    policy = context.runtime.root_skill
    if policy == "never" or (policy == "alone" and os.path.lexists(plugin.root / "skills")):
        reason = "beside a skills folder" if policy == "alone" else "at the top of a plugin"
        message = f"A SKILL.md {reason} is not read, so the plugin lacks this skill."
        fix = f"Move it to skills/{plugin.root.name}/SKILL.md."
        context.diagnose("plugin-root-skill-unread", single, 1, message, fix)
    elif origin := _origin_if_present(context, plugin, single):
        skill = read_skill(context.open(origin, SKILL_LOSS), plugin.root.name, own_mcp=False)
        return [skill, *skills] if skill else skills
    return skills


def _servers(context: LoadContext, plugin: Plugin) -> list[McpServer]:
    portable = plugin.format == "agent-plugins"
    path = plugin.root / ("mcp.json" if portable else ".mcp.json")
    if not (origin := _origin_if_present(context, plugin, path)):
        return []
    report = context.open(origin, NO_SERVERS)
    return read_portable(report, plugin.root) if portable else read_servers(report)


def _read_command(report: Report) -> Skill | None:
    """Read `commands/NAME.md` as a skill."""
    if not (document := read_markdown(report)) or report.rejection:
        return None
    fields, origin = document.fields, report.origin
    name = f"{origin.plugin}:{origin.path.stem}"
    hint = fields.given("argument-hint")
    if not (hint and hint.value):
        hint = fields.given("argumentHint")
    command = Skill(
        name=name,
        body=document.body,
        origin=origin,
        form="command",
        activation="keyword",
        description=as_text(fields.child("description"), report) or None,
        keywords=(f"/{name}",),
        commands=command_names((origin.path.stem,), report),
        listed=True,
        argument_hint=as_text(hint, report) or None,
    )
    return command if report.runtime.slash_commands else _as_keyword_skill(command, hint)


def _as_keyword_skill(command: Skill, hint: Node | None) -> Skill:
    """Put the description and the hint above the body, as OpenHands does. It fills in nothing."""
    stem, plugin = command.origin.path.stem, command.origin.plugin
    words = hint.value if hint else ""
    usage = " ".join(map(str, words)) if isinstance(words, list) else str(words)
    parts = [
        f"## {stem}\n\n{command.description}\n" if command.description else "",
        f"**Arguments**: `$ARGUMENTS` - {usage}\n" if usage else "",
        f"\n{command.body}",
    ]
    return replace(
        command,
        body="\n".join(filter(None, parts)).strip(),
        description=command.description or f"Command {stem} from {plugin}",
        argument_hint=usage or None,
    )
