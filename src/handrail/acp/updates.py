"""Translate the agent's events, live or saved, into ACP session updates."""

import json
import re
import uuid
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from acp import schema

from handrail.agent import events as e
from handrail.agent.approvals import Question
from handrail.agent.commands import Reply
from handrail.agent.display.calls import CallTracker, diff_caption, result_text
from handrail.agent.display.messages import StatusMessage, status_message
from handrail.agent.tools.planning import Step, TaskTracker
from handrail.process.sandbox.policy import SandboxStatus
from handrail.text import one_line, printable
from handrail.toolcalls import names

Update = Any  # the library gives its union of some twenty classes no name
CallContent = schema.FileEditToolCallContent | schema.ContentToolCallContent
_NOT_SHOWN_AS_CALLS = (names.THINK, names.FINISH)
_KINDS: dict[str, schema.ToolKind] = {
    names.TERMINAL: "execute",
    names.FILE_EDITOR: "edit",
    names.APPLY_PATCH: "edit",
    names.GLOB: "search",
    names.GREP: "search",
    names.INVOKE_SKILL: "read",
    names.TASK_TRACKER: "think",
}
_STEP_STATES: dict[str, schema.PlanEntryStatus] = {
    "todo": "pending",
    "in_progress": "in_progress",
    "done": "completed",
}
_SELF_TITLED = (names.TERMINAL, names.FILE_EDITOR)  # their titles need no tool name
_TITLE_WIDTH = 200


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
            case e.Started(sandbox=SandboxStatus() as sandbox):
                yield from self._sandbox_updates(sandbox)
            case e.Cleared() | e.Undone() if message := status_message(event):
                yield self.paragraph(message.text)
            case e.Result(agent=None):
                if event.status not in ("finished", "interrupted", "paused", "error"):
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
            yield schema.UserMessageChunk(content=_text_block(event.text))
            yield from (schema.UserMessageChunk(content=_image(url)) for url in event.images)
        elif not isinstance(event, e.Notice | e.Started):
            yield from self.updates(event)

    def command_updates(self, reply: Reply) -> Iterator[Update]:
        """Show a built-in command's reply. ACP has diffs only as the content of a tool call."""
        if reply.diffs:
            yield schema.ToolCallStart(
                tool_call_id=f"diff-{uuid.uuid4()}",
                title="The agent's changes",
                kind="edit",
                status="completed",
                content=list(_diff_blocks(reply.diffs, self._root)),
            )
        if reply.text:
            yield self.paragraph(fenced(reply.text) if "\n" in reply.text else reply.text)

    def abandon_calls(self) -> Iterator[Update]:
        """Fail the calls that a killed process left open, or they would seem to run for ever."""
        for call in self._calls.abandon():
            if call.tool not in _NOT_SHOWN_AS_CALLS:
                yield schema.ToolCallProgress(tool_call_id=call.call_key, status="failed")

    def permission_request(self, question: Question) -> schema.ToolCallUpdate:
        """Describe in full the call that awaits approval. A policy may ask even about `think`."""
        call = self._calls.running[question.call_key].started
        parts: list[Any] = [code_block(t) for t in (question.reason, question.title) if t]
        fields = _call_fields(call, self._root)
        if question.leaves_sandbox:  # some editors show only the title
            fields["title"] = f"Beyond the sandbox: {fields['title']}"
        return schema.ToolCallUpdate(
            tool_call_id=call.call_key,
            status="pending",
            content=[*parts, *_diff_blocks(question.diffs, self._root)],
            **fields,
        )

    def paragraph(self, text: str) -> Update:
        """Return `text` as a separate paragraph of the reply."""
        self._gap = "\n\n" if self._streamed else self._gap
        update, self._gap = self._chunk(text), "\n\n"
        return update

    def end_turn(self) -> None:
        self._streamed, self._gap = False, ""

    def _chunk(self, text: str, *, thinking: bool = False) -> Update:
        if thinking:
            return schema.AgentThoughtChunk(content=_text_block(text))
        gap, self._gap = self._gap, ""
        return schema.AgentMessageChunk(content=_text_block(gap + text))

    def _end_paragraph(self, *, has_text: bool) -> None:
        self._streamed = False
        self._gap = "\n\n" if has_text else self._gap

    def _sandbox_updates(self, sandbox: SandboxStatus) -> Iterator[Update]:
        """Say what is in force. Without notices, the list of modes says so if all is as usual."""
        text, is_weakened = f"In force: {sandbox}.", bool(sandbox.lacks or sandbox.network)
        if self._notices:
            severity = "warning" if is_weakened else "info"
            yield schema.SessionUpdateNotice(severity=severity, title=text)
        elif is_weakened:
            key = f"sandbox-{uuid.uuid4()}"
            yield schema.ToolCallStart(tool_call_id=key, title=text, status="completed")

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
                fields = _call_fields(event, self._root)
                yield schema.ToolCallStart(tool_call_id=key, status="in_progress", **fields)
            case e.Decided(approved=True):
                yield schema.ToolCallProgress(tool_call_id=key, status="in_progress")
            case e.ToolProgress():
                latest = code_block(event.text)
                yield schema.ToolCallProgress(tool_call_id=key, content=[latest])
            case e.ToolFinished():
                yield from self._result_updates(call.started, event)

    def _result_updates(self, call: e.ToolStarted, result: e.ToolFinished) -> Iterator[Update]:
        succeeded = result.outcome in ("ok", "running")
        parts: list[Any] = [*_diff_blocks(result.diffs, self._root)]
        parts = parts or [code_block(result_text(result) or "[no output]")]
        for url in result.images:
            parts.append(schema.ContentToolCallContent(content=_image(url)))
        status: schema.ToolCallStatus = "completed" if succeeded else "failed"
        yield schema.ToolCallProgress(tool_call_id=call.call_key, status=status, content=parts)
        if call.tool == names.TASK_TRACKER and succeeded and not call.agent:
            tracked = TaskTracker().parse(call.arguments)
            if tracked.command == "plan":
                yield schema.AgentPlanUpdate(entries=[_plan_entry(s) for s in tracked.task_list])


