"""Rendering a `check` report as text, JSON, SARIF or GitHub annotations."""

import json
import os
import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from click import style

from handrail.check.findings import SEVERITIES, Finding, Report
from handrail.check.lines import lines_of
from handrail.config.reader import find_repository
from handrail.credentials.masking import mask_line, mask_source
from handrail.credentials.redaction import mask_private_keys
from handrail.credentials.secret_files import is_secret_file
from handrail.text import count, one_line, printable

_SEVERITY_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_VERDICT_COLOURS = {"loads": "green", "degraded": "yellow", "shadowed": "yellow"}
_VERDICT_COLOURS |= {"dropped": "red", "inert": "red"}
_MAX_WIDTH = 100
_MAX_QUOTED = 4096  # characters of a line that are searched for secrets
_FEW_FINDINGS = 5  # of one code; more are shown as a group
_MAX_ROWS = 20  # of the table of verdicts
_FEW_FILES = 12  # up to this many are all listed, even those that load
_GITHUB_DATA_ESCAPES = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
_GITHUB_PROPERTY_ESCAPES = _GITHUB_DATA_ESCAPES | str.maketrans({":": "%3A", ",": "%2C"})


def render(report: Report, output_format: str, *, everything: bool = False) -> str:
    """Return the report. Without `everything`, text sums up the findings that share a code."""
    is_text = output_format == "text"
    return _as_text(report, everything) if is_text else _RENDERERS[output_format](report)


def _as_text(report: Report, everything: bool) -> str:
    import shutil

    if not report.files and not report.findings:
        return f"Found no OpenHands configuration in {one_line(str(report.root))}."
    width = max(60, min(shutil.get_terminal_size((_MAX_WIDTH, 0)).columns, _MAX_WIDTH))
    groups = defaultdict(list)
    # The most severe come last, where they are still on the screen.
    for finding in sorted(report.findings, key=lambda one: -SEVERITIES.index(one.severity)):
        groups[finding.severity, finding.code].append(finding)
    blocks: list[str] = []
    for group in groups.values():
        if everything or len(group) <= _FEW_FINDINGS:
            blocks += ("\n".join(_finding_lines(one, report, width)) for one in group)
        else:
            blocks.append("\n".join(_group_lines(group, report, width)))
    blocks.append("\n".join(_verdict_table(report, everything)))
    ending = [style(_summary(report), bold=True)]
    if not everything and any(len(group) > _FEW_FINDINGS for group in groups.values()):
        ending.append("`handrail check --all` shows each finding in full.")
    if fixable := sum(finding.fixable for finding in report.findings):
        ending.append(f"`handrail check --fix` repairs {count(fixable, 'finding')}.")
    problems = (one.fix for one in report.findings if one.severity != "note")
    commands = Counter(re.findall(r"`handrail (?:add|convert) [^`]*`", "\n".join(problems)))
    ending += (f"{name} mends {count(number, 'finding')}." for name, number in commands.items())
    if report.fails("warning"):
        ending.append("`handrail explain CODE` explains a code.")
    return "\n\n".join(filter(None, [*blocks, "\n".join(ending)]))


def _summary(report: Report) -> str:
    totals = Counter(finding.severity for finding in report.findings)
    found = ", ".join(count(totals[kind], kind) for kind in SEVERITIES if totals[kind])
    silenced = f" ({report.silenced:,} ignored or in the baseline)" if report.silenced else ""
    return f"Checked {count(len(report.files), 'file')}: {found or 'no problems'}{silenced}."


def _finding_lines(finding: Finding, report: Report, width: int) -> Iterator[str]:
    place = style(f"{one_line(report.name(finding.path))}:{finding.line}", bold=True)
    severity = style(finding.severity, fg=_SEVERITY_COLOURS[finding.severity], bold=True)
    only = report.only_in(finding)
    code = f"{finding.code}  ({only} only)" if only else finding.code
    yield f"{place}  {severity}  {style(code, dim=True)}"
    if source := _source_line(finding):
        yield style(f"  │ {one_line(source, width - 4)}", dim=True)
    yield _paragraph(finding.message, width)
    label = "Fix (automatic):" if finding.fixable else "Fix:"
    yield _paragraph(f"{label} {finding.fix}", width).replace(label, style(label, "green"), 1)


def _group_lines(group: list[Finding], report: Report, width: int) -> Iterator[str]:
    """Show the first finding in full, then the next few by their place, and count the rest."""
    first, others = group[0], group[1:]
    yield from _finding_lines(first, report, width)
    files = count(len({one.path for one in others}), "file")
    yield style(f"  And {len(others):,} more {first.code}, in {files}:", bold=True)
    shown = others[: 2 if first.severity == "note" else _FEW_FINDINGS]
    for one in shown:
        place = f"{one_line(report.name(one.path))}:{one.line}"
        differs = one.message != first.message
        yield f"    {place}" + (
            f"  {one_line(one.message, max(40, width - len(place) - 6))}" if differs else ""
        )
    if len(others) > len(shown):
        yield "    …"


def _source_line(finding: Finding) -> str:
    """Return the line to quote, unless it stands for the whole file or may hold an MCP secret."""
    if finding.line == 1 or finding.code.startswith("mcp-") or is_secret_file(str(finding.path)):
        return ""
    lines = mask_private_keys("\n".join(lines_of(finding.path))).split("\n")
    if finding.line > len(lines):
        return ""
    previous, line = (each[:_MAX_QUOTED] for each in lines[finding.line - 2 : finding.line])
    line = mask_source(f"{previous}\n{line}").partition("\n")[2]
    if finding.path.suffix != ".json" or line.count('"') % 2:
        line = mask_line(line, previous)
    return line.strip() if len(line.strip()) > 1 else ""


