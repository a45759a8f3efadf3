"""Changes worked out in memory, to be shown or applied later."""

import os
from dataclasses import replace
from pathlib import Path

from handrail.edits import journal
from handrail.edits.files import Change, File, check_text_size, snapshot, walk
from handrail.encoding import DecodedFile, decode
from handrail.errors import HandrailError


class Plan:
    """The tree as it will be. Reads see earlier writes; nothing is written before `apply`.

    Paths are relative to `root`, or absolute. They must stay inside `root` or one of
    `other_roots` once links are followed. Making a plan first undoes whatever an interrupted
    `apply` left in the same root, so that nothing is planned on half a change.
    """

    def __init__(self, root: Path, *other_roots: Path) -> None:
        self.roots = tuple(_real(folder) for folder in (root, *other_roots))
        self.root = self.roots[0]
        self.kept_folders: set[Path] = set()
        self._before: dict[Path, File | None] = {}
        self._after: dict[Path, File | None] = {}
        journal.recover(self.root)

    def __bool__(self) -> bool:
        return bool(self.changes)

    @property
    def changes(self) -> list[Change]:
        return [
            Change(path, self._before[path], after)
            for path, after in sorted(self._after.items())
            if after != self._before[path]
        ]

    def name(self, path: Path) -> str:
        """How to show `path`: relative to the root where it lies inside."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def read(self, path: str | Path) -> File | None:
        return self._current(self._locate(path))

    def read_text(self, path: str | Path) -> str | None:
        """The text with `\\n` line ends and no byte order mark, however it was saved."""
        saved = self._saved(path)
        return saved.text if saved else None

    def write(self, path: str | Path, data: bytes, *, mode: int | None = None) -> None:
        """Without `mode`, an existing file keeps its own and a new one gets 0644."""
        target = self._locate(path)
        file = replace(self._current(target) or File(b""), data=data)
        self._put(target, file if mode is None else replace(file, mode=mode))

    def write_text(self, path: str | Path, text: str, *, mode: int | None = None) -> None:
        """An existing file keeps its encoding and line ends. A new one is UTF-8."""
        saved = self._saved(path)
        data = saved.encode(text) if saved else text.encode(errors="surrogateescape")
        self.write(path, data, mode=mode)

    def chmod(self, path: str | Path, mode: int) -> None:
        target = self._locate(path)
        self._put(target, replace(self._existing(target), mode=mode))

    def delete(self, path: str | Path) -> None:
        """Delete a file if it exists, or a link itself. Folders that this empties go too."""
        target = self._locate(path, follow=False)
        if self._current(target):
            self._after[target] = None

    def keep_folder(self, path: str | Path) -> None:
        """Leave this folder in place even if the plan empties it."""
        self.kept_folders.add(_real(self.root / path))

    def move(self, source: str | Path, destination: str | Path) -> None:
        """Move a file, a link or a whole folder. Nothing is overwritten."""
        old, new = self._locate(source, follow=False), self._locate(destination, follow=False)
        moved = {path: self._existing(path) for path in self._files_in(old) or [old]}
        self._after.update(dict.fromkeys(moved))
        for path, file in moved.items():
            target = new / path.relative_to(old)
            if self._current(target):
                raise HandrailError(f"cannot move {self.name(path)}: {self.name(target)} exists")
            self._put(target, _relinked(file, path, target, old) if file.link else file)

    def _locate(self, path: str | Path, *, follow: bool = True) -> Path:
        if "\0" in str(path):
            raise HandrailError(f"{str(path)!r} is not a file name")
        given = self.root / path
        target = _real(given) if follow or given.name == ".." else _real(given.parent) / given.name
        inside = [target.relative_to(root) for root in self.roots if root in target.parents]
        if not inside:
            raise HandrailError(f"{path} leads to {target}, outside {self.root}")
        if ".git" in (part.lower() for part in inside[0].parts):
            raise HandrailError(f"{path} leads into git's own folder")
        return target

    def _current(self, target: Path) -> File | None:
        if target not in self._before:
            self._before[target] = snapshot(target)
        return self._after.get(target, self._before[target])

    def _existing(self, target: Path) -> File:
        if file := self._current(target):
            return file
        raise HandrailError(f"{self.name(target)} does not exist")

    def _saved(self, path: str | Path) -> DecodedFile | None:
        check_text_size(self._locate(path), self.name(self.root / path))
        file = self.read(path)
        if file is None:
            return None
        if saved := decode(file.data):
            return saved
        raise HandrailError(f"{self.name(self.root / path)} is not a text file")

    def _files_in(self, folder: Path) -> list[Path]:
        on_disk = walk(folder) if folder.is_dir() and not folder.is_symlink() else ()
        planned = (path for path in self._after if folder in path.parents)
        return sorted(path for path in {*on_disk, *planned} if self._current(path))

    def _put(self, target: Path, file: File) -> None:
        if target.is_dir() and self._files_in(target):
            raise HandrailError(f"cannot write {self.name(target)}: it is a folder")
        for parent in target.parents:
            if self._current(parent):
                raise HandrailError(
                    f"cannot write {self.name(target)}: {self.name(parent)} is not a folder"
                )
        self._current(target)
        self._after[target] = file


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _relinked(link: File, old: Path, new: Path, moved: Path) -> File:
    """A relative link that points outside what is moved must still reach its target."""
    target = Path(os.path.normpath(old.parent / os.fsdecode(link.data)))
    if os.path.isabs(link.data) or target.is_relative_to(moved):
        return link
    return replace(link, data=os.fsencode(os.path.relpath(target, new.parent)))
