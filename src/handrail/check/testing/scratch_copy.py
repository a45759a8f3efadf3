"""A scratch copy of the project, for a test case that needs its files in a known state."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from handrail.edits import Plan, apply
from handrail.git import git, list_unignored_files

_AUTHOR = ("user.name=handrail", "user.email=handrail@localhost")


@contextmanager
def scratch_copy(root: Path, changes: Mapping[str, str]) -> Iterator[Path]:
    """Yield a copy with the files that git does not ignore committed, and `changes` on top."""
    with tempfile.TemporaryDirectory(prefix="handrail-test-") as scratch:
        copy = Path(scratch).resolve() / root.name
        if any(os.path.exists(folder / ".git") for folder in (root, *root.parents)):
            _copy_repository(root, copy)
        else:
            shutil.copytree(root, copy, symlinks=True)
        plan = Plan(copy)
        for name, text in changes.items():
            plan.write_text(name, text)
        apply(plan)
        yield copy


def _copy_repository(root: Path, copy: Path) -> None:
    copy.mkdir()
    for name in list_unignored_files(root):
        if os.path.isfile(root / name) or os.path.islink(root / name):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(root / name, copy / name, follow_symlinks=False)
    git(copy, "init", "--quiet")
    git(copy, "add", "--all", "--force")
    settings = (*_AUTHOR, "commit.gpgSign=false", "gc.auto=0")
    git(copy, "commit", "--quiet", "--allow-empty", "-m", "The project as it is", settings=settings)