def _paragraph(text: str, width: int) -> str:
    wrapper = textwrap.TextWrapper(width - 2, break_long_words=False, break_on_hyphens=False)
    wrapped = "\n".join(f"  {line}" for line in wrapper.wrap(one_line(text, 1000)))
    return re.sub(r"`[^`]+`", lambda code: style(code[0], bold=True), wrapped)


def _verdict_table(report: Report, everything: bool) -> Iterator[str]:
    rows = [
        (one_line(report.name(path)), verdicts)
        for path, verdicts in report.files.items()
        if len(report.files) <= _FEW_FILES or set(verdicts.values()) != {"loads"}
    ]
    if not rows:
        return
    rows.sort(key=lambda row: row[0])
    others = len(report.files) - len(rows)
    if len(rows) > _MAX_ROWS and not everything:
        alike = Counter(tuple(verdicts.items()) for _, verdicts in rows)
        many = {verdicts: number for verdicts, number in alike.items() if number > _FEW_FINDINGS}
        rows = [row for row in rows if tuple(row[1].items()) not in many]
        rows += [(count(number, "file"), dict(verdicts)) for verdicts, number in many.items()]
    rest = count(others, "other file") if others else ""
    width = max(len(name) for name in (*dict(rows), rest, "File"))
    yield style("  ".join(["File".ljust(width), *report.runtimes]), dim=True)
    for name, verdicts in rows:
        cells = [name.ljust(width)]
        for runtime in report.runtimes:
            verdict = verdicts.get(runtime, "-")
            padding = "" if runtime == report.runtimes[-1] else " " * (len(runtime) - len(verdict))
            cells.append(style(verdict, fg=_VERDICT_COLOURS.get(verdict)) + padding)
        yield "  ".join(cells)
    if rest:
        yield f"{rest.ljust(width)}  {style('load' if others > 1 else 'loads', fg='green')}"


def _as_json(report: Report) -> str:
    return json.dumps({"version": 1, **json_fields(report)}, indent=2)


def json_fields(report: Report) -> dict[str, object]:
    findings = [
        {
            "code": finding.code,
            "severity": finding.severity,
            "path": report.name(finding.path),
            "line": finding.line,
            "message": finding.message,
            "fix": finding.fix,
            "runtimes": finding.runtimes,
            "fixable": finding.fixable,
        }
        for finding in report.findings
    ]
    files = {report.name(path): verdicts for path, verdicts in report.files.items()}
    return {"findings": findings, "files": files}


def _as_github(report: Report) -> str:
    return "\n".join([*annotations(report, _top(report)), _summary(report)])


def annotations(report: Report, top: Path) -> Iterator[str]:
    """Yield workflow commands, which GitHub shows on a pull request. Paths start at `top`."""
    for finding in report.findings:
        level = "notice" if finding.severity == "note" else finding.severity
        file = printable(os.path.relpath(finding.path, top)).translate(_GITHUB_PROPERTY_ESCAPES)
        text = printable(_full_message(finding, report)).translate(_GITHUB_DATA_ESCAPES)
        yield f"::{level} file={file},line={finding.line},title={finding.code}::{text}"


def _as_sarif(report: Report) -> str:
    return sarif_log([sarif_run(report, _top(report))])


def sarif_log(runs: list[dict[str, object]]) -> str:
    """Return a SARIF 2.1.0 log, for code scanning."""
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": runs}, indent=2)


def sarif_run(report: Report, top: Path) -> dict[str, object]:
    from importlib.metadata import version

    from handrail.check.catalogue import catalogue

    codes = sorted({finding.code for finding in report.findings})
    rules = [
        {
            "id": entry.code,
            "shortDescription": {"text": entry.title},
            "fullDescription": {"text": entry.why},
            "help": {"text": entry.why, "markdown": entry.markdown()},
            "defaultConfiguration": {"level": entry.severity},
        }
        for entry in (catalogue()[code] for code in codes)
    ]
    driver = {"name": "handrail", "version": version("handrail"), "rules": rules}
    results = [_sarif_result(finding, codes, report, top) for finding in report.findings]
    return {"tool": {"driver": driver}, "results": results}


def _sarif_result(
    finding: Finding, codes: list[str], report: Report, top: Path
) -> dict[str, object]:
    uri = quote(os.path.relpath(finding.path, top), errors="surrogateescape")
    location = {"artifactLocation": {"uri": uri}, "region": {"startLine": finding.line}}
    return {
        "ruleId": finding.code,
        "ruleIndex": codes.index(finding.code),
        "level": finding.severity,
        "message": {"text": _full_message(finding, report)},
        "locations": [{"physicalLocation": location}],
        "properties": {"runtimes": finding.runtimes},
    }


def _top(report: Report) -> Path:
    """Return the top of the repository, where code hosts expect paths to start."""
    return find_repository(report.root) or report.root


def _full_message(finding: Finding, report: Report) -> str:
    only = report.only_in(finding)
    return f"{finding.message}{f' (Only in {only}.)' if only else ''}\nFix: {finding.fix}"


_RENDERERS = {"json": _as_json, "sarif": _as_sarif, "github": _as_github}
FORMATS = ("text", *_RENDERERS)
