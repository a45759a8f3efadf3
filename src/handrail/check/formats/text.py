"""The report for people."""

import re
import shutil
import textwrap
from collections import Counter
from collections.abc import Iterator

from click import style

from handrail.check.findings import SEVERITIES, Finding, Report
from handrail.check.lines import lines_of
from handrail.credentials.redaction import redact
from handrail.text import count, one_line

_COLOURS = {
    "error": "red",
    "warning": "yellow",
    "note": "cyan",
    "loads": "green",
    "degraded": "yellow",
    "shadowed": "yellow",
    "dropped": "red",
    "inert": "red",
}
_WIDEST = 100
_SHOWN_PER_CODE = 5  # notes; the rest are counted
_FEW_FILES = 12  # up to this many are all listed, even those that load


def render(report: Report) -> str:
    if not report.files and not report.findings:
        return f"Found no OpenHands configuration in {one_line(str(report.root))}."
    width = max(60, min(shutil.get_terminal_size((_WIDEST, 0)).columns, _WIDEST))
    blocks, notes = [], Counter[str]()
    # The gravest come last, next to the prompt, where the eye is.
    for finding in sorted(report.findings, key=lambda one: -SEVERITIES.index(one.severity)):
        notes[finding.code] += finding.severity == "note"
        if finding.severity != "note" or notes[finding.code] <= _SHOWN_PER_CODE:
            blocks.append("\n".join(_finding(finding, report, width)))
    blocks.append("\n".join(_verdicts(report)))
    ending = [style(summary(report), bold=True)]
    for code, number in notes.items():
        if number > _SHOWN_PER_CODE:
            more = count(number - _SHOWN_PER_CODE, f"more {code} note")
            ending.append(f"Not shown: {more}. --format json lists everything.")
    if fixable := sum(finding.fixable for finding in report.findings):
        ending.append(f"`handrail check --fix` repairs {count(fixable, 'finding')}.")
    if report.fails("warning"):
        ending.append("`handrail explain CODE` explains a code.")
    return "\n\n".join(filter(None, [*blocks, "\n".join(ending)]))


def summary(report: Report) -> str:
    totals = Counter(finding.severity for finding in report.findings)
    found = ", ".join(count(totals[kind], kind) for kind in SEVERITIES if totals[kind])
    silenced = f" ({report.silenced:,} ignored or in the baseline)" if report.silenced else ""
    return f"Checked {count(len(report.files), 'file')}: {found or 'no problems'}{silenced}."


def _finding(finding: Finding, report: Report, width: int) -> Iterator[str]:
    place = style(f"{one_line(report.name(finding.path))}:{finding.line}", bold=True)
    severity = style(finding.severity, fg=_COLOURS[finding.severity], bold=True)
    only = report.only_in(finding)
    yield f"{place}  {severity}  " + style(finding.code + (only and f"  ({only} only)"), dim=True)
    if source := _source_line(finding):
        yield style(f"  │ {one_line(source, width - 4)}", dim=True)
    yield _paragraph(finding.message, "  ", width)
    label = "Fix (automatic):" if finding.fixable else "Fix:"
    yield _paragraph(f"{label} {finding.fix}", "  ", width).replace(label, style(label, "green"), 1)


def _source_line(finding: Finding) -> str:
    """Line 1 usually stands for the whole file. A line of MCP settings may hold a secret."""
    if finding.line == 1 or finding.code.startswith("mcp-"):
        return ""
    line = "".join(lines_of(finding.path)[finding.line - 1 : finding.line]).strip()
    return redact(line[:500]) if len(line) > 1 else ""


def _paragraph(text: str, indent: str, width: int) -> str:
    wrapped = textwrap.fill(
        one_line(text, 1000),
        width,
        initial_indent=indent,
        subsequent_indent=indent,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return re.sub(r"`[^`]+`", lambda code: style(code[0], bold=True), wrapped)


def _verdicts(report: Report) -> Iterator[str]:
    rows = {
        one_line(report.name(path)): verdicts
        for path, verdicts in report.files.items()
        if len(report.files) <= _FEW_FILES or set(verdicts.values()) != {"loads"}
    }
    if not rows:
        return
    others = len(report.files) - len(rows)
    rest = f"{count(others, 'other file')}" if others else ""
    width = max(len(name) for name in (*rows, rest, "File"))
    yield style("  ".join(["File".ljust(width), *report.runtimes]), dim=True)
    for name, verdicts in sorted(rows.items()):
        cells = [name.ljust(width)]
        for runtime in report.runtimes:
            verdict = verdicts.get(runtime, "-")
            padding = "" if runtime == report.runtimes[-1] else " " * (len(runtime) - len(verdict))
            cells.append(style(verdict, fg=_COLOURS.get(verdict)) + padding)
        yield "  ".join(cells)
    if rest:
        yield f"{rest.ljust(width)}  {style('load' if others > 1 else 'loads', fg='green')}"
