"""Detect whether a source is a skill, plugin or project, and find its inputs in that layout."""

import os
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from handrail.config.organisations import is_organisation
from handrail.config.plugins.manifests import MANIFESTS
from handrail.config.reader import find_nested
from handrail.config.runtimes import SDK
from handrail.errors import HandrailError
from handrail.ship.bundle import Bundle, Checks, Hook, Item, skill_name, slug
from handrail.ship.folder import Folder
from handrail.ship.marketplaces import INDEXES, entries
from handrail.ship.reading import skills
from handrail.ship.reading.agents import read_agents
from handrail.ship.reading.hooks import (
    leave_out_hooks,
    read_hook_table,
    read_hooks_file,
    read_permissions,
)
from handrail.ship.reading.servers import read_servers, read_servers_file, read_toml_servers
from handrail.ship.sources import Fetched

_SETUP_PATHS = {
    "": (*SDK.skill_folders, ".agents/agents", ".openhands/agents", ".openhands/hooks.json"),
    "claude": (".claude", "CLAUDE.md", ".mcp.json"),
    "cursor": (".cursor", ".cursorrules"),
}
DIALECT_NAMES = {"claude": "Claude Code", "cursor": "Cursor"}
SERVERS_PLUGIN = ".agents/plugins/project-mcp"
PORTABLE_MANIFEST = "plugin.json"
_DIALECTS = {
    PORTABLE_MANIFEST: "",
    MANIFESTS[0]: "",
    MANIFESTS[1]: "claude",
    ".cursor-plugin/plugin.json": "cursor",
}
_COMPONENTS = ("skills", "agents", "commands", "hooks/hooks.json", ".mcp.json")
METADATA = ("version", "description", "author", "homepage", "repository", "license", "keywords")
_MANIFEST_KEYS = (
    *METADATA,
    "$schema",
    "name",
    "skills",
    "commands",
    "agents",
    "hooks",
    "mcpServers",
)
_CLAUDE_ONLY_PARTS = (
    "bin",
    "monitors",
    "output-styles",
    "themes",
    "workflows",
    ".lsp.json",
    "settings.json",
)
_TESTS, _SETTINGS, _POLICY = ".handrail/tests", ".handrail/check.yaml", ".handrail/policy.yaml"
_PLUGIN_PARTS = ("skills/", "commands/", "hooks/", ".mcp.json")
_MANIFEST_FOLDERS = (".plugin/", ".claude-plugin/", ".codex-plugin/", ".cursor-plugin/")


def read_source(fetched: Fetched, dialect: str | None, *, for_plugin: bool) -> Bundle:
    """Read a fetched source. `dialect` picks one tool if it is set up for several."""
    folder, source = fetched.folder, fetched.source
    bundle = Bundle(folder, dialect or "", for_plugin=for_plugin)
    manifest = None if source.skills else find_manifest(folder, dialect)
    skill_file, name = _root_skill_file(folder), skill_name(source.name)
    has_components = manifest and _has_components(folder)
    if not dialect and is_marketplace(fetched):
        raise HandrailError(f"{source} is a marketplace: name one of its plugins")
    if fetched.file:
        if not fetched.file.endswith(".md"):
            raise HandrailError(f"{source} is neither a folder nor a skill in Markdown")
        bundle.for_plugin = False
        skills.read_loose(bundle, fetched.file, fetched.file)
    elif skill_file and not has_components:
        bundle.for_plugin = False  # on its own, a skill reaches the OpenHands CLI too
        _read_root_skill(bundle, skill_file, name)
    elif manifest and not has_components and not dialect and _has_setup(folder.root, ""):
        bundle.manifest = folder.json(manifest)  # it only names the project's own set-up
        _read_setup(bundle)
    elif manifest or source.skills:
        bundle.dialect = _DIALECTS[manifest] if manifest else "claude"
        _read_plugin(bundle, manifest, name, source.skills)
    elif dialect:
        _read_setup(bundle)
    elif is_organisation(folder.root, source.name):
        bundle.is_organisation = True
        _read_plugin(bundle, None, name, only=())
    elif _looks_like_plugin(folder.root):
        _read_plugin(bundle, None, name, only=())
    else:
        found = (each for each in ("", *DIALECT_NAMES) if _has_setup(folder.root, each))
        bundle.dialect = next(found, "")
        _read_setup(bundle)
    for key in source.unread:
        if key not in bundle.manifest:
            reason = "only what is in the plugin's own folder is installed"
            bundle.items.append(
                Item(
                    f"marketplace.json#{key}",
                    "setting",
                    reason=reason,
                    failed=key == "hooks" and not bundle.contents(Hook),
                )
            )
    if not fetched.file:
        _read_checks(bundle)
    bundle.report_unread_files()
    bundle.require_content(str(source))
    bundle.require_readable_hooks()
    if bundle.is_plugin and _has_setup(folder.root, ""):
        bundle.skip(".agents", "set-up", "it serves those who work on the plugin, not its users")
    for tool, title in DIALECT_NAMES.items():
        if folder.has_folder(f".{tool}") and (bundle.is_plugin or bundle.dialect != tool):
            bundle.skip(f".{tool}", "set-up", f"only one set-up is taken, and this is for {title}")
    return bundle


