"""Format the audit commands' reports for a terminal, escaping all recorded text."""

from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

from click import style

from handrail.audit.index.search import Hit
from handrail.audit.index.totals import TOKEN_COUNTS, Conversation
from handrail.audit.timeline import Step, to_step
from handrail.record import Json, text_at
from handrail.text import count, one_line, printable

if TYPE_CHECKING:  # these import the loader and the `rules` extra, which `handrail log` can skip
    from handrail.audit.install.status import Status
    from handrail.audit.scan.scanner import Finding

_COLOURS = {
    "user": "cyan",
    "agent": "magenta",
    "denied": "red",
    "failed": "red",
    "flagged": "yellow",
}
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}
_OUTPUT_LINES = 8
_SUBJECTS = (("command", "command"), ("file", "path"), ("mcp", "tool"), ("prompt", "text"))


def event_line(hit: Hit) -> str:
    step = to_step(hit)
    action = one_line(text_at(hit.event, "event", "action")).ljust(17)
    head = f"{_local_time(hit.time)}  {one_line(hit.conversation[:8]):8}"
    return f"{head}  {style(action, _COLOURS.get(step.label))}  {one_line(step.summary, 120)}"


def step_lines(step: Step, *, full: bool = False) -> str:
    """Format a step, with only the start of its output unless `full`."""
    who = f"[{one_line(step.subagent, 30)}] " if step.subagent else ""
    first, *rest = printable(step.summary).rstrip().split("\n")
    detail = printable(step.detail).rstrip("\n").split("\n") if step.detail else []
    if step.is_diff:
        rest += [style(line, _DIFF_COLOURS.get(line[:1])) for line in detail[2:]]
    else:
        shown = detail if full else detail[:_OUTPUT_LINES]
        more = len(detail) - len(shown)
        ending = [f"… {count(more, 'more line')} (--full shows all)"] if more else []
        rest += [style(f"│ {line}", dim=True) for line in shown + ending]
    label = style(f"{step.label:9}", _COLOURS.get(step.label), bold=True)
    head = f"{step.time.astimezone():%H:%M:%S}  {label}  {who}{first}"
    return f"\n{' ' * 21}".join([head, *rest])


def heading(hit: Hit) -> str:
    parts = [hit.conversation, text_at(hit.event, "repository"), _local_time(hit.time)]
    return style(one_line("Conversation " + "  ".join(parts)), bold=True)


def record_start_note(start: datetime) -> str:
    return (
        f"The record begins at {_local_time(start)}: the retention in recorder.json deletes"
        " older events. Their usage still counts, though not by skill."
    )


def conversation_table(conversations: Iterable[Conversation]) -> str:
    rows = [["id", "last active", "repository", "first prompt", "calls", "edits", "denials"]]
    for each in conversations:
        about = [each.id[:8], _local_time(each.ended), each.repository, one_line(each.title, 50)]
        counts = (each.totals.calls, each.totals.edits, each.totals.denials)
        rows.append([*about, *(f"{n:,}" for n in counts)])
    return _table(rows, numbers_from=4)


def usage_tables(report: Json) -> str:
    tables = []
    for key in (key for key in report if key not in ("total", "by_skill")):
        by = key.removeprefix("by_")
        rows = [
            [by, *(name.removesuffix("_tokens").replace("_", " ") for name in TOKEN_COUNTS), "cost"]
        ]
        for row in [*report[key], {by: "total", **report["total"]}]:
            tokens = (f"{row[name]:,}" for name in TOKEN_COUNTS)
            rows.append([row[by] or "(none)", *tokens, cost_text(row)])
        tables.append(_table(rows, numbers_from=1))
    if "by_skill" in report:
        tables.append(_skill_table(report["by_skill"]))
    if unpriced := report["total"]["unpriced_tokens"]:
        tables.append(f"No price was reported for {count(unpriced, 'token')}.")
    return "\n\n".join(tables)


