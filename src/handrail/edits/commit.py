"""Applying a plan atomically: all of it, or none.

The slow part, writing, happens in scratch folders. The tree itself sees renames, and a new folder
arrives whole, in one of them. New files come first, then edits, then deletions, so that a tree
lacks nothing wherever the process is killed.
"""

import os
from contextlib import suppress
from itertools import takewhile
from pathlib import Path

from handrail.edits import journal
from handrail.edits.attributes import copy_attributes
from handrail.edits.files import Change, create, walk
from handrail.edits.plan import Plan
from handrail.edits.writing import create_like, exchange, overwrite, put_in_place
from handrail.errors import HandrailError


def apply(plan: Plan) -> None:
    """Make the planned changes, unless one of their files has changed since it was read."""
    changes = plan.changes
    if not changes:
        return
    journal.folder()  # first, as it may make a folder that the plan writes into
    parents = {parent for change in changes if change.after for parent in change.path.parents}
    new_folders = {parent for parent in parents if parent.is_symlink() or not parent.is_dir()}
    stage = _Stage(plan, changes, new_folders)
    emptied = _emptied_folders(plan, changes, needed=parents)
    try:
        _check_hard_links(changes)
        with journal.transaction(plan.root, changes, new_folders, stage.scratch, emptied):
            stage.write()
            stage.add_files()
            stage.edit_files()
            stage.delete_files()
    except OSError as error:
        raise HandrailError(f"nothing was changed in {plan.root}: {error}") from error


class _Stage:
    """The steps of `apply`, and the files that wait between them."""

    def __init__(self, plan: Plan, changes: list[Change], new_folders: set[Path]) -> None:
        self.plan, self.changes, self.new_folders = plan, changes, new_folders
        self._staged: dict[Path, Path] = {}  # by final path
        self._irreplaceable: dict[Path, Change] = {}  # the originals that no copy can stand in for
        self._displaced: dict[Path, Path] = {}  # where an exchange took each deleted file
        self._workshops: dict[Path, Path] = {}  # by the folder that each serves
        self._name = f".handrail-staging-{os.urandom(4).hex()}"
        # A root may not exist yet, so its scratch folder goes in the nearest folder that does.
        root = self.plan.root
        self._main = next(filter(Path.is_dir, (root, *root.parents))) / self._name

    @property
    def scratch(self) -> set[Path]:
        """Every folder that may be made to work in."""
        tops = {self._top(change.path) for change in self.changes if change.after}
        return {self._main, *(top.with_name(self._name + "-new") for top in tops)}

    def write(self) -> None:
        """Write the new files into scratch folders."""
        with suppress(OSError):  # a read-only root may hold folders that are not
            self._main.mkdir(0o700)
        for change in self.changes:
            if not change.after:
                continue
            if change.original == change.path and not os.access(change.path.parent, os.W_OK):
                self._irreplaceable[change.path] = change
                continue
            top = self._top(change.path)
            staged = self._staged.setdefault(top, self._workshop(top) / str(len(self._staged)))
            staged /= change.path.relative_to(top)
            if not change.original:
                create(staged, change.after, durable=change.before is not None)
            elif not create_like(staged, change.after, change.original):
                self._irreplaceable[change.original] = change
        for new, old in self.plan.moved_folders.items():
            if new in self.new_folders and (top := self._top(new)) in self._staged:
                copy_attributes(old, self._staged[top] / new.relative_to(top))

    def add_files(self) -> None:
        """Rename what is new into the tree: last, what takes the name of something deleted."""
        edited = {change.path for change in self.changes if change.before and change.after}
        deleted = {change.path for change in self.changes if not change.after}
        for path in sorted(sorted(self._staged.keys() - edited), key=os.path.lexists):
            if not os.path.lexists(path):
                self._staged[path].rename(path)
                continue
            in_the_way = [path] if path in deleted or not path.is_dir() else list(walk(path))
            if not deleted.issuperset(in_the_way):
                raise FileExistsError(f"{path} has appeared meanwhile")
            aside = exchange(self._staged[path], path)
            self._displaced |= {old: aside / old.relative_to(path) for old in in_the_way}

    def edit_files(self) -> None:
        for change in self.changes:
            if change.before and change.after:
                if self._irreplaceable.get(change.path) is change:
                    overwrite(change.path, change.after)
                else:
                    put_in_place(self._staged[change.path], change.path, change.after)

    def delete_files(self) -> None:
        """Move the deleted files to a scratch folder, from which an undo can take them back."""
        for number, change in enumerate(self.changes):
            if change.after:
                continue
            path = self._displaced.get(change.path, change.path)
            moved = self._irreplaceable.get(change.path)
            if moved and moved.after:
                with suppress(OSError):  # read-only, or on another disk: its copy has to do
                    overwrite(path, moved.after)
                    path.replace(moved.path)
                    continue
            try:
                path.rename(self._main / f"deleted-{number}")
            except OSError:
                path.unlink()

    def _top(self, path: Path) -> Path:
        """Return the outermost new folder that holds `path`, or else `path`."""
        return next((each for each in reversed(path.parents) if each in self.new_folders), path)

    def _workshop(self, top: Path) -> Path:
        """Return a scratch folder whose files get the same group and ACL as beside `top`."""
        if top.parent not in self._workshops:
            folder = top.with_name(self._name + "-new")
            folder.mkdir()
            with suppress(OSError):  # if it can, to where no agent would load its files
                folder = folder.rename(self._main / str(len(self._workshops)))
            self._workshops[top.parent] = folder
        return self._workshops[top.parent]


def _check_hard_links(changes: list[Change]) -> None:
    """Raise if one file is to get different contents under two of its names."""
    seen: dict[tuple[int, int], Change] = {}
    for change in changes:
        if change.after and change.original == change.path and change.path.exists():
            status = change.path.lstat()
            other = seen.setdefault((status.st_dev, status.st_ino), change)
            if other.after != change.after:
                cause = f"{other.path} and {change.path} are hard links to one file"
                raise HandrailError(f"nothing was changed: {cause}, which would get two contents")


def _emptied_folders(plan: Plan, changes: list[Change], needed: set[Path]) -> set[Path]:
    """Return the folders to remove if the deletions leave them empty."""
    outermost = (root for root in plan.roots if plan.root not in root.parents)
    kept = {*outermost, *plan.kept_folders, *needed}
    emptied: set[Path] = set()
    for change in changes:
        if not change.after:
            emptied.update(takewhile(lambda folder: folder not in kept, change.path.parents))
    return emptied
