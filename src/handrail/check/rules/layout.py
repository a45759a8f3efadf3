"""Rules for configuration files in places where OpenHands does not look."""

import os
import re
from collections.abc import Container, Iterator, Mapping
from pathlib import Path

from handrail.check.findings import Finding, Place, note, warning
from handrail.check.lines import lines_of
from handrail.config.hooks.files import HOOKS_FILE

CONVERTED = ".handrail/converted.json"
_COMMANDS = ".agents/skills, each with a trigger such as /name"
# Where people put things, and where OpenHands reads them.
_MISPLACED = {
    **dict.fromkeys((".openhands/hooks/hooks.json", ".openhands/hook.json"), HOOKS_FILE),
    **dict.fromkeys((".openhand/hooks.json", ".agents/hooks.json"), HOOKS_FILE),
    **{f".openhands/hooks.{suffix}": HOOKS_FILE for suffix in ("yaml", "yml", "toml", "jsonc")},
    **dict.fromkeys((".openhands/AGENTS.md", ".openhands/repo.md"), "AGENTS.md"),
    **dict.fromkeys((".agents/skill", ".openhands/skill", ".openhands/rules"), ".agents/skills"),
    **dict.fromkeys((".agents/microagents", ".openhands/microagent"), ".agents/skills"),
    **dict.fromkeys((".agents/agent", ".openhands/subagents"), ".agents/agents"),
    ".openhands/commands": _COMMANDS,
}
_MISPLACED_IN_PLUGIN = {
    "hooks.json": "hooks/hooks.json",
    **{
        f"{folder}/{part}": part
        for folder in (".plugin", ".claude-plugin")
        for part in ("skills", "agents", "commands", "hooks/hooks.json", ".mcp.json")
    },
}
_MISPLACED_MCP_FILES = (
    "mcp.json",
    ".openhands/mcp.json",
    ".openhands/.mcp.json",
    ".openhands/config.toml",
    ".agents/mcp.json",
    ".agents/.mcp.json",
)


def unread_mcp_files(root: Path, seen: Container[Path]) -> Iterator[Finding]:
    """Report MCP files that no runtime reads. The loader reports those that Handrail's does."""
    for name in _MISPLACED_MCP_FILES:
        path = root / name
        if name == "mcp.json" and (root / "plugin.json").exists():
            continue  # its place in the Agent Plugins layout
        if path not in seen and names_servers(path) and root != Path.home():
            message = f"OpenHands does not read a project's `{name}`, so its servers never start."
            fix = "Move them to a plugin's .mcp.json (SDK) or ~/.openhands/mcp.json (CLI)."
            yield warning("mcp-file-unread", Place(path), message, fix, "inert")


def names_servers(path: Path) -> bool:
    return any(re.search(r"command|url|_servers", line) for line in lines_of(path))


def check_other_projects(root: Path) -> Iterator[Finding]:
    """Name the projects below a folder with no configuration, whose clean report would mislead."""
    if any(os.path.exists(root / name) for name in (".openhands", ".agents")):
        return
    for folder in sorted([*root.glob("*/.openhands"), *root.glob("*/*/.openhands")]):
        name = folder.parent.relative_to(root)
        if not any(part.startswith(".") or part == "node_modules" for part in name.parts):
            message = f"`{name}` has a configuration of its own, which was not checked."
            fix = f"Run `handrail check {name}`."
            yield note("project-not-checked", Place(folder), message, fix)


def check_layout(root: Path, seen: Container[Path]) -> Iterator[Finding]:
    settings = ".openhands/settings.json"
    has_hooks = any('"hooks"' in line for line in lines_of(root / settings))
    return _misplaced(root, _MISPLACED | ({settings: HOOKS_FILE} if has_hooks else {}), seen)


def check_organisation_layout(root: Path) -> Iterator[Finding]:
    for name in ("agents", "commands", "hooks.json", "hooks/hooks.json", "setup.sh", "AGENTS.md"):
        if os.path.exists(root / name):
            message = f"Cloud shares only `skills` and `microagents`, so no project gets `{name}`."
            fix = "Make it a skill, or put it in each project."
            report = note if name == "AGENTS.md" else warning  # which serves this repository
            yield report("misplaced-file", Place(root / name), message, fix)


def check_plugin_layout(root: Path, seen: Container[Path]) -> Iterator[Finding]:
    return _misplaced(root, _MISPLACED_IN_PLUGIN, seen)


def _misplaced(root: Path, places: Mapping[str, str], seen: Container[Path]) -> Iterator[Finding]:
    for name, right in places.items():
        if not os.path.exists(f"{root}/{name}"):
            continue
        path = root / name
        if not name.startswith(".openhand") and os.path.exists(root / right):
            continue  # OpenHands has its own, so this may be another agent's
        for file in sorted(path.rglob("*.md")) if path.is_dir() else [path]:
            if file in seen:
                continue
            message = f"OpenHands does not look in `{name}`, so this is never read."
            yield warning("misplaced-file", Place(file), message, f"Move it to {right}.", "inert")
