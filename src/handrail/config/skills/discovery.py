"""Collecting the instruction files, skills and microagents of a project and of the user."""

from pathlib import Path

from handrail.config.context import LoadContext, Report
from handrail.config.installed import load_installed
from handrail.config.runtimes import HANDRAIL
from handrail.config.skills.files import SKILL_LOSS, read_skill
from handrail.config.skills.instructions import nested_instructions, top_instructions
from handrail.config.skills.search import find_skill_files, skill_file
from handrail.config.values import Origin, Skill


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
    for origin, default_name in find_skill_files(context, top, skip):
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
    for folder in set(HANDRAIL.skill_folders) - set(context.runtime.skill_folders):
        if not (others := context.reader.folders(context.root / folder)):
            continue
        names = {skill.name for skill in loaded}
        for other in others:
            if other.name not in names and (path := skill_file(context.reader, other)):
                message = f"OpenHands does not read {folder}, so it never sees this skill."
                fix = f"Move or link its folder to .agents/skills/{other.name}."
                context.diagnose("skill-folder-unread", path, 1, message, fix)
