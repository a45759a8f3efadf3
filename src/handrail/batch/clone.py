"""A job's fresh clone, and the patch of what the agent changed in it.

Once the agent has started, git is never run on the clone's `.git`, which the agent can write to.
It runs on a copy from before, with no settings of the user's, so no hook or filter can start.
"""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath

from handrail.batch.job import Job, Origin
from handrail.edits.files import File, create
from handrail.errors import HandrailError
from handrail.git import GitError, git, list_unignored_files_without_repository

FETCHED = "refs/source"
_ISOLATED = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
# The clone is thrown away, and a worker may have no name to make the agent's commits under.
_SETTINGS = """\
[core]
fsync = none
[user]
name = Handrail
email = handrail@localhost
[commit]
gpgSign = false
[maintenance]
auto = false
"""


class Clone:
    def __init__(self, scratch: Path, origin: Origin, job: Job, timeout: float) -> None:
        self._top, self._copy = scratch / "project", scratch / "git"
        self.root = self._top / origin.folder
        self.commit: str | None = None
        self._variables = dict(_ISOLATED)
        self._top.mkdir()
        if origin.location or origin.bundle:
            fetch(origin, self._top, timeout)
            self.commit = self._git("rev-parse", f"{FETCHED}^{{commit}}").strip()
            self._git("reset", "--quiet", "--hard", self.commit)
        if not (self.root.is_dir() and self.root.resolve().is_relative_to(self._top)):
            raise HandrailError(f"The repository has no folder {origin.folder}.")
        if job.remove or job.files or not self.commit:
            self._commit_start(job.remove, {**origin.files, **job.files})
        shutil.copytree(self._top / ".git", self._copy)
        self._variables |= {"GIT_DIR": str(self._copy), "GIT_WORK_TREE": str(self._top)}
        self._before = "HEAD"

    def add(self, files: Mapping[str, File]) -> None:
        """Write files in place of whatever is there, and never through a link."""
        for name, file in files.items():
            create(self._vacate(name), file)

    def leave_out_changes(self) -> None:
        """Keep what has changed so far out of the patch."""
        self._before = self._snapshot()

    def patch(self) -> bytes:
        """Return the changes, committed or not, in a form that applies to the source's commit."""
        after = self._snapshot()
        patch = self._diff(self._before, after)
        if patch and self._before != "HEAD":
            self._git("read-tree", "HEAD")
            try:
                self._git("apply", "--cached", "--check", stdin=patch)
            except GitError:  # the agent built on what was left out, so those files go whole
                names = self._names("diff-tree", "-r", "--name-only", self._before, after)
                return self._diff("HEAD", after, *(f":(literal){name}" for name in names))
        return patch

    def _commit_start(self, remove: tuple[str, ...], files: Mapping[str, File]) -> None:
        tracked = self._names("ls-files") if self.commit else []
        for name in remove:
            self._vacate(name)
        if remove or not self.commit:
            shutil.rmtree(self._top / ".git", ignore_errors=True)
            _initialise(self._top)
        self.add(files)
        self._stage([*tracked, *(os.path.relpath(self.root / name, self._top) for name in files)])
        self._git("commit", "--quiet", "--allow-empty", "--message", "Start")

    def _vacate(self, name: str) -> Path:
        """Remove what is at a path, and any link or file that stands in for a folder above it."""
        path, parts = self._top, PurePosixPath(name).parts
        if not parts or {"/", "..", ".git"}.intersection(parts):
            raise HandrailError(f"{name} is not a path inside the project.")
        for part in (*self.root.relative_to(self._top).parts, *parts):
            path /= part
            if path.is_symlink() or not path.is_dir():
                path.unlink(missing_ok=True)
        if path.is_dir():
            shutil.rmtree(path)
        return path

    def _snapshot(self) -> str:
        """Return the tree of the files. `git add` would start git in each nested repository."""
        rows = self._names("diff-files", "--name-status", "--ignore-submodules")
        changed = dict(zip(rows[1::2], rows[::2], strict=True))
        self._update_index((name for name in changed if changed[name] == "D"), "--force-remove")
        new = self._names("ls-files", "--others", "--exclude-standard")
        edited = (name for name in changed if changed[name] != "D")
        self._stage([*edited, *_unnested(self._top, new), *self._forced()])
        return self._git("write-tree").strip()

    def _forced(self) -> Iterator[str]:
        """Yield the ignored files that the agent has added to git all the same."""
        if (index := self._top / ".git/index").is_file():
            with suppress(GitError):  # the agent has damaged it
                query = ("ls-files", "--cached", "--ignored", "--exclude-standard")
                for name in self._names(*query, GIT_INDEX_FILE=str(index)):
                    if (folder := (self._top / name).parent).resolve() == folder:
                        yield name

    def _stage(self, names: Iterable[str]) -> None:
        paths = ((name, self._top / name) for name in names)
        files = (name for name, path in paths if path.is_symlink() or not path.is_dir())
        self._update_index(files, "--add", "--remove", "--replace")

    def _update_index(self, names: Iterable[str], *options: str) -> None:
        if listing := os.fsencode("".join(f"{name}\0" for name in names)):
            self._git("update-index", *options, "-z", "--stdin", stdin=listing)

    def _diff(self, old: str, new: str, *paths: str) -> bytes:
        return os.fsencode(self._git("diff-tree", "--patch", "--binary", old, new, "--", *paths))

    def _names(self, command: str, *arguments: str, **variables: str) -> list[str]:
        listing = git(self._top, command, "-z", *arguments, variables=self._variables | variables)
        return listing.split("\0")[:-1]

    def _git(self, *arguments: str, stdin: bytes = b"") -> str:
        return git(self._top, *arguments, variables=self._variables, stdin=stdin)


