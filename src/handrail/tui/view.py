"""Events as the user sees them. What is final is printed; what is under way is redrawn."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from rich.console import RenderableType

from handrail.agent import events as e
from handrail.agent.approvals import Question
from handrail.agent.display.messages import remark
from handrail.text import count
from handrail.tui import calls
from handrail.tui.layout import PROMPT
from handrail.tui.markdown import Markdown, Stream
from handrail.tui.outline import Outline
from handrail.tui.render import Hanging, indented, marked, plain, start_of

_RECOUNTED_TURNS = 20
_MESSAGE_LINES = 40
_LOOKS = {
    "skill": ("◆", "magenta"),
    "condensed": ("◆", "dim"),
    "retry": ("↻", "yellow"),
    "warning": ("!", "yellow"),
    "denied": ("✗", "red"),
}


class View:
    def __init__(self, print: Callable[..., None]) -> None:
        self._print = print
        self._outline = Outline(print)
        self._put = self._outline.put
        self._stream = Stream()
        self._said = ""  # the text of the latest reply
        self._thinking = False
        self._step = ""  # the plan's item in progress
        self._held: list[e.Event] | None = None  # while a question is open

    @property
    def activity(self) -> str:
        return "Thinking" if self._thinking else self._step or "Working"

    def under_way(self, rows: int) -> Iterator[RenderableType]:
        if self._stream.open.strip():
            yield from ("", indented(self._stream.preview(rows)))
        yield from self._outline.under_way()

    def echo(self, message: str) -> None:
        shown = plain(start_of(message.rstrip(), _MESSAGE_LINES), "bold")
        self._print("", Hanging(plain(PROMPT, "bold cyan"), shown))

    def recount(self, events: Sequence[e.Event]) -> None:
        """Show the last turns of a conversation that is taken up again."""
        prompts = {
            index: event.text
            for index, event in enumerate(events)
            if isinstance(event, e.Prompted) and event.source == "user" and not event.agent
        }
        if (earlier := len(prompts) - _RECOUNTED_TURNS) > 0:
            self._print("", plain(f"… {count(earlier, 'earlier turn')}", "dim"))
        first = min(list(prompts)[-_RECOUNTED_TURNS:], default=len(events))
        for index, event in enumerate(events):
            if index >= first and index in prompts:
                self.echo(prompts[index])
            stale = isinstance(event, e.Notice) or (isinstance(event, e.HookRan) and event.problem)
            if isinstance(event, e.Started) or (index >= first and not stale):
                self.show(event)
        self._outline.abandon()

    @contextmanager
    def presenting(self, question: Question) -> Iterator[None]:
        """Show all that is to be approved, and let no other agent's call come after it."""
        self._outline.present(question)
        held: list[e.Event] = []
        self._held = held
        try:
            yield
        finally:
            self._held = None
            for event in held:
                self.show(event)

    def expand(self) -> None:
        self._outline.expand()

    def show(self, event: e.Event) -> None:
        if self._held is not None:
            return self._held.append(event)
        match event:
            case e.Delta(agent=None):
                self._thinking = event.thinking
                if not event.thinking:
                    self._say(event, self._stream.add(event.text))
            case e.Replied(agent=None):
                self._say(event, event.text.removeprefix(self._stream.settled))
                self._stream, self._said, self._thinking = Stream(), event.text, False
                if event.cut_short:
                    self._put(event, marked("!", "The reply hit the model's limit.", "yellow"))
            case e.Started(agent=str()):
                self._outline.adopt(event)
            case e.ToolStarted():
                self._outline.begin(event)
            case e.ToolProgress():
                self._outline.advance(event)
            case e.ToolFinished():
                self._outline.finish(event)
                if (event.tool, event.outcome, event.agent) == ("task_tracker", "ok", None):
                    self._step = calls.step_in_progress(event)
            case e.Retrying(agent=None):
                self._remark(event, " The reply starts over." if self._stream.settled else "")
                self._stream = Stream()
            case e.Result(agent=None):
                self._ended(event)
            case e.Result() if event.status not in ("finished", "interrupted"):
                self._put(event, marked("✗", event.message, "red"))
            case _:
                self._remark(event)

    def _remark(self, event: e.Event, more: str = "") -> None:
        if said := remark(event):
            mark, style = _LOOKS[said.kind]
            self._put(event, marked(mark, said.text + more, style))

    def _ended(self, result: e.Result) -> None:
        self._say(result, self._stream.open)
        if result.status == "interrupted":
            self._put(result, marked("■", "Interrupted.", "yellow"))
        elif result.status != "finished":
            self._put(result, marked("✗", result.message, "red"))
        elif result.message.strip() != self._said.strip():
            self._say(result, result.message)
        self._stream, self._said, self._step, self._thinking = Stream(), "", "", False

    def _say(self, event: e.Event, text: str) -> None:
        if text.strip():
            self._put(event, indented(Markdown(text)))
