"""Skills and microagents, repaired until OpenHands loads them as they were meant."""

from collections.abc import Iterable
from pathlib import PurePosixPath

from handrail.config.skills.schema import HIDDEN_KEYS
from handrail.ship import markdown
from handrail.ship.bundle import Bundle, Files, Item, skill_name, slug
from handrail.ship.markdown import MarkdownFile
from handrail.ship.reading.globs import plain_globs

# A SKILL.md in one of these is a sample that its skill uses, not a skill of its own.
_RESOURCE_FOLDERS = {"assets", "examples", "references", "scripts", "templates"}
_CLAUDE_ONLY = ("agent", "context", "hooks", "model")


def read_skills(bundle: Bundle, top: str) -> None:
    """Every skill at any depth below `top`, and whatever else lies there."""
    names = bundle.folder.names(top)
    found: dict[str, list[str]] = {}
    pages_first = sorted(names, key=lambda name: (not _is_page(name), name.count("/")))
    for name in pages_first:
        path = PurePosixPath(name)
        owner = next((str(parent) for parent in path.parents if str(parent) in found), None)
        is_sample = owner and _RESOURCE_FOLDERS & set(path.relative_to(owner).parts)
        if _is_page(name) and not is_sample and str(path.parent) not in (owner, top):
            found[str(path.parent)] = [name]
        elif owner:
            found[owner].append(name)
    for folder, files in found.items():
        read_skill(bundle, folder, files, nested=str(PurePosixPath(folder).parent) != top)
    taken = {name for files in found.values() for name in files}
    for name in names:
        if name not in taken:
            read_loose(bundle, name, name.removeprefix(f"{top}/"))


def read_skill(
    bundle: Bundle, source: str, files: list[str], *, nested: bool = False, fallback: str = ""
) -> None:
    """`files` are the skill's SKILL.md and then its resources."""
    with bundle.reading(source or files[0], "skill") as item:
        page, folder = (
            markdown.read(bundle.folder, files[0]),
            PurePosixPath(source).name or fallback,
        )
        # Plugins put no rule on names, and their scripts count on the folders staying put.
        stays = bundle.for_plugin and bundle.is_plugin and not nested
        given = page.text("name")
        name = folder if stays else skill_name(given, folder)
        if nested and name in bundle.names:
            name = slug("-".join(source.split("/")[-2:]))
        name = bundle.claim(item, name)
        if not stays:
            if name != folder or (given and given != name):
                item.changes.append(f"name and folder are both {name}")
            if nested:
                item.changes.append("moved up, as OpenHands looks only one folder deep")
            page.fields = {"name": name} | page.fields | {"name": name}
        if not page.text("description") and page.summary():
            page.fields["description"] = page.summary()
            item.changes.append("description taken from its first line")
        if bundle.dialect:
            _from_claude(page, item)
        repair(page, item)
        resources = {
            f"skills/{name}/{PurePosixPath(each).relative_to(source)}": bundle.folder.read(each)
            for each in files[1:]
        }
        item.content = Files({f"skills/{name}/SKILL.md": page.file(), **resources})


def read_loose(bundle: Bundle, source: str, relative: str) -> None:
    """A file in a skills folder that belongs to no SKILL.md."""
    path = PurePosixPath(relative)
    with bundle.reading(source, "file") as item:
        file = bundle.folder.read(source)
        if bundle.dialect or (bundle.is_plugin and len(path.parts) > 1):
            item.skip("it belongs to no skill" + _hazard(path))
        elif path.suffix != ".md" or path.name == "README.md":
            item.content = Files({f"skills/{relative}": file})
        else:
            item.kind = "microagent"
            _read_flat(bundle, item, str(path.with_suffix("")))


def repair(page: MarkdownFile, item: Item) -> None:
    """Mend each field for which OpenHands would drop the file."""
    fields, mended = page.fields, dict(page.fields)
    for key in ("description", "license", "compatibility"):
        if fields.get(key) is not None and not isinstance(fields[key], str):
            mended[key] = page.text(key)
    triggers = fields.get("triggers", [])
    if not (isinstance(triggers, list) and all(isinstance(each, str) for each in triggers)):
        mended["triggers"] = page.names("triggers")
    if (globs := plain_globs(page.names("paths"))) != page.names("paths"):
        mended["paths"] = globs
    if not isinstance(fields.get("metadata"), dict | None):
        mended["metadata"] = {"value": page.text("metadata")}
    if "inputs" in fields:
        mended["inputs"] = _inputs(fields["inputs"], page.names("inputs"))
    if "content" in fields:
        mended["original-content"] = mended.pop("content")
    changed = [f"`{key}`" for key in fields if fields[key] != mended.get(key)]
    item.changes += page.repairs + ([f"{', '.join(changed)} repaired"] if changed else [])
    page.fields = mended


def _read_flat(bundle: Bundle, item: Item, default_name: str) -> None:
    """OpenHands now ignores `type`, so the fields that it does read must say the same."""
    page = markdown.read(bundle.folder, item.source)
    name = bundle.claim(item, page.text("name") or default_name)
    repair(page, item)
    kind, fields = page.text("type").lower(), page.fields
    waits = [key for key in ("triggers", "paths") if fields.get(key)]
    waits += fields.keys() & {"inputs"}
    path = f"skills/{default_name}.md"
    if kind == "repo" and waits:
        page.fields = {key: value for key, value in fields.items() if key not in waits}
        item.changes.append(f"`{waits[0]}` removed, so that it stays always on")
    elif kind == "task" and "inputs" not in waits:
        fields["inputs"] = []
        item.changes.append(f"given empty `inputs`, so that it waits for /{name}")
    elif kind == "knowledge" and not waits:
        fields |= {"name": skill_name(name), "description": page.summary()}
        path = f"skills/{fields['name']}/SKILL.md"
        item.changes.append("made a skill on request, as without triggers it would be always on")
    if bundle.for_plugin and "/" in default_name and not path.endswith("/SKILL.md"):
        page.fields["name"] = name
        path = f"skills/{default_name.replace('/', '-')}.md"
    item.content = Files({path: page.file()})


def _from_claude(page: MarkdownFile, item: Item) -> None:
    if any(page.fields.get(key) is True for key in HIDDEN_KEYS) and not page.names("triggers"):
        page.fields["triggers"] = [f"/{item.name}"]
        item.changes.append(f"answers /{item.name}, as the model may not invoke it")
    if unread := [f"`{key}`" for key in _CLAUDE_ONLY if key in page.fields]:
        item.changes.append(f"OpenHands ignores its {', '.join(unread)}")


def _inputs(given: object, names: Iterable[str]) -> list[dict[str, object]]:
    if isinstance(given, dict):
        given = [{"name": name, "description": text} for name, text in given.items()]
    entries = [
        each if isinstance(each, dict) else {"name": each}
        for each in (given if isinstance(given, list) else names)
    ]
    return [
        each | {key: str(each.get(key) or "") for key in ("name", "description")}
        for each in entries
    ]


def _is_page(name: str) -> bool:
    return name.rpartition("/")[2].lower() == "skill.md"


def _hazard(path: PurePosixPath) -> str:
    risky = path.suffix == ".md" and path.name != "README.md"
    return ", and OpenHands would put it in every prompt" if risky else ""
