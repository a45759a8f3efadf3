"""`handrail convert`: give Claude Code, Cursor or legacy files their current OpenHands form."""

import json
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from handrail import places
from handrail.config import values
from handrail.config.loader import load_hooks_file, load_project
from handrail.config.runtimes import SDK
from handrail.config.values import McpServer
from handrail.edits import Plan
from handrail.errors import HandrailError
from handrail.ship import lock as locks
from handrail.ship import report, user_servers, verify, writing
from handrail.ship.bundle import Agent, Bundle, Files, Hook, Instructions, Item, Server, as_list
from handrail.ship.folder import Folder
from handrail.ship.hook_commands import PROJECT_ADAPTERS, SUPPORT_DIR, InstallLocation
from handrail.ship.parts import HOOKS, Part, Parts, Target, Tree
from handrail.ship.ported import skip_ported
from handrail.ship.private import PrivateFiles
from handrail.ship.reading.discovery import read_in_place
from handrail.ship.reading.servers import read_toml_servers
from handrail.ship.reading.skills import read_skills
from handrail.ship.references import with_moved_skills
from handrail.ship.report import Outcome
from handrail.ship.writing import FlatLayout

_IN_PLACE = InstallLocation(".", adapters=PROJECT_ADAPTERS)
_CURRENT_FOLDER, *_OLD_FOLDERS = SDK.skill_folders


def convert(
    root: Path,
    dialect: str,
    *,
    force: bool = False,
    for_cli: bool = False,
    include: Sequence[str] = (),
) -> Outcome:
    tree = Tree(Target(root))
    lock = locks.read(tree, locks.CONVERTED)
    # Where .agents/skills is a link to .claude/skills, our outputs must not come back as inputs.
    hidden = {Path(os.path.realpath(root / part.path)) for part in lock.owners() if not part.entry}
    bundle = read_in_place(
        Folder(root, hidden=hidden, private=PrivateFiles(root, include)), dialect
    )
    layout = FlatLayout(bundle, dialect, _IN_PLACE, writing.in_servers_plugin)
    earlier = set(lock.hashes(dialect))
    _drop_duplicate_instructions(layout, tree)
    existing = _existing_hooks(tree, replaced=earlier if bundle.contents(Hook) else set())
    ported = skip_ported(bundle, existing)
    _add_project_hooks_to_agents(bundle, existing)
    _skip_linked_originals(layout, tree)

    blocked = set() if force else _skip_conflicts(layout, tree, lock)
    replaced = {part for part in earlier if ported and part.kind == "hook"}
    orphans = _orphans(layout, tree, earlier) - blocked - replaced
    outcome, trial = _plan(layout, blocked | orphans, force=force, for_cli=for_cli)
    if verify.reject_broken(bundle, trial):
        outcome, trial = _plan(layout, blocked | orphans, force=force, for_cli=for_cli)
    if orphans:
        more = f" and {len(orphans) - 1} more" if len(orphans) > 1 else ""
        why = "converted earlier from what is now gone or private; delete what you no longer want"
        outcome.notes.append(f"Kept {min(orphans)}{more}, {why}.")
    return _finish_conversion(bundle, outcome, for_cli=for_cli)


def _finish_conversion(bundle: Bundle, outcome: Outcome, *, for_cli: bool) -> Outcome:
    """Add the servers for the OpenHands CLI if asked, and the closing notes."""
    if for_cli:
        user_servers.add(bundle, outcome)
    elif bundle.contents(Server):
        outcome.notes.append(
            "The MCP servers reach Handrail and the OpenHands SDK. The OpenHands CLI reads only "
            "your own mcp.json: `--as openhands-cli` adds them there."
        )
    if bundle.contents(Hook):
        outcome.notes += report.hidden_hooks_note(bundle.folder.root)
    outcome.notes += report.cli_notes(bundle)
    outcome.note_undecodable_bytes()
    outcome.note_ignored_files()
    return outcome


