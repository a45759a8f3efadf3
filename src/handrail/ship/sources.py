"""Resolve a SOURCE (a path, git URL or marketplace name) and fetch it, running nothing in it."""

import os
import re
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory, mkdtemp
from typing import Any

from handrail.errors import HandrailError
from handrail.git import GitError, git
from handrail.ship.bundle import as_list
from handrail.ship.folder import Folder, check_size
from handrail.text import closest

_GITHUB = re.compile(r"github:([\w.-]+/[\w.-]+?)(?:\.git)?(?:/([^@]*))?(?:@(.+))?")
_GITHUB_PAGE = re.compile(r"https://github\.com/([\w.-]+/[\w.-]+)/(?:tree|blob)/([^/]+)/?(.*)")
_URL = re.compile(r"(?:https?|ssh|git|file)://.+|\w[\w.-]*@\w[\w.-]*:.+")
_CREDENTIALS = re.compile(r"(?<=//)[^/]*@")
DEFAULT_MARKETPLACE = "github:OpenHands/extensions"
INDEXES = (".plugin/marketplace.json", ".claude-plugin/marketplace.json")
_NAME = re.compile(r"\w[\w.-]*")
# The same commit must give the same bytes on every machine, or a lock file could not hold.
_AS_COMMITTED = "* -text -filter -ident -working-tree-encoding\n"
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


def _parse_remote(text: str) -> Source | None:
    """Parse `github:owner/repo[/path][@ref]`, a folder's page on GitHub, or `URL[#ref]`."""
    text, _, ref = text.partition("#")
    if found := _GITHUB.fullmatch(text):
        return _on_github(found[1], found[3] or ref, found[2] or "")
    if found := _GITHUB_PAGE.fullmatch(text):
        return _on_github(found[1], found[2], found[3])
    return Source(text, git=True, ref=ref) if _URL.fullmatch(text) else None


def parse(text: str, ref: str | None = None) -> Source:
    source = _parse_remote(text)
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


def resolve_source(text: str, ref: str | None, marketplace: str | None, fetcher: Fetcher) -> Source:
    """Return the source that `text` names. A bare name is looked up, unless it is a local path."""
    if not marketplace and (os.path.exists(text) or not _NAME.fullmatch(text)):
        return parse(text, ref)
    public = f"{DEFAULT_MARKETPLACE}#{os.environ.get('EXTENSIONS_REF', '')}"  # OpenHands' variables
    index = fetcher.fetch(parse(marketplace or os.environ.get("EXTENSIONS_PATH") or public, ref))
    entries = _entries(index.folder)
    if text not in entries:
        close = closest(text, entries, cutoff=0.6)
        hint = f"; did you mean {close}?" if close else ""
        raise HandrailError(f"the marketplace {index.source} has no {text}{hint}")
    return _entry_source(entries[text], index)


def _entries(folder: Folder) -> dict[str, dict[str, Any]]:
    """Return the index's entries by name, plus the skill and plugin folders that it omits."""
    entries: dict[str, dict[str, Any]] = {
        path.name: {"name": path.name, "source": f"{kind}/{path.name}"}
        for kind in ("skills", "plugins")
        for path in (folder.root / kind).glob("*/")
    }
    for name in filter(folder.has, reversed(INDEXES)):
        index = folder.json(name)
        for entry in as_list(index.get("skills")) + as_list(index.get("plugins")):
            if isinstance(entry, dict) and isinstance(entry.get("name"), str):
                entries[entry["name"]] = entry
    return entries


def _entry_source(entry: dict[str, Any], index: Fetched) -> Source:
    given, source = entry.get("source"), None
    if isinstance(given, str):
        source = _parse_remote(given) or index.source.within(given)
    elif isinstance(given, dict):
        url = str(given.get("url") or given.get("repo"))
        if source := _parse_remote(url) or _parse_remote(f"github:{url}"):
            ref = str(given.get("sha") or given.get("ref") or source.ref)
            source = replace(source, ref=ref).within(str(given.get("path") or ""))
    if source is None:
        raise HandrailError(f"the marketplace gives {entry['name']} no path or git source")
    skills = tuple(str(PurePosixPath(str(path))) for path in as_list(entry.get("skills")))
    return replace(source, entry=entry["name"], skills=skills)
