"""Snapshots of a project's files, kept in a private git repository in the state folder.

Git's index knows which files have changed, so only those are read again.
"""

import fcntl
import hashlib
import io
import json
import os
import shutil
import stat
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path, PurePath
from typing import Any

from handrail import places
from handrail.edits import File
from handrail.errors import HandrailError
from handrail.git import GitError, git

MAX_FILES = 300_000
MAX_FILE_BYTES = 32 * 2**20
MAX_NEW_BYTES = 2**30  # for one snapshot
KEPT_SNAPSHOTS = 10_000
KEPT_SECONDS = 14 * 24 * 3600  # since a project's last use
KEPT_BYTES = 2 * 2**30  # for one project
_TIMEOUT = 120  # seconds, for one git command
_SMALL_BYTES = 64 * 1024
_OUTPUT = (".d", ".log", ".o", ".pid", ".pyc")
_NO_CONVERSION = "* -text -eol -filter -ident -working-tree-encoding\n"
_NEVER_SOURCE = ".venv/\n__pycache__/\nnode_modules/\n"
_SETTINGS = ("core.compression=1", "core.protectNTFS=false", "pack.window=0", "pack.depth=0")
_USUAL_MODES = (0o644, 0o664, 0o755, 0o775)


class CheckpointError(HandrailError):
    """A checkpoint cannot be taken, or is no longer there."""


@dataclass
class Snapshot:
    tree: str = ""
    head: str = ""  # the commit that the user's repository was at
    modes: dict[str, int] = field(default_factory=dict)  # those that git cannot record
    ignored: list[str] = field(default_factory=list)  # files and folders that it does not hold
    skipped: dict[str, int] = field(default_factory=dict)  # huge or unreadable files, with mtimes
    empty: list[str] = field(default_factory=list)  # folders
    added: dict[str, str] = field(default_factory=dict)  # ignored files' blobs; "" for no file

    def passed_over(self, names: Iterable[str]) -> set[str]:
        """Return the names for which it cannot say that there was no such file."""
        unseen = {*self.ignored, *self.skipped}
        inside = (n for n in names if not unseen.isdisjoint((n, *map(str, PurePath(n).parents))))
        return set(inside) - self.added.keys()


