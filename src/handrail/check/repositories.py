"""Rendering the `check` reports of several repositories as one, with a row for each."""

import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from click import style

from handrail.check import output
from handrail.check.findings import SEVERITIES, Report
from handrail.config.reader import find_repository
from handrail.text import columns, count, one_line


@dataclass(frozen=True, slots=True)
class Repository:
    name: str
    status: Literal["passed", "failed", "not checked"]
    report: Report  # empty if it was not checked
    error: str | None = None

    @property
    def totals(self) -> dict[str, int]:
        found = Counter(finding.severity for finding in self.report.findings)
        return {f"{severity}s": found[severity] for severity in SEVERITIES}


def render(repositories: Sequence[Repository], output_format: str) -> str:
    """Return what ends the output. As text, that is the table, which follows the findings."""
    top = find_repository(Path.cwd()) or Path.cwd()
    if output_format == "json":
        return json.dumps({"version": 1, "repositories": [*map(_as_json, repositories)]}, indent=2)
    if output_format == "sarif":
        return output.sarif_log([_sarif_run(each, top) for each in repositories])
    if output_format == "text":
        return _table(repositories)
    lines = [line for each in repositories for line in output.annotations(each.report, top)]
    return "\n".join([*lines, _table(repositories)])


def _table(repositories: Sequence[Repository]) -> str:
    rows = [["Folder", "Files", "Errors", "Warnings", "Notes", "Status"]]
    for each in repositories:
        numbers = (len(each.report.files), *each.totals.values())
        cells = ("-" if each.error else f"{number:,}" for number in numbers)
        detail = each.error or ("" if any(numbers) else "no configuration")
        rows.append([each.name, *cells, f"{each.status}: {detail}" if detail else each.status])
    head, *lines = columns(rows)
    statuses = Counter(each.status for each in repositories)
    totals = ", ".join(f"{number:,} {status}" for status, number in statuses.most_common())
    ending = f"{count(len(repositories), 'folder')}: {totals}."
    return "\n".join([style(head, dim=True), *lines, style(ending, bold=True)])


def _as_json(each: Repository) -> dict[str, object]:
    row = {"directory": str(each.report.root), "status": each.status, "error": each.error}
    return {**row, **each.totals, **output.json_fields(each.report)}


def _sarif_run(each: Repository, top: Path) -> dict[str, object]:
    notifications = [{"level": "error", "message": {"text": each.error}}] if each.error else []
    ran = {"executionSuccessful": not each.error, "toolExecutionNotifications": notifications}
    run = output.sarif_run(each.report, top)
    if each.error:
        del run["results"]  # an empty list would close the alerts of an earlier run
    return run | {"automationDetails": {"id": f"{one_line(each.name)}/"}, "invocations": [ran]}
