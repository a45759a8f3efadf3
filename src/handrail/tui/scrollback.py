"""Print tool calls: each result under its call, and a sub-agent's work under its task."""

from collections.abc import Callable, Iterator

from rich.console import Group, RenderableType

from handrail.agent import events as e
from handrail.agent.approvals import Question
from handrail.agent.display.calls import CallTracker, diff_caption, result_text
from handrail.agent.history import USER_CALL
from handrail.text import count, one_line
from handrail.toolcalls import names
from handrail.tui.render import Hanging, cropped, indented, marked, plain, truncate

_SHOWN_OTHERWISE = (names.FINISH, names.INVOKE_SKILL)  # as the answer, and as a status message
_AGENT_COLOURS = ("red", "green", "yellow", "blue", "cyan")  # the terminal's own; else magenta
_TITLE_LINES = 4
_OUTPUT_LINES = 6
_DIFF_LINES = 40
_ROWS_PER_LINE = 2
_CALL_COLOURS = {"ok": "green", "running": "yellow", "interrupted": "yellow", "rejected": "yellow"}
_COUNTED_TOOLS = (names.FILE_EDITOR, names.GLOB, names.GREP)  # only the number of lines is shown
_PLAN_MARKS = {"[x] ": ("✓", "dim"), "[>] ": ("▸", "bold"), "[ ] ": ("○", "")}


class Scrollback:
    """Prints each call as late as possible, so that its result follows it in parallel work too."""

    def __init__(self, print: Callable[..., None]) -> None:
        self._print = print
        self.sub_agents: dict[str, e.Started] = {}  # by id; a hook's agent is not among them
        self._calls = CallTracker()
        self._printed: set[str] = set()  # the keys of calls whose heading is already printed
        self._last_call: str | None = None  # the key of the call that the last rows belong to
        self._last_agent = ""  # and the id of their agent
        self._asked_diffs: tuple[e.Diff, ...] = ()  # those of the last question
        self._shortened: tuple[e.ToolStarted, e.ToolFinished] | None = None

    def print(self, event: e.Event, block: RenderableType, *, follows: bool = False) -> None:
        """Print `block` as the output of `event`'s agent. With `follows`, leave no gap above it."""
        parent = event.parent_call_key if event.conversation in self.sub_agents else None
        if parent and parent not in self._printed and (call := self._calls.running.get(parent)):
            self._printed.add(parent)
            self.print(call.started, _heading(call.started, "cyan"))
        self._print(self._nest(event, block, follows=follows))
        self._last_call, self._last_agent = parent, event.conversation

    def interject(self) -> None:
        """Note that something else has been printed, so the next result repeats its call."""
        self._last_call = None

    def live_blocks(self) -> Iterator[RenderableType]:
        """Yield the running calls that are not printed yet, and each slow command's latest line."""
        for key, call in self._calls.running.items():
            if key not in self._printed and call.started.tool not in _SHOWN_OTHERWISE:
                yield self._nest(call.started, _heading(call.started, "dim"), follows=False)
            if call.progress:
                yield indented(cropped(plain(one_line(call.progress, 500), "dim")))

    def update_call(self, event: e.CallEvent) -> None:
        if (call := self._calls.update(event)) and call.result:
            self._print_result(call.started, call.result)

    def print_question(self, question: Question) -> None:
        """Print, in full, the call that awaits approval."""
        call = self._calls.running[question.call_key].started
        rows = [_heading(call, "yellow", whole=True), diffs(question.diffs, whole=True)]
        if question.reason:
            rows.append(indented(marked("!", question.reason, "bold yellow")))
        self.print(call, Group(*rows))
        self._last_call, self._asked_diffs = call.call_key, question.diffs
        self._printed.add(call.call_key)

    def abandon_calls(self) -> None:
        """Print as interrupted the calls that a killed process left without a result."""
        for call in self._calls.abandon():
            result = e.ToolFinished(call.call_id, tool=call.tool, outcome="interrupted", text="")
            self._print_result(call, result)

    def expand(self) -> None:
        """Print the last shortened result in full."""
        if self._shortened:
            call, result = self._shortened
            heading = _heading(call, _colour(result), whole=True)
            self.print(call, Group(heading, _output(result, whole=True)))

    def _print_result(self, call: e.ToolStarted, result: e.ToolFinished) -> None:
        ok = result.outcome == "ok"
        if ok and call.tool in _SHOWN_OTHERWISE:
            return
        if ok and call.tool == names.THINK:
            return self.print(call, marked("∴", call.title, "dim italic"))
        follows = self._last_call == call.call_key
        rows = [] if follows else [_heading(call, _colour(result))]
        if result.diffs:
            show_output = not (follows and result.diffs == self._asked_diffs)
        else:
            show_output = not (ok and call.agent)  # a sub-agent reports on what it read
        if show_output:
            rows.append(_output(result, whole=call.call_id == USER_CALL))
            if _is_shortened(result):
                self._shortened = call, result
        self.print(call, Group(*rows), follows=follows)

    def _nest(self, event: e.Event, block: RenderableType, *, follows: bool) -> RenderableType:
        """Put a gap above the main agent's block, or indent a sub-agent's under its name."""
        if not event.agent:
            return block if follows else Group("", block)
        name, depth, colour = event.agent, 1, "magenta"
        if child := self.sub_agents.get(event.conversation):
            depth = 2 if child.parent in self.sub_agents else 1
            colour = child.color if child.color in _AGENT_COLOURS else colour
            if child.task_id and not child.task_id.startswith("task_"):  # the model named it
                name = f"{child.task_id} ({name})"
        if event.conversation != self._last_agent:
            block = Group(cropped(plain(one_line(name), colour)), block)
        bar = plain("  " + "│ " * depth, colour)
        return Hanging(bar, block, bar)