class SnapshotStore:
    """One project's snapshots. Use it inside `locked`, as other processes share it."""

    def __init__(self, root: Path) -> None:
        self.root = root
        name = hashlib.sha256(bytes(root)).hexdigest()[:32]
        self.folder = Path(places.state_dir(), "checkpoints", name)

    @contextmanager
    def locked(self) -> Iterator[None]:
        try:
            places.make_private_folder(str(self.folder))
            with (self.folder / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                (self.folder / "index.lock").unlink(missing_ok=True)  # left by a killed process
                if not (self.folder / "info/attributes").exists():
                    self._git("init", "--quiet", "--template=")
                    self._write(_NEVER_SOURCE, "info", "exclude")
                    self._write(_NO_CONVERSION, "info", "attributes")
                yield
        except (OSError, GitError) as error:
            raise CheckpointError(f"The checkpoints in {self.folder} failed: {error}") from error

    def load(self, id: str) -> Snapshot:
        try:
            return Snapshot(**json.loads((self.folder / "snapshots" / id).read_bytes()))
        except FileNotFoundError:
            raise CheckpointError("That checkpoint is too old, and has been deleted.") from None

    def save(self, id: str, snapshot: Snapshot) -> None:
        self._write(json.dumps(vars(snapshot)), "snapshots", id)

    def take(self, forced: Iterable[str]) -> Snapshot:
        """Store the files as they are now. The `forced` ones count even if git ignores them."""
        snapshot, record, began = Snapshot(), self.folder / "last.json", time.time()
        with ThreadPoolExecutor() as pool:
            differing = pool.submit(self._list, "diff-files", "--name-status")
            head = pool.submit(self._ask_users_git, "rev-parse", "--verify", "HEAD")
            names = {*self._find_new(self._list("ls-files", "--others", "--directory"), snapshot)}
        snapshot.head, listing = head.result().strip(), differing.result()
        if record.exists():
            earlier, fresh = json.loads(record.read_bytes())
        else:
            tracked = self._ask_users_git("ls-files", "-z", "-ci", "--exclude-standard")
            earlier, fresh, forced = {}, [], [*forced, *tracked.split("\0")]
        changed = dict.fromkeys(fresh, "M") | dict(zip(listing[1::2], listing[::2], strict=True))
        names.update(name for name, status in changed.items() if status != "D")
        names.update(name for name in forced if self._is(os.path.isfile, name))
        became_folders = [f"{name}/" for name in changed if self._is(os.path.isdir, name)]
        names.update(self._find_new(became_folders, snapshot))
        files = self._find_storable(names, snapshot)
        snapshot.modes = {name: mode for name, mode in earlier.items() if name not in changed}
        snapshot.modes |= _unusual_modes(files)
        # Git compares times in whole seconds, so it would miss a `chmod` of one of these.
        fresh = [name for name, status in files.items() if status.st_ctime > began - 1.1]
        self._write(json.dumps([snapshot.modes, fresh]), record.name)
        if gone := changed.keys() - files.keys():
            self._git("update-index", "--force-remove", "-z", "--stdin", stdin=_joined(gone))
        if files:
            self._pack(files)
            adding = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            self._git(*adding, stdin=_joined(sorted(files)))
        snapshot.tree = self._git("write-tree", "--missing-ok").strip()
        return snapshot

    def add(self, snapshot: Snapshot, name: str) -> None:
        """Add an ignored file, or the fact that there is none, to an earlier snapshot."""
        if not os.path.lexists(self.root / name):
            snapshot.added[name] = ""
        elif files := self._find_storable([name], snapshot):
            snapshot.added[name] = self._git("hash-object", "-w", "--", name).strip()
            snapshot.modes |= _unusual_modes(files)

    def differing(self, old: Snapshot, new: Snapshot) -> list[str]:
        """Return the names of the files that may differ."""
        names = self._list("diff-tree", "-r", "--name-only", old.tree, new.tree)
        modes = (name for name, _ in old.modes.items() ^ new.modes.items())
        skipped = (name for name, _ in old.skipped.items() ^ new.skipped.items())
        return sorted({*names, *modes, *skipped, *old.added})

    def read(self, snapshot: Snapshot, names: Collection[str]) -> dict[str, File]:
        """Return those of the files that the snapshot holds."""
        wanted = set(names)
        entries = {name: ("100644", blob) for name, blob in snapshot.added.items() if blob}
        only = [f":(literal){name}" for name in wanted] if len(wanted) < 500 else []
        for line in self._list("ls-tree", "-r", snapshot.tree, *only) if wanted else ():
            entry, _, name = line.partition("\t")
            entries[name] = (entry[:6], entry.rpartition(" ")[2])
        entries = {name: entry for name, entry in entries.items() if name in wanted}
        blobs = "".join(f"{blob}\n" for _, blob in entries.values()).encode()
        stream = io.BytesIO(os.fsencode(self._git("cat-file", "--batch", stdin=blobs)))
        files = {}
        for name, (kind, _) in entries.items():
            data = stream.read(int(stream.readline().split()[2]) + 1)[:-1]
            mode = snapshot.modes.get(name, int(kind[3:], 8))
            files[name] = File(data, 0o777, link=True) if kind == "120000" else File(data, mode)
        return files

    def prune(self) -> None:
        """Delete the stores of unused projects, and the oldest snapshots of one that is full."""
        for lock in self.folder.parent.glob("*/lock"):
            with suppress(OSError):
                if time.time() - lock.stat().st_mtime > KEPT_SECONDS:
                    shutil.rmtree(lock.parent)
        kept = sorted(os.listdir(self.folder / "snapshots"))  # an id begins with its time
        while len(kept) > KEPT_SNAPSHOTS or (len(kept) > 2 and self._size(kept) > KEPT_BYTES):
            for id in kept[: len(kept) // 2]:
                (self.folder / "snapshots" / id).unlink()
            del kept[: len(kept) // 2]
            snapshots = map(self.load, kept)
            roots = {id for each in snapshots for id in (each.tree, *each.added.values()) if id}
            self._write("".join(f"{id} refs/kept/{id}\n" for id in roots), "packed-refs")
            self._git("repack", "-adnq")
            self._git("prune")

    def _size(self, ids: list[str]) -> int:
        records = len(ids) * (self.folder / "snapshots" / ids[-1]).stat().st_size  # roughly
        counts = dict(line.split(": ") for line in self._git("count-objects", "-v").splitlines())
        return records + 1024 * (int(counts["size"]) + int(counts["size-pack"]))

    def _find_new(self, names: list[str], snapshot: Snapshot) -> list[str]:
        """Return the files to store among and below `names`, in which a folder ends with `/`.

        Git would not enter a nested repository, nor say which folders it passed over.
        """
        files: list[str] = []
        state = os.path.relpath(os.path.realpath(places.state_dir()), self.root)
        while names:
            if len(files) + len(names) > MAX_FILES:
                raise self._too_large(f"{MAX_FILES:,} files")
            ignored = self._ignored(name.rstrip("/") for name in names) | {state: ""}
            below: list[str] = []
            for name in names:
                bare = name.rstrip("/")
                if bare in ignored and not self._is_edited_by_hand(name, ignored[bare]):
                    snapshot.ignored.append(bare)
                elif name == bare:
                    files.append(name)
                else:
                    try:
                        with os.scandir(self.root / name) as entries:
                            inside = [_entry_name(e) for e in entries if e.name.lower() != ".git"]
                    except OSError:
                        snapshot.ignored.append(bare)
                        continue
                    below += (name + each for each in inside)
                    snapshot.empty += [] if inside else [bare]
            names = below
        return files

    def _ignored(self, names: Iterable[str]) -> dict[str, str]:
        """Map each name that git ignores to its pattern, which may come from above the root."""
        top = next((f for f in (self.root, *self.root.parents) if (f / ".git").exists()), self.root)
        given = _joined(f"./{name}" for name in (".", *names))  # so that `:` is no pathspec magic
        for tree in (top, self.root):
            asking = ["-c", f"core.excludesFile={tree}/.git/info/exclude", f"--work-tree={tree}"]
            asking += ["check-ignore", "--no-index", "--verbose", "-z", "--stdin"]
            fields = self._git(*asking, stdin=given, success=(0, 1)).split("\0")
            matches = zip(fields[3::4], fields[2::4], strict=True)
            found = {name[2:]: pattern for name, pattern in matches if pattern[0] != "!"}
            if "." not in found:  # or the root is itself ignored, and so no part of that project
                break
        return found

    def _is_edited_by_hand(self, name: str, pattern: str) -> bool:
        """Tell a file such as `.env` from output: it is small text, and is ignored by its name."""
        path, glob = self.root / name, pattern.rpartition("/")[2]
        if glob.strip("*") and fnmatchcase(path.name, glob) and path.suffix not in _OUTPUT:
            with suppress(OSError):
                status = path.lstat()
                is_small = stat.S_ISREG(status.st_mode) and status.st_size <= _SMALL_BYTES
                return is_small and b"\0" not in path.read_bytes()
        return False

    def _is(self, kind: Callable[[Path], bool], name: str) -> bool:
        """Return whether `name` is of this kind, and no link is on the way to it."""
        return kind(path := self.root / name) and os.path.realpath(path) == str(path)

    def _find_storable(self, names: Iterable[str], snapshot: Snapshot) -> dict[str, os.stat_result]:
        """Return the files and links that can be stored, and note the files that cannot."""
        files = {}
        for name in names:
            with suppress(OSError):
                status = os.lstat(path := f"{self.root}/{name}")
                is_file, fits = stat.S_ISREG(status.st_mode), status.st_size <= MAX_FILE_BYTES
                if stat.S_ISLNK(status.st_mode) or (is_file and fits and os.access(path, os.R_OK)):
                    files[name] = status
                elif is_file:
                    snapshot.skipped[name] = status.st_mtime_ns
        if sum(status.st_size for status in files.values()) > MAX_NEW_BYTES:
            raise self._too_large("1 GiB of files")
        return files

    def _pack(self, names: Collection[str]) -> None:
        """Store many files in a few packs. The index would make a new file for each."""
        batch = bytearray()
        for left, name in zip(range(len(names), 100, -1), names, strict=False):
            flags = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK
            with suppress(OSError), io.FileIO(os.open(f"{self.root}/{name}", flags)) as file:
                data = file.readall()
                batch += b"blob\ndata %d\n%b\n" % (len(data), data)
            if len(batch) > 8 * 2**20 or left == 101:
                self._git("fast-import", "--quiet", "--depth=0", stdin=batch)
                batch.clear()

    def _too_large(self, limit: str) -> CheckpointError:
        return CheckpointError(f"{self.root} has over {limit} that git does not ignore.")

    def _ask_users_git(self, *arguments: str) -> str:
        with suppress(GitError):
            return git(self.root, *arguments, timeout=_TIMEOUT)
        return ""

    def _list(self, command: str, *arguments: str) -> list[str]:
        return self._git(command, "-z", *arguments).split("\0")[:-1]

    def _git(self, *arguments: str, **options: Any) -> str:
        variables = {"GIT_DIR": str(self.folder), "GIT_WORK_TREE": str(self.root)}
        variables |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        variables["MALLOC_TOP_PAD_"] = str(2**24)  # or glibc shrinks the heap after every file
        options |= {"settings": _SETTINGS, "variables": variables, "timeout": _TIMEOUT}
        return git(self.root, *arguments, **options)

    def _write(self, text: str, *parts: str) -> None:
        places.write_state(text, str(self.folder), *parts)


def _unusual_modes(files: dict[str, os.stat_result]) -> dict[str, int]:
    modes = ((name, each.st_mode) for name, each in files.items() if stat.S_ISREG(each.st_mode))
    return {name: mode & 0o7777 for name, mode in modes if mode & 0o7777 not in _USUAL_MODES}


def _entry_name(entry: os.DirEntry[str]) -> str:
    return f"{entry.name}/" if entry.is_dir(follow_symlinks=False) else entry.name


def _joined(names: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{name}\0" for name in names))
