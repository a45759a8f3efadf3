"""Turning findings into one plan of changes."""

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from handrail.check.checker import check
from handrail.check.findings import Finding
from handrail.check.repairs import RECODED, SKILL_REPAIRS, TEXT_REPAIRS, repaired_text
from handrail.check.repairs.fixable import can_repair, new_home
from handrail.check.settings import Settings
from handrail.config.reader import Reader
from handrail.edits import Plan
from handrail.errors import HandrailError

_MAX_PASSES = 10


def plan_repairs(root: Path, settings: Settings) -> Plan:
    """One mistake can hide the next, so the planned files are checked until none is left."""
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
            _move(plan, finding)
    return plan


def _repair(plan: Plan, finding: Finding) -> None:
    path = finding.path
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
        elif finding.code in RECODED:
            with suppress(UnicodeError):
                plan.write(path, file.data.decode(json.detect_encoding(file.data)).encode())


def _move(plan: Plan, finding: Finding) -> None:
    if home := new_home(finding.path):
        with suppress(HandrailError):
            for code in ("frontmatter-bom", *SKILL_REPAIRS):  # nothing has looked inside it yet
                _repair(plan, replace(finding, code=code))
        plan.move(finding.path.parent, home)
