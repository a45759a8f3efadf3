"""The `file_editor` tool."""

import base64
import os
import re
from collections import defaultdict, deque
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

from handrail.agent.events import Diff
from handrail.agent.tools import textfile
from handrail.agent.tools.base import Arguments, Output, Tool, ToolError
from handrail.agent.tools.textfile import TextFile, inside, locate, with_newline
from handrail.agent.tools.viewing import image_type, list_folder, numbered
from handrail.encoding import lines as lines_of

UNDO_LEVELS = 10


class EditorArguments(Arguments):
    command: Literal["view", "create", "str_replace", "insert", "undo_edit"]
    path: str
    """Absolute, or relative to the project."""
    file_text: str | None = None
    """create: the content."""
    old_str: str | None = None
    """str_replace: text that occurs exactly once."""
    new_str: str | None = None
    """str_replace, insert: the new text."""
    insert_line: int | None = None
    """insert: the line after which it goes; 0 for the top."""
    view_range: list[int] | None = None
    """view: [first, last] line, from 1; -1 for the end."""


class FileEditor(Tool[EditorArguments]):
    name = "file_editor"
    kind = "FileEditor"
    arguments = EditorArguments

    def __init__(self, root: Path, *, read_only: bool = False) -> None:
        self._root = root
        self._read_only = read_only
        self._undo: defaultdict[Path, deque[tuple[TextFile | None, TextFile]]] = defaultdict(
            lambda: deque(maxlen=UNDO_LEVELS)
        )
        self.description = "View a file, a folder or an image" + (
            ". Only `view` is allowed." if read_only else ", create a new file, or edit one."
        )

    def parse(self, given: Any) -> EditorArguments:
        """Hooks expect an absolute path, as OpenHands accepts no other."""
        arguments = super().parse(given)
        return arguments.model_copy(update={"path": str(locate(self._root, arguments.path))})

    def title(self, arguments: EditorArguments) -> str:
        return f"{arguments.command} {self._shown(arguments)}"

    def harmless(self, arguments: EditorArguments) -> bool:
        return arguments.command == "view" and inside(self._root, arguments.path)

    def paths(self, arguments: EditorArguments) -> list[str]:
        return [arguments.path]

    def preview(self, arguments: EditorArguments) -> tuple[Diff, ...]:
        if arguments.command == "view":
            return ()
        before, after = (file.text if file else None for file in self._plan(arguments))
        return (textfile.diff(self._shown(arguments), before, after),)

    def failure_fields(self, arguments: EditorArguments) -> dict[str, Any]:
        return _fields(arguments, path=None)

    async def run(self, arguments: EditorArguments) -> Output:
        if arguments.command == "view":
            return self._view(arguments)
        path = Path(arguments.path)
        old, new = self._plan(arguments)
        if new is None:
            path.unlink()
        else:
            textfile.write_bytes(path, new.encode())
        if arguments.command == "undo_edit":
            self._undo[path.resolve()].pop()
        elif new:
            self._undo[path.resolve()].append((old, new))
        before, after = (file.text if file else None for file in (old, new))
        fields = _fields(arguments, prev_exist=bool(old), old_content=before, new_content=after)
        diff = textfile.diff(self._shown(arguments), before, after)
        return Output(_describe(path, after, diff, created=not old), fields, diffs=(diff,))

    def _view(self, arguments: EditorArguments) -> Output:
        path, fields = Path(arguments.path), _fields(arguments)
        if path.is_dir():
            return Output(list_folder(path), fields)
        if media_type := image_type(path):
            data = base64.b64encode(textfile.read_bytes(path)).decode()
            return Output(
                f"The image {path}.", fields, images=(f"data:{media_type};base64,{data}",)
            )
        lines = lines_of(textfile.read_text(path).text)
        if not lines:
            return Output(f"{path} is empty.", fields)
        span = arguments.view_range or [1, -1]
        if len(span) != 2 or not 1 <= span[0] <= len(lines) or -1 != span[1] < span[0]:
            raise ToolError(f"view_range must be [first, last] within lines 1 to {len(lines)}.")
        return Output(numbered(lines, span[0], len(lines) if span[1] == -1 else span[1]), fields)

    def _plan(self, arguments: EditorArguments) -> tuple[TextFile | None, TextFile | None]:
        """The file before and after the command."""
        path = Path(arguments.path)
        if self._read_only:
            raise ToolError("You may only view files. Report what should change instead.")
        if arguments.command == "create":
            if os.path.lexists(path):
                raise ToolError(f"{path} exists, and create never overwrites. Use str_replace.")
            return None, TextFile(_needed(arguments, "file_text"))
        old = textfile.read_text(path)
        if arguments.command == "str_replace":
            text = _replaced(old, _needed(arguments, "old_str"), arguments.new_str or "")
        elif arguments.command == "insert":
            text = _inserted(old, _needed(arguments, "insert_line"), _needed(arguments, "new_str"))
        else:
            return old, self._undone(path, old)
        return old, replace(old, text=text)

    def _undone(self, path: Path, current: TextFile) -> TextFile | None:
        edits = self._undo[path.resolve()]
        if not edits:
            raise ToolError(f"There is no edit of {path} to undo.")
        before, after = edits[-1]
        if after.encode() != current.encode():
            raise ToolError(
                f"{path} has changed since that edit, and undoing would lose the change."
            )
        return before

    def _shown(self, arguments: EditorArguments) -> str:
        return arguments.path.removeprefix(f"{self._root}/")


