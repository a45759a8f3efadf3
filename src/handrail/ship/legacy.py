"""`handrail convert --from legacy`: move older OpenHands files to their current locations."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from handrail.config.loader import load_project
from handrail.config.runtimes import SDK
from handrail.config.values import McpServer
from handrail.edits import Plan
from handrail.errors import HandrailError
from handrail.ship import verify
from handrail.ship.bundle import Bundle, Files, Item, Server, as_list
from handrail.ship.convert import IN_PLACE, finish_conversion, project_tree
from handrail.ship.folder import Folder
from handrail.ship.reading.servers import read_toml_servers
from handrail.ship.reading.skills import read_skills
from handrail.ship.report import Outcome
from handrail.ship.state.parts import Parts, Tree
from handrail.ship.writing.common import with_moved_skills
from handrail.ship.writing.flat import FlatLayout, in_servers_plugin

_CURRENT_FOLDER, *_OLD_FOLDERS = SDK.skill_folders


def convert_legacy(root: Path, *, for_cli: bool = False) -> Outcome:
    tree = project_tree(root, for_cli=for_cli)
    bundle = Bundle(Folder(root), in_place=True)
    for skill in load_project(root, user=False, resources=False).skills:
        if skill.origin.path.is_relative_to(root / _CURRENT_FOLDER):
            bundle.names[skill.name] = str(skill.origin.path.relative_to(root))
    for top in _OLD_FOLDERS:
        if (root / top).is_symlink():
            bundle.skip(top, "link", "it is a link, whose target is not ours to move")
        else:
            read_skills(bundle, top)
    servers = read_toml_servers(bundle)
    bundle.report_broken_links()
    _skip_link_targets(bundle)

    layout = FlatLayout(bundle, "legacy", IN_PLACE, in_servers_plugin)
    placed = _place_items(layout, tree)
    if verify.reject_broken(bundle, verify.load_planned(tree, placed)):
        tree = project_tree(root, for_cli=for_cli)
        placed = _place_items(layout, tree)
    for item, _ in bundle.contents(Files):
        _delete_originals(tree.plan, bundle, item)
    _update_moved_paths(tree, bundle, (part.path for part in placed))
    moved = {item.name for item, _ in bundle.contents(Server)}
    _remove_toml_servers(tree.plan, [server for server in servers if server.name in moved])
    return finish_conversion(bundle, Outcome(tree.plan, bundle.items), root, for_cli=for_cli)


def _skip_link_targets(bundle: Bundle) -> None:
    """Skip each input that a link such as AGENTS.md points to: moving it would break the link."""
    root = bundle.folder.root
    candidates = (path for pattern in ("*", ".*/*", ".*/*/*") for path in root.glob(pattern))
    moving = tuple(f"{top}/" for top in _OLD_FOLDERS)
    links = {
        name: Path(os.path.realpath(path))
        for path in sorted(filter(Path.is_symlink, candidates))
        if not (name := str(path.relative_to(root))).startswith(moving)
    }
    for item, _ in bundle.contents(Files):
        source = Path(os.path.realpath((root / item.source).parent), Path(item.source).name)
        for name, target in links.items():
            inside_target = source.is_relative_to(target) and not root.is_relative_to(target)
            if inside_target or target.is_relative_to(source):
                item.skip(f"the link {name} leads to it, and would break")
                break


def _update_moved_paths(tree: Tree, bundle: Bundle, moved: Iterable[str]) -> None:
    """Rewrite paths into moved folders. A hook that fails on an old path would allow every call."""
    staying = (name for top in (".openhands", ".agents") for name in bundle.folder.names(top))
    for name in sorted({"AGENTS.md", "CLAUDE.md", *staying, *moved}):
        try:
            text = tree.text(name)
        except HandrailError:  # not text, or not in the project
            continue
        if (updated := with_moved_skills(bundle, text, ".agents")) != text:
            tree.plan.write_text(name, updated)


def _place_items(layout: FlatLayout, tree: Tree) -> Parts:
    placed: Parts = {}
    for item in layout.bundle.items:
        parts = layout.parts_of(item)
        taken = [part for part, file in parts.items() if tree.get(part) not in (None, file)]
        if taken:
            item.skip(f"{taken[0]} already exists", failed=True)
            continue
        for part, file in parts.items():
            tree.set(part, file)
        placed |= parts
    return placed


def _delete_originals(plan: Plan, bundle: Bundle, item: Item) -> None:
    """Delete the originals of one input. What a link points to has been copied, and stays."""
    others = tuple(
        f"{each.source}/" for each in bundle.items if each.source.startswith(f"{item.source}/")
    )
    for name in bundle.folder.names(item.source) or [item.source]:
        if not name.startswith(others):
            steps = [Path(name), *Path(name).parents]
            links = [step for step in steps if (plan.root / step).is_symlink()]
            plan.delete(links[-1] if links else name)


def _remove_toml_servers(plan: Plan, moved: list[McpServer]) -> None:
    if not moved:
        return
    import tomlkit  # slow to import

    document: Any = tomlkit.parse(plan.read_text("config.toml") or "")
    # Remove one entry per server: a second of the same name or address was not moved.
    targets = [server.declared.get("url") or server.name for server in moved]
    sections = [table for key, table in document.body if key and key.key == "mcp"]
    for section in sections:  # several, where other tables stand between its parts
        for comment in _remove_entries(section, targets):
            section.add(tomlkit.comment(comment))
    if not any(section or "#" in section.as_string() for section in sections):
        del document["mcp"]
    if text := tomlkit.dumps(document).strip():
        plan.write_text("config.toml", f"{text}\n")
    else:
        plan.delete("config.toml")


def _remove_entries(section: Any, targets: list[Any]) -> list[str]:
    """Remove the entries for `targets`. Return their comments, which may be about what follows."""
    comments = []
    for key in [key for key in section if key.endswith("_servers")]:
        entries = section[key]
        for entry in list(as_list(entries)):
            target = entry.get("url") or entry.get("name") if isinstance(entry, dict) else entry
            if target in targets:
                targets.remove(target)
                comments += re.findall(r"^\s*# ?(.*)", entry.as_string(), re.MULTILINE)
                del entries[list(entries).index(entry)]
        if not entries:
            del section[key]
    return comments
