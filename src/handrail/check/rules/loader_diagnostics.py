"""Turning the loader's diagnostics into findings, as mere notes where no fix is needed."""

import json
import os
from dataclasses import replace
from pathlib import Path

from handrail.check.findings import Finding
from handrail.check.lines import lines_of, read_head
from handrail.check.rules.layout import names_servers
from handrail.config.values import Diagnostic, Project


def as_finding(one: Diagnostic, project: Project) -> Finding:
    finding = Finding(one.code, one.severity, one.path, one.line, one.message, one.fix, one.verdict)
    if reason := _why_harmless(one.code, one.path, project):
        return replace(finding, severity="note", fix=f"None is needed: {reason}.")
    if one.code == "skill-field-unsupported" and one.message.endswith("always in the prompt."):
        return replace(finding, severity="note")  # a path rule still applies, only more widely
    return finding


def _why_harmless(code: str, path: Path, project: Project) -> str | None:
    match code:
        case "skill-nested" if _is_variant(path):
            return "it is a variant of the skill around it"
        case "skill-folder-unread" if any(_skill_name(path) == one.name for one in project.skills):
            return "a skill of the same name loads from another folder"
        case "mcp-file-unread" if not names_servers(path):
            return "it names no server"
        case "mcp-file-unread" if own := _server_names(path):
            copies = project.root.glob(".agents/plugins/*/.mcp.json")
            if own <= {name for copy in copies for name in _server_names(copy)}:
                return "a plugin of the project has the same servers"
    return None


def _skill_name(skill: Path) -> str | None:
    declared = (line[5:].strip(" \"'") for line in lines_of(skill) if line.startswith("name:"))
    return next(declared, None)


def _is_variant(nested: Path) -> bool:
    outer = (folder for folder in nested.parents[1:] if os.path.exists(folder / "SKILL.md"))
    return _skill_name(nested) in [folder.name for folder in outer]


def _server_names(path: Path) -> set[str]:
    try:
        return set(json.loads(read_head(path))["mcpServers"])
    except (ValueError, LookupError, TypeError, RecursionError):
        return set()
