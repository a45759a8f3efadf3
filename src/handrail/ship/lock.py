"""The lock file, which records what each package installed, so that changes spare user edits."""

import os
import shlex
from collections.abc import Collection, Sequence
from dataclasses import asdict, dataclass, field, replace
from pathlib import PurePosixPath
from typing import Literal

from handrail.edits import write_json
from handrail.edits.json_file import parse_editable_json
from handrail.errors import HandrailError
from handrail.ship.bundle import Json, raise_if_any
from handrail.ship.folder import decode_strictly
from handrail.ship.hook_commands import is_adapter_upgrade
from handrail.ship.parts import Part, Parts, Target, Tree, events, fingerprint, json_file
from handrail.ship.sources import Source

VERSION = 1
REVISION = 2  # of the conversion. Raise it when the same source gives other files than before.
INSTALLED = ".handrail/lock.json"
CONVERTED = ".handrail/converted.json"
PACKED = ".handrail/packed.json"
Drift = Literal["missing", "edited", "added"]


@dataclass(frozen=True, slots=True)
class Recipe:
    """Everything that determines what a package installs."""

    source: Source
    commit: str = ""
    dialect: str = ""  # `claude` or `cursor`, if the source had to be read as one
    flat: bool = False
    mcp: bool = False
    include: tuple[str, ...] = ()  # the git-ignored files to take from a local folder
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()


@dataclass(frozen=True, slots=True)
class Package:
    recipe: Recipe | None  # None for `convert` and `pack`, whose source is the project itself
    hashes: dict[Part, str]
    version: str = ""  # in its manifest
    revision: int = 1


@dataclass(slots=True)
class Lock:
    name: str
    packages: dict[str, Package] = field(default_factory=dict)
    # Folders, files and hook lists that were empty before the install, and so outlast removal.
    found_empty: dict[str, str] = field(default_factory=dict)

    def hashes(self, name: str) -> dict[Part, str]:
        return self.packages[name].hashes if name in self.packages else {}

    def owners(self, excluding: str = "") -> dict[Part, str]:
        others = (name for name in self.packages if name != excluding)
        return {part: name for name in others for part in self.hashes(name)}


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
        for key, build in data.get("builds", {}).items():
            packages[key] = replace(
                packages[key],
                version=str(build.get("version", "")),
                revision=int(build["revision"]),
            )
        return Lock(name, packages, {k: str(v) for k, v in data.get("found_empty", {}).items()})
    except (KeyError, TypeError, AttributeError, ValueError) as error:
        raise HandrailError(f"{name} is damaged ({error}); restore it from git") from None


def write(tree: Tree, lock: Lock) -> None:
    path = tree.target.path(lock.name)
    if not lock.packages:
        tree.plan.delete(path)
        return
    packages = {name: _to_json(each, tree.target) for name, each in sorted(lock.packages.items())}
    data: Json = {"version": VERSION, "packages": packages}
    # Beside the packages, where releases that do not know these fields pass over them.
    builds = {
        name: _without_empty({"version": each.version, "revision": each.revision})
        for name, each in sorted(lock.packages.items())
        if each.revision > 1
    }
    if builds:
        data["builds"] = builds
    if lock.found_empty:
        data["found_empty"] = dict(sorted(lock.found_empty.items()))
    tree.plan.write(path, json_file(data).data)


def _to_json(package: Package, target: Target) -> Json:
    data: Json = {}
    if recipe := package.recipe:
        source = replace(recipe.source.public(), unread=())
        if os.path.isabs(source.location) and not target.user:  # so that the project can move
            source = replace(source, location=os.path.relpath(source.location, target.root))
        data = _without_empty({**asdict(recipe), "source": _without_empty(asdict(source))})
    for part, recorded in sorted(package.hashes.items()):
        if part.entry:
            data.setdefault("entries", {}).setdefault(part.path, {})[part.entry] = recorded
        else:
            data.setdefault("files", {})[part.path] = recorded
    return data


def _without_empty(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}


def _from_json(data: Json, target: Target) -> Package:
    fields = dict(data)
    hashes = {Part(path): value for path, value in fields.pop("files", {}).items()}
    for path, entries in fields.pop("entries", {}).items():
        hashes |= {Part(path, entry): value for entry, value in entries.items()}
    if not fields:
        return Package(None, hashes)
    source = Source(**{**fields["source"], "skills": tuple(fields["source"].get("skills", ()))})
    if not (source.git and ":" in source.location):
        source = replace(source, location=os.path.normpath(target.root / source.location))
    fields |= {key: tuple(map(str, fields.get(key, ()))) for key in ("include", "only", "skip")}
    fields["source"] = source
    return Package(Recipe(**fields), hashes)


def conflicts(tree: Tree, lock: Lock, name: str, wanted: Parts) -> dict[Part, str]:
    """Map each wanted part that would overwrite someone else's content to the reason."""
    recorded, others = lock.hashes(name), lock.owners(excluding=name)
    found = {}
    for part, file in wanted.items():
        current = tree.get(part)
        if not current or fingerprint(file) in (fingerprint(current), recorded.get(part)):
            continue
        if is_adapter_upgrade(current.digest, file):
            continue
        if part in others:
            found[part] = f"belongs to {others[part]}"
        elif part not in recorded:
            found[part] = "already exists"
        elif fingerprint(current) != recorded[part]:
            found[part] = "has your edits"
    return found


