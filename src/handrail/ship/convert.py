"""`handrail convert`: write OpenHands versions of a project's Claude Code or Cursor files."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from handrail import places
from handrail.config.loader import load_hooks_file
from handrail.config.runtimes import SDK
from handrail.edits import Plan
from handrail.errors import HandrailError
from handrail.ship import report, verify
from handrail.ship.bundle import Agent, Bundle, Hook, Instructions, Server, slug
from handrail.ship.folder import Folder
from handrail.ship.hook_commands import PROJECT_ADAPTERS, SUPPORT_DIR, InstallLocation
from handrail.ship.reading import plugins
from handrail.ship.reading.projects import DIALECT_NAMES, SETUP_PATHS, has_setup, read_setup
from handrail.ship.report import Outcome
from handrail.ship.state import lock as locks
from handrail.ship.state import reconcile
from handrail.ship.state.parts import Part, Tree
from handrail.ship.state.target import HOOKS, Target
from handrail.ship.writing import common
from handrail.ship.writing.flat import FlatLayout, in_servers_plugin, in_user_file

IN_PLACE = InstallLocation(".", adapters=PROJECT_ADAPTERS)


def convert(root: Path, dialect: str, *, force: bool = False, for_cli: bool = False) -> Outcome:
    tree = Tree(Target(root))
    lock = locks.read(tree, locks.CONVERTED)
    ours = {part for package in lock.packages.values() for part in package.hashes}
    # Where .agents/skills is a link to .claude/skills, our outputs must not come back as inputs.
    hidden = {Path(os.path.realpath(root / part.path)) for part in ours if not part.entry}
    bundle = _read(Bundle(Folder(root, hidden=hidden), dialect, in_place=True))
    layout = FlatLayout(bundle, dialect, IN_PLACE, in_servers_plugin)
    earlier = set(lock.packages[dialect].hashes if dialect in lock.packages else ())
    _drop_duplicate_instructions(layout, tree)
    _add_project_hooks_to_agents(bundle, tree, replaced=earlier if bundle.contents(Hook) else set())
    _skip_linked_originals(layout, tree)

    blocked = set() if force else _skip_conflicts(layout, tree, lock)
    orphans = _orphans(layout, tree, earlier) - blocked
    outcome, trial = _plan(layout, blocked | orphans, force=force, for_cli=for_cli)
    if verify.reject_broken(bundle, trial):
        outcome, trial = _plan(layout, blocked | orphans, force=force, for_cli=for_cli)
    if orphans:
        more = f" and {len(orphans) - 1} more" if len(orphans) > 1 else ""
        outcome.notes.append(
            f"Kept {min(orphans)}{more}, "
            "converted earlier from what is now gone; delete what you no longer want."
        )
    return finish_conversion(bundle, outcome, root, for_cli=for_cli)


def finish_conversion(bundle: Bundle, outcome: Outcome, root: Path, *, for_cli: bool) -> Outcome:
    """Add the servers for the OpenHands CLI if asked, and the closing notes."""
    outcome.notes += _add_servers_for_cli(bundle, outcome.plan, for_cli=for_cli)
    outcome.notes += report.project_notes(bundle, root)
    outcome.note_undecodable_bytes()
    return outcome


def project_tree(root: Path, *, for_cli: bool) -> Tree:
    other_roots = [Path(places.openhands_dir())] if for_cli else []
    return Tree(Target(root), Plan(root, *other_roots))


def _add_servers_for_cli(bundle: Bundle, plan: Plan, *, for_cli: bool) -> Iterator[str]:
    """Add the servers to the user's mcp.json, the only list that the CLI reads. Yield notes."""
    if bundle.contents(Server) and not for_cli:
        yield (
            "The MCP servers reach Handrail and the OpenHands SDK. The OpenHands CLI reads only "
            "your own mcp.json: `--as openhands-cli` adds them there."
        )
        return
    tree = Tree(Target.at("user"), plan)
    for item, server in bundle.contents(Server):
        settings = common.server_settings(server, str(plan.root))
        [(part, file)] = in_user_file(item, settings).items()
        if not tree.get(part):
            tree.set(part, file)
        elif tree.get(part) != file:
            yield f"Your mcp.json already has another server named {item.name}, which was kept."


def _read(bundle: Bundle) -> Bundle:
    manifest = plugins.find_manifest(bundle.folder, bundle.dialect)
    if not manifest and not has_setup(bundle.folder.root, bundle.dialect):
        raise HandrailError(
            f"{bundle.folder.root} has no {DIALECT_NAMES[bundle.dialect]} set-up: "
            f"there is no {' or '.join(SETUP_PATHS[bundle.dialect])}"
        )
    read_setup(bundle)
    if manifest:
        plugins.read_plugin(bundle, manifest, slug(bundle.folder.root.name))
    bundle.require_readable_hooks()
    bundle.report_broken_links()
    return bundle


def _drop_duplicate_instructions(layout: FlatLayout, tree: Tree) -> None:
    for item, instructions in layout.bundle.contents(Instructions):
        block = layout.block(instructions.folder)
        ours, text = tree.get(block), tree.text(block.path)
        theirs = text.replace(ours.data.decode(), "") if ours else text
        if item.source == ".cursorrules":
            item.content, item.changes = None, ["stays as it is, since OpenHands reads it too"]
        elif instructions.text in theirs:
            item.content, item.changes = None, [f"{block.path} already has its text"]


def _add_project_hooks_to_agents(bundle: Bundle, tree: Tree, replaced: set[Part]) -> None:
    """Copy the project's own PreToolUse hooks into each new agent, which would not inherit them."""
    if not (bundle.contents(Agent) and tree.text(HOOKS)):
        return
    bundle.folder.text(HOOKS)  # raises rather than copy a command with undecodable bytes
    converted = b"".join(
        file.data for part in replaced if part.kind == "hook" and (file := tree.get(part))
    )
    guards = [
        Hook(hook.event, hook.matcher, hook.command, {"timeout": hook.timeout})
        for hook in load_hooks_file(tree.target.path(HOOKS), SDK).hooks
        if hook.event == "PreToolUse" and hook.command and not hook.background
        if "handrail-hook" not in hook.command and SUPPORT_DIR not in hook.command
        if json.dumps(hook.command, ensure_ascii=False).encode() not in converted
    ]
    if not guards:
        return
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
        if conflicts := reconcile.conflicts(tree, lock, layout.name, parts):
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
    tree = project_tree(layout.bundle.folder.root, for_cli=for_cli)
    lock, parts = locks.read(tree, locks.CONVERTED), layout.parts()
    untouched = blocked - parts.keys()
    kept = reconcile.plan_package(tree, lock, layout.name, parts, force=force, untouched=untouched)
    locks.write(tree, lock)
    notes = [f"Kept your edits to {part}." for part in kept]
    outcome = Outcome(tree.plan, layout.bundle.items, notes)
    return outcome, verify.load_planned(tree, parts)
