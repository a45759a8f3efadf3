"""Fold a conversation's events into the entries that the Chat page shows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from handrail.agent import events as e
from handrail.agent.approvals import Question
from handrail.agent.commands import Reply
from handrail.agent.display.calls import CallState, CallTracker
from handrail.agent.display.messages import status_message
from handrail.agent.events import Usage
from handrail.toolcalls.names import DELEGATE


@dataclass(eq=False)
class Entry:
    id: int
    parent: int | None
    # Its event's type; "lane", which holds what one sub-agent does under one call; "waiting" and
    # then "delivered", for a message that has no event yet; or "command", for a built-in one.
    kind: str
    event: e.Event
    revision: int = 0
    text: str = ""  # a reply so far, or the name that a lane's sub-agent was given
    thinking: str = ""
    question: Question | None = None  # of a call, while it waits for an answer
    call: CallState | None = None
    reply: Reply | None = None  # of a built-in command
    undone: bool = False


class ChatViewModel:
    """The page's entries. Each change raises `revision`, so a page can fetch only what is new."""

    def __init__(self, events: Iterable[e.Event] = ()) -> None:
        self.entries: list[Entry] = []
        self.revision = 0
        self.usage = Usage()
        self._drafts: dict[str, Entry] = {}  # each agent's unfinished reply, by its id
        self._calls = CallTracker()
        self._call_entries: dict[str, Entry] = {}  # by call key
        self._lanes: dict[tuple[int | None, str], Entry] = {}
        self._names: dict[str, str] = {}  # what its parent calls each sub-agent, by its id
        self._waiting: list[tuple[e.Prompted, Entry]] = []
        self._asking: Entry | None = None
        for event in events:
            self.add(event)

    def add(self, event: e.Event) -> None:
        if isinstance(event, e.Replied | e.Spent):
            self.usage += event.usage
        match event:
            case e.Started():
                self._names[event.conversation] = event.task_id or ""
            case e.Delta(thinking=True):
                self._draft(event).thinking += event.text
            case e.Delta():
                self._draft(event).text += event.text
            case e.Replied():
                draft = self._draft(event)
                thoughts = (p for p in event.parts if isinstance(p, e.Text) and p.type != "text")
                draft.text, draft.thinking = event.text, "".join(p.text for p in thoughts)
                del self._drafts[event.conversation]
            case e.Retrying():
                if failed := self._drafts.pop(event.conversation, None):
                    failed.text = failed.thinking = ""
                    self._touch(failed)
                self._append(event)
            case e.ToolStarted():
                entry = self._call_entries[event.call_key] = self._append(event)
                entry.call = self._calls.update(event)
            case e.CallEvent() if self._calls.update(event):
                self._touch(self._call_entries[event.call_key])
            case e.Result():
                self._drafts.pop(event.conversation, None)
                self._append(event)
            case e.Undone():
                for entry in self.entries:
                    if entry.event.turn == event.undone_turn and entry.kind != "undone":
                        self._touch(entry).undone = True
                self._append(event)
            case e.Prompted(source="user", agent=None) if self._waiting:
                # An earlier one may have been refused, and a key in this one redacted.
                same = (at for at, (sent, _) in enumerate(self._waiting) if sent.text == event.text)
                self._touch(self._waiting.pop(next(same, 0))[1]).kind = "delivered"
                self._append(event)
            case e.Prompted(source="user" | "session_start"):
                self._append(event)
            case _ if status_message(event):
                self._append(event)

    def add_waiting(self, text: str, images: Sequence[str] = ()) -> None:
        """Show a message at once: its event comes after the hooks, or at the next tool boundary."""
        message = e.Prompted(text, images=tuple(images))
        self._waiting.append((message, self._append(message, "waiting")))

    def mark_unsent(self) -> None:
        """Keep the messages that never arrived, such as those that a hook refused."""
        for message, entry in self._waiting:
            self._touch(entry).kind, entry.event = "prompt", replace(message, withheld=True)
        self._waiting.clear()

    def add_reply(self, command: str, reply: Reply) -> None:
        self._append(e.Prompted(command), "command").reply = reply

    def set_question(self, question: Question | None) -> None:
        """Move the approval form to the call that `question` is about."""
        if self._asking and self._asking.question is not question:
            self._touch(self._asking).question, self._asking = None, None
        if question and not self._asking:
            self._asking = self._touch(self._call_entries[question.call_key])
            self._asking.question = question

    def since(self, revision: int) -> list[Entry]:
        return [entry for entry in self.entries if entry.revision > revision]

    def _touch(self, entry: Entry) -> Entry:
        self.revision += 1
        entry.revision = self.revision
        return entry

    def _draft(self, event: e.Event) -> Entry:
        if event.conversation not in self._drafts:
            self._drafts[event.conversation] = self._append(event, "reply")
        return self._touch(self._drafts[event.conversation])

    def _append(self, event: e.Event, kind: str | None = None) -> Entry:
        return self._new(self._lane(event).id if event.agent else None, kind or event.type, event)

    def _lane(self, event: e.Event) -> Entry:
        call = self._call_entries.get(event.parent_call_key or "")  # a hook's agent may have none
        key = (call.id if call else None, event.conversation)
        if key not in self._lanes:
            self._lanes[key] = self._new(key[0], "lane", event)
            if call and call.call and call.call.started.tool == DELEGATE:
                self._lanes[key].text = self._names.get(event.conversation, "")
        return self._lanes[key]

    def _new(self, parent: int | None, kind: str, event: e.Event) -> Entry:
        self.entries.append(Entry(len(self.entries), parent, kind, event))
        return self._touch(self.entries[-1])
