"""The `file_editor` tool: view, create and edit one file, and undo edits."""

import re
from collections import defaultdict, deque
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from handrail.agent.events import Diff
from handrail.agent.images import data_url
from handrail.agent.tools.base import Arguments, Output, Tool, ToolError
from handrail.agent.tools.textfile import TextFile, diff
from handrail.agent.workspace import Workspace
from handrail.encoding import escape_bad_bytes, with_newline
from handrail.encoding import lines as lines_of
from handrail.toolcalls.names import FILE_EDITOR

UNDO_LEVELS = 10
MAX_VIEW = 24_000  # characters
MAX_LINE = 2_000
MAX_ENTRIES = 300
_Edit = tuple[TextFile | None, TextFile]  # the file before and after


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
    encoding: str | None = Field(None, exclude_if=lambda name: name is None)  # OpenHands has none
    """Only for a file that is not UTF-8 or UTF-16, such as cp1252."""


class FileEditor(Tool[EditorArguments]):
    name = FILE_EDITOR
    kind = "FileEditor"
    arguments = EditorArguments

    def __init__(self, workspace: Workspace, *, read_only: bool = False) -> None:
        self._workspace = workspace
        self._read_only = read_only
        self._undo: dict[Path, deque[_Edit]] = defaultdict(lambda: deque(maxlen=UNDO_LEVELS))
        more = ". Only `view` is allowed." if read_only else ", create a new file, or edit one."
        self.description = f"View a file, a folder or an image{more}"

    def parse(self, given: Any) -> EditorArguments:
        """Make the path absolute. Hooks expect that, as OpenHands accepts no other."""
        arguments = super().parse(given)
        return arguments.model_copy(update={"path": str(self._workspace.locate(arguments.path))})

    def title(self, arguments: EditorArguments) -> str:
        encoding = f" as {arguments.encoding}" if arguments.encoding else ""
        return f"{arguments.command} {self._relative_path(arguments)}{encoding}"

    def is_harmless(self, arguments: EditorArguments) -> bool:
        return arguments.command == "view" and self._workspace.contains(Path(arguments.path))

    def paths(self, arguments: EditorArguments) -> list[str]:
        return [arguments.path]

    def preview(self, arguments: EditorArguments) -> tuple[Diff, ...]:
        if arguments.command == "view":
            return ()
        before, after = (file.shown if file else None for file in self._plan(arguments))
        return (diff(self._relative_path(arguments), before, after),)

    def failure_fields(self, arguments: EditorArguments) -> dict[str, Any]:
        return _fields(arguments, path=None)

    async def run(self, arguments: EditorArguments) -> Output:
        if arguments.command == "view":
            return self._view(arguments)
        path = Path(arguments.path)
        edits = self._undo[self._workspace.resolve(path)]
        old, new = self._plan(arguments)
        if new is None:
            self._workspace.delete(path)
        else:
            self._workspace.write(path, new.data)
        if arguments.command == "undo_edit":
            edits.pop()
        elif new:
            edits.append((old, new))
        before, after = (file.shown if file else None for file in (old, new))
        fields = _fields(arguments, prev_exist=bool(old), old_content=before, new_content=after)
        change = diff(self._relative_path(arguments), before, after)
        text = _describe_edit(path, after, change, created=not old)
        return Output(text, fields, diffs=(change,), note=new.note if new else "")

    def _view(self, arguments: EditorArguments) -> Output:
        path, fields = Path(arguments.path), _fields(arguments)
        if self._workspace.is_folder(path):
            return Output(escape_bad_bytes(self._list_folder(path)), fields)
        data = self._workspace.read(path).data
        if image := data_url(data):
            return Output(f"The image {path}.", fields, images=(image,))
        file = TextFile.decode(path, data, arguments.encoding)
        lines = lines_of(file.shown)
        if not lines:
            return Output(f"{path} is empty.", fields)
        match arguments.view_range or [1, -1]:
            case [first, last] if 1 <= first <= len(lines) and (last == -1 or last >= first):
                text = _numbered(lines, first, len(lines) if last == -1 else last)
                return Output(text, fields, note=file.note)
        raise ToolError(f"view_range must be [first, last] within lines 1 to {len(lines)}.")

    def _list_folder(self, folder: Path) -> str:
        """List two levels, or one if that is too much. Hidden folders are not opened."""
        top = self._entries(folder)
        names = []
        for name in top:
            names.append(name)
            if name.endswith("/") and not name.startswith("."):
                names += (name + child for child in self._entries(folder / name))
        if len(names) > MAX_ENTRIES:
            names = top
        more = [f"[{len(names) - MAX_ENTRIES} more]"] if len(names) > MAX_ENTRIES else []
        return "\n".join([f"{folder}/", *names[:MAX_ENTRIES], *more])

    def _entries(self, folder: Path) -> list[str]:
        try:
            return self._workspace.list_folder(folder)
        except PermissionError:
            return ["[not readable]"]

    def _plan(self, arguments: EditorArguments) -> tuple[TextFile | None, TextFile | None]:
        """Return the file before and after the command, with None where it does not exist."""
        path = Path(arguments.path)
        if self._read_only:
            raise ToolError("You may only view files. Report what should change instead.")
        if arguments.command == "create":
            if self._workspace.exists(path):
                raise ToolError(f"{path} exists, and create never overwrites. Use str_replace.")
            empty = TextFile.decode(path, None, arguments.encoding)
            return None, empty.with_text(_required(arguments, "file_text"))
        data = self._workspace.read(path).data
        if arguments.command == "undo_edit":
            return self._plan_undo(path, data)
        old = TextFile.decode(path, data, arguments.encoding)
        if arguments.command == "str_replace":
            text = _replace(old, _required(arguments, "old_str"), arguments.new_str or "")
        else:
            line = _required(arguments, "insert_line")
            text = _insert(old, line, _required(arguments, "new_str"))
        return old, old.with_text(text)

    def _plan_undo(self, path: Path, current: bytes) -> tuple[TextFile, TextFile | None]:
        edits = self._undo[self._workspace.resolve(path)]
        if not edits:
            raise ToolError(f"There is no edit of {path} to undo.")
        before, after = edits[-1]
        if after.data != current:
            raise ToolError(
                f"{path} has changed since that edit, and undoing would lose the change."
            )
        return after, before

    def _relative_path(self, arguments: EditorArguments) -> str:
        return arguments.path.removeprefix(f"{self._workspace.root}/")


