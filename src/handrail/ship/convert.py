"""`handrail convert`: a Claude Code or Cursor set-up, written again beside its originals."""

import json
import os
from collections.abc import Iterator
from pathlib import Path

from handrail import places
from handrail.config.loader import load_hooks_file
from handrail.config.runtimes import SDK
from handrail.edits import Plan
from handrail.errors import HandrailError
from handrail.ship import advice, verify
from handrail.ship.bundle import Agent, Bundle, Hook, Instructions, Server, slug
from handrail.ship.commands import PROJECT_ADAPTERS, SUPPORT, Home
from handrail.ship.reading import plugins
from handrail.ship.reading.setups import MARKS, TITLES, has_setup, read_setup
from handrail.ship.report import Outcome
from handrail.ship.sources.folder import Folder
from handrail.ship.state import lock as locks
from handrail.ship.state import reconcile
from handrail.ship.state.parts import Part, Tree
from handrail.ship.state.target import HOOKS, Target
from handrail.ship.writing import contents
from handrail.ship.writing.merged import Merge, in_servers_plugin, in_user_file

IN_PLACE = Home(".", adapters=PROJECT_ADAPTERS)


def convert(root: Path, dialect: str, *, force: bool = False, for_cli: bool = False) -> Outcome:
    tree = Tree(Target(root))
    lock = locks.read(tree, locks.CONVERTED)
    ours = {part for package in lock.packages.values() for part in package.hashes}
    # Where .agents/skills is a link to .claude/skills, our outputs must not come back as inputs.
    hidden = {Path(os.path.realpath(root / part.path)) for part in ours if not part.entry}
    bundle = _read(Bundle(Folder(root, hidden=hidden), dialect, in_place=True))
    merge = Merge(bundle, dialect, IN_PLACE, in_servers_plugin)
    earlier = set(lock.packages[dialect].hashes if dialect in lock.packages else ())
    _leave_instructions_already_read(merge, tree)
    _guard_agents(bundle, tree, replaced=earlier if bundle.contents(Hook) else set())
    _spare_originals(merge, tree)

    held = set() if force else _give_way(merge, tree, lock)
    orphans = _orphans(merge, tree, earlier) - held
    outcome, trial = _plan(merge, held | orphans, force, for_cli)
    if verify.reject_broken(bundle, trial):
        outcome, trial = _plan(merge, held | orphans, force, for_cli)
    if orphans:
        outcome.notes.append(
            f"Kept {min(orphans)}{f' and {len(orphans) - 1} more' if len(orphans) > 1 else ''}, "
            "converted earlier from what is now gone; delete what you no longer want."
        )
    outcome.notes += share_servers(bundle, outcome.plan, for_cli=for_cli)
    outcome.notes += advice.for_project(bundle, root)
    return outcome


def project_tree(root: Path, *, for_cli: bool) -> Tree:
    users = [Path(places.openhands_dir())] if for_cli else []
    return Tree(Target(root), Plan(root, *users))


def share_servers(bundle: Bundle, plan: Plan, *, for_cli: bool) -> Iterator[str]:
    """The OpenHands CLI reads only the user's own list, which is not ours to change unasked."""
    if bundle.contents(Server) and not for_cli:
        yield (
            "The MCP servers reach Handrail and the OpenHands SDK. The OpenHands CLI reads only "
            "your own mcp.json: `--as openhands-cli` adds them there."
        )
        return
    tree = Tree(Target.at("user"), plan)
    for item, server in bundle.contents(Server):
        settings = contents.server_settings(server, str(plan.root))
        [(part, file)] = in_user_file(item, settings).items()
        if not tree.get(part):
            tree.set(part, file)
        elif tree.get(part) != file:
            yield f"Your mcp.json already has another server named {item.name}, which was kept."


