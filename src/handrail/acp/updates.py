"""The agent's events as ACP updates, the same whether they happen now or are loaded."""

import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acp import schema

from handrail.acp import content
from handrail.agent import events as e
from handrail.agent.approvals import Question
from handrail.agent.display.messages import Remark, is_about, remark, result_text
from handrail.agent.tools.planning import TaskTracker
from handrail.text import one_line, printable

Update = Any  # the library gives its union of some twenty classes no name


class Translator:
    """`notices` is whether the editor can show a warning apart from the agent's words."""

    def __init__(self, root: Path, *, notices: bool) -> None:
        self._notices = notices
        self._root = root
        self._open: dict[tuple[str, str], tuple[str, e.ToolStarted]] = {}
        self._ids: set[str] = set()
        self._streamed = False  # the reply under way has been shown in pieces
        self._gap = ""  # editors run adjacent messages together

    def updates(self, event: e.Event) -> Iterator[Update]:
        match event:
            case e.Delta(agent=None):
                yield self._speech(event.text, thinking=event.thinking)
                self._streamed = True
            case e.Replied(agent=None):
                for part in () if self._streamed else event.parts:
                    if isinstance(part, e.Text) and part.text:
                        yield self._speech(part.text, thinking=part.type == "thinking")
                self._end_paragraph(bool(event.text))
            case e.ToolStarted():
                yield from self._started(event)
            case e.Decided(approved=True) if known := self._known(event):
                yield schema.ToolCallProgress(tool_call_id=known[0], status="in_progress")
            case e.ToolProgress() if known := self._known(event):
                latest = content.verbatim(event.text)
                yield schema.ToolCallProgress(tool_call_id=known[0], content=[latest])
            case e.ToolFinished():
                yield from self._finished(event)
            case e.Notice() if self._notices:
                yield schema.SessionUpdateNotice(severity="warning", title=printable(event.text))
            case e.Notice():
                yield self.say(f"Warning: {event.text}")
            case e.Result(agent=None):
                if event.status not in ("finished", "interrupted", "error"):
                    yield self.say(event.message)
                self.end_turn()
            case _ if said := remark(event):
                yield self._aside(said)
                if isinstance(event, e.Retrying) and not event.agent:
                    self._end_paragraph(self._streamed)  # what was sent cannot be taken back

    def recalled(self, event: e.Event) -> Iterator[Update]:
        """For a loaded session, which also needs the user's side, and no stale warnings."""
        if isinstance(event, e.Prompted) and event.source == "user" and not event.agent:
            self.end_turn()
            yield schema.UserMessageChunk(content=content.prose(event.text))
            yield from (schema.UserMessageChunk(content=content.image(url)) for url in event.images)
        elif not isinstance(event, e.Notice):
            yield from self.updates(event)

    def abandoned(self) -> Iterator[Update]:
        """End the calls that a killed process left open, or they would seem to run for ever."""
        while self._open:
            yield schema.ToolCallProgress(tool_call_id=self._open.popitem()[1][0], status="failed")

    def asked_about(self, question: Question) -> schema.ToolCallUpdate:
        """The call that awaits approval, with the whole of what it would do."""
        found = (known for known in self._open.values() if is_about(question, known[1]))
        # A policy may ask even about `think` and `finish`, which are not shown as calls.
        unshown = e.ToolStarted(question.call_id, question.tool, question.title, {})
        shown_as, call = next(found, (question.call_id, unshown))
        parts: list[Any] = [content.verbatim(t) for t in (question.reason, question.title) if t]
        return schema.ToolCallUpdate(
            tool_call_id=shown_as,
            status="pending",
            content=[*parts, *content.changes(question.diffs, self._root)],
            **content.described(call, self._root),
        )

    def say(self, text: str) -> Update:
        """A paragraph of its own."""
        update = self._speech(text)
        self._end_paragraph(True)
        return update

    def end_turn(self) -> None:
        self._streamed, self._gap = False, ""

    def fresh_id(self, stem: str) -> str:
        """Some providers number the calls of each reply from 0, and ACP wants ids to be unique."""
        choices = itertools.chain([stem], (f"{stem}-{n}" for n in itertools.count(len(self._ids))))
        fresh = next(choice for choice in choices if choice not in self._ids)
        self._ids.add(fresh)
        return fresh

    def _aside(self, said: Remark) -> schema.ToolCallStart:
        """One line in the editor that stays out of the answer, which another agent may read."""
        title = one_line(said.text.partition("\n")[0], content.TITLE_WIDTH)
        return schema.ToolCallStart(
            tool_call_id=self.fresh_id("note"),
            title=title,
            kind="other",
            status="completed" if said.kind in ("skill", "condensed") else "failed",
            content=None if title == said.text else [content.verbatim(said.text)],
        )

    def _speech(self, text: str, *, thinking: bool = False) -> Update:
        if thinking:
            return schema.AgentThoughtChunk(content=content.prose(text))
        gap, self._gap = self._gap, ""
        return schema.AgentMessageChunk(content=content.prose(gap + text))

    def _end_paragraph(self, spoke: bool) -> None:
        self._streamed = False
        self._gap = "\n\n" if spoke else self._gap

    def _known(self, event: e.Decided | e.ToolProgress) -> tuple[str, e.ToolStarted] | None:
        return self._open.get((event.conversation, event.call_id))

    def _started(self, call: e.ToolStarted) -> Iterator[Update]:
        if call.tool == "think" and not call.agent:
            yield self._speech(call.title, thinking=True)
        elif call.tool not in ("think", "finish"):
            shown_as = self.fresh_id(call.call_id)
            self._open[call.conversation, call.call_id] = shown_as, call
            fields = content.described(call, self._root)
            yield schema.ToolCallStart(tool_call_id=shown_as, status="in_progress", **fields)

    def _finished(self, result: e.ToolFinished) -> Iterator[Update]:
        succeeded = result.outcome in ("ok", "running")
        if result.tool == "finish" and succeeded and not result.agent:
            yield self.say(result.text)
        if not (known := self._open.pop((result.conversation, result.call_id), None)):
            return
        shown_as, call = known
        parts: list[Any] = [*content.changes(result.diffs, self._root)]
        parts = parts or [content.verbatim(result_text(result) or "[no output]")]
        parts += (
            schema.ContentToolCallContent(content=content.image(url)) for url in result.images
        )
        status: schema.ToolCallStatus = "completed" if succeeded else "failed"
        yield schema.ToolCallProgress(tool_call_id=shown_as, status=status, content=parts)
        if call.tool == "task_tracker" and succeeded and not call.agent:
            tracked = TaskTracker().parse(call.arguments)
            if tracked.command == "plan":
                yield content.plan(tracked.task_list)
