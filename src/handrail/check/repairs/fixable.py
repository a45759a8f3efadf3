"""Deciding whether `--fix` would repair a finding, by trying the repair in memory."""

import glob
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from handrail.check import repairs
from handrail.check.findings import Finding
from handrail.check.lines import read_head
from handrail.config.agents.files import read_agent
from handrail.config.context import LoadContext
from handrail.config.hooks.files import read_hooks
from handrail.config.links import Links
from handrail.config.reader import Reader, real_path
from handrail.config.runtimes import SDK
from handrail.config.skills.files import read_skill
from handrail.config.values import Origin
from handrail.encoding import DecodedFile, EncodingError, decode


def can_repair(finding: Finding, root: Path) -> bool:
    if finding.code not in repairs.TEXT_REPAIRS and finding.code not in repairs.FILE_REPAIRS:
        return False
    if not real_path(finding.path).is_relative_to(root) or Links(root).refusal(finding.path):
        return False
    if finding.code not in repairs.NEUTRAL_REPAIRS and claude_folder(finding.path):
        return False
    if finding.code == "skill-nested":
        return skill_destination(finding.path) is not None
    if finding.code not in repairs.TEXT_REPAIRS and finding.code not in repairs.ENCODING_REPAIRS:
        return True
    file = decode(read_head(finding.path))
    if file is None or (file.bad_line and file.codec != "utf-8"):
        return False  # damaged UTF-16 cannot be saved without loss
    if finding.code in repairs.TEXT_REPAIRS:
        return _text_repair_works(finding, file)
    if finding.code == "frontmatter-bom":
        return _loads_without_bom(finding, file.readable)
    # Bytes that are not Unicode are in an encoding that could only be guessed.
    return finding.code != "file-encoding" or file.codec != "utf-8"


def claude_folder(path: Path) -> Path | None:
    """Return the plugin, marketplace or `.claude` folder through which Claude Code reads a file."""
    for folder in real_path(path).parents:
        if folder.name == ".claude" or os.path.isdir(f"{folder}/.claude-plugin"):
            return folder
        if folder.name in (".agents", ".openhands") or os.path.exists(f"{folder}/.git"):
            break
    return None


def _text_repair_works(finding: Finding, file: DecodedFile) -> bool:
    repaired = repairs.repaired_text(file.text, finding)
    if repaired == file.text:
        return False
    try:
        file.encode_raw(repaired)
    except EncodingError:
        return False
    if not finding.code.startswith("hooks-"):
        return True
    # A repair of hooks.json corrects all that it can of one kind, which may not include this.
    context = _trial_context(finding.path, repaired)
    read_hooks(context, Origin(finding.path, "project"))
    return all(one.message != finding.message for one in context.diagnostics)


def _loads_without_bom(finding: Finding, text: str) -> bool:
    """Return whether the file would still load: its BOM may hide a mistake that drops it."""
    path = finding.path
    for code in repairs.SKILL_REPAIRS:
        text = repairs.repaired_text(text, replace(finding, code=code))
    report = _trial_context(path, text).open(Origin(path, "project"), "")
    if path.parent.name == "agents" and path.name.lower() != "skill.md":
        return read_agent(report) is not None
    return read_skill(report, path.parent.name) is not None


def _trial_context(path: Path, text: str) -> LoadContext:
    overlay = {real_path(path): text.encode(errors="replace")}
    return LoadContext(path.parent, SDK, Reader(overlay), resources=False)


def skill_destination(skill: Path) -> Path | None:
    """Return where a nested skill's folder belongs, or None if the move could break something."""
    folder = skill.parent
    top = next((up for up in folder.parents[1:] if up.name in ("skills", "microagents")), None)
    if top is None or os.path.lexists(top / folder.name):
        return None
    between = folder.parents[: len(folder.relative_to(top).parts) - 1]
    if any(os.path.exists(up / "SKILL.md") for up in between):
        return None  # the skill around it may depend on it
    if len(list(top.glob(f"*/**/{glob.escape(folder.name)}/SKILL.md"))) > 1:
        return None
    old_place = os.fsencode(folder.relative_to(top))
    if any(old_place in read_head(path) for path in _sibling_files(top)):
        return None
    texts = (read_head(path) for path in folder.rglob("*"))
    return None if any(b"../" in text or old_place in text for text in texts) else top / folder.name


def _sibling_files(skills: Path) -> Iterator[Path]:
    """Yield the instructions, hooks and agents beside a skills folder, which may refer to it."""
    owner = skills.parents[1] if skills.parent.name in (".agents", ".openhands") else skills.parent
    for folder in (owner, owner / ".agents", owner / ".openhands"):
        for pattern in ("*.md", "hooks.json", "hooks/*", "agents/*", "commands/*"):
            yield from folder.glob(pattern)
