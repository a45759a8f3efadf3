"""The recent edits of `file_editor` and `apply_patch`, which `undo_edit` takes back."""

from collections import defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from handrail.agent.tools.base import ToolError
from handrail.agent.workspace import Workspace
from handrail.edits import Change

UNDO_LEVELS = 10


@dataclass(frozen=True, slots=True, eq=False)
class Edit:
    changes: Sequence[Change]  # by real path; a move has two
    encoding: str | None


class UndoHistory:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._edits: dict[Path, deque[Edit]] = defaultdict(lambda: deque(maxlen=UNDO_LEVELS))

    def add(self, edit: Edit) -> None:
        for change in edit.changes:
            self._edits[change.path].append(edit)

    def paths(self, path: Path) -> list[str]:
        """Return the files that undoing the last edit of `path` would write."""
        edits = self._edits[self._workspace.resolve(path)]
        return [str(change.path) for change in edits[-1].changes] if edits else []

    def last(self, path: Path) -> Edit:
        """Return the last edit of `path`, or raise if undoing it would lose a later change."""
        if not (edits := self._edits[self._workspace.resolve(path)]):
            raise ToolError(f"There is no edit of {path} to undo.")
        for change in edits[-1].changes:
            exists = self._workspace.exists(change.path)
            now = self._workspace.read(change.path).data if exists else None
            if now != (change.after.data if change.after else None):
                raise ToolError(
                    f"{change.path} has changed since that edit, and undoing would lose the change."
                )
        return edits[-1]

    def undo(self, edit: Edit) -> None:
        for change in sorted(edit.changes, key=lambda change: change.before is None):
            if change.before is None:
                self._workspace.delete(change.path)
            elif change.after:
                self._workspace.write(change.path, change.before.data)
            else:
                plan = self._workspace.plan()
                plan.put(change.path, change.before)
                self._workspace.apply(plan)
            if edit in self._edits[change.path]:
                self._edits[change.path].remove(edit)
