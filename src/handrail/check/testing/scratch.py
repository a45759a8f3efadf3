"""The scratch copy of a project in which a case with a `tree` runs."""

import glob
import os
import tempfile
from collections.abc import Container, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from handrail import guard
from handrail.check.testing.shield import Shield
from handrail.edits import Plan, apply
from handrail.git import git, list_unignored_files

_SETTINGS = (
    "user.name=handrail",
    "user.email=handrail@localhost",
    "commit.gpgSign=false",
    "gc.auto=0",
)


@contextmanager
def scratch_copy(root: Path, changes: Mapping[str, str], shield: Shield) -> Iterator[Path]:
    """Yield a copy with the files that git does not ignore committed, and `changes` on top.

    It also has the guard's policy, and links to the installed tools that `changes` leaves alone.
    """
    written = {parent for name in changes for parent in (root / name).parents}
    tools = {path for path in shield.footprint.tools if root in path.parents} - written
    with tempfile.TemporaryDirectory(prefix="handrail-test-") as scratch:
        copy = Path(scratch).resolve() / root.name
        copy.mkdir()
        if any(os.path.exists(folder / ".git") for folder in (root, *root.parents)):
            listed = (root / name for name in list_unignored_files(root))
            files = (path for path in listed if path.is_symlink() or path.is_file())
            _copy(files, root, copy, tools, shield)
            _commit(copy)
            wanted = (path.relative_to(root) for path in (*tools, root / guard.PROJECT_POLICY))
            ignored = [name for name in wanted if not os.path.lexists(copy / name)]
            ignored = [name for name in ignored if os.path.exists(root / name)]
            _copy((root / name for name in ignored), root, copy, tools, shield)
            _exclude(copy, ignored)
        else:
            _copy(root.iterdir(), root, copy, tools, shield)
        plan = Plan(copy)
        for name, text in changes.items():
            plan.write_text(name, text)
        apply(plan)
        yield copy


def _copy(
    paths: Iterable[Path], root: Path, copy: Path, tools: Container[Path], shield: Shield
) -> None:
    """Copy files and folders. Links that would lead out of the copy lead behind the shield."""
    for source in paths:
        target = copy / source.relative_to(root)
        target.parent.mkdir(parents=True, exist_ok=True)
        if source in tools:
            target.symlink_to(shield.translate(str(source)))
        elif source.is_symlink():
            written, real = source.readlink(), Path(os.path.realpath(source))
            stays = not written.is_absolute() and real.is_relative_to(root)
            target.symlink_to(written if stays else shield.translate(str(real)))
        elif source.is_dir():
            target.mkdir()
            _copy(source.iterdir(), root, copy, tools, shield)
        elif source.is_file():
            shield.copy_file(str(source), str(target))


def _commit(copy: Path) -> None:
    git(copy, "init", "--quiet")
    git(copy, "add", "--all", "--force")
    git(copy, "commit", "-q", "--allow-empty", "-m", "The project as it is", settings=_SETTINGS)


def _exclude(copy: Path, names: Iterable[Path]) -> None:
    """Have git ignore `names`: the project's own `.venv/` would not match a link."""
    patterns = "".join(f"/{glob.escape(str(name))}\n" for name in names)
    (copy / ".git/info").mkdir(exist_ok=True)
    (copy / ".git/info/exclude").write_bytes(os.fsencode(patterns))
