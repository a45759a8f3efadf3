"""`check --fix`: collecting every repair of a project into one `edits.Plan`."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from handrail.check.checker import check
from handrail.check.findings import Finding
from handrail.check.repairs import (
    ENCODING_REPAIRS,
    NEUTRAL_REPAIRS,
    SKILL_REPAIRS,
    TEXT_REPAIRS,
    repaired_text,
)
from handrail.check.repairs.fixable import can_repair, claude_folder, skill_destination
from handrail.check.settings import Settings
from handrail.config.reader import Reader
from handrail.edits import Plan
from handrail.encoding import decode
from handrail.errors import HandrailError

_MAX_PASSES = 10


def plan_repairs(root: Path, settings: Settings) -> Plan:
    """Return the plan that `--fix` applies. One mistake can hide another, so it checks again."""
    plan = Plan(root)
    for _ in range(_MAX_PASSES):
        before = plan.changes
        overlay = {change.path: change.after.data for change in before if change.after}
        findings = check(root, settings, Reader(overlay)).findings
        for finding in findings:
            with suppress(HandrailError):  # a file outside the folder, or one that is not text
                _repair(plan, finding)
        if plan.changes == before:
            break
    for finding in findings:
        if finding.code == "skill-nested" and finding.fixable:
            _move_skill(plan, finding)
    return plan


def _repair(plan: Plan, finding: Finding) -> None:
    path = finding.path
    if finding.code not in NEUTRAL_REPAIRS and claude_folder(path):
        return
    if finding.code in TEXT_REPAIRS:
        text = plan.read_text(path) or ""
        if (repaired := repaired_text(text, finding)) != text:
            plan.write_text(path, repaired)
    elif can_repair(finding, plan.root) and finding.code != "skill-nested":
        file = plan.read(path)
        assert file
        if finding.code == "script-not-executable":
            plan.chmod(path, file.mode | 0o100 | (file.mode & 0o044) >> 2)
        elif finding.code == "script-line-ends":
            plan.write(path, file.data.replace(b"\r\n", b"\n"))
        elif finding.code in ENCODING_REPAIRS and (decoded := decode(file.data)):
            plan.write(path, decoded.raw.encode("utf-8", "surrogateescape"))


def _move_skill(plan: Plan, finding: Finding) -> None:
    if destination := skill_destination(finding.path):
        with suppress(HandrailError):
            for code in ("frontmatter-bom", *SKILL_REPAIRS):  # a nested skill was never checked
                _repair(plan, replace(finding, code=code))
        plan.move(finding.path.parent, destination)
