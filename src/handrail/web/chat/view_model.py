"""Fold a conversation's events into the entries that the Chat page shows."""

from collections.abc import Iterable
from dataclasses import dataclass

from handrail.agent import events as e
from handrail.agent.approvals import Question
from handrail.agent.display.calls import CallState, CallTracker
from handrail.agent.display.messages import status_message
from handrail.agent.events import Usage


@dataclass(eq=False)
class Entry:
    id: int
    parent: int | None
    kind: str  # its event's type; or "lane", which holds what one sub-agent does under one call
    event: e.Event
    revision: int = 0
    text: str = ""  # a reply so far
    thinking: str = ""
    question: Question | None = None  # of a call, while it waits for an answer
    call: CallState | None = None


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
        self._sent: Entry | None = None  # a message shown before its event has arrived
        for event in events:
            self.add(event)

    def add(self, event: e.Event) -> None:
        if isinstance(event, e.Replied | e.Spent):
            self.usage += event.usage
        match event:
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
            case e.Prompted(source="user", agent=None) if self._sent:
                self._touch(self._sent).event = event
            case e.Prompted(source="user" | "session_start"):
                self._append(event)
            case _ if status_message(event):
                self._append(event)

    def add_sent_message(self, text: str) -> None:
        """Show a message at once: hooks may delay its event, or refuse it."""
        self._sent = self._append(e.Prompted(text))

    def set_question(self, call_key: str, question: Question | None) -> Entry:
        """Show or remove the approval form of a call, and return the call's entry."""
        entry = self._call_entries[call_key]
        entry.question = question
        return self._touch(entry)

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
        return self._lanes[key]

    def _new(self, parent: int | None, kind: str, event: e.Event) -> Entry:
        self.entries.append(Entry(len(self.entries), parent, kind, event))
        return self._touch(self.entries[-1])
