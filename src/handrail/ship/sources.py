"""Resolve a SOURCE (a path or a git URL) and fetch it, running nothing in it."""

import os
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, mkdtemp

from handrail.errors import HandrailError
from handrail.git import GitError, git
from handrail.ship.folder import Folder, check_size

_GITHUB = re.compile(r"github:([\w.-]+/[\w.-]+?)(?:\.git)?(?:/([^@]*))?(?:@(.+))?")
_GITHUB_PAGE = re.compile(r"https://github\.com/([\w.-]+/[\w.-]+)/(?:tree|blob)/([^/]+)/?(.*)")
_URL = re.compile(r"(?:https?|ssh|git|file)://.+|\w[\w.-]*@\w[\w.-]*:.+")
_CREDENTIALS = re.compile(r"(?<=//)[^/]*@")
# The same commit must give the same bytes on every machine, or a lock file could not hold.
_AS_COMMITTED = "* -text -filter -ident -working-tree-encoding\n"
_FETCH = ("fetch", "--no-tags", "--no-recurse-submodules")
_SETTINGS = (
    *("core.symlinks=true", "protocol.ext.allow=never"),
    *("http.lowSpeedLimit=1", "http.lowSpeedTime=60"),
)


@dataclass(frozen=True, slots=True)
class Source:
    location: str  # a git URL or a local path
    git: bool = False
    ref: str = ""
    path: str = ""  # of the package inside the location
    entry: str = ""  # its name in the marketplace where it was found
    skills: tuple[str, ...] = ()  # if a marketplace entry takes only some of the skill folders
    unread: tuple[str, ...] = ()  # that entry's other keys: reported once, and not locked

    def __post_init__(self) -> None:
        if self.ref.startswith(("-", "+")) or re.search(r"[\s:\0]", self.ref):
            raise HandrailError(f"{self.ref!r} is not a branch, tag or commit")
        for path in (self.path, *self.skills):
            if path.startswith("/") or ".." in PurePosixPath(path).parts:
                raise HandrailError(f"the path {path} leads outside its source")

    def __str__(self) -> str:
        where = f"{self.public().location} {self.path}".strip()
        return f"{where} at {self.ref}" if self.ref else where

    @property
    def name(self) -> str:
        path = PurePosixPath(self.location.replace(":", "/"), self.path)
        folder = path.parent if path.name.lower() == "skill.md" else path
        return self.entry or folder.name.removesuffix(".git")

    def public(self) -> "Source":
        """Return a copy without the user name and token that an HTTP address may carry."""
        if not self.location.startswith(("http://", "https://")):
            return self
        return replace(self, location=_CREDENTIALS.sub("", self.location, count=1))

    def within(self, path: str) -> "Source":
        joined = str(PurePosixPath(self.path, path))
        return replace(self, path="" if joined == "." else joined)


def parse_remote(text: str) -> Source | None:
    """Parse `github:owner/repo[/path][@ref]`, a folder's page on GitHub, or `URL[#ref]`."""
    text, _, ref = text.partition("#")
    if found := _GITHUB.fullmatch(text):
        return _on_github(found[1], found[3] or ref, found[2] or "")
    if found := _GITHUB_PAGE.fullmatch(text):
        return _on_github(found[1], found[2], found[3])
    return Source(text, git=True, ref=ref) if _URL.fullmatch(text) else None


def parse(text: str, ref: str | None = None) -> Source:
    source = parse_remote(text)
    if source is None:
        path = Path(os.path.expanduser(text)).resolve()
        if not path.exists():
            forms = "a path that exists, a git URL or github:owner/repo[/path]"
            raise HandrailError(f"{text} is not {forms}")
        bare = (path / "HEAD").is_file() and (path / "objects").is_dir()
        source = Source(str(path), git=bool(ref) or bare)
    return replace(source, ref=ref) if ref else source


def _on_github(repository: str, ref: str, path: str) -> Source:
    return Source(f"https://github.com/{repository}.git", git=True, ref=ref).within(path)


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
        self._mirrors: dict[str, str] = {}

    def __exit__(self, *_: object) -> None:
        self._scratch.cleanup()

    def mirror(self, sources: Sequence[Source]) -> dict[str, str]:
        """Fetch, in one go, the tips of one repository that `sources` may want. Return its tags.

        Later calls of `fetch` take them from there.
        """
        location, refs = sources[0].location, {source.ref for source in sources}
        whole = Source(location)
        self.progress(f"Fetching {whole}")
        folder = Path(mkdtemp(dir=self._scratch.name))
        wanted = ["+HEAD:refs/default"] if "" in refs else []
        wanted += ["+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"] if any(refs) else []
        with _fetching(whole):
            _git(folder, "init", "--quiet", "--bare", "--template=")
            _git(folder, *_FETCH, "--depth=1", "--", location, *wanted)
            _git(folder, "symbolic-ref", "HEAD", "refs/default")
            layout = "--format=%(refname:strip=2) %(objectname) %(*objectname)"
            tags = map(str.split, _git(folder, "for-each-ref", layout, "refs/tags").splitlines())
        self._mirrors[location] = folder.as_uri()
        return {tag: commits[-1] for tag, *commits in tags}

    def fetch(self, source: Source, commit: str = "") -> Fetched:
        top = Path(source.location)
        if source.git:
            key = (source.location, commit or source.ref)
            if key not in self._checkouts:
                if source.location not in self._mirrors:
                    self.progress(f"Fetching {source}")
                url = self._mirrors.get(source.location, source.location)
                top = Path(mkdtemp(dir=self._scratch.name))
                self._checkouts[key] = top, _check_out(source, url, top, commit)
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


@contextmanager
def _fetching(source: Source) -> Iterator[None]:
    try:
        yield
    except GitError as error:
        cause = str(error).replace(source.location, source.public().location)
        raise HandrailError(f"cannot fetch {source}: {cause}") from None


def _check_out(source: Source, url: str, folder: Path, commit: str = "") -> str:
    """Check out `commit`, or else the tip of the source's ref, in `folder`. Return the commit."""
    with _fetching(source):
        _git(folder, "init", "--quiet", "--template=")
        (folder / ".git/info").mkdir(exist_ok=True)
        (folder / ".git/info/attributes").write_text(_AS_COMMITTED)
        commit = _fetch_commit(folder, url, commit or source.ref or "HEAD")
        listing = _git(folder, "ls-tree", "-rl", commit, "--", source.path or ".").splitlines()
        sizes = [line.split()[3] for line in listing]
        check_size(len(sizes), sum(int(size) for size in sizes if size.isdigit()))
        _git(folder, "checkout", "--quiet", "--detach", commit)
    return commit


def _fetch_commit(folder: Path, url: str, wanted: str) -> str:
    try:
        _git(folder, *_FETCH, "--depth=1", "--", url, wanted, watched=sys.stderr.isatty())
        wanted = "FETCH_HEAD"
    except GitError:
        if not re.fullmatch("[0-9a-f]{7,64}", wanted):
            raise
        # A server may refuse to fetch by commit id, and none accepts an abbreviated one.
        _git(folder, *_FETCH, "--", url, "+refs/heads/*:refs/all/*", "+refs/tags/*:refs/tags/*")
    return _git(folder, "log", "-1", "--no-show-signature", "--format=%H", wanted, "--").strip()


def _git(folder: Path, *arguments: str, watched: bool = False) -> str:
    unattended = {} if sys.stderr.isatty() else {"GIT_TERMINAL_PROMPT": "0"}
    return git(folder, *arguments, settings=_SETTINGS, variables=unattended, watched=watched)
