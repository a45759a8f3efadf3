"""Deciding which of a project's symbolic links may be followed."""

import os
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from handrail.config.reader import Reader, project_top, real_path
from handrail.config.values import OutsideLink
from handrail.credentials.secret_files import is_secret_file
from handrail.places import openhands_dir, state_dir


class Refusal(NamedTuple):
    code: Literal["link-secret", "link-outside"]
    link: Path
    target: Path


class Links:
    """A link may leave the project and its repository only with trust, and never for a secret."""

    def __init__(self, root: Path, reader: Reader | None = None, *, trust: bool = False) -> None:
        """`trust` allows every link that could be trusted, not only those that have been."""
        self.outside: dict[Path, OutsideLink] = {}  # those met so far
        self._reader = reader or Reader()
        self._given_root, self._trust = root, trust

    # Most projects have no link, so the rest is worked out when the first one is met.
    @cached_property
    def _root(self) -> Path:
        return real_path(self._given_root)

    @cached_property
    def _top(self) -> Path:
        return project_top(self._root)

    @cached_property
    def _users(self) -> list[Path]:
        home = real_path(Path.home())
        own = (home / ".agents", home / ".claude", home / ".openhands", Path(openhands_dir()))
        return [folder for folder in own if not self._root.is_relative_to(folder)]

    def refusal(self, path: Path) -> Refusal | None:
        """Return why `path` must not be read, if a link of the project leads to it."""
        if not self._reader.is_reached_by_link(str(path)) or not os.path.exists(path):
            return None
        if (base := self._base(path)) is None:
            return None
        target = real_path(path)
        if _leads_to_secret(path, target):
            return Refusal("link-secret", path, target)
        allowed = [self._top, base]
        if any(map(target.is_relative_to, allowed)):
            return None
        for part in path.relative_to(base).parts:
            base /= part
            if not any(map((target := real_path(base)).is_relative_to, allowed)):
                if not self._meet(base, target).followed:
                    return Refusal("link-outside", base, target)
                allowed.append(target)
        return None

    def mark_hooks(self, path: Path) -> None:
        """Note that the links met on the way to `path` lead to hooks."""
        for link in filter(path.is_relative_to, self.outside):
            self.outside[link] = replace(self.outside[link], has_hooks=True)

    def _base(self, path: Path) -> Path | None:
        """Return the project's folder that holds `path`, or None for a file of the user's."""
        if any(map(path.is_relative_to, self._users)):
            return None
        followed = (link.target for link in self.outside.values() if link.followed)
        return next(filter(path.is_relative_to, (self._top, *followed)), None)

    def _meet(self, link: Path, target: Path) -> OutsideLink:
        from handrail.config.trust_record import read_record  # loads OpenSSL, for its hashes

        if link not in self.outside:
            followed = self._trust or str(target) in read_record(self._root).links
            self.outside[link] = OutsideLink(link, target, followed)
        return self.outside[link]


def _leads_to_secret(path: Path, target: Path) -> bool:
    if os.path.isdir(target):  # only a whole store, such as ~/.ssh, is secret
        return is_secret_file(f"{target}/")
    if target.name == "config" and target.parent.name == ".git":  # remotes hold tokens
        return True
    if target == real_path(Path(state_dir(), "model.json")):
        return True
    if not os.path.islink(path) and is_secret_file(str(path)):
        return False  # it has its own name, so the link above it disguises nothing
    return any(is_secret_file(str(hop)) for hop in (*_hops(path), target))


def _hops(path: Path) -> Iterator[Path]:
    """Yield each path in a chain of links, since `.env` may itself be a link."""
    while os.path.islink(path):
        path = path.parent / os.readlink(path)
        yield real_path(path.parent) / path.name