def fetch(origin: Origin, folder: Path, timeout: float) -> None:
    """Fetch into `FETCHED` in a new repository, which keeps no address and so no token."""
    _initialise(folder)
    location, bundle = origin.location, folder / ".git/bundle"
    if origin.bundle:
        bundle.write_bytes(origin.bundle)
        location = str(bundle)
    if origin.shallow:
        (folder / ".git/shallow").write_bytes(origin.shallow)
    options = ("--quiet", "--update-shallow", "--no-write-fetch-head", "--no-recurse-submodules")
    try:
        git(
            folder,
            *("fetch", *options, "--", location, f"{origin.ref}:{FETCHED}"),
            settings=("protocol.ext.allow=never", "fetch.unpackLimit=1"),
            variables={"GIT_TERMINAL_PROMPT": "0"},
            timeout=timeout,
        )
    except GitError as error:
        raise HandrailError(public(f"Cannot clone {location}: {error}")) from None
    bundle.unlink(missing_ok=True)


def clones_folder() -> Path:
    """Return the folder of all this user's clones, which the sandbox hides from one another."""
    folder = Path(tempfile.gettempdir()).resolve() / f"handrail-jobs-{os.getuid()}"
    folder.mkdir(0o700, exist_ok=True)
    if (status := folder.lstat()).st_uid != os.getuid() or status.st_mode & 0o077:
        raise HandrailError(f"{folder} is not private. Remove it, or set TMPDIR.")
    return folder


def public(text: str) -> str:
    """Return a text without the user names and tokens that HTTP addresses may carry."""
    return re.sub(r"(https?://)[^/]*@", r"\1", text)


def list_files(folder: Path) -> Iterator[str]:
    """Yield the files of a folder that git would not ignore, in nested repositories too."""
    return _unnested(folder, list_unignored_files_without_repository(folder))


def _unnested(folder: Path, names: Iterable[str]) -> Iterator[str]:
    for name in names:
        if name.endswith("/"):  # how git lists a repository
            yield from (name + inner for inner in list_files(folder / name))
        else:
            yield name


def _initialise(folder: Path) -> None:
    git(folder, "init", "--quiet", "--template=", "--initial-branch=main", variables=_ISOLATED)
    with (folder / ".git/config").open("a") as settings:
        settings.write(_SETTINGS)
