"""`handrail outdated`: compare the packages of many projects with what their sources now give."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Literal, NamedTuple

from handrail.errors import HandrailError
from handrail.ship import lock as locks
from handrail.ship.lock import Package, Recipe
from handrail.ship.packages import BuiltPackage, build, is_locked
from handrail.ship.parts import Target, Tree
from handrail.ship.sources import Fetcher

_RELEASE = re.compile(r"(.*?)(\d+(?:\.\d+)*)((?:[-.]?(?:alpha|beta|rc|pre|dev)[-.\d]*)?)")


class _Release(NamedTuple):
    series: str  # `team--` for the tag `team--v1.2.0`
    number: list[int]
    is_final: bool


@dataclass(frozen=True, slots=True)
class Row:
    directory: str
    package: str | None
    status: Literal["current", "behind", "unknown", "no packages"]
    installed: str | None = None  # the manifest's version, or else the tag or commit
    available: str | None = None
    ref: str | None = None
    newer_tags: tuple[str, ...] = ()  # oldest first
    error: str | None = None


def outdated(targets: Sequence[Target], fetcher: Fetcher) -> Iterator[Row]:
    """Yield a row for each package. One that cannot be compared does not stop the others."""
    found: list[tuple[Target, str, Package, Recipe]] = []
    for target in targets:
        try:
            if not target.root.is_dir():
                raise HandrailError("there is no such folder")
            packages = locks.read(Tree(target), locks.INSTALLED).packages
        except (HandrailError, OSError) as error:
            yield Row(str(target.root), None, "unknown", error=str(error))
            continue
        found += [
            (target, name, each, each.recipe) for name, each in packages.items() if each.recipe
        ]
        if not packages:
            yield Row(str(target.root), None, "no packages")
    survey = _Survey(fetcher, [recipe for *_, recipe in found])
    for target, name, package, recipe in found:
        installed = package.version or _label(recipe)
        row = Row(str(target.root), name, "unknown", installed, ref=recipe.source.ref or None)
        try:
            yield survey.compare(row, target, name, package, recipe)
        except (HandrailError, OSError) as error:
            yield replace(row, error=str(error))


class _Survey:
    """Fetches each source once, and builds each package once, however many projects have it."""

    def __init__(self, fetcher: Fetcher, recipes: list[Recipe]) -> None:
        self._fetcher, self._recipes = fetcher, recipes
        self._tags, self._build = cache(self._fetch_tags), cache(self._build_latest)

    def compare(self, row: Row, target: Target, name: str, package: Package, recipe: Recipe) -> Row:
        source = recipe.source
        tags = self._tags(source.location) if source.git else {}
        if isinstance(tags, HandrailError):
            raise tags
        newer = _newer_tags(recipe, package.version, tags)
        if source.ref and recipe.commit.startswith(source.ref) and not newer:  # a commit stays put
            return replace(row, status="current", available=row.installed)
        latest = replace(source, ref=newer[-1]) if newer else source
        built = self._build(replace(recipe, source=latest, commit=""), name, target.user)
        same_commit = source.git and built.recipe.commit == recipe.commit
        is_behind = not same_commit and (
            package.version not in ("", built.version) or _differs(built, package, Tree(target))
        )
        available = built.version or _label(built.recipe)
        installed = row.installed if package.version or is_behind else available
        status: Literal["current", "behind"] = "behind" if is_behind else "current"
        return replace(
            row, status=status, installed=installed, available=available, newer_tags=newer
        )

    def _fetch_tags(self, location: str) -> dict[str, str] | HandrailError:
        sources = [recipe.source for recipe in self._recipes if recipe.source.location == location]
        try:
            return self._fetcher.mirror([source for source in sources if source.git])
        except HandrailError as error:
            return error  # to be cached, so that a server that is down is tried once

    def _build_latest(self, recipe: Recipe, name: str, user: bool) -> BuiltPackage:
        return build(recipe, name, self._fetcher, user=user)


def _label(recipe: Recipe) -> str:
    return recipe.commit[:12] or "local"


def _differs(built: BuiltPackage, package: Package, tree: Tree) -> bool:
    """Return whether `update` would change it. A commit elsewhere in its repository would not."""
    added = built.parts.keys() - package.hashes.keys()
    changed = (not is_locked(built.parts.get(part), each) for part, each in package.hashes.items())
    return any(changed) or any(tree.get(part) != built.parts[part] for part in added)


def _newer_tags(recipe: Recipe, version: str, tags: dict[str, str]) -> tuple[str, ...]:
    """Return the later releases in the series of the package's pinned tag or commit."""
    ref = recipe.source.ref
    if ref in tags:
        pins = [ref]
    elif ref and recipe.commit.startswith(ref):
        pins = [tag for tag in tags if tags[tag] == recipe.commit] or [version]
    else:
        return ()
    pinned = [release for pin in pins if (release := _release(pin))]
    releases = sorted((release, tag) for tag in tags if (release := _release(tag)))
    return tuple(
        tag
        for release, tag in releases
        if release.is_final and tags[tag] != recipe.commit
        if any(release.series == pin.series and release > pin for pin in pinned)
    )


def _release(tag: str) -> _Release | None:
    if not (found := _RELEASE.fullmatch(tag)):
        return None
    return _Release(found[1].removesuffix("v"), [*map(int, found[2].split("."))], not found[3])
