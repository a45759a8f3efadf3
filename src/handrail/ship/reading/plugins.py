"""Read a plugin's components, from their default paths and those that its manifest adds."""

import posixpath
from collections.abc import Collection

from handrail.config.plugins.manifests import MANIFESTS
from handrail.errors import HandrailError
from handrail.ship.bundle import Bundle
from handrail.ship.folder import Folder
from handrail.ship.reading.agents import read_agents
from handrail.ship.reading.hooks import read_hook_table, read_hooks_file
from handrail.ship.reading.prompts import read_commands, read_rules
from handrail.ship.reading.servers import read_servers, read_servers_file
from handrail.ship.reading.skills import read_skill, read_skills

PORTABLE_MANIFEST = "plugin.json"
DIALECTS = {
    PORTABLE_MANIFEST: "",
    MANIFESTS[0]: "",
    MANIFESTS[1]: "claude",
    ".cursor-plugin/plugin.json": "cursor",
}
COMPONENTS = ("skills", "agents", "commands", "hooks/hooks.json", ".mcp.json")
_PLUGIN_PARTS = ("skills/", "commands/", "hooks/", ".mcp.json")
_MANIFEST_FOLDERS = (".plugin/", ".claude-plugin/", ".codex-plugin/", ".cursor-plugin/")


def find_manifest(folder: Folder, dialect: str | None = None) -> str | None:
    """Return the path of the manifest that OpenHands would use, or of the one for `dialect`."""
    for name, its_dialect in DIALECTS.items():
        wanted = folder.has(name) and dialect in (None, its_dialect)
        if wanted and (name != PORTABLE_MANIFEST or "$schema" in folder.json(name)):
            return name
    return None


def root_skill_file(folder: Folder) -> str | None:
    return next((path.name for path in folder.root.glob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]")), None)


def read_root_skill(bundle: Bundle, skill_file: str, name: str) -> None:
    """Read the whole folder as one skill, leaving out manifests and plugin components."""
    excluded = _MANIFEST_FOLDERS + (_PLUGIN_PARTS if bundle.is_plugin else ())
    others = (each for each in bundle.folder.names() if each != skill_file)
    resources = [each for each in others if not each.startswith(excluded)]
    read_skill(bundle, "", [skill_file, *resources], fallback=name)


def read_plugin(
    bundle: Bundle, manifest: str | None, name: str, only: Collection[str] = ()
) -> None:
    """Read the plugin into `bundle`. `only` limits it to some of its skill folders."""
    declared = bundle.manifest = bundle.folder.json(manifest) if manifest else {}
    bundle.is_plugin = True
    prefix = "dev.openhands/" if manifest == PORTABLE_MANIFEST else ""

    def paths_for(key: str, *defaults: str) -> list[str]:
        """Return the default paths and, for Claude Code and Cursor, those in the manifest."""
        given = declared.get(key) if bundle.dialect else None
        listed = given if isinstance(given, list) else [given]
        paths = [each for each in listed if isinstance(each, str)]
        found = list(dict.fromkeys([*defaults, *map(_require_inside, paths)]))
        return [path for path in found if not any(path.startswith(f"{top}/") for top in found)]

    for top in only or [top for top in paths_for("skills", "skills") if top != "."]:
        if bundle.folder.has(f"{top}/SKILL.md") and top != "skills":
            files = dict.fromkeys([f"{top}/SKILL.md", *bundle.folder.names(top)])
            read_skill(bundle, top, list(files))
        else:
            read_skills(bundle, top)
    if (skill_file := root_skill_file(bundle.folder)) and not only:
        read_root_skill(bundle, skill_file, name)
    for top in paths_for("commands", f"{prefix}commands"):
        read_commands(bundle, top)
    if bundle.dialect == "cursor":
        for top in paths_for("rules", "rules"):
            read_rules(bundle, top)
    servers = "mcp.json" if prefix or bundle.dialect == "cursor" else ".mcp.json"
    for source in paths_for("mcpServers", servers):
        read_servers_file(bundle, source)
    if bundle.dialect and isinstance(declared.get("mcpServers"), dict):
        read_servers(bundle, f"{manifest}", declared["mcpServers"])
    # A plugin for both tools keeps Claude Code's hooks in the default place.
    has_cursor_hooks = bundle.dialect == "cursor" and "hooks" in declared
    defaults = () if has_cursor_hooks else (f"{prefix}hooks/hooks.json",)
    for source in paths_for("hooks", *defaults):
        read_hooks_file(bundle, source)
    if bundle.dialect and isinstance(table := declared.get("hooks"), dict):
        read_hook_table(bundle, f"{manifest}", table.get("hooks", table))
    for top in paths_for("agents", f"{prefix}agents"):
        read_agents(bundle, top)


def _require_inside(path: str) -> str:
    normal = posixpath.normpath(path.removeprefix("${CLAUDE_PLUGIN_ROOT}/"))
    if normal.startswith(("/", "..")):
        raise HandrailError(f"the manifest names {path}, which is outside the plugin")
    return normal
