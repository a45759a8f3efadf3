"""The `Finding` and `Report` types of `check`, and a constructor for each severity."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from handrail.config.values import VERDICTS_BY_SEVERITY, Origin, Severity, Verdict

SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


class Place(NamedTuple):
    path: Path
    line: int = 1


class Replacement(NamedTuple):
    """The one right correction, where a rule knows it: `key` holds `old` and should hold `new`."""

    key: str
    old: str
    new: str


@dataclass(frozen=True, slots=True)
class Finding:
    code: str
    severity: Severity
    path: Path
    line: int
    message: str  # the cause, and what will really happen
    fix: str
    verdict: Verdict = "degraded"  # the file's, if this were its only finding
    replacement: Replacement | None = None
    runtimes: tuple[str, ...] = ()
    fixable: bool = False


@dataclass(frozen=True, slots=True)
class Report:
    root: Path
    runtimes: tuple[str, ...]
    findings: tuple[Finding, ...]
    files: Mapping[Path, Mapping[str, Verdict]]  # by runtime
    silenced: int = 0  # by an ignore or the baseline

    def name(self, path: Path) -> str:
        return relative(path, self.root)

    def only_in(self, finding: Finding) -> str:
        """Name the finding's runtimes, or return "" if all that read the file report it."""
        is_of_folder = finding.code == "plugin-not-discovered"  # others list its files instead
        readers = self.runtimes if is_of_folder else self.files.get(finding.path, self.runtimes)
        return ", ".join(finding.runtimes) if set(readers) - set(finding.runtimes) else ""

    def fails(self, threshold: str) -> bool:
        """Return whether any finding is at least that severe. Nothing reaches `never`."""
        if threshold not in SEVERITIES:
            return False
        failing = SEVERITIES[: SEVERITIES.index(threshold) + 1]
        return any(finding.severity in failing for finding in self.findings)


def worse(first: Verdict, second: Verdict) -> Verdict:
    return max(first, second, key=VERDICTS_BY_SEVERITY.index)


def relative(path: Path, root: Path) -> str:
    """Return `os.path.relpath`, faster in the usual case."""
    name, prefix = str(path), f"{root}/"
    return name[len(prefix) :] if name.startswith(prefix) else os.path.relpath(name, root)


def error(
    code: str,
    at: Place | Origin,
    message: str,
    fix: str,
    verdict: Verdict = "degraded",
    replacement: Replacement | None = None,
) -> Finding:
    """Report something that certainly does not work."""
    return Finding(code, "error", at.path, at.line, message, fix, verdict, replacement)


def warning(
    code: str,
    at: Place | Origin,
    message: str,
    fix: str,
    verdict: Verdict = "degraded",
    replacement: Replacement | None = None,
) -> Finding:
    """Report something that probably does not work."""
    return Finding(code, "warning", at.path, at.line, message, fix, verdict, replacement)


def note(code: str, at: Place | Origin, message: str, fix: str) -> Finding:
    """Report something that works, and could be better."""
    return Finding(code, "note", at.path, at.line, message, fix, "loads")
