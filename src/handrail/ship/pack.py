"""`handrail pack`: a project's set-up as one plugin."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

from handrail.config.skills.schema import MAX_DESCRIPTION
from handrail.edits import File, Plan
from handrail.errors import HandrailError
from handrail.ship import markdown, verify
from handrail.ship.bundle import Bundle, Files, Json, Server, package_name, refuse, slug
from handrail.ship.commands import Home
from handrail.ship.reading.detect import read_source
from handrail.ship.report import Outcome, inventory
from handrail.ship.scripts import bundle_scripts
from handrail.ship.secrets import find_secrets, holds_secret
from handrail.ship.sources.address import Source
from handrail.ship.sources.fetch import Fetched
from handrail.ship.sources.folder import Folder
from handrail.ship.state import lock as locks
from handrail.ship.state import reconcile
from handrail.ship.state.parts import Part, Tree, text_file
from handrail.ship.state.target import Target
from handrail.ship.writing.marketplace import list_plugin
from handrail.ship.writing.plugin import plugin_files

WHERE_HOOKS_WORK = (
    "OpenHands does not tell a plugin's hooks where the plugin is, so these look for it in the "
    "project's and the user's plugin folders and in OpenHands' plugin cache. If you load it from "
    "anywhere else, set PLUGIN_ROOT to its folder."
)


def pack(
    root: Path,
    out: Path,
    about: Json,
    *,
    dialect: str | None = None,
    marketplace: Path | None = None,
    allow: Sequence[str] = (),
    force: bool = False,
) -> Outcome:
    """`about` holds fields for the manifest; the source's own fill in the rest."""
    out = out.resolve()
    if root.is_relative_to(out):
        raise HandrailError(f"{out} holds the source; give --out a folder of its own")
    plan = Plan(out, *([marketplace] if marketplace else []))
    fetched = Fetched(Source(str(root)), "", Folder(root, hidden={out}))
    bundle = read_source(fetched, dialect, for_plugin=True)
    bundle.for_plugin = True
    bundle_scripts(bundle)
    _as_commands(bundle)
    _hold_to_the_specification(bundle)
    name = package_name(about.get("name"), bundle.manifest.get("name"), root.name)
    usual = {"name": name, "version": "1.0.0", "description": inventory(bundle.items)}
    about = (
        {key: bundle.manifest.get(key, value) for key, value in usual.items()}
        | about
        | {"name": name}
    )

    home = Home(plugin=name)
    files = plugin_files(bundle, home, about)
    top = f".agents/plugins/{name}/"
    trial = verify.try_out({top + path: file for path, file in files.items()})
    verify.reject_broken(bundle, trial, top)
    refuse("cannot pack", bundle.faults() or [*trial.errors(trial.sdk).values()])
    advice = "write ${NAME} in their place, or pass --allow PATH if they are only samples"
    refuse(f"refusing to pack secrets; {advice}", _secrets(bundle, files, allow))

    notes = [WHERE_HOOKS_WORK] if home.marker in files else []
    files.setdefault("README.md", _readme(bundle, about, notes))
    notes += _replace_earlier(Tree(Target(out), plan), files, force)
    if marketplace:
        list_plugin(plan, marketplace.resolve(), about)
    return Outcome(plan, bundle.items, notes)


def _as_commands(bundle: Bundle) -> None:
    """A skill that does nothing but answer its own `/name` is what a plugin calls a command."""
    for item, files in bundle.contents(Files):
        if len(files.files) > 1 or not files.path.endswith("/SKILL.md") or bundle.is_plugin:
            continue
        fields, body, _ = files.document
        if fields.value.get("triggers") == [f"/{item.name}"] and "inputs" not in fields.value:
            kept = {
                key: value for key, value in fields.value.items() if key not in ("name", "triggers")
            }
            item.kind = "command"
            item.content = Files(
                {f"commands/{item.name}.md": markdown.MarkdownFile(kept, body).file()}
            )
            item.changes.append(f"OpenHands calls a plugin's command /PLUGIN:{item.name}")


def _hold_to_the_specification(bundle: Bundle) -> None:
    """OpenHands asks less of a plugin's skills than other readers of Agent Skills do."""
    for item, files in bundle.contents(Files):
        if not files.path.endswith("/SKILL.md"):
            continue
        (fields, body, _), folder = files.document, files.path.split("/")[1]
        if "name" not in fields.value:
            page = markdown.MarkdownFile({"name": folder, **fields.value}, body)
            item.content = Files({**files.files, files.path: page.file()})
            item.note("given its folder's name")
        if not fields.value.get("name", folder) == folder == slug(folder):
            item.note("Agent Skills wants one name in lower case for it and its folder")
        if len(str(fields.value.get("description"))) > MAX_DESCRIPTION:
            item.note(f"Agent Skills allows its description only {MAX_DESCRIPTION:,} characters")


def _secrets(bundle: Bundle, files: dict[str, File], allow: Sequence[str]) -> list[str]:
    suspects = {
        name: file
        for name, file in files.items()
        if not any(fnmatchcase(name, pattern) for pattern in allow)
    }
    servers = bundle.contents(Server) if suspects.pop(".mcp.json", None) else []
    found = [item.source for item, server in servers if holds_secret(server.settings)]
    return [*(f"{source} holds a key or token" for source in found), *find_secrets(suspects)]


def _readme(bundle: Bundle, about: Json, notes: list[str]) -> File:
    def rows() -> Iterator[str]:
        for item in bundle.items:
            if item.outputs and item.kind != "file":
                label = item.source.partition("#")[2] if "#" in item.source else item.name
                yield f"- {item.kind} {label}".rstrip() + f": `{item.outputs[0]}`"

    paragraphs = [
        f"# {about['name']}",
        about["description"],
        "\n".join(rows()),
        "## Install",
        "```sh\nhandrail add PATH-OR-GIT-URL\n```",
        f"Or copy this folder to `.agents/plugins/{about['name']}`. The OpenHands CLI discovers "
        "no plugins: for it, use `handrail add --flat`.",
        *notes,
    ]
    return text_file("\n\n".join(paragraphs) + "\n")


def _replace_earlier(tree: Tree, files: dict[str, File], force: bool) -> list[str]:
    """Replace what an earlier pack wrote, around whatever the user has added or edited."""
    out, lock = tree.target.root, locks.read(tree, locks.PACKED)
    if not (lock.packages or force) and any(path.name != ".git" for path in out.glob("*")):
        raise HandrailError(f"{out} is not empty; --force packs into it all the same")
    parts = {Part(name): file for name, file in files.items()}
    found = reconcile.conflicts(tree, lock, "plugin", parts)
    held = found.keys() & {Part("README.md")}  # ours is only a start
    if not force:
        reconcile.refuse_conflicts({part: found[part] for part in found.keys() - held})
    parts = {part: file for part, file in parts.items() if part not in held}
    kept = reconcile.settle(tree, lock, "plugin", None, parts, force=force, hold=held)
    lock.found_empty.clear()  # it tells of this machine, not of the plugin
    locks.write(tree, lock)
    return [f"Kept {part}, which has your edits." for part in sorted({*kept, *held})]
