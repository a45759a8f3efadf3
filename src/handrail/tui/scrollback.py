"""Order the printed output: a result under its call, and a sub-agent's work under its task."""

from collections.abc import Callable, Iterator

from rich.console import Group, RenderableType

from handrail.agent import events as e
from handrail.agent.approvals import Question
from handrail.agent.display.calls import CallTracker
from handrail.text import one_line
from handrail.toolcalls import names
from handrail.tui import calls
from handrail.tui.render import Hanging, cropped, indented, marked, plain

_SHOWN_OTHERWISE = (
    names.FINISH,
    names.INVOKE_SKILL,
)  # as the answer, and as a skill's status message
_COLOURS = ("red", "green", "yellow", "blue", "cyan")  # the terminal's own; others get magenta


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
            self.print(call.started, calls.heading(call.started, "cyan"))
        self._print(self._nest(event, block, follows=follows))
        self._last_call, self._last_agent = parent, event.conversation

    def live_blocks(self) -> Iterator[RenderableType]:
        """Yield the running calls that are not printed yet, and each slow command's latest line."""
        for key, call in self._calls.running.items():
            if key not in self._printed and call.started.tool not in _SHOWN_OTHERWISE:
                yield self._nest(call.started, calls.heading(call.started, "dim"))
            if call.progress:
                yield indented(cropped(plain(one_line(call.progress, 500), "dim")))

    def update_call(self, event: e.CallEvent) -> None:
        if (call := self._calls.update(event)) and call.result:
            self._print_result(call.started, call.result)

    def print_question(self, question: Question) -> None:
        """Print, in full, the call that awaits approval."""
        call = self._calls.running[question.call_key].started
        rows = [calls.heading(call, "yellow", whole=True), calls.diffs(question.diffs, whole=True)]
        if question.reason:
            rows.append(indented(plain(question.reason, "yellow")))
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
            heading = calls.heading(call, calls.colour(result), whole=True)
            self.print(call, Group(heading, calls.output(result, whole=True)))

    def _print_result(self, call: e.ToolStarted, result: e.ToolFinished) -> None:
        ok = result.outcome == "ok"
        if ok and call.tool in _SHOWN_OTHERWISE:
            return
        if ok and call.tool == names.THINK:
            return self.print(call, marked("∴", call.title, "dim italic"))
        follows = self._last_call == call.call_key
        rows = [] if follows else [calls.heading(call, calls.colour(result))]
        if result.diffs:
            show_output = not (follows and result.diffs == self._asked_diffs)
        else:
            show_output = not (ok and call.agent)  # a sub-agent reports on what it read
        if show_output:
            rows.append(calls.output(result))
            if calls.is_shortened(result):
                self._shortened = call, result
        self.print(call, Group(*rows), follows=follows)

    def _nest(
        self, event: e.Event, block: RenderableType, *, follows: bool = False
    ) -> RenderableType:
        """Put a gap above the main agent's block, or indent a sub-agent's under its name."""
        if not event.agent:
            return block if follows else Group("", block)
        name, depth, colour = event.agent, 1, "magenta"
        if child := self.sub_agents.get(event.conversation):
            depth = 2 if child.parent in self.sub_agents else 1
            colour = child.color if child.color in _COLOURS else colour
            if child.task_id and not child.task_id.startswith("task_"):  # the model named it
                name = f"{child.task_id} ({name})"
        if event.conversation != self._last_agent:
            block = Group(cropped(plain(one_line(name), colour)), block)
        bar = plain("  " + "│ " * depth, colour)
        return Hanging(bar, block, bar)
