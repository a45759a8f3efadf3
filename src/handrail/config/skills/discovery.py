"""Finding the skills, microagents and instruction files to load, and reporting misplaced ones."""

from collections.abc import Iterator
from pathlib import Path

from handrail.config.context import LoadContext, Report
from handrail.config.installed import load_installed
from handrail.config.reader import Reader, is_file, is_folder
from handrail.config.runtimes import HANDRAIL
from handrail.config.skills.files import RESOURCE_FOLDERS, SKILL_LOSS, read_skill
from handrail.config.skills.instructions import nested_instructions, top_instructions
from handrail.config.values import Origin, Skill
from handrail.formats.files import is_dangling
from handrail.formats.nodes import MAX_DEPTH

# A SKILL.md in one of these belongs to the skill around it.
_SUPPORT_FOLDERS = (*RESOURCE_FOLDERS, "template", "templates", "examples", "tests", "node_modules")


def project_skills(context: LoadContext) -> list[Skill]:
    """Return the project's skills in order of precedence. Names may still repeat."""
    skills, crash = top_instructions(context)
    skills += nested_instructions(context)
    for root in context.roots:
        for folder in context.runtime.skill_folders:
            skills += folder_skills(context, Origin(root / folder, "project"))
    _note_unread_folders(context, skills)
    return _drop_all(skills, crash, "in the project") if crash else skills


def user_skills(context: LoadContext) -> list[Skill]:
    if not context.user:
        return []
    installed = context.in_home(".openhands/skills/installed")
    skip = None if context.runtime.scans_installed else installed
    skills = []
    for folder in context.runtime.skill_folders:
        skills += folder_skills(context, Origin(context.in_home(folder), "user"), skip)

    def load(folder: Path) -> Skill | None:
        if not (path := skill_file(context.reader, folder)):
            return None
        return read_skill(context.open(Origin(path, "user"), SKILL_LOSS), folder.name)

    return skills + load_installed(context, installed, load)


def folder_skills(context: LoadContext, top: Origin, skip: Path | None = None) -> list[Skill]:
    """Return the skills in the folder `top.path`, each name once."""
    skills, crash = [], None
    for origin, default_name in _find_skill_files(context, top, skip):
        report = context.open(origin, SKILL_LOSS)
        if skill := read_skill(report, default_name):
            skills.append(skill)
        elif report.crashed and context.runtime.crash_loses_folder and top.scope != "plugin":
            crash = crash or report
    if crash:
        return _drop_all(skills, crash, f"in {context.label(top.path)}")
    if top.path.name == "microagents":
        _note_second_repo(context, skills)
    if top.scope == "plugin":
        return skills
    # Always-on beats triggered beats SKILL.md, and within each class the last path wins.
    ranked, last_first = sorted(skills, key=_rank), skills[::-1]
    winners = set(map(id, context.first_by_name("skill", sorted(last_first, key=_rank))))
    return [skill for skill in ranked if id(skill) in winners]


def _rank(skill: Skill) -> int:
    if skill.form == "folder":
        return 2
    return 0 if skill.activation == "always" else 1


def _drop_all(skills: list[Skill], crash: Report, where: str) -> list[Skill]:
    """Drop `skills` because of `crash`. Only that file is reported, so that it stands out."""
    if skills and crash.rejection:
        message = f"This mistake stops the loader, so every other skill {where} is lost too."
        crash.note("file-collateral", crash.rejection.line, message, crash.rejection.fix)
    crash.context.lost += [skill.origin.path for skill in skills]
    return []


def _note_second_repo(context: LoadContext, skills: list[Skill]) -> None:
    always = [skill.origin.path for skill in skills if skill.activation == "always"]
    always.sort(key=lambda path: path.name != "repo.md")
    for path in always[1:]:
        message = f"This is a second repo microagent beside {always[0].name}: both are always on."
        fix = "Merge the two, or give this one `triggers`."
        context.diagnose("microagent-second-repo", path, 1, message, fix)


def _note_unread_folders(context: LoadContext, loaded: list[Skill]) -> None:
    """Report skills that exist only in a folder that this runtime does not read."""
    names = {skill.name for skill in loaded}
    for folder in set(HANDRAIL.skill_folders) - set(context.runtime.skill_folders):
        if context.links and context.links.refusal(context.root / folder):
            continue
        for other in context.reader.folders(context.root / folder):
            if other.name not in names and (path := skill_file(context.reader, other)):
                message = f"OpenHands does not read {folder}, so it never sees this skill."
                fix = f"Move or link its folder to .agents/skills/{other.name}."
                context.diagnose("skill-folder-unread", path, 1, message, fix)


def skill_file(reader: Reader, folder: Path) -> Path | None:
    """Return the folder's SKILL.md, in any letter case."""
    for name, entry in reader.listing(folder).items():
        if name.lower() == "skill.md" and is_file(entry):
            return folder / name
    return None


def _find_skill_files(
    context: LoadContext, top: Origin, skip: Path | None
) -> Iterator[tuple[Origin, str]]:
    """Yield each file that the runtime loads from the folder `top.path`, with its default name."""

    def visit(
        folder: Path, parts: tuple[str, ...], *, in_skill: bool = False, linked: bool = False
    ) -> Iterator[tuple[Path, str]]:
        if path := skill_file(context.reader, folder):
            if len(parts) == 1 or context.runtime.forgiving:
                yield path, folder.name
                in_skill = bool(parts)
            else:
                _report_misplaced(context, path, top.path, nested=bool(parts))
        elif linked:
            if not in_skill and context.reader.listing(folder):
                message = "This link leads to a folder with no SKILL.md, so it is not followed."
                fix = "Link each skill or file in it by itself."
                context.diagnose("skill-link-unfollowed", folder, 1, message, fix)
            return
        for name, entry in context.reader.listing(folder).items():
            if is_folder(entry):
                child, link = folder / name, entry.is_symlink()
                is_support = in_skill and (name in _SUPPORT_FOLDERS or name.startswith("."))
                if is_support or child == skip:
                    continue
                if len(parts) >= MAX_DEPTH:
                    message = f"The folder is past Handrail's limit of {MAX_DEPTH} levels."
                    context.diagnose("file-too-complex", child, 1, message, "Move it higher up.")
                elif not link or (not in_skill and context.may_read(child, top)):
                    yield from visit(child, (*parts, name), in_skill=in_skill, linked=link)
            elif in_skill:
                continue
            elif entry.is_symlink() and is_dangling(folder / name):
                context.report_unreadable(folder / name)
            elif _is_flat_skill(context, top, folder / name, parts):
                yield folder / name, "/".join((*parts, Path(name).stem))

    for path, name in visit(top.path, ()) if context.may_follow(top.path) else ():
        if context.may_read(path, top):
            yield Origin(path, top.scope, 1, top.plugin, top.plugin_root), name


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