def _project_tree(root: Path, *, for_cli: bool) -> Tree:
    other_roots = [Path(places.openhands_dir())] if for_cli else []
    return Tree(Target(root), Plan(root, *other_roots))


def _drop_duplicate_instructions(layout: FlatLayout, tree: Tree) -> None:
    for item, instructions in layout.bundle.contents(Instructions):
        block = layout.block(instructions.folder)
        ours, text = tree.get(block), tree.text(block.path)
        theirs = text.replace(ours.data.decode(), "") if ours else text
        if item.source == ".cursorrules":
            item.content, item.changes = None, ["stays as it is, since OpenHands reads it too"]
        elif instructions.text in theirs:
            item.content, item.changes = None, [f"{block.path} already has its text"]


def _existing_hooks(tree: Tree, replaced: set[Part]) -> list[values.Hook]:
    """Return the project's own command hooks: neither Handrail's, a package's nor `replaced`."""
    if not tree.text(HOOKS):
        return []
    old_hooks = (tree.get(part) for part in replaced if part.kind == "hook")
    converted = b"".join(file.data for file in old_hooks if file)
    return [
        hook
        for hook in load_hooks_file(tree.target.path(HOOKS), SDK).hooks
        if hook.command and "handrail-hook" not in hook.command and SUPPORT_DIR not in hook.command
        if json.dumps(hook.command, ensure_ascii=False).encode(errors="replace") not in converted
    ]


def _add_project_hooks_to_agents(bundle: Bundle, existing: list[values.Hook]) -> None:
    """Copy the project's own PreToolUse hooks into each new agent, which would not inherit them."""
    if not (bundle.contents(Agent) and bundle.folder.has(HOOKS)):
        return
    Folder(bundle.folder.root).text(
        HOOKS
    )  # raises rather than copy a command with undecodable bytes
    guards = [
        Hook(hook.event, hook.matcher, hook.command, {"timeout": hook.timeout})
        for hook in existing
        if hook.event == "PreToolUse" and not hook.background
    ]
    if guards and (reason := bundle.folder.leaves_out(HOOKS)):
        for item, _ in bundle.contents(Agent):
            item.skip(f"it would run without the hooks of {HOOKS}: {reason}", failed=True)
    elif guards:
        for item, agent in bundle.contents(Agent):
            agent.hooks[:0] = guards
            item.note("given the tool hooks, which sub-agents do not inherit")


def _skip_linked_originals(layout: FlatLayout, tree: Tree) -> None:
    """Fail each input that its output would overwrite through a link, even with --force."""
    for item in layout.bundle.items:
        original = os.path.realpath(tree.target.path(item.source))
        for part, file in layout.parts_of(item).items():
            output = Path(os.path.realpath(tree.target.path(part.path)))
            is_original = output.is_relative_to(original)
            if is_original and not part.entry and (now := tree.get(part)) and now.data != file.data:
                item.skip(f"{part} is its original, through a link: mend it there", failed=True)
                break


def _skip_conflicts(layout: FlatLayout, tree: Tree, lock: locks.Lock) -> set[Part]:
    """Fail each input whose output would overwrite something. Return all of their outputs."""
    blocked: set[Part] = set()
    for item in layout.bundle.items:
        parts = layout.parts_of(item)
        if conflicts := locks.conflicts(tree, lock, layout.name, parts):
            part, why = next(iter(conflicts.items()))
            item.skip(f"{part} {why}; --force overwrites it", failed=True)
            blocked.update(parts)
    return blocked


def _orphans(layout: FlatLayout, tree: Tree, earlier: set[Part]) -> set[Part]:
    """Return earlier outputs whose source is gone. People delete originals after converting."""

    def group_of(part: Part) -> str:
        """Group a skill's files, and the hooks: one missing from a live group was replaced."""
        return str(part) if part.kind == "block" else "/".join(part.path.split("/")[:3])

    current = {group_of(part) for part in layout.parts()}
    return {part for part in earlier if group_of(part) not in current and tree.get(part)}


