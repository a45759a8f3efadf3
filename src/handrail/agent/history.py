"""One agent's message history, rebuilt from its events, which is also how a resume works."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from handrail.agent import events as e
from handrail.toolcalls import names

CHARACTERS_PER_TOKEN = 4
USER_CALL = "user"  # the id of a command that the user ran in the agent's shell
_TOKENS_PER_IMAGE = 1500
_WITHDRAWN = "[This request was withdrawn before you answered. Act on it only if asked again.]"
_STOPPED = "[The user stopped you here. Go on with that work only if asked to.]"


class History:
    def __init__(self, events: Iterable[e.Event] = ()) -> None:
        self.session_context = ""  # from SessionStart hooks
        self._forget()
        for event in events:
            self.add(event)

    def _forget(self) -> None:
        self.messages: list[e.Message] = []
        self.skills: dict[str, str] = {}  # the text of each that has been activated
        self.request = ""  # the user's latest, with what they added during its turn
        self.tokens = 0  # as the provider last counted them, plus an estimate for the rest
        self.plan: list[Any] = []  # as last given to `task_tracker`
        self.unanswered: list[e.Call] = []
        self.running: e.ToolStarted | None = None  # the call that has started and has no result
        self._held: list[e.Prompted] = []  # no provider takes a prompt between a call and a result
        self._size_when_condensed = 0
        self._request_turn = -1

    def add(self, event: e.Event) -> None:
        match event:
            case e.Prompted(withheld=False):
                self._add_prompt(event)
            case e.Replied():
                if event.text.strip() or event.calls:  # providers refuse an empty reply
                    self._append(event)
                self.unanswered = event.calls
                self.tokens = event.usage.tokens or self.tokens
            case e.ToolStarted():
                self.running = event
                self.unanswered = self.unanswered or [event.call]
            case e.ToolFinished():
                self._add_result(event)
            case e.SkillActivated():
                self.skills[event.name] = event.text
            case e.Condensed():
                self.messages[: event.forgotten] = [e.Prompted(event.text, source="handrail")]
                self.tokens = self._size_when_condensed = sum(map(estimate_tokens, self.messages))
            case e.Cleared():
                self._forget()
                if self.session_context:
                    self._append(e.Prompted(self.session_context, source="session_start"))
            case e.Result(status="interrupted"):
                self._mark_stopped(event.turn)

    @property
    def awaits_reply(self) -> bool:
        """Whether the last message is one that the model should answer."""
        last = self.messages[-1] if self.messages else None
        if last is None or isinstance(last, e.Replied):
            return False
        return not last.context.endswith((_WITHDRAWN, _STOPPED))

    def needs_condensing(self, limit: int) -> bool:
        """Whether it is over `limit` and has grown since it was condensed, which keeps skills."""
        if self.tokens <= limit:
            return False
        return sum(map(estimate_tokens, self.messages)) > self._size_when_condensed + limit // 4

    def _add_prompt(self, prompt: e.Prompted) -> None:
        if prompt.source == "session_start":
            self.session_context = prompt.text
        elif prompt.source == "user":
            is_added = prompt.turn == self._request_turn and not prompt.agent
            self.request = f"{self.request}\n\n{prompt.text}" if is_added else prompt.text
            self._request_turn = prompt.turn
        if self.unanswered:
            self._held.append(prompt)
        else:
            self._append(prompt)

    def _add_result(self, result: e.ToolFinished) -> None:
        arguments = self.running.arguments if self.running else {}
        done = result.tool, result.outcome, arguments.get("command")
        if done == (names.TASK_TRACKER, "ok", "plan"):
            self.plan = arguments.get("task_list") or []
        if result.call_id == USER_CALL:
            text = f"[The user ran that command in your shell. Its result:]\n{result.text}"
            self._append(e.Prompted(text, source="handrail"))
        else:
            self._append(result)
        self.unanswered, self.running = self.unanswered[1:], None
        while self._held and not self.unanswered:
            self._append(self._held.pop(0))

    def _mark_stopped(self, turn: int) -> None:
        """Tell the model that what it had yet to answer in this turn is no longer wanted."""
        for index in reversed(range(len(self.messages))):
            message = self.messages[index]
            if isinstance(message, e.Replied) or message.turn != turn:
                return
            if isinstance(message, e.ToolFinished):
                if message.outcome != "interrupted":
                    self.messages[index] = _with_note(message, _STOPPED)
                return
            if message.source == "user":
                self.messages[index] = _with_note(message, _WITHDRAWN)

    def _append(self, message: e.Message) -> None:
        self.messages.append(message)
        self.tokens += estimate_tokens(message)


def undone_turns(events: Sequence[e.Event]) -> set[int]:
    """Return the turns that were undone, each with those that only went on from it."""
    undos = (event for event in events if isinstance(event, e.Undone))
    return {turn for undo in undos for turn in range(undo.undone_turn, undo.turn + 1)}


def without_undone(events: Sequence[e.Event]) -> list[e.Event]:
    """Leave out the turns that were undone. What SessionStart hooks said belongs to no turn."""
    undone = undone_turns(events)
    return [
        event
        for event in events
        if event.turn not in undone
        or (isinstance(event, e.Prompted) and event.source == "session_start")
    ]


def awaits_answer(events: Sequence[e.Event], call_key: str) -> bool:
    """Whether this call was left waiting for approval, or a sub-agent that works under it was."""
    waiting: dict[str, e.Event] = {}
    delegations: dict[str | None, e.ToolStarted] = {}
    for event in events:
        if isinstance(event, e.ApprovalRequested):
            waiting[event.call_key] = event
        elif isinstance(event, e.Decided | e.ToolFinished):
            waiting.pop(event.call_key, None)
        elif isinstance(event, e.ToolStarted) and event.tool in (names.TASK, names.DELEGATE):
            delegations[event.call_key] = event
    keys = set(waiting)
    for event in waiting.values():
        while parent := delegations.get(event.parent_call_key):
            keys.add(parent.call_key)
            event = parent
    return call_key in keys


def estimate_tokens(message: e.Message) -> int:
    if isinstance(message, e.Replied):
        size = len(message.text) + sum(len(call.arguments) for call in message.calls)
        return 10 + size // CHARACTERS_PER_TOKEN
    images = _TOKENS_PER_IMAGE * len(message.images)
    return 10 + len(e.model_text(message)) // CHARACTERS_PER_TOKEN + images


def _with_note(message: e.Prompted | e.ToolFinished, note: str) -> e.Message:
    return replace(message, context=f"{message.context}\n\n{note}".lstrip())