def read_in_place(folder: Folder, dialect: str) -> Bundle:
    """Read a project's Claude Code or Cursor files, to be converted beside the originals."""
    bundle, manifest = Bundle(folder, dialect, in_place=True), find_manifest(folder, dialect)
    if not manifest and not _has_setup(folder.root, dialect):
        title, paths = DIALECT_NAMES[dialect], " or ".join(_SETUP_PATHS[dialect])
        raise HandrailError(f"{folder.root} has no {title} set-up: there is no {paths}")
    _read_setup(bundle)
    if manifest:
        _read_plugin(bundle, manifest, slug(folder.root.name), only=())
    bundle.require_readable_hooks()
    bundle.report_unread_files()
    return bundle


def is_marketplace(fetched: Fetched) -> bool:
    """Return whether the source only lists plugins. A plugin may list itself too."""
    folder = fetched.folder
    if fetched.source.entry or fetched.file or not any(map(folder.has, INDEXES)):
        return False
    lists_itself = any(entry.get("source") in (".", "./") for entry in entries(folder).values())
    return not (
        _root_skill_file(folder)
        or (find_manifest(folder) and (lists_itself or _has_components(folder)))
    )


def _has_components(folder: Folder) -> bool:
    return any((folder.root / each).exists() for each in _COMPONENTS)


def _looks_like_plugin(root: Path) -> bool:
    """Detect a plugin without a manifest. Many projects have `agents` or `commands` too."""
    patterns = ["skills/*/SKILL.md"]
    if not _has_setup(root, "") and not any((root / f".{tool}").is_dir() for tool in DIALECT_NAMES):
        patterns += ["skills/*.md", "hooks/hooks.json", "agents/*.md", "commands/*.md"]
    return any(any(root.glob(pattern)) for pattern in patterns)


def _has_setup(root: Path, dialect: str) -> bool:
    return any((root / mark).exists() for mark in _SETUP_PATHS[dialect])


def _read_setup(bundle: Bundle) -> None:
    if bundle.dialect and not bundle.in_place:
        _read_at_any_depth(bundle, "AGENTS.md")
    {"": _read_openhands, "claude": _read_claude, "cursor": _read_cursor}[bundle.dialect](bundle)


def _read_openhands(bundle: Bundle) -> None:
    _read_at_any_depth(bundle, "AGENTS.md" if bundle.folder.has("AGENTS.md") else "CLAUDE.md")
    for top in SDK.skill_folders:
        skills.read_skills(bundle, top)
    for source in (f"{SERVERS_PLUGIN}/.mcp.json", ".mcp.json"):
        read_servers_file(bundle, source)
    read_toml_servers(bundle)
    read_hooks_file(bundle, ".openhands/hooks.json")
    for top in (".agents", ".openhands"):
        skills.read_commands(bundle, f"{top}/commands")
        read_agents(bundle, f"{top}/agents")
    for path in sorted(bundle.folder.root.glob(".agents/plugins/*/")):
        if (source := f".agents/plugins/{path.name}") != SERVERS_PLUGIN:
            bundle.skip(source, "plugin", "it is a plugin of its own")
    for top in (".agents", ".openhands"):
        _report_other_files(bundle, top)


def _read_claude(bundle: Bundle) -> None:
    _read_at_any_depth(bundle, "CLAUDE.md")
    if bundle.folder.has(".claude/CLAUDE.md"):
        skills.read_instructions(bundle, ".claude/CLAUDE.md")
    skills.read_skills(bundle, ".claude/skills")
    skills.read_commands(bundle, ".claude/commands")
    skills.read_rules(bundle, ".claude/rules")
    read_servers_file(bundle, ".mcp.json")
    _read_claude_settings(bundle, ".claude/settings.json")
    read_agents(bundle, ".claude/agents")
    personal = "it is personal, and the converted files are shared"
    if bundle.folder.has("CLAUDE.local.md"):
        bundle.skip("CLAUDE.local.md", "file", personal)
    if bundle.folder.has(".claude/settings.local.json"):
        leave_out_hooks(bundle, ".claude/settings.local.json", personal, expected=True)
    _report_other_files(bundle, ".claude")