def _heading(call: e.ToolStarted, colour: str, *, whole: bool = False) -> RenderableType:
    title = call.title if whole else truncate(call.title, _TITLE_LINES)
    body: RenderableType = plain(title)  # the editor's titles begin with a verb
    if call.tool == names.TERMINAL:
        body = Hanging(plain("$ ", "bold"), body)
    elif call.tool != names.FILE_EDITOR:
        body = plain("").append(one_line(call.tool, 60), "bold").append(plain(f" {title}"))
    return Hanging(plain("● ", colour), body)


def _colour(result: e.ToolFinished) -> str:
    return "red" if (result.exit_code or 0) > 0 else _CALL_COLOURS.get(result.outcome, "red")


def _output(result: e.ToolFinished, *, whole: bool = False) -> RenderableType:
    if result.diffs:
        return diffs(result.diffs, whole=whole)
    if result.outcome in ("denied", "rejected"):
        return indented(plain(result_text(result), _colour(result)))
    lines = _lines(result)
    if result.outcome == "ok" and result.tool == names.TASK_TRACKER:
        return indented(Group(*map(_plan_row, lines)))
    style = "dim" if result.outcome in ("ok", "running", "interrupted") else "red"
    if whole:
        return indented(plain("\n".join(lines), style))
    if _only_counted(result):
        return indented(plain(count(len(lines), "line"), "dim"))
    if (hidden := len(lines) - _OUTPUT_LINES) > 1:
        lines[1 : 1 + hidden] = [f"… {count(hidden, 'more line')} (Ctrl-O)"]
    return indented(Group(*(plain(truncate(line, _ROWS_PER_LINE), style) for line in lines)))


def _is_shortened(result: e.ToolFinished) -> bool:
    """Return whether `_output` leaves out part of `result`."""
    if result.diffs:
        return any(truncate(change.text, _DIFF_LINES) != change.text for change in result.diffs)
    lines = _lines(result)
    long = any(truncate(line, _ROWS_PER_LINE) != line for line in lines)
    return long or len(lines) > _OUTPUT_LINES + 1 or _only_counted(result)


def diffs(changes: tuple[e.Diff, ...], *, whole: bool, titled: bool = False) -> RenderableType:
    """Render changes to files. A single one gets its path only if `titled`."""
    rows: list[RenderableType] = []
    for change in changes:
        if title := diff_caption(change) or (change.path if titled or len(changes) > 1 else ""):
            rows.append(plain(title, "bold"))
        text = change.text if whole else truncate(change.text, _DIFF_LINES)
        rows += _hunk_rows(text)
        if text != change.text:
            rows.append(plain("… and more (Ctrl-O)", "dim"))
    return indented(Group(*rows))


def _lines(result: e.ToolFinished) -> list[str]:
    text = result_text(result)
    return text.split("\n") if text else []


def _only_counted(result: e.ToolFinished) -> bool:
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
