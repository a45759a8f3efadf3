"""`handrail pack`: turn a project's configuration into one plugin."""

import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from handrail.config.plugins.manifests import MANIFESTS
from handrail.config.skills.schema import MAX_DESCRIPTION
from handrail.edits import File, Plan, read_json, write_json
from handrail.errors import HandrailError
from handrail.ship import lock as locks
from handrail.ship import verify
from handrail.ship.bundle import Bundle, Files, Json, Server, package_name, raise_if_any, slug
from handrail.ship.folder import Folder
from handrail.ship.hook_commands import InstallLocation
from handrail.ship.markdown import MarkdownFile
from handrail.ship.marketplaces import INDEXES
from handrail.ship.parts import Part, Target, Tree, text_file
from handrail.ship.private import PrivateFiles
from handrail.ship.reading.discovery import read_source
from handrail.ship.report import Outcome, inventory, undecodable_notes
from handrail.ship.scripts import bundle_scripts
from handrail.ship.secrets import command_holds_secret, find_secrets, holds_secret
from handrail.ship.sources import Fetched, Source
from handrail.ship.writing import plugin_files

_INVENTORY = re.compile(
    r"(?:[\d,]+ (?:skill|rule|microagent|command|agent|hook|MCP server|instruction file"
    r"|list of deny rules|test file|settings file)s?(?:, |$))+"
)
_PLUGIN_ROOT_NOTE = (
    "OpenHands does not tell a plugin's hooks where the plugin is, so these look for it in the "
    "project's and the user's plugin folders and in OpenHands' plugin cache. If you load it from "
    "anywhere else, set PLUGIN_ROOT to its folder."
)


def pack(
    root: Path,
    out: Path,
    metadata: Json,
    *,
    dialect: str | None = None,
    marketplace: Path | None = None,
    allow: Sequence[str] = (),
    include: Sequence[str] = (),
    force: bool = False,
) -> Outcome:
    """Plan a plugin in `out`. `metadata` overrides fields of the source's manifest."""
    out = out.resolve()
    if root.is_relative_to(out):
        raise HandrailError(f"{out} holds the source; give --out a folder of its own")
    plan = Plan(out, *([marketplace] if marketplace else []))
    folder = Folder(root, hidden={out}, private=PrivateFiles(root, include))
    fetched = Fetched(Source(str(root)), commit="", folder=folder)
    bundle = read_source(fetched, dialect, for_plugin=True)
    bundle.for_plugin = True
    bundle_scripts(bundle)
    _convert_skills_to_commands(bundle)
    _check_skill_specification(bundle)
    earlier = _earlier_manifest(plan)
    name = package_name(
        metadata.get("name"), bundle.manifest.get("name"), earlier.get("name"), root.name
    )
    defaults = {"name": name, "version": "1.0.0", "description": inventory(bundle.items)}
    kept = {
        key: bundle.manifest.get(key, earlier.get(key, value)) for key, value in defaults.items()
    }
    metadata = (kept if bundle.manifest else kept | earlier) | metadata | {"name": name}

    location = InstallLocation(plugin=name)
    files = plugin_files(bundle, location, metadata)
    bundle.report_unread_files()
    top = f".agents/plugins/{name}/"
    trial = verify.load_files({top + path: file for path, file in files.items()})
    verify.reject_broken(bundle, trial, top)
    errors = trial.errors(trial.sdk, ignore="file-encoding")  # such a file has a note instead
    raise_if_any("cannot pack", bundle.failures() or [*errors.values()])
    remedy = "write ${NAME} in their place, or pass --allow PATH if they are only samples"
    raise_if_any(f"refusing to pack secrets; {remedy}", _list_secrets(bundle, files, allow))

    notes = [_PLUGIN_ROOT_NOTE] if location.marker in files else []
    files.setdefault("README.md", _readme(bundle, metadata, notes))
    notes += _replace_previous_output(Tree(Target(out), plan), files, force=force)
    if marketplace:
        _add_to_marketplace(plan, marketplace.resolve(), metadata)
    outcome = Outcome(plan, bundle.items, [*notes, *undecodable_notes(bundle)])
    outcome.note_undecodable_bytes()
    return outcome


def _earlier_manifest(plan: Plan) -> Json:
    """Return the manifest of an earlier pack, without a description that only counted its parts."""
    manifest = read_json(plan, MANIFESTS[0]) if plan.read(locks.PACKED) else None
    if not isinstance(manifest, dict):
        return {}
    if _INVENTORY.fullmatch(str(manifest.get("description"))):
        del manifest["description"]
    return manifest


def _convert_skills_to_commands(bundle: Bundle) -> None:
    """Make a plugin command of each one-file skill whose only trigger is its own `/name`."""
    for item, files in bundle.contents(Files):
        if len(files.files) > 1 or not files.path.endswith("/SKILL.md") or bundle.is_plugin:
            continue
        fields, body, _ = files.document
        is_command = fields.value.get("triggers") == [f"/{item.name}"]
        if is_command and "inputs" not in fields.value and not item.undecodable:
            command = MarkdownFile(dict(fields.value), body)
            for key in ("name", "triggers"):
                command.fields.pop(key, None)
            item.kind, item.content = "command", Files({f"commands/{item.name}.md": command.file()})
            item.changes.append(f"OpenHands calls a plugin's command /PLUGIN:{item.name}")


