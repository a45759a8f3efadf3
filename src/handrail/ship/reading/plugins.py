"""Where a plugin keeps its parts, and what its manifest says of them."""

import posixpath
from collections.abc import Collection

from handrail.config.plugins.manifests import MANIFESTS
from handrail.errors import HandrailError
from handrail.ship.bundle import Bundle
from handrail.ship.reading.agents import read_agents
from handrail.ship.reading.hooks import read_hooks_file, read_table
from handrail.ship.reading.prompts import read_commands, read_rules
from handrail.ship.reading.servers import read_servers, read_servers_file
from handrail.ship.reading.skills import read_skill, read_skills
from handrail.ship.sources.folder import Folder

PORTABLE = "plugin.json"
DIALECTS = {
    PORTABLE: "",
    MANIFESTS[0]: "",
    MANIFESTS[1]: "claude",
    ".cursor-plugin/plugin.json": "cursor",
}
COMPONENTS = ("skills", "agents", "commands", "hooks/hooks.json", ".mcp.json")
_PLUGIN_PARTS = ("skills/", "commands/", "hooks/", ".mcp.json")
_MANIFEST_FOLDERS = (".plugin/", ".claude-plugin/", ".codex-plugin/", ".cursor-plugin/")


def find_manifest(folder: Folder, dialect: str | None = None) -> str | None:
    """The manifest that OpenHands would go by, or the one for `dialect`."""
    for name, its_dialect in DIALECTS.items():
        wanted = folder.has(name) and dialect in (None, its_dialect)
        if wanted and (name != PORTABLE or "$schema" in folder.json(name)):
            return name
    return None


def skill_page(folder: Folder) -> str | None:
    return next((path.name for path in folder.root.glob("[Ss][Kk][Ii][Ll][Ll].[Mm][Dd]")), None)


def read_root_skill(bundle: Bundle, page: str, name: str) -> None:
    """The whole folder is one skill, but for the parts that make it a plugin too."""
    apart = _MANIFEST_FOLDERS + (_PLUGIN_PARTS if bundle.is_plugin else ())
    resources = [
        each for each in bundle.folder.names() if each != page and not each.startswith(apart)
    ]
    read_skill(bundle, "", [page, *resources], fallback=name)


def read_plugin(
    bundle: Bundle, manifest: str | None, name: str, only: Collection[str] = ()
) -> None:
    """`only` names the skill folders to take, if not all."""
    declared = bundle.manifest = bundle.folder.json(manifest) if manifest else {}
    bundle.is_plugin = True
    own = "dev.openhands/" if manifest == PORTABLE else ""

    def places(key: str, *usual: str) -> list[str]:
        """Claude Code and Cursor read the usual place and whatever the manifest adds."""
        given = declared.get(key) if bundle.dialect else None
        listed = given if isinstance(given, list) else [given]
        paths = [each for each in listed if isinstance(each, str)]
        found = list(dict.fromkeys([*usual, *map(_inside, paths)]))
        return [path for path in found if not any(path.startswith(f"{top}/") for top in found)]

    for top in only or [top for top in places("skills", "skills") if top != "."]:
        if bundle.folder.has(f"{top}/SKILL.md") and top != "skills":
            read_skill(
                bundle, top, list(dict.fromkeys([f"{top}/SKILL.md", *bundle.folder.names(top)]))
            )
        else:
            read_skills(bundle, top)
    if (page := skill_page(bundle.folder)) and not only:
        read_root_skill(bundle, page, name)
    for top in places("commands", f"{own}commands"):
        read_commands(bundle, top)
    for top in places("rules", "rules") if bundle.dialect == "cursor" else ():
        read_rules(bundle, top)
    servers = "mcp.json" if own or bundle.dialect == "cursor" else ".mcp.json"
    for source in places("mcpServers", servers):
        read_servers_file(bundle, source)
    if bundle.dialect and isinstance(declared.get("mcpServers"), dict):
        read_servers(bundle, f"{manifest}", declared["mcpServers"])
    # A plugin for both tools keeps Claude Code's hooks in the usual place.
    usual = (
        () if bundle.dialect == "cursor" and "hooks" in declared else (f"{own}hooks/hooks.json",)
    )
    for source in places("hooks", *usual):
        read_hooks_file(bundle, source)
    if bundle.dialect and isinstance(table := declared.get("hooks"), dict):
        read_table(bundle, f"{manifest}", table.get("hooks", table))
    for top in places("agents", f"{own}agents"):
        read_agents(bundle, top)


def _inside(path: str) -> str:
    normal = posixpath.normpath(path.removeprefix("${CLAUDE_PLUGIN_ROOT}/"))
    if normal.startswith(("/", "..")):
        raise HandrailError(f"the manifest names {path}, which is outside the plugin")
    return normal