def _needed(arguments: EditorArguments, name: str) -> Any:
    value = getattr(arguments, name)
    if value is None:
        raise ToolError(f"{arguments.command} needs {name}.")
    return value


def _replaced(file: TextFile, old: str, new: str) -> str:
    if not old or old == new:
        raise ToolError("old_str must not be empty, nor the same as new_str.")
    # The model sees no line ends, so its newline stands for whichever the file has there.
    pattern = r"(?:\r\n|\r|\n)".join(map(re.escape, with_newline(old, "\n").split("\n")))
    search = re.compile(pattern).search
    first = search(file.text)
    if first is None:
        raise ToolError(
            "Nothing was changed: old_str is not in the file. View it and copy exactly."
        )
    overlap = 2 if first[0].startswith("\r\n") else 1
    if second := search(file.text, first.start() + overlap):
        one, other = (file.text.count("\n", 0, match.start()) + 1 for match in (first, second))
        raise ToolError(
            f"Nothing was changed: old_str occurs more than once, as on lines {one} and {other}. "
            "Include more of the text around it."
        )
    return file.text[: first.start()] + with_newline(new, file.newline) + file.text[first.end() :]


def _inserted(file: TextFile, after: int, new: str) -> str:
    lines = lines_of(file.text)
    if not 0 <= after <= len(lines):
        raise ToolError(f"insert_line must be from 0 to {len(lines)}.")
    block = with_newline(with_newline(new, "\n").removesuffix("\n"), file.newline)
    if after and not lines[after - 1].endswith(("\n", "\r")):
        return file.text + file.newline + block
    return "".join([*lines[:after], block, file.newline, *lines[after:]])


def _describe(path: Path, text: str | None, diff: Diff, *, created: bool) -> str:
    if text is None or created:
        return f"{'Created' if created else 'Removed'} {path}."
    hunk = re.search(r"^@@ \S+ \+(\d+)(?:,(\d+))?", diff.text, re.MULTILINE)
    if hunk is None or not text:
        return f"Edited {path}."
    first = max(int(hunk[1]), 1)
    last = first + int(hunk[2] or 1) - 1
    return f"Edited {path}. It now reads:\n{numbered(lines_of(text), first, last)}"


def _fields(arguments: EditorArguments, **changed: Any) -> dict[str, Any]:
    unchanged = {"path": arguments.path, "prev_exist": True, "old_content": None}
    return {"command": arguments.command, **unchanged, "new_content": None, **changed}
