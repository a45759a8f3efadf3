"""One agent's message history, rebuilt from its events, which is also how a resume works."""

from collections.abc import Iterable
from typing import Any

from handrail.agent import events as e
from handrail.toolcalls import names

CHARACTERS_PER_TOKEN = 4
_TOKENS_PER_IMAGE = 1500


class History:
    def __init__(self, events: Iterable[e.Event] = ()) -> None:
        self.messages: list[e.Message] = []
        self.skills: dict[str, str] = {}  # the text of each that has been activated
        self.session_context = ""  # from SessionStart hooks
        self.request = ""  # the user's latest
        self.tokens = 0  # as the provider last counted them, plus an estimate for the rest
        self.plan: list[Any] = []  # as last given to `task_tracker`
        self._size_when_condensed = 0
        self.unanswered: list[e.Call] = []
        self.running: e.ToolStarted | None = None  # the call that has started and has no result
        for event in events:
            self.add(event)

    def add(self, event: e.Event) -> None:
        if isinstance(event, e.Message):
            self._append(event)
        match event:
            case e.Prompted(source="user"):
                self.request = event.text
            case e.Prompted(source="session_start"):
                self.session_context = event.text
            case e.Replied():
                self.unanswered = event.calls
                self.tokens = event.usage.tokens or self.tokens
            case e.ToolStarted():
                self.running = event
            case e.ToolFinished():
                arguments = self.running.arguments if self.running else {}
                done = event.tool, event.outcome, arguments.get("command")
                if done == (names.TASK_TRACKER, "ok", "plan"):
                    self.plan = arguments.get("task_list") or []
                self.unanswered = self.unanswered[1:]
                self.running = None
            case e.SkillActivated():
                self.skills[event.name] = event.text
            case e.Condensed():
                self.messages[: event.forgotten] = [e.Prompted(event.text, source="handrail")]
                self.tokens = self._size_when_condensed = sum(map(estimate_tokens, self.messages))

    def needs_condensing(self, limit: int) -> bool:
        """Whether it is over `limit` and has grown since it was condensed, which keeps skills."""
        if self.tokens <= limit:
            return False
        return sum(map(estimate_tokens, self.messages)) > self._size_when_condensed + limit // 4

    def _append(self, message: e.Message) -> None:
        if isinstance(message, e.Replied) and not (message.text.strip() or message.calls):
            return  # providers refuse a history with an empty reply in it
        self.messages.append(message)
        self.tokens += estimate_tokens(message)


def estimate_tokens(message: e.Message) -> int:
    if isinstance(message, e.Replied):
        size = len(message.text) + sum(len(call.arguments) for call in message.calls)
        return 10 + size // CHARACTERS_PER_TOKEN
    images = _TOKENS_PER_IMAGE * len(message.images)
    return 10 + len(e.model_text(message)) // CHARACTERS_PER_TOKEN + images
