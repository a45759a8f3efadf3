"""How a tool call looks: its heading, its output, its diffs, the plan."""

from collections.abc import Iterator

from rich.console import Group, RenderableType

from handrail.agent.display.messages import caption, result_text
from handrail.agent.events import Diff, ToolFinished, ToolStarted
from handrail.text import count, one_line
from handrail.tui.render import Hanging, indented, marked, plain, start_of

_TITLE_LINES = 4
_OUTPUT_LINES = 6
_DIFF_LINES = 40
_ROWS_A_LINE = 2
_COLOURS = {"ok": "green", "running": "yellow", "interrupted": "yellow", "rejected": "yellow"}
_QUIET = ("file_editor", "glob", "grep")  # what they find is for the model
_STEPS = {"[x] ": ("✓", "dim"), "[>] ": ("▸", "bold"), "[ ] ": ("○", "")}


def heading(call: ToolStarted, colour: str, *, whole: bool = False) -> RenderableType:
    tool, title = call.tool, call.title if whole else start_of(call.title, _TITLE_LINES)
    body: RenderableType = plain(title)  # the editor's titles begin with a verb
    if tool == "terminal":
        body = Hanging(plain("$ ", "bold"), body)
    elif tool != "file_editor":
        body = plain("").append(one_line(tool, 60), "bold").append(plain(f" {title}"))
    return Hanging(plain("● ", colour), body)


def colour(result: ToolFinished) -> str:
    return "red" if (result.exit_code or 0) > 0 else _COLOURS.get(result.outcome, "red")


def output(result: ToolFinished, *, whole: bool = False) -> RenderableType:
    if result.diffs:
        return diffs(result.diffs, whole=whole)
    if result.outcome in ("denied", "rejected", "interrupted"):
        return indented(plain(result_text(result), colour(result)))
    lines = _lines(result)
    if result.outcome == "ok" and result.tool == "task_tracker":
        return indented(Group(*map(_step, lines)))
    style = "dim" if result.outcome in ("ok", "running") else "red"
    if whole:
        return indented(plain("\n".join(lines), style))
    if _only_counted(result):
        return indented(plain(count(len(lines), "line"), "dim"))
    if (hidden := len(lines) - _OUTPUT_LINES) > 1:
        lines[1 : 1 + hidden] = [f"… {count(hidden, 'more line')} (Ctrl-O)"]
    return indented(Group(*(plain(start_of(line, _ROWS_A_LINE), style) for line in lines)))


def is_shortened(result: ToolFinished) -> bool:
    """Whether `output` leaves something out."""
    if result.diffs:
        return any(start_of(change.text, _DIFF_LINES) != change.text for change in result.diffs)
    lines = _lines(result)
    long = any(start_of(line, _ROWS_A_LINE) != line for line in lines)
    return long or len(lines) > _OUTPUT_LINES + 1 or _only_counted(result)


def diffs(changes: tuple[Diff, ...], *, whole: bool) -> RenderableType:
    rows: list[RenderableType] = []
    for change in changes:
        if title := caption(change) or (change.path if len(changes) > 1 else ""):
            rows.append(plain(title, "bold"))
        text = change.text if whole else start_of(change.text, _DIFF_LINES)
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
    return result.outcome == "ok" and result.tool in _QUIET and len(_lines(result)) > 1


def _hunk_rows(diff: str) -> Iterator[RenderableType]:
    for line in diff.split("\n")[2:]:
        style = {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "dim")
        yield plain(line, style) if line[:1] == "@" else marked(line[:1], line[1:], style)


def _step(line: str) -> RenderableType:
    if line[:4] not in _STEPS:
        return plain(line, "dim")
    mark, style = _STEPS[line[:4]]
    return marked(mark, line[4:], style)
