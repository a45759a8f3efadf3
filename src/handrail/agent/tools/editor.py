"""The `file_editor` tool: view, create and edit one file, and undo edits."""

import re
from collections import defaultdict
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from handrail.agent.events import Diff
from handrail.agent.tools.base import Arguments, Output, Tool, ToolError
from handrail.agent.tools.textfile import TextFile, diff
from handrail.agent.tools.undo import Edit, UndoHistory
from handrail.agent.tools.viewing import numbered, view
from handrail.agent.workspace import Escalation, Workspace
from handrail.edits import Change, File
from handrail.encoding import lines as lines_of
from handrail.encoding import with_newline
from handrail.text import count
from handrail.toolcalls.names import FILE_EDITOR

_WORD = re.compile(r"\w+")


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
    replace_all: bool = Field(False, exclude_if=lambda given: not given)  # OpenHands has none
    """str_replace: every occurrence."""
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
        self.history = UndoHistory(workspace)
        more = ". Only `view` is allowed." if read_only else ", create a new file, or edit one."
        self.description = f"View a file, a folder or an image{more}"

    def parse(self, given: Any) -> EditorArguments:
        """Make the path absolute. Hooks expect that, as OpenHands accepts no other."""
        arguments = super().parse(given)
        return arguments.model_copy(update={"path": str(self._workspace.locate(arguments.path))})

    def title(self, arguments: EditorArguments) -> str:
        encoding = f" as {arguments.encoding}" if arguments.encoding else ""
        return f"{arguments.command} {self._relative(arguments.path)}{encoding}"

    def is_harmless(self, arguments: EditorArguments) -> bool:
        return arguments.command == "view" and self._workspace.is_own(Path(arguments.path))

    def paths(self, arguments: EditorArguments) -> list[str]:
        undone = arguments.command == "undo_edit" and self.history.paths(Path(arguments.path))
        return undone or [arguments.path]

    def escalation(self, arguments: EditorArguments) -> Escalation | None:
        writes = arguments.command != "view" and not self._read_only
        return self._workspace.escalation(self.paths(arguments)) if writes else None

    def preview(self, arguments: EditorArguments) -> tuple[Diff, ...]:
        if arguments.command == "view":
            return ()
        return tuple(diff(*each) for each in self._show(self._plan(arguments)[0], arguments))

    def failure_fields(self, arguments: EditorArguments) -> dict[str, Any]:
        return _fields(arguments, path=None)

    async def run(self, arguments: EditorArguments) -> Output:
        path = Path(arguments.path)
        if arguments.command == "view":
            output = view(self._workspace, path, arguments.view_range, arguments.encoding)
            return replace(output, fields=_fields(arguments))
        edit, note = self._plan(arguments)
        shown = self._show(edit, arguments)
        if arguments.command == "undo_edit":
            self.history.undo(edit)
        elif new := edit.changes[0].after:
            self._workspace.write(path, new.data)
            self.history.add(edit)
        _, old_text, new_text = shown[0]
        existed = old_text is not None
        fields = _fields(arguments, prev_exist=existed, old_content=old_text, new_content=new_text)
        diffs = tuple(diff(*each) for each in shown)
        text = "\n".join(
            _describe_edit(self._workspace.root / name, after, change, created=before is None)
            for (name, before, after), change in zip(shown, diffs, strict=True)
        )
        return Output(text, fields, diffs=diffs, note=note)

    def _plan(self, arguments: EditorArguments) -> tuple[Edit, str]:
        """Return the edit to make or to undo, and a note on it for the model."""
        path, done = Path(arguments.path), ""
        if self._read_only:
            raise ToolError("You may only view files. Report what should change instead.")
        if arguments.command == "undo_edit":
            return self.history.last(path), ""
        if arguments.command == "create" and self._workspace.exists(path):
            raise ToolError(f"{path} exists, and create never overwrites. Use str_replace.")
        saved = None if arguments.command == "create" else self._workspace.read(path)
        old = TextFile.decode(path, saved.data if saved else None, arguments.encoding)
        if arguments.command == "create":
            text = _required(arguments, "file_text")
        elif arguments.command == "str_replace":
            text, times = _replace(old, arguments)
            done = f"[Replaced {count(times, 'occurrence')}.]" if arguments.replace_all else ""
        else:
            text = _insert(
                old, _required(arguments, "insert_line"), _required(arguments, "new_str")
            )
        new = old.with_text(text)
        change = Change(self._workspace.resolve(path), saved, File(new.data))
        return Edit([change], arguments.encoding), f"{done}\n{new.note}".strip()

    def _show(
        self, edit: Edit, arguments: EditorArguments
    ) -> list[tuple[str, str | None, str | None]]:
        """Return each file's name, and its text before and after the call, the named file first."""
        named, shown = self._workspace.resolve(Path(arguments.path)), []
        for change in sorted(edit.changes, key=lambda change: change.path != named):
            old, new = (
                TextFile.decode(change.path, file.data, edit.encoding).shown if file else None
                for file in (change.before, change.after)
            )
            name = self._relative(arguments.path if change.path == named else str(change.path))
            shown.append((name, new, old) if arguments.command == "undo_edit" else (name, old, new))
        return shown

    def _relative(self, path: str) -> str:
        return path.removeprefix(f"{self._workspace.root}/")


