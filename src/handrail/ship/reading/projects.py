"""Read a project's OpenHands, Claude Code or Cursor files from where each tool keeps them."""

import os
from pathlib import Path

from handrail.config.reader import find_nested
from handrail.config.runtimes import SDK
from handrail.ship.bundle import Bundle, Item
from handrail.ship.reading.agents import read_agents
from handrail.ship.reading.hooks import read_hook_table, read_hooks_file, rule_hook
from handrail.ship.reading.prompts import read_commands, read_instructions, read_rules
from handrail.ship.reading.servers import read_servers, read_servers_file, read_toml_servers
from handrail.ship.reading.skills import read_skills

SETUP_PATHS = {
    "": (*SDK.skill_folders, ".agents/agents", ".openhands/agents", ".openhands/hooks.json"),
    "claude": (".claude", "CLAUDE.md", ".mcp.json"),
    "cursor": (".cursor", ".cursorrules"),
}
DIALECT_NAMES = {"claude": "Claude Code", "cursor": "Cursor"}
SERVERS_PLUGIN = ".agents/plugins/project-mcp"
_PERSONAL = "it is personal, and the converted files are shared"


def has_setup(root: Path, dialect: str) -> bool:
    return any((root / mark).exists() for mark in SETUP_PATHS[dialect])


def read_setup(bundle: Bundle) -> None:
    {"": _read_openhands, "claude": _read_claude, "cursor": _read_cursor}[bundle.dialect](bundle)


def _read_openhands(bundle: Bundle) -> None:
    _read_at_any_depth(bundle, "AGENTS.md" if bundle.folder.has("AGENTS.md") else "CLAUDE.md")
    for top in SDK.skill_folders:
        read_skills(bundle, top)
    for source in (f"{SERVERS_PLUGIN}/.mcp.json", ".mcp.json"):
        read_servers_file(bundle, source)
    read_toml_servers(bundle)
    read_hooks_file(bundle, ".openhands/hooks.json")
    for top in (".agents", ".openhands"):
        read_commands(bundle, f"{top}/commands")
        read_agents(bundle, f"{top}/agents")
    for path in sorted(bundle.folder.root.glob(".agents/plugins/*/")):
        if (source := f".agents/plugins/{path.name}") != SERVERS_PLUGIN:
            bundle.skip(source, "plugin", "it is a plugin of its own")
    for top in (".agents", ".openhands"):
        _report_other_files(bundle, top)


def _read_claude(bundle: Bundle) -> None:
    if not bundle.in_place:
        _read_at_any_depth(bundle, "AGENTS.md")
    _read_at_any_depth(bundle, "CLAUDE.md")
    if bundle.folder.has(".claude/CLAUDE.md"):
        read_instructions(bundle, ".claude/CLAUDE.md")
    read_skills(bundle, ".claude/skills")
    read_commands(bundle, ".claude/commands")
    read_rules(bundle, ".claude/rules")
    read_servers_file(bundle, ".mcp.json")
    if bundle.folder.has(".claude/settings.json"):
        _read_claude_settings(bundle, ".claude/settings.json")
    read_agents(bundle, ".claude/agents")
    for source in filter(bundle.folder.has, ("CLAUDE.local.md", ".claude/settings.local.json")):
        bundle.skip(source, "file", _PERSONAL)
    _report_other_files(bundle, ".claude")


def _read_claude_settings(bundle: Bundle, source: str) -> None:
    with bundle.track_entries(source, "settings"):
        settings = bundle.folder.json(source)
        read_servers(bundle, source, settings.pop("mcpServers", {}))
        permissions = settings.pop("permissions", None)
        if isinstance(permissions, dict):
            for key, rules in permissions.items():
                with bundle.track(f"{source}#permissions.{key}", "permissions") as item:
                    _read_permissions(bundle, item, key, rules)
        if settings.get("disableAllHooks") is True and settings.pop("hooks", None):
            bundle.skip(f"{source}#hooks", "hooks", "`disableAllHooks` switches them off")
        read_hook_table(bundle, source, settings.pop("hooks", None) or {})
        for key in settings:
            bundle.skip(f"{source}#{key}", "setting", "OpenHands has no such project setting")


def _read_permissions(bundle: Bundle, item: Item, key: str, rules: object) -> None:
    if key != "deny" or not rules or not isinstance(rules, list):
        item.skip("OpenHands approves by its own mode; only deny rules carry over")
    elif hook := rule_hook(bundle, "deny", _with_implied_edit_rules(rules)):
        item.content = hook
        item.changes.append("enforced by a hook; a rule about files does not bind shell commands")
    else:
        item.skip("OpenHands has none of these tools")


def _with_implied_edit_rules(given: list[object]) -> list[str]:
    """Add an Edit rule for each Read rule.

    Claude Code edits only what it has read, and OpenHands' editor shows the lines that it edits.
    """
    rules = [str(rule).strip() for rule in given]
    implied = [f"Edit{rule.removeprefix('Read')}" for rule in rules if rule.startswith("Read(")]
    return list(dict.fromkeys(rules + implied))


def _read_cursor(bundle: Bundle) -> None:
    if not bundle.in_place:
        _read_at_any_depth(bundle, "AGENTS.md")
    if bundle.folder.has(".cursorrules"):
        read_instructions(bundle, ".cursorrules")
    read_skills(bundle, ".cursor/skills")
    read_commands(bundle, ".cursor/commands")
    for folder, subfolders, _ in os.walk(bundle.folder.root):
        scope = f"{os.path.relpath(folder, bundle.folder.root)}/".removeprefix("./")
        if ".cursor" in subfolders:
            read_rules(bundle, f"{scope}.cursor/rules", scope)
        subfolders[:] = sorted(sub for sub in subfolders if sub[0] != "." and sub != "node_modules")
    for source in (".cursor/mcp.json", ".cursor/.mcp.json"):
        read_servers_file(bundle, source)
    read_hooks_file(bundle, ".cursor/hooks.json")
    read_agents(bundle, ".cursor/agents")
    _report_other_files(bundle, ".cursor")
    for source in filter(bundle.folder.has, (".cursorignore", ".cursorindexingignore")):
        bundle.skip(source, "file", "OpenHands has no ignore file")


def _read_at_any_depth(bundle: Bundle, name: str) -> None:
    root = bundle.folder.root
    nested = find_nested(root, [name.lower()], in_git=(root / ".git").exists())
    for path in [root / name, *sorted(nested)]:
        source = str(path.relative_to(root))
        if bundle.folder.has(source) and not source.startswith(".") and path.name == name:
            read_instructions(bundle, source, os.path.dirname(source))


def _report_other_files(bundle: Bundle, top: str) -> None:
    """Add an item for everything in the tool's folder that has none yet."""
    if not bundle.folder.has_folder(top):
        return
    sources = {item.source.partition("#")[0] for item in bundle.items} | bundle.folder.broken_links
    seen = {"/".join(source.split("/")[:2]) for source in sources}
    commands = " ".join(hook.command for item in bundle.items for hook in item.hooks)
    for name in sorted(os.listdir(bundle.folder.root / top)):
        source = f"{top}/{name}"
        if source in commands:
            changes = ["the hooks run them here, so keep them"] if bundle.in_place else []
            bundle.items.append(Item(source, "scripts", changes=changes))
        elif source not in seen:
            bundle.skip(source, "file", "it is no rule, skill, command, agent, hook or MCP server")
