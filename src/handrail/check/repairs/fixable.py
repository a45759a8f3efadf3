"""Which findings a repair really mends. Only those are called fixable."""

import glob
import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from handrail.check.findings import Finding
from handrail.check.lines import head, lines_of
from handrail.check.repairs import FILE_REPAIRS, SKILL_REPAIRS, TEXT_REPAIRS, repaired_text
from handrail.config.agents.files import read_agent
from handrail.config.context import LoadContext
from handrail.config.hooks.files import read_hooks
from handrail.config.reader import Reader, real
from handrail.config.runtimes import SDK
from handrail.config.skills.files import read_skill
from handrail.config.values import Origin


def can_repair(finding: Finding, root: Path) -> bool:
    if finding.code not in TEXT_REPAIRS and finding.code not in FILE_REPAIRS:
        return False
    if not real(finding.path).is_relative_to(root):
        return False
    if finding.code in TEXT_REPAIRS:
        text = "\n".join(lines_of(finding.path))
        repaired = repaired_text(text, finding)
        return repaired != text and not _remains(finding, repaired)
    if finding.code == "frontmatter-bom":
        return _loads_unmarked(finding)
    if finding.code == "skill-nested":
        return new_home(finding.path) is not None
    # An 8-bit encoding could only be guessed.
    return finding.code != "file-encoding" or json.detect_encoding(head(finding.path)) != "utf-8"


def _remains(finding: Finding, text: str) -> bool:
    """A repair of hooks.json mends all that it can of one kind, which may not include this."""
    if not finding.code.startswith("hooks-"):
        return False
    loading = _trial(finding.path, text)
    read_hooks(loading, Origin(finding.path, "project"))
    return any(one.message == finding.message for one in loading.diagnostics)


def _loads_unmarked(finding: Finding) -> bool:
    """Behind its mark a file loads as plain text. To uncover a fatal mistake would lose it."""
    path, text = finding.path, "\n".join(lines_of(finding.path))
    for code in SKILL_REPAIRS:
        text = repaired_text(text, replace(finding, code=code))
    report = _trial(path, text).open(Origin(path, "project"), "")
    if path.parent.name == "agents" and path.name.lower() != "skill.md":
        return read_agent(report) is not None
    return read_skill(report, path.parent.name) is not None


def _trial(path: Path, text: str) -> LoadContext:
    overlay = {real(path): text.encode(errors="replace")}
    return LoadContext(path.parent, SDK, Reader(overlay), resources=False)


def new_home(skill: Path) -> Path | None:
    """Where a nested skill's folder belongs, if it can move there and stay whole."""
    folder = skill.parent
    top = next((up for up in folder.parents[1:] if up.name in ("skills", "microagents")), None)
    if top is None or os.path.lexists(top / folder.name):
        return None
    between = folder.parents[: len(folder.relative_to(top).parts) - 1]
    if any(os.path.exists(up / "SKILL.md") for up in between):
        return None  # the skill around it may count on it
    if len(list(top.glob(f"*/**/{glob.escape(folder.name)}/SKILL.md"))) > 1:
        return None
    old_place = os.fsencode(folder.relative_to(top))
    if any(old_place in head(path) for path in _may_refer_to(top)):
        return None
    texts = (head(path) for path in folder.rglob("*"))
    return None if any(b"../" in text or old_place in text for text in texts) else top / folder.name


def _may_refer_to(skills: Path) -> Iterator[Path]:
    """The instructions, hooks and agents that stand beside a folder of skills."""
    owner = skills.parents[1] if skills.parent.name in (".agents", ".openhands") else skills.parent
    for folder in (owner, owner / ".agents", owner / ".openhands"):
        for pattern in ("*.md", "hooks.json", "hooks/*", "agents/*", "commands/*"):
            yield from folder.glob(pattern)
