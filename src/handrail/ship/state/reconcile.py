"""Moving a package from what the lock records to what is wanted, around the user's edits."""

from collections.abc import Collection
from typing import Literal

from handrail.ship.bundle import refuse
from handrail.ship.state import empties
from handrail.ship.state.lock import Lock, Package, Recipe
from handrail.ship.state.parts import Part, Parts, Tree, fingerprint

Drift = Literal["missing", "edited", "added"]


def conflicts(tree: Tree, lock: Lock, name: str, wanted: Parts) -> dict[Part, str]:
    """Each wanted part that would overwrite something, and why that is not ours to overwrite."""
    recorded, others = _recorded(lock, name), _owners(lock, name)
    found = {}
    for part, file in wanted.items():
        now = tree.get(part)
        if not now or fingerprint(file) in (fingerprint(now), recorded.get(part)):
            continue
        if part in others:
            found[part] = f"belongs to {others[part]}"
        elif part not in recorded:
            found[part] = "already exists"
        elif fingerprint(now) != recorded[part]:
            found[part] = "has your edits"
    return found


def refuse_conflicts(found: dict[Part, str]) -> None:
    causes = [f"{part} {why}" for part, why in sorted(found.items())]
    refuse("nothing was written, and --force would overwrite these", causes)


def settle(
    tree: Tree,
    lock: Lock,
    name: str,
    recipe: Recipe | None,
    wanted: Parts,
    *,
    force: bool = False,
    hold: Collection[Part] = (),
) -> list[Part]:
    """Plan the change and note it in `lock`. Returns the user's edits that were left in place.

    A part in conflict is overwritten only by `force`. Those in `hold` stay just as they are.
    """
    recorded, others = _recorded(lock, name), _owners(lock, name)
    empties.remember(tree, lock, wanted.keys() - recorded.keys())
    kept, removed = [], []
    hashes = {part: recorded[part] for part in hold if part in recorded}
    for part in sorted(recorded.keys() - {*wanted, *others, *hold}):
        now = tree.get(part)
        if now and (force or fingerprint(now) == recorded[part]):
            tree.set(part, None)
            removed.append(part)
        elif now:
            kept.append(part)
    for part, file in wanted.items():
        now = tree.get(part)
        if now and fingerprint(now) == fingerprint(file):
            if part in recorded or part in others:  # else the user had it first, and keeps it
                hashes[part] = fingerprint(file)
        elif force or not now or fingerprint(now) == recorded.get(part):
            tree.set(part, file)
            hashes[part] = fingerprint(file)
        elif part in recorded:
            kept.append(part)
            hashes[part] = recorded[part]
    empties.tidy(tree, lock, removed)
    lock.packages[name] = Package(recipe, hashes)
    if not (hashes or recipe):
        del lock.packages[name]
    return kept


def drift(tree: Tree, lock: Lock, name: str) -> dict[Part, Drift]:
    """How the tree differs from what the lock records of one package."""
    recorded = _recorded(lock, name)
    found: dict[Part, Drift] = {}
    for part, expected in recorded.items():
        now = tree.get(part)
        if not now or fingerprint(now) != expected:
            found[part] = "edited" if now else "missing"
    plugin = f".agents/plugins/{name}"
    folder = tree.target.path(plugin)
    if any(part.path.startswith(f"{plugin}/") for part in recorded):
        for path in folder.rglob("*"):
            part = Part(f"{plugin}/{path.relative_to(folder)}")
            if part not in recorded and path.suffix != ".pyc" and tree.get(part):
                found[part] = "added"
    return dict(sorted(found.items()))


def _recorded(lock: Lock, name: str) -> dict[Part, str]:
    return lock.packages[name].hashes if name in lock.packages else {}


def _owners(lock: Lock, but: str) -> dict[Part, str]:
    return {
        part: name
        for name, package in lock.packages.items()
        if name != but
        for part in package.hashes
    }