def _read_claude_settings(bundle: Bundle, source: str) -> None:
    if not bundle.folder.has(source):
        return
    if reason := bundle.folder.leaves_out(source):
        leave_out_hooks(bundle, source, reason)
        return
    with bundle.track_entries(source, "settings"):
        settings = bundle.folder.json(source)
        read_servers(bundle, source, settings.pop("mcpServers", {}))
        read_permissions(bundle, source, settings.pop("permissions", None) or {})
        if settings.get("disableAllHooks") is True and settings.pop("hooks", None):
            bundle.skip(f"{source}#hooks", "hooks", "`disableAllHooks` switches them off")
        read_hook_table(bundle, source, settings.pop("hooks", None) or {})
        for key in settings:
            bundle.skip(f"{source}#{key}", "setting", "OpenHands has no such project setting")


def _read_cursor(bundle: Bundle) -> None:
    if bundle.folder.has(".cursorrules"):
        skills.read_instructions(bundle, ".cursorrules")
    skills.read_skills(bundle, ".cursor/skills")
    skills.read_commands(bundle, ".cursor/commands")
    for folder, subfolders, _ in os.walk(bundle.folder.root):
        scope = f"{os.path.relpath(folder, bundle.folder.root)}/".removeprefix("./")
        if ".cursor" in subfolders:
            skills.read_rules(bundle, f"{scope}.cursor/rules", scope)
        subfolders[:] = sorted(sub for sub in subfolders if sub[0] != "." and sub != "node_modules")
    for source in (".cursor/mcp.json", ".cursor/.mcp.json"):
        read_servers_file(bundle, source)
    read_hooks_file(bundle, ".cursor/hooks.json")
    read_agents(bundle, ".cursor/agents")
    _report_other_files(bundle, ".cursor")
    for source in filter(bundle.folder.has, (".cursorignore", ".cursorindexingignore")):
        bundle.skip(source, "file", "OpenHands has no ignore file")


def _read_checks(bundle: Bundle) -> None:
    """Read the test cases and the settings of `check`, which go along with what they are about."""
    folder = bundle.folder
    for source in (*folder.names(_TESTS), *filter(folder.has, [_SETTINGS])):
        with bundle.track(source, "settings file" if source == _SETTINGS else "test file") as item:
            file = folder.read(source)
            item.name, item.content = posixpath.basename(source), Checks(file)
            if source == _SETTINGS and re.search(rb"(?m)^extends\b", file.data):
                item.note("what it extends does not come along")
    if folder.has(_POLICY):
        bundle.skip(_POLICY, "file", "a package cannot set the guard's policy")


def _read_at_any_depth(bundle: Bundle, name: str) -> None:
    root = bundle.folder.root
    nested = find_nested(root, [name.lower()], in_git=(root / ".git").exists())
    for path in [root / name, *sorted(nested)]:
        source = str(path.relative_to(root))
        if bundle.folder.has(source) and not source.startswith(".") and path.name == name:
            skills.read_instructions(bundle, source, os.path.dirname(source))
    if private := bundle.folder.private:  # name those that git left out, unless with their folder
        for path in find_nested(root, [name.lower()], in_git=False):
            if not private.reason(str(path.parent.relative_to(root))):
                bundle.folder.leaves_out(str(path.relative_to(root)))


def _report_other_files(bundle: Bundle, top: str) -> None:
    """Add an item for everything in the tool's folder that has none yet."""
    if not bundle.folder.has_folder(top):
        return
    sources = {item.source.partition("#")[0] for item in bundle.items}
    sources |= {*bundle.folder.broken_links, *bundle.folder.left_out}
    seen = {"/".join(source.split("/")[:2]) for source in sources}
    commands = " ".join(hook.command for item in bundle.items for hook in item.hooks)
    for name in sorted(os.listdir(bundle.folder.root / top)):
        source = f"{top}/{name}"
        if source in commands:
            changes = ["the hooks run them here, so keep them"] if bundle.in_place else []
            bundle.items.append(Item(source, "scripts", changes=changes))
        elif source not in seen and not bundle.folder.leaves_out(source):
            bundle.skip(source, "file", "it is no rule, skill, command, agent, hook or MCP server")


def find_manifest(folder: Folder, dialect: str | None = None) -> str | None:
    """Return the path of the manifest that OpenHands would use, or of the one for `dialect`."""
    for name, its_dialect in _DIALECTS.items():
        wanted = folder.has(name) and dialect in (None, its_dialect)
        if wanted and (name != PORTABLE_MANIFEST or "$schema" in folder.json(name)):
            return name
    return None


