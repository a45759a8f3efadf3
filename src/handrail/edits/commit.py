"""Applying a plan atomically: all of it, or none.

The slow part, writing, happens in a scratch folder. The tree itself sees only renames, and a
new folder arrives whole, in one of them.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from handrail.edits import journal
from handrail.edits.files import Change, create
from handrail.edits.plan import Plan
from handrail.errors import HandrailError


def apply(plan: Plan) -> None:
    """Make the planned changes, unless one of their files has changed since it was read."""
    changes = plan.changes
    if not changes:
        return
    journal.folder()  # first, as it may make a folder that the plan writes into
    written = [change for change in changes if change.after]
    parents = {parent for change in written for parent in change.path.parents}
    new_folders = {parent for parent in parents if not parent.is_dir()}
    name = f".handrail-staging-{os.getpid()}"
    # A root may not exist yet, so its scratch folder goes in the nearest folder that does.
    scratch = {root: next(filter(Path.is_dir, (root, *root.parents))) / name for root in plan.roots}
    try:
        with journal.transaction(plan.root, changes, new_folders, scratch.values()):
            staged = _stage(written, new_folders, scratch)
            _delete([change.path for change in changes if not change.after], plan, parents)
            for target, source in staged.items():
                if target.is_dir() and not target.is_symlink():
                    target.rmdir()  # or `move` would put the source inside it
                shutil.move(source, target)
    except OSError as error:
        raise HandrailError(f"nothing was changed in {plan.root}: {error}") from error


def _stage(
    written: list[Change], new_folders: set[Path], scratch: dict[Path, Path]
) -> dict[Path, Path]:
    """Write the new files into scratch folders, and return `{final path: staged path}`."""
    staged: dict[Path, Path] = {}
    for change in written:
        assert change.after
        path = change.path
        top = next((folder for folder in reversed(path.parents) if folder in new_folders), path)
        folder = next(folder for root, folder in scratch.items() if root in path.parents)
        source = staged.setdefault(top, folder / str(len(staged)))
        create(source / path.relative_to(top), change.after, durable=change.before is not None)
    return staged


def _delete(paths: list[Path], plan: Plan, needed: set[Path]) -> None:
    """Delete the files, then the folders that this empties, except those still needed."""
    for path in paths:
        path.unlink()
    outermost = (root for root in plan.roots if plan.root not in root.parents)
    kept = {*outermost, *plan.kept_folders, *needed}
    for path in paths:
        with suppress(OSError):  # the first folder that is not empty ends the climb
            for folder in path.parents:
                if folder in kept:
                    break
                folder.rmdir()
