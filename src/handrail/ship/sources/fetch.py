"""Open a local source, or check one git commit out to a temporary folder, running nothing in it."""

import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp

from handrail.errors import HandrailError
from handrail.git import GitError, git
from handrail.ship.folder import Folder, check_size
from handrail.ship.sources.address import Source

# The same commit must give the same bytes on every machine, or a lock file could not hold.
_AS_COMMITTED = "* -text -filter -ident -working-tree-encoding\n"
_SETTINGS = (
    *("core.symlinks=true", "protocol.ext.allow=never"),
    *("http.lowSpeedLimit=1", "http.lowSpeedTime=60"),
)


@dataclass(frozen=True, slots=True)
class Fetched:
    source: Source
    commit: str  # empty for a plain folder
    folder: Folder
    file: str = ""  # if the source is this one file in the folder


class Fetcher(AbstractContextManager["Fetcher"]):
    """Fetches each repository once, and removes the checkouts when the `with` block ends."""

    def __init__(self, progress: Callable[[str], None]) -> None:
        self.progress = progress
        self._scratch = TemporaryDirectory(prefix="handrail-")
        self._checkouts: dict[tuple[str, str], tuple[Path, str]] = {}

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    def fetch(self, source: Source, commit: str = "") -> Fetched:
        top = Path(source.location)
        if source.git:
            key = (source.location, commit or source.ref)
            if key not in self._checkouts:
                self.progress(f"Fetching {source}")
                top = Path(mkdtemp(dir=self._scratch.name))
                self._checkouts[key] = top, _check_out(source, top, commit)
            top, commit = self._checkouts[key]
        path = top / source.path
        if not path.exists():
            raise HandrailError(f"{source} does not exist")
        boundary = top if top.is_dir() else top.parent
        if not path.resolve().is_relative_to(boundary.resolve()):
            raise HandrailError(f"{source} is a link that leaves its source")
        if path.is_dir():
            return Fetched(source, commit, Folder(path, boundary))
        file = "" if path.name.lower() == "skill.md" else path.name  # SKILL.md brings its folder
        return Fetched(source, commit, Folder(path.parent, boundary), file)


def _check_out(source: Source, folder: Path, commit: str = "") -> str:
    """Check out `commit`, or else the tip of the source's ref, in `folder`. Return the commit."""
    try:
        _git(folder, "init", "--quiet", "--template=")
        (folder / ".git/info").mkdir(exist_ok=True)
        (folder / ".git/info/attributes").write_text(_AS_COMMITTED)
        commit = _fetch_commit(folder, source.location, commit or source.ref or "HEAD")
        listing = _git(folder, "ls-tree", "-rl", commit, "--", source.path or ".").splitlines()
        sizes = [line.split()[3] for line in listing]
        check_size(len(sizes), sum(int(size) for size in sizes if size.isdigit()))
        _git(folder, "checkout", "--quiet", "--detach", commit)
    except GitError as error:
        cause = str(error).replace(source.location, source.public().location)
        raise HandrailError(f"cannot fetch {source}: {cause}") from None
    return commit


def _fetch_commit(folder: Path, url: str, wanted: str) -> str:
    fetch = ("fetch", "--no-tags", "--no-recurse-submodules")
    try:
        _git(folder, *fetch, "--depth=1", "--", url, wanted, watched=sys.stderr.isatty())
        wanted = "FETCH_HEAD"
    except GitError:
        if not re.fullmatch("[0-9a-f]{7,64}", wanted):
            raise
        # A server may refuse to fetch by commit id, and none accepts an abbreviated one.
        _git(folder, *fetch, "--", url, "+refs/heads/*:refs/all/*", "+refs/tags/*:refs/tags/*")
    return _git(folder, "log", "-1", "--no-show-signature", "--format=%H", wanted, "--").strip()


def _git(folder: Path, *arguments: str, watched: bool = False) -> str:
    unattended = {} if sys.stderr.isatty() else {"GIT_TERMINAL_PROMPT": "0"}
    return git(folder, *arguments, settings=_SETTINGS, variables=unattended, watched=watched)
