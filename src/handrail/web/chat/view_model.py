"""A conversation's events, folded into the entries that the page shows."""

from collections.abc import Iterable
from dataclasses import dataclass

from handrail.agent import events as e
from handrail.agent.approvals import Question
from handrail.agent.display.messages import is_about, remark
from handrail.agent.usage import Usage


@dataclass(eq=False)
class Entry:
    id: int
    parent: int | None
    kind: str  # its event's type; or "lane", which holds what one sub-agent does under one call
    event: e.Event
    revision: int = 0
    text: str = ""  # a reply so far, or the latest line of a command
    thinking: str = ""
    question: Question | None = None  # of a call, while it waits for an answer
    approved: bool = False
    result: e.ToolFinished | None = None


class ChatViewModel:
    """Each change raises `revision`, so a page can ask for what it has not seen."""

    def __init__(self, events: Iterable[e.Event] = ()) -> None:
        self.entries: list[Entry] = []
        self.revision = 0
        self.usage = Usage()
        self._drafts: dict[str, Entry] = {}  # by speaker: the reply under way
        self._calls: dict[str, Entry] = {}  # and the call
        self._lanes: dict[tuple[int | None, str], Entry] = {}
        self._sent: Entry | None = None  # a message that the agent has yet to take in
        for event in events:
            self.add(event)

    def add(self, event: e.Event) -> None:
        speaker = event.conversation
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
                del self._drafts[speaker]
            case e.Retrying():
                if void := self._drafts.pop(speaker, None):
                    self.touch(void).text = void.thinking = ""
                self._append(event)
            case e.ToolStarted():
                self._calls[speaker] = self._append(event)
            case e.ToolProgress() if speaker in self._calls:
                self.touch(self._calls[speaker]).text = event.text
            case e.Decided() if speaker in self._calls:
                self.touch(self._calls[speaker]).approved = event.approved
            case e.ToolFinished() if speaker in self._calls:  # else it was never started
                self.touch(self._calls.pop(speaker)).result = event
            case e.Result():
                self._drafts.pop(speaker, None)
                self._append(event)
            case e.Prompted(source="user", agent=None) if self._sent:
                self.touch(self._sent).event = event
            case e.Prompted(source="user" | "session_start"):
                self._append(event)
            case _ if remark(event):
                self._append(event)

    def expect(self, text: str) -> None:
        """Show a message at once: hooks may take their time over it, or refuse it."""
        self._sent = self._append(e.Prompted(text))

    def ask(self, question: Question) -> Entry:
        """Put the question on its call."""
        for call in self._calls.values():
            if isinstance(call.event, e.ToolStarted) and is_about(question, call.event):
                self.touch(call).question = question
                return call
        raise LookupError(f"no call {question.call_id} is under way")

    def touch(self, entry: Entry) -> Entry:
        self.revision += 1
        entry.revision = self.revision
        return entry

    def since(self, revision: int) -> list[Entry]:
        return [entry for entry in self.entries if entry.revision > revision]

    def _draft(self, event: e.Event) -> Entry:
        if event.conversation not in self._drafts:
            self._drafts[event.conversation] = self._append(event, "reply")
        return self.touch(self._drafts[event.conversation])

    def _append(self, event: e.Event, kind: str | None = None) -> Entry:
        return self._new(self._lane(event).id if event.agent else None, kind or event.type, event)

    def _lane(self, event: e.Event) -> Entry:
        above = (
            call.id
            for call in self._calls.values()
            if isinstance(call.event, e.ToolStarted) and call.event.call_id == event.parent_call
        )
        key = (next(above, None), event.conversation)  # a hook's agent may work under no call
        if key not in self._lanes:
            self._lanes[key] = self._new(key[0], "lane", event)
        return self._lanes[key]

    def _new(self, parent: int | None, kind: str, event: e.Event) -> Entry:
        self.entries.append(Entry(len(self.entries), parent, kind, event))
        return self.touch(self.entries[-1])
