"""Parse the SOURCE argument: a path, a git URL or a GitHub shorthand."""

import os
import re
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from handrail.errors import HandrailError

_GITHUB = re.compile(r"github:([\w.-]+/[\w.-]+?)(?:\.git)?(?:/([^@]*))?(?:@(.+))?")
_GITHUB_PAGE = re.compile(r"https://github\.com/([\w.-]+/[\w.-]+)/(?:tree|blob)/([^/]+)/?(.*)")
_URL = re.compile(r"(?:https?|ssh|git|file)://.+|\w[\w.-]*@\w[\w.-]*:.+")
_CREDENTIALS = re.compile(r"(?<=//)[^/]*@")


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
            raise HandrailError(
                f"{text} is not a path that exists, a git URL or github:owner/repo[/path]"
            )
        bare = (path / "HEAD").is_file() and (path / "objects").is_dir()
        source = Source(str(path), git=bool(ref) or bare)
    return replace(source, ref=ref) if ref else source


def _on_github(repository: str, ref: str, path: str) -> Source:
    return Source(f"https://github.com/{repository}.git", git=True, ref=ref).within(path)