def _read(bundle: Bundle) -> Bundle:
    manifest = plugins.find_manifest(bundle.folder, bundle.dialect)
    if not manifest and not has_setup(bundle.folder.root, bundle.dialect):
        raise HandrailError(
            f"{bundle.folder.root} has no {TITLES[bundle.dialect]} set-up: "
            f"there is no {' or '.join(MARKS[bundle.dialect])}"
        )
    read_setup(bundle)
    if manifest:
        plugins.read_plugin(bundle, manifest, slug(bundle.folder.root.name))
    bundle.require_readable_hooks()
    bundle.list_broken_links()
    return bundle


def _leave_instructions_already_read(merge: Merge, tree: Tree) -> None:
    for item, instructions in merge.bundle.contents(Instructions):
        block = merge.block(instructions.folder)
        ours, text = tree.get(block), tree.text(block.path)
        theirs = text.replace(ours.data.decode(), "") if ours else text
        if item.source == ".cursorrules":
            item.content, item.changes = None, ["stays as it is, since OpenHands reads it too"]
        elif instructions.text in theirs:
            item.content, item.changes = None, [f"{block.path} already has its text"]


def _guard_agents(bundle: Bundle, tree: Tree, replaced: set[Part]) -> None:
    """The guards that the project had already must bind the new agents too."""
    if not (bundle.contents(Agent) and tree.text(HOOKS)):
        return
    converted = b"".join(
        file.data for part in replaced if part.kind == "hook" and (file := tree.get(part))
    )
    guards = [
        Hook(hook.event, hook.matcher, hook.command, {"timeout": hook.timeout})
        for hook in load_hooks_file(tree.target.path(HOOKS), SDK).hooks
        if hook.event == "PreToolUse" and hook.command and not hook.background
        if "handrail-hook" not in hook.command and SUPPORT not in hook.command
        if json.dumps(hook.command, ensure_ascii=False).encode() not in converted
    ]
    for item, agent in bundle.contents(Agent) if guards else ():
        agent.hooks[:0] = guards
        item.note("given the tool hooks, which sub-agents do not inherit")


def _spare_originals(merge: Merge, tree: Tree) -> None:
    """Through a link, an input's output may be the input itself. Not even --force changes that."""
    for item in merge.bundle.items:
        original = os.path.realpath(tree.target.path(item.source))
        for part, file in merge.parts_of(item).items():
            is_original = Path(os.path.realpath(tree.target.path(part.path))).is_relative_to(
                original
            )
            if is_original and not part.entry and (now := tree.get(part)) and now.data != file.data:
                item.skip(f"{part} is its original, through a link: mend it there", failed=True)
                break


def _give_way(merge: Merge, tree: Tree, lock: locks.Lock) -> set[Part]:
    """Drop each input whose output would overwrite something. Returns all of those outputs."""
    held: set[Part] = set()
    for item in merge.bundle.items:
        parts = merge.parts_of(item)
        for part, why in reconcile.conflicts(tree, lock, merge.name, parts).items():
            item.skip(f"{part} {why}; --force overwrites it", failed=True)
            held.update(parts)
            break
    return held


def _orphans(merge: Merge, tree: Tree, earlier: set[Part]) -> set[Part]:
    """Earlier outputs whose source is gone. People delete the originals once they have moved."""

    def family(part: Part) -> str:
        """A skill's files go together, as do the hooks: one that is gone was replaced."""
        return str(part) if part.kind == "block" else "/".join(part.path.split("/")[:3])

    alive = {family(part) for part in merge.parts()}
    return {part for part in earlier if family(part) not in alive and tree.get(part)}


def _plan(
    merge: Merge, held: set[Part], force: bool, for_cli: bool
) -> tuple[Outcome, verify.Trial]:
    tree = project_tree(merge.bundle.folder.root, for_cli=for_cli)
    lock, parts = locks.read(tree, locks.CONVERTED), merge.parts()
    hold = held - parts.keys()
    kept = reconcile.settle(tree, lock, merge.name, None, parts, force=force, hold=hold)
    locks.write(tree, lock)
    outcome = Outcome(
        tree.plan, merge.bundle.items, [f"Kept your edits to {each}." for each in kept]
    )
    return outcome, verify.try_out(verify.planned_files(tree, parts))
