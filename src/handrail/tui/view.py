"""Show a conversation's events: print what is final, and redraw what is still running."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import RenderableType

from handrail.agent import events as e
from handrail.agent.approvals import Question
from handrail.agent.display.messages import status_message
from handrail.text import count
from handrail.toolcalls import names
from handrail.tui.markdown import Markdown, Stream
from handrail.tui.render import Hanging, indented, marked, plain, truncate
from handrail.tui.screen import PROMPT
from handrail.tui.scrollback import Scrollback

_HISTORY_TURNS = 20
_MESSAGE_LINES = 40
_STATUS_STYLES = {
    "skill": ("◆", "magenta"),
    "condensed": ("◆", "dim"),
    "retry": ("↻", "yellow"),
    "warning": ("!", "yellow"),
    "denied": ("✗", "red"),
}


class View:
    def __init__(self, print: Callable[..., None]) -> None:
        self._print = print
        self.scrollback = Scrollback(print)
        self._stream = Stream()
        self._last_reply = ""
        self._thinking = False
        self._plan_step = ""  # the plan's item in progress
        self._turn = -1  # that of the last prompt
        self._held: list[e.Event] | None = None  # events delayed by an open question

    @property
    def activity(self) -> str:
        return "Thinking" if self._thinking else self._plan_step or "Working"

    def live_blocks(self, rows: int) -> Iterator[RenderableType]:
        if self._stream.open.strip():
            yield from ("", indented(self._stream.preview(rows)))
        yield from self.scrollback.live_blocks()

    def echo(self, message: str) -> None:
        shown = plain(truncate(message.rstrip(), _MESSAGE_LINES), "bold")
        self._print("", Hanging(plain(PROMPT, "bold cyan"), shown))

    def show_history(self, events: Sequence[e.Event]) -> None:
        """Show the last turns of a conversation that is resumed."""
        prompts = [index for index, event in enumerate(events) if _is_from_user(event)]
        if (earlier := len(prompts) - _HISTORY_TURNS) > 0:
            self._print("", plain(f"… {count(earlier, 'earlier turn')}", "dim"))
        first = min(prompts[-_HISTORY_TURNS:], default=len(events))
        for index, event in enumerate(events):
            self._turn = event.turn  # so that every prompt is echoed
            if isinstance(event, e.Started) or (index >= first and not _is_stale(event)):
                self.show(event)

    @contextmanager
    def showing_question(self, question: Question) -> Iterator[None]:
        """Print the call to approve, and delay other agents' output until it is answered."""
        self.scrollback.print_question(question)
        held: list[e.Event] = []
        self._held = held
        try:
            yield
        finally:
            self._held = None
            for event in held:
                self.show(event)

    def show(self, event: e.Event) -> None:
        if self._held is not None:
            return self._held.append(event)
        match event:
            case e.Prompted() if _is_from_user(event):
                if event.turn == self._turn:  # it steers: a turn's first was echoed when typed
                    self.echo(event.text)
                self._turn = event.turn
            case e.Delta(agent=None):
                self._thinking = event.thinking
                if not event.thinking:
                    self._print_markdown(event, self._stream.add(event.text))
            case e.Replied(agent=None):
                self._print_markdown(event, event.text.removeprefix(self._stream.settled))
                self._stream, self._last_reply, self._thinking = Stream(), event.text, False
                if event.cut_short:
                    warning = marked("!", "The reply hit the model's limit.", "yellow")
                    self.scrollback.print(event, warning)
            case e.Started(agent=str()):
                self.scrollback.sub_agents[event.conversation] = event
            case e.ToolFinished():
                self.scrollback.update_call(event)
                if (event.tool, event.outcome, event.agent) == (names.TASK_TRACKER, "ok", None):
                    steps = (line[4:] for line in event.text.split("\n") if line.startswith("[>] "))
                    self._plan_step = next(steps, "")
            case e.CallEvent():
                self.scrollback.update_call(event)
            case e.Retrying(agent=None):
                suffix = " The reply starts over." if self._stream.settled else ""
                self._print_status(event, suffix)
                self._stream = Stream()
            case e.Result(agent=None):
                self._end_turn(event)
            case e.Result() if event.status not in ("finished", "interrupted"):
                self.scrollback.print(event, marked("✗", event.message, "red"))
            case _:
                self._print_status(event)

    def _print_status(self, event: e.Event, suffix: str = "") -> None:
        if message := status_message(event):
            mark, style = _STATUS_STYLES[message.kind]
            self.scrollback.print(event, marked(mark, message.text + suffix, style))

    def _end_turn(self, result: e.Result) -> None:
        self._print_markdown(result, self._stream.open)
        if result.status in ("interrupted", "paused"):
            self.scrollback.print(result, marked("■", result.message, "yellow"))
        elif result.status != "finished":
            self.scrollback.print(result, marked("✗", result.message, "red"))
        elif result.message.strip() != self._last_reply.strip():
            self._print_markdown(result, result.message)
        self._stream, self._thinking = Stream(), False
        self._last_reply = self._plan_step = ""

    def _print_markdown(self, event: e.Event, text: str) -> None:
        if text.strip():
            self.scrollback.print(event, indented(Markdown(text)))


def _is_from_user(event: e.Event) -> bool:
    return isinstance(event, e.Prompted) and event.source == "user" and not event.agent


def _is_stale(event: e.Event) -> bool:
    """Return whether a saved event was of use only at the time."""
    match event:
        case e.Notice() | e.Result(status="paused"):
            return True
    return isinstance(event, e.HookRan) and bool(event.problem)