def _status_update(event: e.Event, message: StatusMessage) -> schema.ToolCallStart:
    """Show `message` as a tool call, to keep it out of the reply, which another agent may read."""
    title = one_line(message.text.partition("\n")[0], _TITLE_WIDTH)
    return schema.ToolCallStart(
        tool_call_id=f"note-{event.id or uuid.uuid4()}",  # a transient event has no id
        title=title,
        kind="other",
        status="completed" if message.kind in ("skill", "condensed") else "failed",
        content=None if title == message.text else [code_block(message.text)],
    )


def _call_fields(call: e.ToolStarted, root: Path) -> dict[str, Any]:
    """Return the fields that describe a call, when it starts and in a permission request."""
    viewing = call.tool == names.FILE_EDITOR and call.arguments.get("command") == "view"
    title = call.title if call.tool in _SELF_TITLED else f"{call.tool} {call.title}"
    path = call.arguments.get("path") if call.tool == names.FILE_EDITOR else None
    # Half a surrogate pair, which a model can write, cannot be sent.
    arguments = json.dumps(call.arguments, ensure_ascii=False).encode(errors="replace")
    return {
        "title": one_line(f"[{call.agent}] {title}" if call.agent else title, _TITLE_WIDTH),
        "kind": "read" if viewing else _KINDS.get(call.tool, "other"),
        "raw_input": json.loads(arguments),
        "locations": [schema.ToolCallLocation(path=_absolute(path, root))] if path else [],
    }


def _text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=printable(text))


def fenced(text: str) -> str:
    """Wrap `text` in a code fence, since editors render Markdown."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"


def code_block(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=_text_block(fenced(text)))


def _image(url: str) -> schema.ImageContentBlock:
    label, _, data = url.removeprefix("data:").partition(";base64,")
    return schema.ImageContentBlock(data=data, mime_type=label)


def _diff_blocks(diffs: Sequence[e.Diff], root: Path) -> Iterator[CallContent]:
    """Yield each hunk as its text before and after, which is how ACP takes a diff."""
    for diff in diffs:
        if note := diff_caption(diff):  # ACP cannot express a move or a deletion
            yield code_block(note)
        header, *hunks = re.split(r"\n@@ .*", printable(diff.text))
        for hunk in hunks or [""]:
            lines = hunk.split("\n")[1:]
            old = "".join(f"{line[1:]}\n" for line in lines if not line.startswith("+"))
            new = "".join(f"{line[1:]}\n" for line in lines if not line.startswith("-"))
            created = header.startswith("--- /dev/null")
            yield schema.FileEditToolCallContent(
                path=_absolute(diff.path, root), old_text=None if created else old, new_text=new
            )


def _plan_entry(step: Step) -> schema.PlanEntry:
    status = _STEP_STATES[step.status]
    return schema.PlanEntry(content=one_line(step.title), priority="medium", status=status)


def _absolute(path: object, root: Path) -> str:
    return one_line(str(root / str(path)))