def raise_on_conflicts(found: dict[Part, str], skippable: Sequence[str] = ()) -> None:
    causes = [f"{part} {why}" for part, why in sorted(found.items())]
    options = " ".join(f"--skip {shlex.quote(name)}" for name in skippable)
    remedy = f"; `{options}` installs the rest" if options else ""
    raise_if_any(f"nothing was written{remedy}, and --force would overwrite these", causes)


def plan_package(
    tree: Tree,
    lock: Lock,
    name: str,
    wanted: Parts,
    *,
    recipe: Recipe | None = None,
    force: bool = False,
    untouched: Collection[Part] = (),
) -> list[Part]:
    """Plan to make package `name` consist of `wanted`, and record that in `lock`.

    Return the edited parts that were kept. Only `force` overwrites a part in conflict, and
    nothing changes those in `untouched`.
    """
    recorded, others = lock.hashes(name), lock.owners(excluding=name)
    _record_empty_containers(tree, lock, wanted.keys() - recorded.keys())
    kept, removed = [], []
    hashes = {part: recorded[part] for part in untouched if part in recorded}
    for part in sorted(recorded.keys() - {*wanted, *others, *untouched}):
        current = tree.get(part)
        if current and (force or fingerprint(current) == recorded[part]):
            tree.set(part, None)
            removed.append(part)
        elif current:
            kept.append(part)
    for part, file in wanted.items():
        current = tree.get(part)
        unedited = current and fingerprint(current) == recorded.get(part)
        if current and fingerprint(current) == fingerprint(file):
            if part in recorded or part in others:  # else the user had it first, and keeps it
                hashes[part] = fingerprint(file)
        elif force or not current or unedited or is_adapter_upgrade(current.digest, file):
            tree.set(part, file)
            hashes[part] = fingerprint(file)
        elif part in recorded:
            kept.append(part)
            hashes[part] = recorded[part]
    _remove_emptied_containers(tree, lock, removed)
    lock.packages[name] = Package(recipe, hashes)
    if not (hashes or recipe):
        del lock.packages[name]
    return kept


def drift(tree: Tree, lock: Lock, name: str) -> dict[Part, Drift]:
    """Return each part of a package that differs from the lock file, and how."""
    recorded = lock.hashes(name)
    found: dict[Part, Drift] = {}
    for part, expected in recorded.items():
        current = tree.get(part)
        if not current or fingerprint(current) != expected:
            found[part] = "edited" if current else "missing"
    plugin = f".agents/plugins/{name}"
    folder = tree.target.path(plugin)
    if any(part.path.startswith(f"{plugin}/") for part in recorded):
        for path in folder.rglob("*"):
            part = Part(f"{plugin}/{path.relative_to(folder)}")
            if part not in recorded and path.suffix != ".pyc" and tree.get(part):
                found[part] = "added"
    return dict(sorted(found.items()))


def _record_empty_containers(tree: Tree, lock: Lock, parts: Collection[Part]) -> None:
    """Record the empty folders, files and lists that `parts` will fill, so that they stay."""
    paths = {part.path for part in parts} | {lock.name}
    for folder in {str(parent) for path in paths for parent in PurePosixPath(path).parents[:-1]}:
        path = tree.target.path(folder)
        if path.is_dir() and not any(path.iterdir()):
            lock.found_empty[f"{folder}/"] = ""
    for name in _shared_files(parts):
        if tree.plan.read(tree.target.path(name)) and _is_empty(tree, name):
            lock.found_empty[name] = tree.text(name)
        elif name.endswith(".json"):
            entries = _entries_of(tree.json(name), name)
            lock.found_empty |= {f"{name}#{key}": "" for key in entries if entries[key] in ([], {})}


def _remove_emptied_containers(tree: Tree, lock: Lock, removed: Collection[Part]) -> None:
    """Delete the files and lists that removing parts has emptied, unless they began empty."""
    for name in lock.found_empty:
        if name.endswith("/"):
            tree.plan.keep_folder(tree.target.path(name))
    for name in _shared_files(removed):
        path = tree.target.path(name)
        if _is_empty(tree, name):
            if name in lock.found_empty:
                tree.plan.write_text(path, lock.found_empty.pop(name))
            else:
                tree.plan.delete(path)
        elif name.endswith(".json"):
            document = tree.json(name)
            entries = _entries_of(document, name)
            for key in list(entries):
                if entries[key] in ([], {}) and f"{name}#{key}" not in lock.found_empty:
                    del entries[key]
            write_json(tree.plan, path, document)
    # Python leaves these beside a hook that has run, and they would keep its folder alive.
    for path in (tree.target.path(part.path) for part in removed if part.path.endswith(".py")):
        for compiled in (path.parent / "__pycache__").glob(f"{path.stem}.*.pyc"):
            tree.plan.delete(compiled)


def _shared_files(parts: Collection[Part]) -> set[str]:
    return {part.path for part in parts if part.entry}


def _is_empty(tree: Tree, name: str) -> bool:
    if not name.endswith(".json"):
        return not tree.text(name)
    document = tree.json(name)
    entries = _entries_of(document, name)
    return not any(entries.values()) and (entries is document or len(document) == 1)


def _entries_of(document: Json, name: str) -> Json:
    return events(document) if name.endswith("hooks.json") else document