def _required(arguments: EditorArguments, name: str) -> Any:
    value = getattr(arguments, name)
    if value is None:
        raise ToolError(f"{arguments.command} needs {name}.")
    return value


def _replace(file: TextFile, arguments: EditorArguments) -> tuple[str, int]:
    """Return the new text, and the number of replacements."""
    old, new = _required(arguments, "old_str"), arguments.new_str or ""
    if not old or old == new:
        raise ToolError("old_str must not be empty, nor the same as new_str.")
    # The model sees no line ends, so its newline stands for whichever the file has there.
    lines = with_newline(file.unescape(old), "\n").split("\n")
    pattern = re.compile(r"(?:\r\n|\r|\n)".join(map(re.escape, lines)))
    first = pattern.search(file.text)
    if first is None:
        advice = _nearest(lines_of(file.shown), lines) or "View it and copy exactly."
        raise ToolError(f"Nothing was changed: old_str is not in the file. {advice}")
    overlap = 2 if first[0].startswith("\r\n") else 1
    if not arguments.replace_all and (second := pattern.search(file.text, first.start() + overlap)):
        one, other = (file.text.count("\n", 0, match.start()) + 1 for match in (first, second))
        raise ToolError(
            f"Nothing was changed: old_str occurs more than once, as on lines {one} and {other}. "
            "Include more of the text around it, or pass replace_all."
        )
    replacement = _for_file(new, file)
    return pattern.subn(lambda _: replacement, file.text)


def _nearest(lines: list[str], wanted: list[str]) -> str:
    """Show the run of lines that is most like `wanted`, if any is close."""
    wanted = lines_of("\n".join(wanted).strip("\n"))
    places: dict[str, list[int]] = {}
    for number, line in enumerate(lines):
        for word in set(_WORD.findall(line)):
            places.setdefault(word, []).append(number)
    # Each shared word votes for where the run starts, a rare word the most.
    votes: dict[int, float] = defaultdict(float)
    for offset, line in enumerate(wanted[:50]):
        for word in set(_WORD.findall(line)):
            for number in places.get(word, [])[:1000]:
                votes[max(number - offset, 0)] += 1 / len(places[word])

    def likeness(start: int) -> float:
        runs = (wanted, lines[start : start + len(wanted)])
        ours, theirs = (" ".join("".join(run).split())[:600] for run in runs)
        return SequenceMatcher(None, ours, theirs, autojunk=False).ratio()

    starts = sorted(votes, key=votes.__getitem__, reverse=True)[:20] or range(min(len(lines), 500))
    best = max(starts, key=likeness, default=0)
    if not wanted or likeness(best) < 0.4:
        return ""
    return (
        f"The nearest match is at line {best + 1}:\n{numbered(lines, best + 1, best + len(wanted))}"
    )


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
    return f"Edited {path}. It now reads:\n{numbered(lines_of(text), first, last)}"


def _fields(arguments: EditorArguments, **changed: Any) -> dict[str, Any]:
    unchanged = {"path": arguments.path, "prev_exist": True, "old_content": None}
    return {"command": arguments.command, **unchanged, "new_content": None, **changed}
