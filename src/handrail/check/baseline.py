"""The baseline file: findings that a project has accepted, so that only new ones fail."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from handrail.check.findings import Finding, Report
from handrail.errors import HandrailError

if TYPE_CHECKING:
    from handrail.edits import Plan

NAME = ".handrail/baseline.json"
VERSION = 1
_KEYS = ("path", "code", "about")


def _identity(finding: Finding, root: Path) -> tuple[str, ...]:
    """Identify a finding by what its message quotes, which survives edits and upgrades."""
    about = " ".join(re.findall(r"`([^`]*)`", finding.message)).replace(str(root), ".")
    return os.path.relpath(finding.path, root), finding.code, about


def subtract(report: Report, path: Path) -> Report:
    """Return the report without the findings that the baseline at `path` lists."""
    accepted = Counter(_read(path))
    new = []
    for finding in report.findings:
        identity = _identity(finding, report.root)
        accepted[identity] -= 1
        if accepted[identity] < 0:
            new.append(finding)
    silenced = report.silenced + len(report.findings) - len(new)
    return replace(report, findings=tuple(new), silenced=silenced)


def plan(report: Report, path: Path) -> "Plan":
    """Return a plan that writes the report's findings to `path` as the baseline."""
    from handrail.edits import Plan

    identities = sorted(_identity(finding, report.root) for finding in report.findings)
    entries = [dict(zip(_KEYS, identity, strict=True)) for identity in identities]
    planned = Plan(report.root if path.is_relative_to(report.root) else path.parent)
    planned.write_text(path, json.dumps({"version": VERSION, "findings": entries}, indent=2) + "\n")
    return planned


def _read(path: Path) -> Iterable[tuple[str, ...]]:
    advice = "write it again with --write-baseline"
    try:
        data = json.loads(path.read_bytes())
        if data["version"] != VERSION:
            raise HandrailError(f"{path} has version {data['version']}, not {VERSION}; {advice}")
        return [tuple(str(entry[key]) for key in _KEYS) for entry in data["findings"]]
    except FileNotFoundError:
        raise HandrailError(f"there is no baseline at {path}; {advice}") from None
    except (ValueError, KeyError, TypeError, RecursionError):
        raise HandrailError(f"{path} is not a baseline; {advice}") from None
