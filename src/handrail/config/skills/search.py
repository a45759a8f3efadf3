"""Walking a skills folder for the files that a runtime loads, and reporting misplaced ones."""

from collections.abc import Iterator
from pathlib import Path

from handrail.config.context import LoadContext
from handrail.config.reader import Reader, is_file, is_folder
from handrail.config.skills.files import RESOURCE_FOLDERS
from handrail.config.values import Origin
from handrail.formats.files import is_dangling
from handrail.formats.nodes import MAX_DEPTH

# A SKILL.md in one of these belongs to the skill around it.
_SUPPORT_FOLDERS = (*RESOURCE_FOLDERS, "template", "templates", "examples", "tests", "node_modules")


def skill_file(reader: Reader, folder: Path) -> Path | None:
    """Return the folder's SKILL.md, in any letter case."""
    for name, entry in reader.listing(folder).items():
        if name.lower() == "skill.md" and is_file(entry):
            return folder / name
    return None


def find_skill_files(
    context: LoadContext, top: Origin, skip: Path | None = None
) -> Iterator[tuple[Origin, str]]:
    """Yield each file that the runtime loads from the folder `top.path`, with its default name."""
    for path, name in _visit(context, top, top.path, (), skip):
        if context.may_read(path, top):
            yield Origin(path, top.scope, 1, top.plugin, top.plugin_root), name


def _visit(
    context: LoadContext,
    top: Origin,
    folder: Path,
    parts: tuple[str, ...],
    skip: Path | None,
    *,
    inside_skill: bool = False,
    linked: bool = False,
) -> Iterator[tuple[Path, str]]:
    if path := skill_file(context.reader, folder):
        if len(parts) == 1 or context.runtime.forgiving:
            yield path, folder.name
            inside_skill = bool(parts)
        else:
            _report_misplaced(context, path, top.path, nested=bool(parts))
    elif linked:
        if not inside_skill and context.reader.listing(folder):
            message = "This link leads to a folder with no SKILL.md, so it is not followed."
            fix = "Link each skill or file in it by itself."
            context.diagnose("skill-link-unfollowed", folder, 1, message, fix)
        return
    for name, entry in context.reader.listing(folder).items():
        if is_folder(entry):
            child = folder / name
            is_support = inside_skill and (name in _SUPPORT_FOLDERS or name.startswith("."))
            if is_support or child == skip:
                continue
            link = entry.is_symlink()
            if len(parts) >= MAX_DEPTH:
                message = f"The folder is past Handrail's limit of {MAX_DEPTH} levels."
                context.diagnose("file-too-complex", child, 1, message, "Move it higher up.")
            elif not link or (not inside_skill and context.may_read(child, top)):
                yield from _visit(
                    context,
                    top,
                    child,
                    (*parts, name),
                    skip,
                    inside_skill=inside_skill,
                    linked=link,
                )
        elif inside_skill:
            continue
        elif entry.is_symlink() and is_dangling(folder / name):
            context.report_unreadable(folder / name)
        elif _is_flat_skill(context, top, folder / name, parts):
            yield folder / name, "/".join((*parts, Path(name).stem))


def _is_flat_skill(context: LoadContext, top: Origin, path: Path, parts: tuple[str, ...]) -> bool:
    name, lower, in_plugin = path.name, path.name.lower(), top.scope == "plugin"
    readme = lower == "readme.md" if in_plugin or context.runtime.forgiving else name == "README.md"
    if readme or lower == "skill.md" or (in_plugin and parts):
        return False
    if name.endswith(".md"):
        return True
    if lower.endswith((".md", ".markdown", ".mdc")) and not lower.startswith("readme"):
        message = "Only names that end in `.md` are read, so this file has no effect."
        context.diagnose("skill-extension", path, 1, message, f"Rename it to {path.stem}.md.")
    return False


def _report_misplaced(context: LoadContext, path: Path, top: Path, *, nested: bool) -> None:
    place = context.label(top)
    if nested:
        message = f"A SKILL.md is found only one folder below {place}, so this one is never read."
        fix = f"Move its folder to {place}/{path.parent.name}."
        context.diagnose("skill-nested", path, 1, message, fix)
    else:
        message = "A SKILL.md needs a folder of its own, so this one is never read."
        context.diagnose("skill-no-folder", path, 1, message, f"Move it to {place}/NAME/SKILL.md.")
