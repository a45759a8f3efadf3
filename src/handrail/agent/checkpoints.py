"""Checkpoints around each turn, from which the agent's changes are shown and undone."""

import os
import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from handrail import edits
from handrail.agent.events import Diff
from handrail.agent.snapshots import CheckpointError, Snapshot, SnapshotStore
from handrail.diff import merge, unified
from handrail.edits import File
from handrail.edits.files import snapshot as read_file
from handrail.encoding import decode, escape_bad_bytes
from handrail.errors import HandrailError

_Change = tuple[File | None, File | None]  # before and after, with None for no file


@dataclass(frozen=True, slots=True)
class Reverted:
    restored: tuple[str, ...] = ()
    kept: tuple[str, ...] = ()  # the user changed the same lines later
    notes: tuple[str, ...] = ()  # sentences on what else stays, such as a commit


class Checkpoints:
    """A project's checkpoints. Each method blocks, and may raise `HandrailError`."""

    def __init__(self, root: Path) -> None:
        self._root = Path(os.path.realpath(root))
        self._store = SnapshotStore(self._root)
        self._tracked: set[str] = set()
        self._last_tree = ""

    def take(self) -> str:
        """Save the files as they are now, and return the checkpoint's id."""
        if Path.home().resolve().is_relative_to(self._root):
            raise CheckpointError(f"{self._root} holds your whole home folder.")
        with self._store.locked():
            id, snapshot = f"{time.time_ns():x}", self._store.take(self._tracked)
            self._store.save(id, snapshot)
            if snapshot.tree != self._last_tree:
                self._store.prune()
            self._last_tree = snapshot.tree
        return id

    def track(self, before: str, paths: Iterable[str | Path]) -> None:
        """Add files that are about to be edited to the checkpoint `before`, if it left them out."""
        real = (Path(os.path.realpath(self._root / path)) for path in paths)
        inside = (path.relative_to(self._root) for path in real if self._root in path.parents)
        names = {str(path) for path in inside if ".git" not in path.parts}
        with self._store.locked():
            self._tracked |= names
            snapshot = self._store.load(before)
            if unseen := snapshot.passed_over(names):
                for name in unseen - self._store.read(snapshot, unseen).keys():
                    self._store.add(snapshot, name)
                self._store.save(before, snapshot)

    def changes(self, spans: Iterable[tuple[str, str]]) -> tuple[Diff, ...]:
        """Return what changed within the spans, oldest first, leaving out what did between them.

        A file has one diff, unless the user rewrote the agent's lines between two turns.
        """
        history: dict[str, list[_Change]] = {}
        with self._store.locked():
            for span in spans:
                for name, (old, new) in self._compare(*map(self._store.load, span))[0].items():
                    earlier = history.setdefault(name, [])
                    if earlier and (undone := _undo(earlier[-1], old)):
                        earlier[-1] = (undone[1], new)
                    else:
                        earlier.append((old, new))
        found = ((name, *change) for name in sorted(history) for change in history[name])
        return tuple(_diff(name, old, new) for name, old, new in found if old != new)

    def revert(self, before: str, after: str) -> Reverted:
        """Undo what changed between two checkpoints, around what has changed since."""
        with self._store.locked():
            old, new = self._store.load(before), self._store.load(after)
            changes, unsaved = self._compare(old, new)
            # A link that took a folder's place goes first, or the files would be sought through it.
            folders = {str(folder) for name in changes for folder in Path(name).parents}
            links = {n: c for n, c in changes.items() if n in folders and c[1] and c[1].link}
            kept = self._restore(links, old)
            kept += self._restore({n: c for n, c in changes.items() if n not in links}, old)
        notes = [f"{name} stays, as it was too large to save, or ignored." for name in unsaved]
        if old.head != new.head:
            back = f" `git reset {old.head[:12]}` takes the branch back." if old.head else ""
            notes.append(f"The turn moved git's HEAD to {new.head[:12]}, where it stays.{back}")
        restored = [name for name in changes if name not in kept]
        return Reverted(*(tuple(map(escape_bad_bytes, each)) for each in (restored, kept, notes)))

    def _compare(self, old: Snapshot, new: Snapshot) -> tuple[dict[str, _Change], list[str]]:
        """Return the changes, and the names of the changed files that a snapshot does not hold."""
        names = self._store.differing(old, new)
        before, after = self._store.read(old, names), self._store.read(new, names)
        unsaved = old.passed_over(set(names) - before.keys())
        unsaved |= new.skipped.keys() & names
        changes = {n: (before.get(n), after.get(n)) for n in names if n not in unsaved}
        return {n: pair for n, pair in changes.items() if pair[0] != pair[1]}, sorted(unsaved)

    def _restore(self, changes: dict[str, _Change], before: Snapshot) -> list[str]:
        """Undo the changes in one plan, and return the names of those that could not be."""
        plan, kept = edits.Plan(self._root), []
        for folder in before.empty:
            plan.keep_folder(folder)
        for name in sorted(changes, key=lambda name: changes[name][0] is not None):  # delete first
            path = self._root / name
            try:
                is_direct = os.path.realpath(path.parent) == str(path.parent)
                if not (undone := is_direct and _undo(changes[name], read_file(path))):
                    kept.append(name)
                elif undone[1]:
                    plan.put(name, undone[1])
                else:
                    plan.delete(name)
            except (HandrailError, OSError):  # such as a folder of the user's in its place
                kept.append(name)
        edits.apply(plan)
        return kept


def _undo(change: _Change, now: File | None) -> _Change | None:
    """Return `now` with and without `change`, or None if a later edit is in the way."""
    old, new = change
    if not (old and new and now) or old.link or new.link or now.link:
        return (now, old) if _content(now) in (_content(old), _content(new)) else None
    mode = old.mode if old.mode != new.mode and not (now.mode ^ new.mode) & ~0o020 else now.mode
    if now.data in (old.data, new.data) or old.data == new.data:
        return now, replace(now, data=old.data if now.data == new.data else now.data, mode=mode)
    if any(b"\0" in file.data for file in (old, new, now)):
        return None
    merged = merge(*(file.data.decode("latin-1") for file in (new, old, now)))
    return None if merged is None else (now, File(merged.encode("latin-1"), mode))


def _content(file: File | None) -> tuple[bytes, bool] | None:
    return (file.data, file.link) if file else None


def _diff(name: str, old: File | None, new: File | None) -> Diff:
    source, target = (name if file else "/dev/null" for file in (old, new))
    before, after = (decode(file.data if file else b"") for file in (old, new))
    text = unified(before.text, after.text, source, target) if before and after else ""
    text = text or f"--- {source}\n+++ {target}\n"
    if old and new and old.mode != new.mode:
        text += f"\\ Mode changed from {old.mode:o} to {new.mode:o}\n"
    if _content(old) != _content(new) and not (before and after):
        text += "\\ Binary file\n"
    elif old and new and before and after and before.text == after.text and old.data != new.data:
        text += "\\ Line ends or encoding changed\n"
    return Diff(escape_bad_bytes(name), escape_bad_bytes(text.removesuffix("\n")))
