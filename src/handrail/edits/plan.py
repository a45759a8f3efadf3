"""`Plan`: changes to files, held in memory to be previewed or applied later."""

import os
from dataclasses import replace
from pathlib import Path

from handrail.edits import journal
from handrail.edits.files import Change, File, check_text_size, snapshot, walk
from handrail.encoding import DecodedFile, EncodingError, decode
from handrail.errors import HandrailError


class Plan:
    """Pending changes to a tree. Reads see earlier writes; nothing is written before `apply`.

    Paths are relative to `root`, or absolute. They must stay inside `root` or one of
    `other_roots` once links are followed. Making a plan first undoes whatever an interrupted
    `apply` left in the same root, so that nothing is planned on half a change.
    """

    def __init__(self, root: Path, *other_roots: Path) -> None:
        self.roots = tuple(_real(folder) for folder in (root, *other_roots))
        self.root = self.roots[0]
        self.kept_folders: set[Path] = set()
        self.moved_folders: dict[Path, Path] = {}  # each new path, and the old one
        self._moved_from: dict[Path, Path] = {}
        self._before: dict[Path, File | None] = {}
        self._after: dict[Path, File | None] = {}
        journal.recover(self.root)

    def __bool__(self) -> bool:
        return bool(self.changes)

    @property
    def changes(self) -> list[Change]:
        return [
            Change(path, self._before[path], after, self._original(path, after))
            for path, after in sorted(self._after.items())
            if after != self._before[path]
        ]

    def name(self, path: Path) -> str:
        """Format `path` for a message: relative to the root, if it lies inside."""
        return str(path.relative_to(self.root) if path.is_relative_to(self.root) else path)

    def read(self, path: str | Path) -> File | None:
        return self._current(self._resolve(path))

    def read_text(self, path: str | Path) -> str | None:
        """Return the text with `\\n` line ends, no BOM, and undecodable bytes as surrogates."""
        decoded = self._decode(path)
        return decoded.text if decoded else None

    def write(self, path: str | Path, data: bytes, *, mode: int | None = None) -> None:
        """Write bytes. `mode` is that of a new file, by default 0644, and yields to the umask.

        An existing file keeps its own, except that `mode` says whether it is executable, and
        that a private one such as 0600 is obeyed.
        """
        target = self._resolve(path)
        file = self._current(target) or self._before[target]
        if file is None or file.link:
            self._put(target, File(data) if mode is None else File(data, mode))
        else:
            self._put(target, File(data, file.mode if mode is None else _merge(file.mode, mode)))

    def write_text(self, path: str | Path, text: str, *, mode: int | None = None) -> None:
        """Write text, keeping the file's encoding, line ends and undecodable bytes, or as UTF-8."""
        decoded = self._decode(path)
        try:
            data = decoded.encode(text) if decoded else text.encode(errors="surrogateescape")
        except EncodingError as error:
            name, fix = self.name(self.root / path), "Save the file as UTF-8, then try again"
            raise HandrailError(f"cannot write {name}: {error}. {fix}") from None
        self.write(path, data, mode=mode)

    def put(self, path: str | Path, file: File) -> None:
        """Make `path` exactly this file or link, in place of any that is there."""
        self._put(self._resolve(path, follow=False), file)

    def chmod(self, path: str | Path, mode: int) -> None:
        target = self._resolve(path)
        self._put(target, replace(self._existing(target), mode=mode))

    def delete(self, path: str | Path) -> None:
        """Delete a file if it exists, or a link itself. Folders that this empties go too."""
        target = self._resolve(path, follow=False)
        if self._current(target):
            self._after[target] = None

    def keep_folder(self, path: str | Path) -> None:
        """Leave this folder in place even if the plan empties it."""
        self.kept_folders.add(_real(self.root / path))

    def move(self, source: str | Path, destination: str | Path) -> None:
        """Move a file, a link or a whole folder. Nothing is overwritten."""
        old, new = self._resolve(source, follow=False), self._resolve(destination, follow=False)
        moved = {path: self._existing(path) for path in self._files_in(old) or [old]}
        self._after.update(dict.fromkeys(moved))
        originals = {path: self._original(path, file) for path, file in moved.items()}
        for path, file in moved.items():
            target = new / path.relative_to(old)
            if self._current(target):
                raise HandrailError(f"cannot move {self.name(path)}: {self.name(target)} exists")
            self._put(target, _retarget_link(file, path, target, old) if file.link else file)
            if original := originals[path]:
                self._moved_from[target] = original
            for folder in path.parents:
                if folder.is_relative_to(old) and folder.is_dir():
                    self.moved_folders[new / folder.relative_to(old)] = folder

    def inherit(self, path: str | Path, source: str | Path) -> None:
        """Make a newly written file keep the attributes of `source`, which it is a move of."""
        new, old = self._resolve(path), self._resolve(source, follow=False)
        self._current(old)
        file, original = self._current(new), self._before[old]
        if file and not self._before[new] and original and not original.link:
            self._put(new, replace(file, mode=_merge(original.mode, file.mode)))
            self._moved_from[new] = old

    def _original(self, target: Path, file: File | None) -> Path | None:
        """Return the file on disk whose attributes `file` is to have at `target`."""
        source = self._moved_from.get(target, target)
        original = self._before[source]
        return source if file and original and file.link == original.link else None

    def _resolve(self, path: str | Path, *, follow: bool = True) -> Path:
        """Return the real path, or raise if it is outside the roots or inside `.git`."""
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

    def _decode(self, path: str | Path) -> DecodedFile | None:
        check_text_size(self._resolve(path), self.name(self.root / path))
        file = self.read(path)
        if file is None:
            return None
        if decoded := decode(file.data):
            return decoded
        raise HandrailError(f"{self.name(self.root / path)} is not a text file")

    def _files_in(self, folder: Path) -> list[Path]:
        on_disk = walk(folder) if folder.is_dir() and not folder.is_symlink() else ()
        planned = (path for path in self._after if folder in path.parents)
        return sorted(path for path in {*on_disk, *planned} if self._current(path))

    def _put(self, target: Path, file: File) -> None:
        name = self.name(target)
        if target.is_dir() and self._files_in(target):
            raise HandrailError(f"cannot write {name}: it is a folder")
        for parent in target.parents:
            if self._current(parent):
                raise HandrailError(f"cannot write {name}: {self.name(parent)} is not a folder")
        self._current(target)
        self._after[target] = file


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _merge(mode: int, wanted: int) -> int:
    """Return an existing file's `mode`, made private or executable, or not, as `wanted` is."""
    if not wanted & 0o077:
        return wanted
    if not (mode ^ wanted) & 0o100:
        return mode
    return mode | (mode & 0o444) >> 2 if wanted & 0o100 else mode & ~0o111


def _retarget_link(link: File, old: Path, new: Path, moved: Path) -> File:
    """Return `link` adjusted to reach the same target, if that is outside the moved folder."""
    target = Path(os.path.normpath(old.parent / os.fsdecode(link.data)))
    if os.path.isabs(link.data) or target.is_relative_to(moved):
        return link
    return replace(link, data=os.fsencode(os.path.relpath(target, new.parent)))
