"""Render a tool call's heading and its output, diffs or plan."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from handrail.agent.display.calls import diff_caption, result_text
from handrail.agent.events import Diff, ToolFinished, ToolStarted
from handrail.text import count, one_line
from handrail.toolcalls import names
from handrail.tui.render import Hanging, indented, marked, plain, truncate

_TITLE_LINES = 4
_OUTPUT_LINES = 6
_DIFF_LINES = 40
_ROWS_PER_LINE = 2
_COLOURS = {"ok": "green", "running": "yellow", "interrupted": "yellow", "rejected": "yellow"}
_COUNTED_TOOLS = (names.FILE_EDITOR, names.GLOB, names.GREP)  # only the number of lines is shown
_PLAN_MARKS = {"[x] ": ("✓", "dim"), "[>] ": ("▸", "bold"), "[ ] ": ("○", "")}


def heading(call: ToolStarted, colour: str, *, whole: bool = False) -> RenderableType:
    title = call.title if whole else truncate(call.title, _TITLE_LINES)
    body: RenderableType = plain(title)  # the editor's titles begin with a verb
    if call.tool == names.TERMINAL:
        body = Hanging(plain("$ ", "bold"), body)
    elif call.tool != names.FILE_EDITOR:
        body = plain("").append(one_line(call.tool, 60), "bold").append(plain(f" {title}"))
    return Hanging(plain("● ", colour), body)


def colour(result: ToolFinished) -> str:
    return "red" if (result.exit_code or 0) > 0 else _COLOURS.get(result.outcome, "red")


def output(result: ToolFinished, *, whole: bool = False) -> RenderableType:
    if result.diffs:
        return diffs(result.diffs, whole=whole)
    if result.outcome in ("denied", "rejected", "interrupted"):
        return indented(plain(result_text(result), colour(result)))
    lines = _lines(result)
    if result.outcome == "ok" and result.tool == names.TASK_TRACKER:
        return indented(Group(*map(_plan_row, lines)))
    style = "dim" if result.outcome in ("ok", "running") else "red"
    if whole:
        return indented(plain("\n".join(lines), style))
    if _only_counted(result):
        return indented(plain(count(len(lines), "line"), "dim"))
    if (hidden := len(lines) - _OUTPUT_LINES) > 1:
        lines[1 : 1 + hidden] = [f"… {count(hidden, 'more line')} (Ctrl-O)"]
    return indented(Group(*(plain(truncate(line, _ROWS_PER_LINE), style) for line in lines)))


def is_shortened(result: ToolFinished) -> bool:
    """Return whether `output` leaves out part of `result`."""
    if result.diffs:
        return any(truncate(change.text, _DIFF_LINES) != change.text for change in result.diffs)
    lines = _lines(result)
    long = any(truncate(line, _ROWS_PER_LINE) != line for line in lines)
    return long or len(lines) > _OUTPUT_LINES + 1 or _only_counted(result)


def diffs(changes: tuple[Diff, ...], *, whole: bool) -> RenderableType:
    rows: list[RenderableType] = []
    for change in changes:
        if title := diff_caption(change) or (change.path if len(changes) > 1 else ""):
            rows.append(plain(title, "bold"))
        text = change.text if whole else truncate(change.text, _DIFF_LINES)
        rows += _hunk_rows(text)
        if text != change.text:
            rows.append(plain("… and more (Ctrl-O)", "dim"))
    return indented(Group(*rows))


def step_in_progress(plan: ToolFinished) -> str:
    return next((line[4:] for line in plan.text.split("\n") if line.startswith("[>] ")), "")


def _lines(result: ToolFinished) -> list[str]:
    text = result_text(result)
    return text.split("\n") if text else []


def _only_counted(result: ToolFinished) -> bool:
    return result.outcome == "ok" and result.tool in _COUNTED_TOOLS and len(_lines(result)) > 1


def _hunk_rows(diff: str) -> Iterator[RenderableType]:
    for line in diff.split("\n")[2:]:
        style = {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "dim")
        yield plain(line, style) if line[:1] == "@" else marked(line[:1], line[1:], style)


def _plan_row(line: str) -> RenderableType:
    if line[:4] not in _PLAN_MARKS:
        return plain(line, "dim")
    mark, style = _PLAN_MARKS[line[:4]]
    return marked(mark, line[4:], style)
