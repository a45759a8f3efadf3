"""Translate the agent's events, live or saved, into ACP session updates."""

import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from acp import schema

from handrail.acp import content
from handrail.agent import events as e
from handrail.agent.approvals import Question
from handrail.agent.display.calls import CallTracker, result_text
from handrail.agent.display.messages import StatusMessage, status_message
from handrail.agent.tools.planning import TaskTracker
from handrail.text import one_line, printable
from handrail.toolcalls import names

Update = Any  # the library gives its union of some twenty classes no name
_NOT_SHOWN_AS_CALLS = (names.THINK, names.FINISH)


class Translator:
    """Translates one session's events. A call's key is its ACP id, which must be unique.

    `notices` is whether the editor can show a warning separately from the agent's reply.
    """

    def __init__(self, root: Path, *, notices: bool) -> None:
        self._notices = notices
        self._root = root
        self._calls = CallTracker()
        self._streamed = False  # the current reply has been sent as deltas
        self._gap = ""  # precedes the next message, since editors join adjacent ones

    def updates(self, event: e.Event) -> Iterator[Update]:
        match event:
            case e.Delta(agent=None):
                yield self._chunk(event.text, thinking=event.thinking)
                self._streamed = True
            case e.Replied(agent=None):
                for part in event.parts:
                    if isinstance(part, e.Text) and part.text and not self._streamed:
                        yield self._chunk(part.text, thinking=part.type == "thinking")
                self._end_paragraph(has_text=bool(event.text))
            case e.CallEvent():
                yield from self._call_updates(event)
            case e.Notice() if self._notices:
                yield schema.SessionUpdateNotice(severity="warning", title=printable(event.text))
            case e.Notice():
                yield self.paragraph(f"Warning: {event.text}")
            case e.Result(agent=None):
                if event.status not in ("finished", "interrupted", "error"):
                    yield self.paragraph(event.message)
                self.end_turn()
            case _ if message := status_message(event):
                yield _status_update(event, message)
                if isinstance(event, e.Retrying) and not event.agent:
                    self._end_paragraph(has_text=self._streamed)  # sent text cannot be withdrawn

    def history_updates(self, event: e.Event) -> Iterator[Update]:
        """Like `updates`, for a saved event: with the user's prompts, and no stale warnings."""
        if isinstance(event, e.Prompted) and event.source == "user" and not event.agent:
            self.end_turn()
            yield schema.UserMessageChunk(content=content.text_block(event.text))
            yield from (schema.UserMessageChunk(content=content.image(url)) for url in event.images)
        elif not isinstance(event, e.Notice):
            yield from self.updates(event)

    def abandon_calls(self) -> Iterator[Update]:
        """Fail the calls that a killed process left open, or they would seem to run for ever."""
        for call in self._calls.abandon():
            if call.tool not in _NOT_SHOWN_AS_CALLS:
                yield schema.ToolCallProgress(tool_call_id=call.call_key, status="failed")

    def permission_request(self, question: Question) -> schema.ToolCallUpdate:
        """Describe in full the call that awaits approval. A policy may ask even about `think`."""
        call = self._calls.running[question.call_key].started
        parts: list[Any] = [content.code_block(t) for t in (question.reason, question.title) if t]
        return schema.ToolCallUpdate(
            tool_call_id=call.call_key,
            status="pending",
            content=[*parts, *content.diff_blocks(question.diffs, self._root)],
            **content.call_fields(call, self._root),
        )

    def paragraph(self, text: str) -> Update:
        """Return `text` as a separate paragraph of the reply."""
        update = self._chunk(text)
        self._end_paragraph(has_text=True)
        return update

    def end_turn(self) -> None:
        self._streamed, self._gap = False, ""

    def _chunk(self, text: str, *, thinking: bool = False) -> Update:
        if thinking:
            return schema.AgentThoughtChunk(content=content.text_block(text))
        gap, self._gap = self._gap, ""
        return schema.AgentMessageChunk(content=content.text_block(gap + text))

    def _end_paragraph(self, *, has_text: bool) -> None:
        self._streamed = False
        self._gap = "\n\n" if has_text else self._gap

    def _call_updates(self, event: e.CallEvent) -> Iterator[Update]:
        call, key = self._calls.update(event), event.call_key
        match event:
            case e.ToolStarted(tool=names.THINK, agent=None):
                yield self._chunk(event.title, thinking=True)
            case e.ToolFinished(tool=names.FINISH, outcome="ok", agent=None):
                yield self.paragraph(event.text)
        if not call or call.started.tool in _NOT_SHOWN_AS_CALLS:
            return
        match event:
            case e.ToolStarted():
                fields = content.call_fields(event, self._root)
                yield schema.ToolCallStart(tool_call_id=key, status="in_progress", **fields)
            case e.Decided(approved=True):
                yield schema.ToolCallProgress(tool_call_id=key, status="in_progress")
            case e.ToolProgress():
                latest = content.code_block(event.text)
                yield schema.ToolCallProgress(tool_call_id=key, content=[latest])
            case e.ToolFinished():
                yield from self._result_updates(call.started, event)

    def _result_updates(self, call: e.ToolStarted, result: e.ToolFinished) -> Iterator[Update]:
        succeeded = result.outcome in ("ok", "running")
        parts: list[Any] = [*content.diff_blocks(result.diffs, self._root)]
        parts = parts or [content.code_block(result_text(result) or "[no output]")]
        for url in result.images:
            parts.append(schema.ContentToolCallContent(content=content.image(url)))
        status: schema.ToolCallStatus = "completed" if succeeded else "failed"
        yield schema.ToolCallProgress(tool_call_id=call.call_key, status=status, content=parts)
        if call.tool == names.TASK_TRACKER and succeeded and not call.agent:
            tracked = TaskTracker().parse(call.arguments)
            if tracked.command == "plan":
                yield content.plan(tracked.task_list)


def _status_update(event: e.Event, message: StatusMessage) -> schema.ToolCallStart:
    """Show `message` as a tool call, to keep it out of the reply, which another agent may read."""
    title = one_line(message.text.partition("\n")[0], content.TITLE_WIDTH)
    return schema.ToolCallStart(
        tool_call_id=f"note-{event.id or uuid.uuid4()}",  # a transient event has no id
        title=title,
        kind="other",
        status="completed" if message.kind in ("skill", "condensed") else "failed",
        content=None if title == message.text else [content.code_block(message.text)],
    )
