"""The `apply_patch` tool: several files change together, or none does."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import Field

from handrail.agent.events import Diff
from handrail.agent.tools.base import Arguments, Output, Tool, ToolError
from handrail.agent.tools.patch_format import Section, apply_hunks, parse
from handrail.agent.tools.textfile import TextFile, diff
from handrail.agent.tools.undo import Edit, UndoHistory
from handrail.agent.workspace import Escalation, Workspace
from handrail.edits import Change, Plan
from handrail.errors import HandrailError
from handrail.toolcalls.names import APPLY_PATCH


class PatchArguments(Arguments):
    patch: str
    encoding: str | None = Field(None, exclude_if=lambda name: name is None)  # OpenHands has none
    """Only if the files, all of them, are not UTF-8 or UTF-16, such as cp1252."""


@dataclass(frozen=True, slots=True)
class _Change:
    section: Section
    old: str | None
    new: str | None
    fuzz: int = 0
    note: str = ""

    def diff(self) -> Diff:
        return diff(self.section.path, self.old, self.new, self.section.move_to)


class ApplyPatch(Tool[PatchArguments]):
    name = APPLY_PATCH
    kind = "ApplyPatch"
    description = """\
Change several places or files of the project at once, all or nothing:
*** Begin Patch
*** Add File: a.py
+line
*** Update File: b.py
*** Move to: c.py (optional)
@@ a line above, such as the def (optional)
 context
-old
+new
*** Delete File: d.py
*** End Patch"""
    arguments = PatchArguments

    def __init__(self, workspace: Workspace, history: UndoHistory) -> None:
        self._workspace = workspace
        self._history = history

    def paths(self, arguments: PatchArguments) -> Sequence[str]:
        try:
            return [path for s in parse(arguments.patch) for path in (s.path, s.move_to) if path]
        except ToolError:
            return []

    def title(self, arguments: PatchArguments) -> str:
        encoding = f" as {arguments.encoding}" if arguments.encoding else ""
        return (", ".join(self.paths(arguments)) or "(no file)") + encoding

    def escalation(self, arguments: PatchArguments) -> Escalation | None:
        return self._workspace.escalation(self.paths(arguments))

    def preview(self, arguments: PatchArguments) -> tuple[Diff, ...]:
        return tuple(change.diff() for change in self._plan(arguments)[1])

    def failure_fields(self, arguments: PatchArguments) -> dict[str, Any]:
        return {"message": "", "fuzz": 0, "commit": None}

    async def run(self, arguments: PatchArguments) -> Output:
        plan, changes = self._plan(arguments)
        made = {change.path: change for change in plan.changes}
        edits = [self._edit(change.section, made, arguments.encoding) for change in changes]
        self._workspace.apply(plan)
        for edit in edits:
            self._history.add(edit)
        commit = {
            change.section.path: {
                "type": change.section.operation,
                "old_content": change.old,
                "new_content": change.new,
                "move_path": change.section.move_to,
            }
            for change in changes
        }
        text = f"Patched {self.title(arguments)}."
        fuzz = sum(change.fuzz for change in changes)
        fields = {"message": text, "fuzz": fuzz, "commit": {"changes": commit}}
        note = "\n".join(change.note for change in changes if change.note)
        return Output(text, fields, diffs=tuple(change.diff() for change in changes), note=note)

    def _edit(self, section: Section, made: dict[Path, Change], encoding: str | None) -> Edit:
        """Return the changes that belong to one section. That of a deleted link is the link's."""
        named = [self._workspace.locate(name) for name in (section.path, section.move_to) if name]
        resolve = self._workspace.resolve
        real = {
            each for path in named for each in (resolve(path), resolve(path.parent) / path.name)
        }
        return Edit([made[path] for path in sorted(real) if path in made], encoding)

    def _plan(self, arguments: PatchArguments) -> tuple[Plan, list[_Change]]:
        sections = parse(arguments.patch)
        named = [self._workspace.locate(path) for path in self.paths(arguments)]
        if outside := [path for path in named if not self._workspace.contains(path)]:
            raise ToolError(
                f"Nothing was changed: {outside[0]} is outside the project. Use file_editor for it."
            )
        if len({self._workspace.resolve(path) for path in named}) < len(named):
            raise ToolError(
                "Nothing was changed: name each file once, with all its hunks together."
            )
        try:
            plan = self._workspace.plan()
            return plan, [self._stage(plan, section, arguments.encoding) for section in sections]
        except HandrailError as error:
            raise ToolError(f"Nothing was changed: {error}") from None

    def _stage(self, plan: Plan, section: Section, encoding: str | None) -> _Change:
        source = self._workspace.locate(section.path)
        target = self._workspace.locate(section.move_to) if section.move_to else source
        if (section.operation == "add" or section.move_to) and self._workspace.exists(target):
            raise ToolError(f"Nothing was changed: {target} already exists.")
        saved = None if section.operation == "add" else self._workspace.read(source)
        old = TextFile.decode(source, saved.data if saved else None, encoding)
        if section.operation == "delete" or section.move_to:
            plan.delete(source)
            plan.keep_folder(source.parent)
        if section.operation == "delete":
            return _Change(section, old=old.shown, new=None, note=old.note)
        for hunk in section.hunks:
            hunk.anchors = [old.unescape(anchor) for anchor in hunk.anchors]
            hunk.lines = [(sign, old.unescape(line)) for sign, line in hunk.lines]
        text, fuzz = apply_hunks(section, old.text, old.decoded.newline)
        new = old.with_text(text)
        plan.write(self._workspace.resolve(target), new.data, mode=saved.mode if saved else None)
        if section.move_to:
            plan.inherit(target, source)
        before = old.shown if saved else None
        return _Change(section, old=before, new=new.shown, fuzz=fuzz, note=new.note)