def _skill_table(skills: Sequence[Json]) -> str:
    if not skills:
        return "No skill was listed or activated."
    rows = [
        ["skill", "listed", "activated", "listing tokens", "cost", "text tokens", "cost", "total"]
    ]
    for row in skills:
        counts = [
            f"{row['listings']:,}",
            "never" if row["dead_weight"] else f"{row['activations']:,}",
        ]
        listing = [f"{row['listing_tokens']:,}", cost_text(row, "listing_")]
        text = [f"{row['text_tokens']:,}", cost_text(row, "text_")]
        rows.append([row["skill"], *counts, *listing, *text, cost_text(row)])
    lines = [_table(rows, numbers_from=1), "Estimated, over every request that carried a skill."]
    if dead := sum(row["dead_weight"] for row in skills):
        lines.append(f"Dead weight: {count(dead, 'skill')} listed and never activated.")
    return "\n".join(lines)


def cost_text(row: Json, part: str = "") -> str:
    """Format the cost of a usage row or its `part`, as a lower bound if a price is missing."""
    if not row[f"{part or 'total_'}tokens"]:
        return "-"
    if (cost := row[f"{part}cost_usd"]) is None:
        return "unknown"
    return f"{'≥ ' if row['unpriced_tokens'] else ''}${cost:,.4f}"


def status_text(status: "Status") -> str:
    lines = [f"{status.state}: {status.message}", f"  hooks    {status.hooks_path}"]
    if status.binary_path:
        lines.append(f"  command  {status.binary_path}")
    if status.log_path:
        lines.append(f"  log      {status.log_path}")
    if covered := [each.name for each in status.surfaces if each.covered]:
        lines.append(f"  covers   {', '.join(covered)}")
    lines += [f"  not      {x.name}: {x.reason}" for x in status.surfaces if not x.covered]
    lines += [f"problem: {problem}" for problem in status.problems]
    for error in status.trouble:
        time = _local_time(datetime.fromisoformat(error["time"]))
        lines.append(f"trouble at {time}: {error['message']}")
    if status.trouble:
        lines.append("  `handrail hooks status --clear` forgets past trouble.")
    lines += [f"note: {note}" for note in status.notes]
    return "\n".join(map(one_line, lines))


def finding_text(finding: "Finding") -> str:
    lines = [
        f"{finding.severity}: {finding.title} [{finding.rule_id}]",
        f"  {finding.reason}",
        f"  session {finding.session_id or 'unknown'}",
    ]
    for event in finding.events:
        subjects = (text_at(event, *keys) for keys in _SUBJECTS)
        subject = next(filter(None, subjects), text_at(event, "message"))
        time = text_at(event, "timestamp")[:19].replace("T", " ")
        lines.append(one_line(f"  {time}  {text_at(event, 'event', 'action')}  {subject}", 160))
    return "\n".join(map(one_line, lines))


def inventory_text(report: Json) -> str:
    [harness] = report["harnesses"]
    found = [harness["version"], harness["executable_path"] or harness["config_path"]]
    summary = [
        ["OpenHands", " at ".join(filter(None, found)) or "not detected"],
        *([f"{c['level']} hooks", f"{c['state']}  {c['hooks_path']}"] for c in report["configs"]),
        ["log", report["log_path"]],
        ["last event", str(report["last_event_observed"] or "none")],
    ]
    sections = [_table(summary)]
    for key, title in (("hooks", "hook"), ("skills", "skill"), ("mcp_servers", "MCP server")):
        rows = [_inventory_row(row) for row in report[key]]
        header = [title, "scope", "loaded by", ""]
        sections.append(_table([header, *rows]) if rows else f"No {title}s.")
    return "\n\n".join(sections)


def _inventory_row(row: Json) -> list[str]:
    detail = "Handrail's recorder" if row.get("recorder") else one_line(row["detail"], 60)
    return [row["name"], row["scope"], ", ".join(row["loaded_by"]) or "nothing", detail]


def _local_time(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"


def _table(rows: Sequence[Sequence[str]], numbers_from: int | None = None) -> str:
    columns = []
    for at, column in enumerate(zip(*rows, strict=True)):
        cells = [one_line(cell) for cell in column]
        align = str.ljust if numbers_from is None or at < numbers_from else str.rjust
        width = max(map(len, cells))
        columns.append([align(cell, width) for cell in cells])
    return "\n".join("  ".join(line).rstrip() for line in zip(*columns, strict=True))
