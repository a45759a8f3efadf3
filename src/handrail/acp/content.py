"""Build the ACP content that an editor displays: text, images, diffs, plans and call fields."""

import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from acp import schema

from handrail.agent.display.calls import diff_caption
from handrail.agent.events import Diff, ToolStarted
from handrail.agent.tools.planning import Step
from handrail.text import one_line, printable
from handrail.toolcalls import names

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
TITLE_WIDTH = 200


def call_fields(call: ToolStarted, root: Path) -> dict[str, Any]:
    """Return the fields that describe a call, when it starts and in a permission request."""
    viewing = call.tool == names.FILE_EDITOR and call.arguments.get("command") == "view"
    title = call.title if call.tool in _SELF_TITLED else f"{call.tool} {call.title}"
    path = call.arguments.get("path") if call.tool == names.FILE_EDITOR else None
    # Half a surrogate pair, which a model can write, cannot be sent.
    arguments = json.dumps(call.arguments, ensure_ascii=False).encode(errors="replace")
    return {
        "title": one_line(f"[{call.agent}] {title}" if call.agent else title, TITLE_WIDTH),
        "kind": "read" if viewing else _KINDS.get(call.tool, "other"),
        "raw_input": json.loads(arguments),
        "locations": [schema.ToolCallLocation(path=_absolute(path, root))] if path else [],
    }


def text_block(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(text=printable(text))


def fenced(text: str) -> str:
    """Wrap `text` in a code fence, since editors render Markdown."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"


def code_block(text: str) -> schema.ContentToolCallContent:
    return schema.ContentToolCallContent(content=text_block(fenced(text)))


def image(url: str) -> schema.ImageContentBlock:
    label, _, data = url.removeprefix("data:").partition(";base64,")
    return schema.ImageContentBlock(data=data, mime_type=label)


def diff_blocks(
    diffs: Sequence[Diff], root: Path
) -> Iterator[schema.FileEditToolCallContent | schema.ContentToolCallContent]:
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


def plan(steps: Sequence[Step]) -> schema.AgentPlanUpdate:
    entries = [
        schema.PlanEntry(
            content=one_line(step.title), priority="medium", status=_STEP_STATES[step.status]
        )
        for step in steps
    ]
    return schema.AgentPlanUpdate(entries=entries)


def _absolute(path: object, root: Path) -> str:
    return one_line(str(root / str(path)))
