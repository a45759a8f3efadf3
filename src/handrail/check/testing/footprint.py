"""Finding all that a hook could change by way of a project: its repository, and links' targets."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from handrail.config.reader import find_repository


@dataclass(frozen=True, slots=True)
class Footprint:
    paths: tuple[Path, ...]  # real files and folders, none inside another
    tools: tuple[Path, ...]  # the folders of installed packages, such as .venv


def footprint(root: Path, scratch: Path) -> Footprint:
    """Return the project's footprint, less the folders that hold `scratch`, such as /tmp."""
    top = find_repository(root) or root
    paths, pending, tools = {top}, [top], []
    while pending:
        for entry in _entries(pending.pop(), scratch):
            if _holds_tools(entry):
                tools.append(Path(entry))
            for target in _targets(entry):
                if paths.isdisjoint((target, *target.parents)) and _is_at_risk(target, scratch):
                    paths.add(target)
                    pending.append(target)
    outermost = sorted(path for path in paths if paths.isdisjoint(path.parents))
    return Footprint(tuple(outermost), tuple(tools))


def _is_at_risk(path: Path, scratch: Path) -> bool:
    ordinary = os.path.isfile(path) or os.path.isdir(path)
    return ordinary and os.access(path, os.W_OK) and not scratch.is_relative_to(path)


def _entries(folder: Path, scratch: Path) -> Iterator[os.DirEntry[str]]:
    """Yield the links, folders and `.git` files below `folder`, but none inside git or tools."""
    pending = [] if os.path.exists(folder / "pyvenv.cfg") else [str(folder)]
    while pending:
        with suppress(OSError), os.scandir(pending.pop()) as entries:
            for entry in entries:
                if entry.is_symlink() or entry.name == ".git":
                    yield entry
                elif entry.is_dir() and entry.path != str(scratch):
                    yield entry
                    pending += [] if _holds_tools(entry) else [entry.path]


def _holds_tools(entry: os.DirEntry[str]) -> bool:
    return entry.name in ("node_modules", ".venv") or os.path.exists(f"{entry.path}/pyvenv.cfg")


def _targets(entry: os.DirEntry[str]) -> Iterator[Path]:
    """Yield where a link leads, or the git folders of a worktree or submodule."""
    if entry.is_symlink():
        yield Path(os.path.realpath(entry))
    if entry.name == ".git":
        with suppress(OSError, ValueError):  # an ordinary repository has neither file
            yield (own := _follow(Path(entry)))
            yield _follow(own / "commondir")


def _follow(file: Path) -> Path:
    name = os.fsdecode(file.read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")
    return Path(os.path.realpath(file.parent / name))