def _plan(
    layout: FlatLayout, blocked: set[Part], *, force: bool, for_cli: bool
) -> tuple[Outcome, verify.TrialLoad]:
    tree = _project_tree(layout.bundle.folder.root, for_cli=for_cli)
    lock, parts = locks.read(tree, locks.CONVERTED), layout.parts()
    untouched = blocked - parts.keys()
    kept = locks.plan_package(tree, lock, layout.name, parts, force=force, untouched=untouched)
    locks.write(tree, lock)
    notes = [f"Kept your edits to {part}." for part in kept]
    return Outcome(tree.plan, layout.bundle.items, notes), verify.load_files(tree.files(parts))


def convert_legacy(root: Path, *, for_cli: bool = False, include: Sequence[str] = ()) -> Outcome:
    """Plan to move older OpenHands files to their current locations."""
    tree = _project_tree(root, for_cli=for_cli)
    bundle = Bundle(Folder(root, private=PrivateFiles(root, include)), in_place=True)
    for skill in load_project(root, user=False, resources=False).skills:
        if skill.origin.path.is_relative_to(root / _CURRENT_FOLDER):
            bundle.names[skill.name] = str(skill.origin.path.relative_to(root))
    for top in _OLD_FOLDERS:
        if (root / top).is_symlink():
            bundle.skip(top, "link", "it is a link, whose target is not ours to move")
        else:
            read_skills(bundle, top)
    servers = read_toml_servers(bundle)
    bundle.report_unread_files()
    _skip_link_targets(bundle)
    _skip_partly_private(bundle)

    layout = FlatLayout(bundle, "legacy", _IN_PLACE, writing.in_servers_plugin)
    placed = _place_items(layout, tree)
    if verify.reject_broken(bundle, verify.load_files(tree.files(placed))):
        tree = _project_tree(root, for_cli=for_cli)
        placed = _place_items(layout, tree)
    for item, _ in bundle.contents(Files):
        _delete_originals(tree.plan, bundle, item)
    _update_moved_paths(tree, bundle, (part.path for part in placed))
    moved = {item.name for item, _ in bundle.contents(Server)}
    _remove_toml_servers(tree.plan, [server for server in servers if server.name in moved])
    return _finish_conversion(bundle, Outcome(tree.plan, bundle.items), for_cli=for_cli)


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


def _skip_partly_private(bundle: Bundle) -> None:
    """Skip each skill that holds a private file: moving the rest would part them."""
    for item, _ in bundle.contents(Files):
        inside = [name for name in bundle.folder.left_out if name.startswith(f"{item.source}/")]
        if inside:
            item.skip(f"{inside[0]} is private and cannot move, so the skill stays with it")


def _update_moved_paths(tree: Tree, bundle: Bundle, moved: Iterable[str]) -> None:
    """Rewrite paths into moved folders. A hook that fails on an old path would allow every call."""
    everything = Folder(bundle.folder.root)  # private files too: they are edited where they are
    staying = (name for top in (".openhands", ".agents") for name in everything.names(top))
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
    inner = (each for each in bundle.items if each.source.startswith(f"{item.source}/"))
    others = tuple(f"{each.source}/" for each in inner)
    for name in bundle.folder.names(item.source) or [item.source]:
        if not name.startswith(others):
            steps = [Path(name), *Path(name).parents]
            links = [step for step in steps if (plan.root / step).is_symlink()]
            plan.delete(links[-1] if links else name)
            if not links:
                _inherit_attributes(plan, item, Path(name))


def _inherit_attributes(plan: Plan, item: Item, old: Path) -> None:
    """Have a moved file, and its folders within a skill, keep their owner, mode and ACL."""
    document, inside = Path(item.outputs[0]), old.relative_to(item.source)
    is_document = str(inside).lower() in (".", "skill.md")
    plan.inherit(document if is_document else document.parent / inside, old)
    for folder in inside.parents:
        plan.moved_folders[plan.root / document.parent / folder] = plan.root / item.source / folder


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
