"""The lock file: where each package came from, and the hash of everything that it installed."""

import os
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from handrail.edits.json_file import parse_editable_json
from handrail.errors import HandrailError
from handrail.ship.folder import decode_strictly
from handrail.ship.sources.address import Source
from handrail.ship.state.parts import Part, Tree, json_file
from handrail.ship.state.target import Target

VERSION = 1
INSTALLED = ".handrail/lock.json"
CONVERTED = ".handrail/converted.json"
PACKED = ".handrail/packed.json"


@dataclass(frozen=True, slots=True)
class Recipe:
    """Everything that determines what a package installs."""

    source: Source
    commit: str = ""
    dialect: str = ""  # `claude` or `cursor`, if the source had to be read as one
    flat: bool = False
    mcp: bool = False


@dataclass(frozen=True, slots=True)
class Package:
    recipe: Recipe | None  # None for `convert` and `pack`, whose source is the project itself
    hashes: dict[Part, str]


@dataclass(slots=True)
class Lock:
    name: str
    packages: dict[str, Package] = field(default_factory=dict)
    # Folders, files and hook lists that were empty before the install, and so outlast removal.
    found_empty: dict[str, str] = field(default_factory=dict)


def read(tree: Tree, name: str) -> Lock:
    # Not `tree.json`, since the lock of a large package may pass the limit on configuration files.
    file = tree.plan.read(tree.target.path(name))
    data = parse_editable_json(decode_strictly(file.data, name), name) if file else None
    if not data:
        return Lock(name)
    if not isinstance(data, dict) or data.get("version") != VERSION:
        raise HandrailError(f"{name} is not of version {VERSION}, the one that this Handrail reads")
    try:
        packages = {key: _from_json(each, tree.target) for key, each in data["packages"].items()}
        return Lock(name, packages, {k: str(v) for k, v in data.get("found_empty", {}).items()})
    except (KeyError, TypeError, AttributeError) as error:
        raise HandrailError(f"{name} is damaged ({error}); restore it from git") from None


def write(tree: Tree, lock: Lock) -> None:
    path = tree.target.path(lock.name)
    if not lock.packages:
        tree.plan.delete(path)
        return
    packages = {name: _to_json(each, tree.target) for name, each in sorted(lock.packages.items())}
    data: dict[str, Any] = {"version": VERSION, "packages": packages}
    if lock.found_empty:
        data["found_empty"] = dict(sorted(lock.found_empty.items()))
    tree.plan.write(path, json_file(data).data)


def _to_json(package: Package, target: Target) -> dict[str, Any]:
    data: dict[str, Any] = {}
    if recipe := package.recipe:
        source = recipe.source.public()
        if os.path.isabs(source.location) and not target.user:  # so that the project can move
            source = replace(source, location=os.path.relpath(source.location, target.root))
        data = _without_empty({**asdict(recipe), "source": _without_empty(asdict(source))})
    for part, fingerprint in sorted(package.hashes.items()):
        if part.entry:
            data.setdefault("entries", {}).setdefault(part.path, {})[part.entry] = fingerprint
        else:
            data.setdefault("files", {})[part.path] = fingerprint
    return data


def _without_empty(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value}


def _from_json(data: dict[str, Any], target: Target) -> Package:
    fields = dict(data)
    hashes = {Part(path): value for path, value in fields.pop("files", {}).items()}
    for path, entries in fields.pop("entries", {}).items():
        hashes |= {Part(path, entry): value for entry, value in entries.items()}
    if not fields:
        return Package(None, hashes)
    source = Source(**{**fields["source"], "skills": tuple(fields["source"].get("skills", ()))})
    if not (source.git and ":" in source.location):
        source = replace(source, location=os.path.normpath(target.root / source.location))
    return Package(Recipe(**{**fields, "source": source}), hashes)
