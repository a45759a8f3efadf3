"""Which files in a folder of skills are skills, and which only look as if they were."""

from collections.abc import Iterator
from pathlib import Path

from handrail.config.context import LoadContext
from handrail.config.reader import Reader, is_dangling, is_file, is_folder
from handrail.config.skills.files import RESOURCE_FOLDERS
from handrail.config.values import Origin
from handrail.formats.nodes import MAX_DEPTH

# A SKILL.md in one of these belongs to the skill around it.
_MATERIAL = (*RESOURCE_FOLDERS, "template", "templates", "examples", "tests", "node_modules")


def skill_file(reader: Reader, folder: Path) -> Path | None:
    """The folder's SKILL.md, in any letter case."""
    for name, entry in reader.listing(folder).items():
        if name.lower() == "skill.md" and is_file(entry):
            return folder / name
    return None


def search(
    loading: LoadContext, top: Origin, skip: Path | None = None
) -> Iterator[tuple[Origin, str]]:
    """Each file that the runtime loads from the folder `top.path`, with its default name."""
    for path, name in _visit(loading, top, top.path, (), skip):
        if loading.confined(path, top):
            yield Origin(path, top.scope, 1, top.plugin, top.plugin_root), name


def _visit(
    loading: LoadContext,
    top: Origin,
    folder: Path,
    parts: tuple[str, ...],
    skip: Path | None,
    inside_skill: bool = False,
    linked: bool = False,
) -> Iterator[tuple[Path, str]]:
    if path := skill_file(loading.reader, folder):
        if len(parts) == 1 or loading.runtime.forgiving:
            yield path, folder.name
            inside_skill = bool(parts)
        else:
            _misplaced(loading, path, top.path, nested=bool(parts))
    elif linked:
        if not inside_skill and loading.reader.listing(folder):
            message = "This link leads to a folder with no SKILL.md, so it is not followed."
            fix = "Link each skill or file in it by itself."
            loading.diagnose("skill-link-unfollowed", folder, 1, message, fix)
        return
    for name, entry in loading.reader.listing(folder).items():
        if is_folder(entry):
            child = folder / name
            material = inside_skill and (name in _MATERIAL or name.startswith("."))
            if material or child == skip:
                continue
            link = entry.is_symlink()
            if len(parts) >= MAX_DEPTH:
                message = f"The folder is past Handrail's limit of {MAX_DEPTH} levels."
                loading.diagnose("file-too-complex", child, 1, message, "Move it higher up.")
            elif not link or (not inside_skill and loading.confined(child, top)):
                yield from _visit(loading, top, child, (*parts, name), skip, inside_skill, link)
        elif inside_skill:
            continue
        elif entry.is_symlink() and is_dangling(folder / name):
            loading.give_up(folder / name)
        elif _is_flat_skill(loading, top, folder / name, parts):
            yield folder / name, "/".join((*parts, Path(name).stem))


def _is_flat_skill(loading: LoadContext, top: Origin, path: Path, parts: tuple[str, ...]) -> bool:
    name, lower, in_plugin = path.name, path.name.lower(), top.scope == "plugin"
    readme = lower == "readme.md" if in_plugin or loading.runtime.forgiving else name == "README.md"
    if readme or lower == "skill.md" or (in_plugin and parts):
        return False
    if name.endswith(".md"):
        return True
    if lower.endswith((".md", ".markdown", ".mdc")) and not lower.startswith("readme"):
        message = "Only names that end in `.md` are read, so this file has no effect."
        loading.diagnose("skill-extension", path, 1, message, f"Rename it to {path.stem}.md.")
    return False


def _misplaced(loading: LoadContext, path: Path, top: Path, *, nested: bool) -> None:
    place = loading.label(top)
    if nested:
        message = f"A SKILL.md is found only one folder below {place}, so this one is never read."
        fix = f"Move its folder to {place}/{path.parent.name}."
        loading.diagnose("skill-nested", path, 1, message, fix)
    else:
        message = "A SKILL.md needs a folder of its own, so this one is never read."
        loading.diagnose("skill-no-folder", path, 1, message, f"Move it to {place}/NAME/SKILL.md.")
