"""The parts from which an editor draws a tool call."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from acp import schema

from handrail.agent.display.messages import caption
from handrail.agent.events import Diff, ToolStarted
from handrail.agent.tools.planning import Step
from handrail.text import one_line, printable

_KINDS: dict[str, schema.ToolKind] = {
    "terminal": "execute",
    "file_editor": "edit",
    "apply_patch": "edit",
    "glob": "search",
    "grep": "search",
    "invoke_skill": "read",
    "task_tracker": "think",
}
_STEP_STATES: dict[str, schema.PlanEntryStatus] = {
    "todo": "pending",
    "in_progress": "in_progress",
    "done": "completed",
}
_TITLED_ALONE = ("terminal", "file_editor")  # their titles say what they are
TITLE_WIDTH = 200


def described(call: ToolStarted, root: Path) -> dict[str, Any]:
    """The fields that name a call, both when it starts and in a request for permission."""
    viewing = call.tool == "file_editor" and call.arguments.get("command") == "view"
    title = call.title if call.tool in _TITLED_ALONE else f"{call.tool} {call.title}"
    path = call.arguments.get("path") if call.tool == "file_editor" else None
    # Half a surrogate pair, which a model can write, cannot be sent.
    arguments = json.dumps(call.arguments, ensure_ascii=False).encode(errors="replace")
    return {
        "title": one_line(f"[{call.agent}] {title}" if call.agent else title, TITLE_WIDTH),
        "kind": "read" if viewing else _KINDS.get(call.tool, "other"),
        "raw_input": json.loads(arguments),
        "locations": [schema.ToolCallLocation(path=_absolute(path, root))] if path else [],
    }


def prose(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=printable(text))


def fenced(text: str) -> str:
    """Editors render Markdown, and output must stay text."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"


def verbatim(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=prose(fenced(text)))


def image(url: str) -> schema.ImageContentBlock:
    label, _, data = url.removeprefix("data:").partition(";base64,")
    return schema.ImageContentBlock(data=data, mime_type=label)


def changes(
    diffs: Sequence[Diff], root: Path
) -> Iterator[schema.FileEditToolCallContent | schema.ContentToolCallContent]:
    """ACP wants the text before and after, so each hunk is taken apart into the two."""
    for diff in diffs:
        if note := caption(diff):  # it has no way to say that a file is moved or deleted
            yield verbatim(note)
        header, *hunks = re.split(r"\n@@ .*", printable(diff.text))
        for hunk in hunks or [""]:
            lines = hunk.split("\n")[1:]
            old, new = ("".join(f"{x[1:]}\n" for x in lines if x[:1] != sign) for sign in "+-")
            created = header.startswith("--- /dev/null")
            yield schema.FileEditToolCallContent(
                path=_absolute(diff.path, root), old_text=None if created else old, new_text=new
            )


def plan(steps: Sequence[Step]) -> schema.AgentPlanUpdate:
    entries = [
        schema.PlanEntry(
            content=one_line(step.title),
            priority="medium",
            status=_STEP_STATES[step.status],
        )
        for step in steps
    ]
    return schema.AgentPlanUpdate(entries=entries)


def _absolute(path: object, root: Path) -> str:
    return one_line(str(root / str(path)))
