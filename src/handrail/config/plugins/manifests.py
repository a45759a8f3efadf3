"""Reading and validating a plugin's manifest, in the Claude Code or the Agent Plugins format."""

import os
import re
from pathlib import Path
from typing import Any

from handrail.config.context import LoadContext, Report
from handrail.config.documents import read_json
from handrail.config.field_rules import STRINGS, TEXT, TEXT_MAP, Rule, broken_rule, map_of, one_of
from handrail.config.values import Origin, Plugin
from handrail.formats.nodes import Node

MANIFESTS = (".plugin/plugin.json", ".claude-plugin/plugin.json")
PORTABLE_SCHEMA = "https://agent-plugins.org/schemas/1.0.0/plugin.schema.json"
_PORTABLE_NAME = re.compile(r"(?!.*(--|\.\.))[a-z0-9]([a-z0-9.-]{0,62}[a-z0-9])?")
_LOSS = "the whole plugin is dropped"
_DEFAULT_LOCATIONS = {
    "commands": "commands",
    "agents": "agents",
    "skills": "skills",
    "hooks": "hooks/hooks.json",
    "mcpServers": ".mcp.json",
}


def _is_author(value: Any) -> bool:
    if not isinstance(value, dict):
        return isinstance(value, str | None)
    valid_contacts = all(isinstance(value.get(key), str | None) for key in ("email", "url"))
    return valid_contacts and isinstance(value.get("name", ""), str)


_RULES: dict[str, Rule] = {
    **dict.fromkeys(("name", "version", "description"), TEXT),
    "author": Rule("a string, or an object with `name` and `email`", _is_author),
    "entry_command": Rule("a string", lambda value: isinstance(value, str | None)),
}
_PORTABLE_RULES: dict[str, Rule] = {
    **dict.fromkeys(("version", "description", "homepage", "repository", "license"), TEXT),
    "$schema": one_of(PORTABLE_SCHEMA),
    "name": Rule(
        "up to 64 lower-case letters, digits, single dots and single hyphens",
        lambda value: isinstance(value, str) and _PORTABLE_NAME.fullmatch(value) is not None,
    ),
    "author": Rule(
        "an object of `name`, `email` and `url`",
        lambda value: TEXT_MAP.test(value) and value.keys() <= {"name", "email", "url"},
    ),
    "keywords": STRINGS,
    "extensions": Rule(
        "a mapping of objects",
        lambda value: not isinstance(value, dict) or map_of("", dict).test(value),
    ),
}


def root_has_manifest(context: LoadContext) -> bool:
    """Whether the project is a plugin's own repository, so that its .mcp.json is the plugin's."""
    manifests = MANIFESTS[:1] if context.runtime.root_is_plugin else MANIFESTS
    return any(os.path.lexists(context.root / name) for name in manifests)


def read_manifest(context: LoadContext, root: Path) -> Plugin | None:
    """Return the plugin without its contents, or None if the manifest is rejected."""
    portable = root / "plugin.json"
    if os.path.isfile(portable) and context.runtime.agent_plugins_format:
        report = context.open(Origin(portable, "plugin", plugin_root=root), _LOSS)
        node = read_json(report, allow_bom=True)
        if not node or not isinstance(node.value, dict) or node.child("$schema"):
            return _parse_manifest(node, _PORTABLE_RULES, root, report)
    exists = os.path.lexists if context.runtime.confines_plugins else os.path.exists
    if path := next((root / name for name in MANIFESTS if exists(root / name)), None):
        report = context.open(Origin(path, "plugin", plugin_root=root), _LOSS)
        return _parse_manifest(read_json(report), _RULES, root, report)
    if os.path.isfile(portable):
        cause = "A plugin.json at the top is not read here"
        message = f"{cause}, so the folder gives the plugin's name."
        fix = f"Add {MANIFESTS[0]}."
        context.diagnose("plugin-manifest-unread", portable, 1, message, fix)
    return Plugin(root.name, "1.0.0", root, Origin(root, "plugin", 1, root.name, root))


def _parse_manifest(
    node: Node | None, rules: dict[str, Rule], root: Path, report: Report
) -> Plugin | None:
    if not node or not report.context.may_read(report.origin.path, report.origin):
        return None
    if not isinstance(node.value, dict) or not node.child("name"):
        cause, fix = "The manifest has no `name`", f'Write {{"name": "{root.name}"}}.'
        report.reject("plugin-manifest-invalid", node.line, cause, fix)
        return None
    for key, child in node.children.items():
        if found := broken_rule({key: child.value}, rules):
            report.reject("plugin-manifest-invalid", child.line, found.cause, "Correct it.")
        elif (place := _DEFAULT_LOCATIONS.get(key)) and not _is_default(child.value, place):
            message = f"`{key}` in a manifest is ignored, so only {place} is read."
            fix = f"Move what it names to {place}."
            report.note("plugin-field-ignored", child.line, message, fix)
    author = node.child("author")
    nameless = author and isinstance(author.value, dict) and not author.child("name")
    if author and nameless and report.runtime.author_needs_name:
        report.reject("plugin-manifest-invalid", author.line, "`author` has no `name`", "Add one.")
    if report.rejection:
        return None
    name = node.value["name"]
    return Plugin(
        name=name,
        version=node.value.get("version", "1.0.0"),
        root=root,
        origin=Origin(report.origin.path, "plugin", 1, name, root),
        description=node.value.get("description", ""),
        format="agent-plugins" if rules is _PORTABLE_RULES else "claude-code",
    )


def _is_default(value: object, place: str) -> bool:
    """Whether a manifest's field only names the default location, `place`."""
    if isinstance(value, list):
        return all(_is_default(item, place) for item in value)
    if not isinstance(value, str):
        return not value
    path = Path(value)
    return Path(place) in (path, path.parent) or (place == "skills" and path == Path())