def _required(arguments: EditorArguments, name: str) -> Any:
    value = getattr(arguments, name)
    if value is None:
        raise ToolError(f"{arguments.command} needs {name}.")
    return value


def _replace(file: TextFile, old: str, new: str) -> str:
    if not old or old == new:
        raise ToolError("old_str must not be empty, nor the same as new_str.")
    # The model sees no line ends, so its newline stands for whichever the file has there.
    lines = with_newline(file.unescape(old), "\n").split("\n")
    pattern = r"(?:\r\n|\r|\n)".join(map(re.escape, lines))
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
    return file.text[: first.start()] + _for_file(new, file) + file.text[first.end() :]


def _insert(file: TextFile, after: int, new: str) -> str:
    lines = lines_of(file.text)
    if not 0 <= after <= len(lines):
        raise ToolError(f"insert_line must be from 0 to {len(lines)}.")
    newline = file.decoded.newline
    block = _for_file(new, file).removesuffix(newline)
    if after and not lines[after - 1].endswith(("\n", "\r")):
        return file.text + newline + block
    return "".join([*lines[:after], block, newline, *lines[after:]])


def _for_file(new: str, file: TextFile) -> str:
    """Give the model's text the file's line ending and undecodable bytes."""
    return re.sub(r"\r?\n", file.decoded.newline, file.unescape(new))


def _describe_edit(path: Path, text: str | None, change: Diff, *, created: bool) -> str:
    if text is None or created:
        return f"{'Created' if created else 'Removed'} {path}."
    hunk = re.search(r"^@@ \S+ \+(\d+),(\d+)", change.text, re.MULTILINE)
    if hunk is None or not text:
        return f"Edited {path}."
    first = max(int(hunk[1]), 1)
    last = first + int(hunk[2]) - 1
    return f"Edited {path}. It now reads:\n{_numbered(lines_of(text), first, last)}"


def _numbered(lines: list[str], first: int, last: int) -> str:
    shown, size = [], 0
    for number, line in enumerate(lines[first - 1 : last], first):
        if size > MAX_VIEW:
            shown.append(f"[{len(lines)} lines in all. Go on with view_range [{number}, -1].]")
            break
        text = line.rstrip("\r\n")
        if len(text) > MAX_LINE:
            text = f"{text[:MAX_LINE]}[… {len(text) - MAX_LINE:,} more characters on this line]"
        shown.append(f"{number:6}\t{text}")
        size += len(shown[-1])
    return "\n".join(shown)


def _fields(arguments: EditorArguments, **changed: Any) -> dict[str, Any]:
    unchanged = {"path": arguments.path, "prev_exist": True, "old_content": None}
    return {"command": arguments.command, **unchanged, "new_content": None, **changed}