def _root_skill_file(folder: Folder) -> str | None:
    return next((path.name for path in folder.root.glob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]")), None)


def _read_root_skill(bundle: Bundle, skill_file: str, name: str) -> None:
    """Read the whole folder as one skill, leaving out manifests and plugin components."""
    excluded = _MANIFEST_FOLDERS + (_PLUGIN_PARTS if bundle.is_plugin else ())
    others = (each for each in bundle.folder.names() if each != skill_file)
    resources = [each for each in others if not each.startswith(excluded)]
    skills.read_skill(bundle, "", [skill_file, *resources], fallback=name)


def _read_plugin(bundle: Bundle, manifest: str | None, name: str, only: Sequence[str]) -> None:
    """Read the plugin into `bundle`. `only` limits it to some of its skill folders."""
    declared = bundle.manifest = bundle.folder.json(manifest) if manifest else {}
    bundle.is_plugin = True
    prefix = "dev.openhands/" if manifest == PORTABLE_MANIFEST else ""

    def listed(key: str) -> list[object]:
        given = declared.get(key) if bundle.dialect else None
        return given if isinstance(given, list) else [given]

    def tables_for(key: str) -> list[object]:
        return [each.get(key, each) for each in listed(key) if isinstance(each, dict)]

    def paths_for(key: str, *defaults: str) -> list[str]:
        """Return the default paths and, for Claude Code and Cursor, those in the manifest."""
        paths = [_require_inside(each) for each in listed(key) if isinstance(each, str)]
        for path in paths:
            if not (bundle.folder.root / path).exists():
                reason = f"it names {path}, which does not exist"
                bundle.items.append(
                    Item(f"{manifest}#{key}", "setting", reason=reason, failed=True)
                )
        if key not in ("hooks", "mcpServers") and tables_for(key):
            bundle.skip(f"{manifest}#{key}", "setting", "only paths are read here")
        found = list(dict.fromkeys([*defaults, *paths]))
        return [path for path in found if not any(path.startswith(f"{top}/") for top in found)]

    for top in only or [top for top in paths_for("skills", "skills") if top != "."]:
        if bundle.folder.has(f"{top}/SKILL.md") and top != "skills":
            files = dict.fromkeys([f"{top}/SKILL.md", *bundle.folder.names(top)])
            skills.read_skill(bundle, top, list(files))
        else:
            skills.read_skills(bundle, top)
    if bundle.is_organisation:
        skills.read_skills(bundle, "microagents")
    if (skill_file := _root_skill_file(bundle.folder)) and not only:
        _read_root_skill(bundle, skill_file, name)
    for top in paths_for("commands", f"{prefix}commands"):
        skills.read_commands(bundle, top)
    if bundle.dialect == "cursor":
        for top in paths_for("rules", "rules"):
            skills.read_rules(bundle, top)
    servers = "mcp.json" if prefix or bundle.dialect == "cursor" else ".mcp.json"
    for source in paths_for("mcpServers", servers):
        read_servers_file(bundle, source)
    for table in tables_for("mcpServers"):
        read_servers(bundle, f"{manifest}", table)
    # A plugin for both tools keeps Claude Code's hooks in the default place.
    has_cursor_hooks = bundle.dialect == "cursor" and "hooks" in declared
    defaults = () if has_cursor_hooks else (f"{prefix}hooks/hooks.json",)
    for source in paths_for("hooks", *defaults):
        read_hooks_file(bundle, source)
    for table in tables_for("hooks"):
        read_hook_table(bundle, f"{manifest}", table)
    for top in paths_for("agents", f"{prefix}agents"):
        read_agents(bundle, top)
    if bundle.dialect:
        _report_rest_of_plugin(bundle, manifest)
    for source in filter(bundle.folder.has, ("AGENTS.md", "CLAUDE.md", "hooks.json", "setup.sh")):
        if not (bundle.in_place or any(item.source.startswith(source) for item in bundle.items)):
            bundle.skip(source, "file", "OpenHands does not read it in a plugin")


def _report_rest_of_plugin(bundle: Bundle, manifest: str | None) -> None:
    """Add an item for each key of the manifest, and each component, that has not been read."""
    for key in bundle.manifest:
        if key not in _MANIFEST_KEYS and (key, bundle.dialect) != ("rules", "cursor"):
            bundle.skip(f"{manifest}#{key}", "setting", "an OpenHands plugin has no such setting")
    for name in _CLAUDE_ONLY_PARTS:
        if (bundle.folder.root / name).exists():
            bundle.skip(name, "file", "an OpenHands plugin has no such part")


def _require_inside(path: str) -> str:
    normal = posixpath.normpath(path.removeprefix("${CLAUDE_PLUGIN_ROOT}/"))
    if normal.startswith(("/", "..")):
        raise HandrailError(f"the manifest names {path}, which is outside the plugin")
    return normal