def _check_skill_specification(bundle: Bundle) -> None:
    """Fix or report departures from Agent Skills, which other tools enforce more than OpenHands."""
    for item, files in bundle.contents(Files):
        if not files.path.endswith("/SKILL.md"):
            continue
        (fields, body, _), folder = files.document, files.path.split("/")[1]
        if "name" not in fields.value and not item.undecodable:
            document = MarkdownFile({"name": folder, **fields.value}, body)
            item.content = Files({**files.files, files.path: document.file()})
            item.note("given its folder's name")
        if not fields.value.get("name", folder) == folder == slug(folder):
            item.note("Agent Skills wants one name in lower case for it and its folder")
        if len(str(fields.value.get("description"))) > MAX_DESCRIPTION:
            item.note(f"Agent Skills allows its description only {MAX_DESCRIPTION:,} characters")


def _list_secrets(bundle: Bundle, files: dict[str, File], allow: Sequence[str]) -> list[str]:
    allowed = {name for name in files for pattern in allow if fnmatchcase(name, pattern)}
    suspects = {name: file for name, file in files.items() if name not in allowed}
    found = []
    for item in bundle.items:
        output = item.outputs[0] if item.outputs else item.source.partition("#")[0]
        in_server = isinstance(item.content, Server) and holds_secret(item.content.settings)
        in_hook = any(command_holds_secret(hook.command) for hook in item.hooks)
        if (in_server or in_hook) and output not in allowed:
            found.append(item.source)
            suspects.pop(output, None)
    return [*(f"{source} holds a key or token" for source in found), *find_secrets(suspects)]


def _readme(bundle: Bundle, metadata: Json, notes: list[str]) -> File:
    rows = []
    for item in bundle.items:
        if item.outputs and item.kind != "file":
            label = item.source.partition("#")[2] if "#" in item.source else item.name
            rows.append(f"- {item.kind} {label}".rstrip() + f": `{item.outputs[0]}`")
    paragraphs = [
        f"# {metadata['name']}",
        str(metadata["description"]),
        "\n".join(rows),
        "## Install",
        "```sh\nhandrail add PATH-OR-GIT-URL\n```",
        f"Or copy this folder to `.agents/plugins/{metadata['name']}`. The OpenHands CLI discovers "
        "no plugins: for it, use `handrail add --flat`.",
        *notes,
    ]
    return text_file("\n\n".join(paragraphs) + "\n")


def _replace_previous_output(tree: Tree, files: dict[str, File], *, force: bool) -> list[str]:
    """Replace what an earlier pack wrote, keeping the user's files and edits. Return notes."""
    out, lock = tree.target.root, locks.read(tree, locks.PACKED)
    if not (lock.packages or force) and any(path.name != ".git" for path in out.glob("*")):
        raise HandrailError(f"{out} is not empty; --force packs into it all the same")
    parts = {Part(name): file for name, file in files.items()}
    found = locks.conflicts(tree, lock, "plugin", parts)
    untouched = found.keys() & {Part("README.md")}  # the generated one is meant to be edited
    if not force:
        locks.raise_on_conflicts({part: found[part] for part in found.keys() - untouched})
    parts = {part: file for part, file in parts.items() if part not in untouched}
    kept = locks.plan_package(tree, lock, "plugin", parts, force=force, untouched=untouched)
    lock.found_empty.clear()  # it describes this machine, not the plugin
    locks.write(tree, lock)
    return [f"Kept {part}, which has your edits." for part in sorted({*kept, *untouched})]


def _add_to_marketplace(plan: Plan, folder: Path, metadata: Json) -> None:
    """Add or update the entry of the plugin at the plan's root, in the marketplace at `folder`."""
    if not plan.root.is_relative_to(folder):
        raise HandrailError(f"the plugin must be inside its marketplace, and {plan.root} is not")
    source = "./" + "/".join(plan.root.relative_to(folder).parts)
    if source.startswith("./."):
        raise HandrailError(f"OpenHands drops the leading dot of a marketplace path: {source}")
    path = folder / next((name for name in INDEXES if (folder / name).exists()), INDEXES[0])
    title = package_name(None, folder.name, "marketplace")
    index = read_json(plan, path) or {"name": title, "owner": {"name": title}}
    entries = index.setdefault("plugins", []) if isinstance(index, dict) else None
    if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
        raise HandrailError(f"{path} has no list of plugins")
    entry = {"name": metadata["name"], "source": source, **metadata}
    if old := next((each for each in entries if each.get("name") == metadata["name"]), None):
        old.update(entry)
    else:
        entries.append(entry)
    write_json(plan, path, index)
