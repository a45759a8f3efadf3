"""Where blocks go: a result under its call, and a sub-agent's work under the call that began it."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from rich.console import Group, RenderableType

from handrail.agent.approvals import Question
from handrail.agent.display.messages import is_about
from handrail.agent.events import Diff, Event, Started, ToolFinished, ToolProgress, ToolStarted
from handrail.text import one_line
from handrail.tui import calls
from handrail.tui.render import Hanging, cropped, indented, marked, plain

_SPEAK_FOR_THEMSELVES = ("finish", "invoke_skill")  # as the answer, and as a skill's line
_COLOURS = ("red", "green", "yellow", "blue", "cyan")  # the terminal's own; others get magenta
Key = tuple[str, str]  # the speaker's id and the call's, since sub-agents may share the second


class Outline:
    """A call is printed as late as can be, so that its result follows it even in parallel work."""

    def __init__(self, print: Callable[..., None]) -> None:
        self._print = print
        self._children: dict[str, Started] = {}
        self._running: dict[Key, ToolStarted] = {}
        self._progress: dict[Key, str] = {}  # the latest line of each slow command
        self._headed: set[Key] = set()  # running calls that are already printed
        self._latest: Key | None = None  # the call that the last printed rows belong to
        self._speaker = ""  # and whose they are
        self._presented: tuple[Diff, ...] = ()
        self._shortened: tuple[ToolStarted, ToolFinished] | None = None

    def put(self, event: Event, block: RenderableType, *, follows: bool = False) -> None:
        child = self._children.get(event.conversation)
        under = (child.parent or "", event.parent_call or "") if child else None
        if under and under not in self._headed and (call := self._running.get(under)):
            self._headed.add(under)
            self.put(call, calls.heading(call, "cyan"))
        self._print(self._placed(event, block, follows=follows))
        self._latest, self._speaker = under, event.conversation

    def under_way(self) -> Iterator[RenderableType]:
        for key, call in self._running.items():
            if key not in self._headed and call.tool not in _SPEAK_FOR_THEMSELVES:
                yield self._placed(call, calls.heading(call, "dim"))
            if line := self._progress.get(key):
                yield indented(cropped(plain(one_line(line, 500), "dim")))

    def adopt(self, child: Started) -> None:
        self._children[child.conversation] = child

    def begin(self, call: ToolStarted) -> None:
        self._running[_key(call)] = call

    def advance(self, progress: ToolProgress) -> None:
        self._progress[_key(progress)] = progress.text

    def present(self, question: Question) -> None:
        call = next(each for each in self._running.values() if is_about(question, each))
        rows = [calls.heading(call, "yellow", whole=True), calls.diffs(question.diffs, whole=True)]
        if question.reason:
            rows.append(indented(plain(question.reason, "yellow")))
        self.put(call, Group(*rows))
        self._latest, self._presented = _key(call), question.diffs
        self._headed.add(_key(call))

    def finish(self, result: ToolFinished) -> None:
        key, ok = _key(result), result.outcome == "ok"
        call = self._running.pop(key, None)
        self._headed.discard(key)
        self._progress.pop(key, None)
        if call is None or (ok and call.tool in _SPEAK_FOR_THEMSELVES):
            return
        if ok and call.tool == "think":
            return self.put(result, marked("∴", call.title, "dim italic"))
        follows = self._latest == key
        rows = [] if follows else [calls.heading(call, calls.colour(result))]
        if result.diffs:
            wanted = not (follows and result.diffs == self._presented)
        else:
            wanted = not (ok and result.agent)  # a sub-agent reports on what it read
        if wanted:
            rows.append(calls.output(result))
            if calls.is_shortened(result):
                self._shortened = call, result
        self.put(result, Group(*rows), follows=follows)

    def abandon(self) -> None:
        """End the calls that will have no result, as their process was killed."""
        for call in reversed(list(self._running.values())):
            result = ToolFinished(call.call_id, call.tool, "interrupted", "")
            self.finish(replace(result, conversation=call.conversation, agent=call.agent))

    def expand(self) -> None:
        """Print the last result that was shortened, whole."""
        if self._shortened:
            call, result = self._shortened
            heading = calls.heading(call, calls.colour(result), whole=True)
            self.put(result, Group(heading, calls.output(result, whole=True)))

    def _placed(
        self, event: Event, block: RenderableType, *, follows: bool = False
    ) -> RenderableType:
        """The agent's own blocks stand apart. A sub-agent's are nested, under its name."""
        if not event.agent:
            return block if follows else Group("", block)
        name, depth, colour = event.agent, 1, "magenta"
        if child := self._children.get(event.conversation):  # a hook's agent is not one
            depth += child.parent in self._children
            colour = child.color if child.color in _COLOURS else colour
            if child.task_id and not child.task_id.startswith("task_"):  # the model named it
                name = f"{child.task_id} ({name})"
        if event.conversation != self._speaker:
            block = Group(cropped(plain(one_line(name), colour)), block)
        bar = plain("  " + "│ " * depth, colour)
        return Hanging(bar, block, bar)


def _key(call: ToolStarted | ToolProgress | ToolFinished) -> Key:
    return call.conversation, call.call_id
