"""Compare installed files with the lock file, and plan changes that keep the user's edits."""

from collections.abc import Collection
from pathlib import PurePosixPath
from typing import Literal

from handrail.edits import File, write_json
from handrail.ship.bundle import Json, raise_if_any
from handrail.ship.hook_commands import is_adapter_upgrade
from handrail.ship.state.lock import Lock, Package, Recipe
from handrail.ship.state.parts import Part, Parts, Tree, events, fingerprint

Drift = Literal["missing", "edited", "added"]


def conflicts(tree: Tree, lock: Lock, name: str, wanted: Parts) -> dict[Part, str]:
    """Map each wanted part that would overwrite someone else's content to the reason."""
    recorded, others = _recorded(lock, name), _owners(lock, name)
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


def raise_on_conflicts(found: dict[Part, str]) -> None:
    causes = [f"{part} {why}" for part, why in sorted(found.items())]
    raise_if_any("nothing was written, and --force would overwrite these", causes)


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
    recorded, others = _recorded(lock, name), _owners(lock, name)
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
        if current and fingerprint(current) == fingerprint(file):
            if part in recorded or part in others:  # else the user had it first, and keeps it
                hashes[part] = fingerprint(file)
        elif force or not current or _is_replaceable(current, recorded.get(part), file):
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
    recorded = _recorded(lock, name)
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


def _is_replaceable(current: File, recorded: str | None, new: File) -> bool:
    return fingerprint(current) == recorded or is_adapter_upgrade(current.digest, new)


def _recorded(lock: Lock, name: str) -> dict[Part, str]:
    return lock.packages[name].hashes if name in lock.packages else {}


def _owners(lock: Lock, excluding: str) -> dict[Part, str]:
    others = (name for name in lock.packages if name != excluding)
    return {part: name for name in others for part in lock.packages[name].hashes}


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
