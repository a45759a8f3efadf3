"""Leaving no empty shell behind, unless it was there before us."""

from collections.abc import Collection
from pathlib import PurePosixPath

from handrail.edits import write_json
from handrail.ship.bundle import Json
from handrail.ship.state.lock import Lock
from handrail.ship.state.parts import Part, Tree, events


def remember(tree: Tree, lock: Lock, parts: Collection[Part]) -> None:
    """Note what is empty now, of the places that `parts` are about to fill."""
    paths = {part.path for part in parts} | {lock.name}
    for folder in {str(parent) for path in paths for parent in PurePosixPath(path).parents[:-1]}:
        path = tree.target.path(folder)
        if path.is_dir() and not any(path.iterdir()):
            lock.found_empty[f"{folder}/"] = ""
    for name in _shared(parts):
        if tree.plan.read(tree.target.path(name)) and _is_empty(tree, name):
            lock.found_empty[name] = tree.text(name)
        elif name.endswith(".json"):
            holder = _holder(tree.json(name), name)
            lock.found_empty |= {f"{name}#{key}": "" for key in holder if holder[key] in ([], {})}


def tidy(tree: Tree, lock: Lock, removed: Collection[Part]) -> None:
    """Clear away what taking out the `removed` parts has emptied."""
    for name in lock.found_empty:
        if name.endswith("/"):
            tree.plan.keep_folder(tree.target.path(name))
    for name in _shared(removed):
        path = tree.target.path(name)
        if _is_empty(tree, name):
            if name in lock.found_empty:
                tree.plan.write_text(path, lock.found_empty.pop(name))
            else:
                tree.plan.delete(path)
        elif name.endswith(".json"):
            document = tree.json(name)
            holder = _holder(document, name)
            for key in list(holder):
                if holder[key] in ([], {}) and f"{name}#{key}" not in lock.found_empty:
                    del holder[key]
            write_json(tree.plan, path, document)
    # Python leaves these beside a hook that has run, and they would keep its folder alive.
    for path in (tree.target.path(part.path) for part in removed if part.path.endswith(".py")):
        for compiled in (path.parent / "__pycache__").glob(f"{path.stem}.*.pyc"):
            tree.plan.delete(compiled)


def _shared(parts: Collection[Part]) -> set[str]:
    return {part.path for part in parts if part.entry}


def _is_empty(tree: Tree, name: str) -> bool:
    if not name.endswith(".json"):
        return not tree.text(name)
    document = tree.json(name)
    holder = _holder(document, name)
    return not any(holder.values()) and (holder is document or len(document) == 1)


def _holder(document: Json, name: str) -> Json:
    return events(document) if name.endswith("hooks.json") else document
