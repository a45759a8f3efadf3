"""All the instruction files, skills and microagents of a project, and those of the user."""

from pathlib import Path

from handrail.config.context import LoadContext, Report
from handrail.config.installed import load_installed
from handrail.config.runtimes import HANDRAIL
from handrail.config.skills.files import SKILL_LOSS, read_skill
from handrail.config.skills.instructions import nested_instructions, top_instructions
from handrail.config.skills.search import search, skill_file
from handrail.config.values import Origin, Skill


def project_skills(loading: LoadContext) -> list[Skill]:
    """In order of precedence, with names still repeated."""
    skills, crash = top_instructions(loading)
    skills += nested_instructions(loading)
    for root in loading.roots:
        for folder in loading.runtime.skill_folders:
            skills += folder_skills(loading, Origin(root / folder, "project"))
    _note_unread_folders(loading, skills)
    return _lose(skills, crash, "in the project") if crash else skills


def user_skills(loading: LoadContext) -> list[Skill]:
    if not loading.user:
        return []
    installed = loading.in_home(".openhands/skills/installed")
    skip = None if loading.runtime.scans_installed else installed
    skills = []
    for folder in loading.runtime.skill_folders:
        skills += folder_skills(loading, Origin(loading.in_home(folder), "user"), skip)

    def load(folder: Path) -> Skill | None:
        if not (path := skill_file(loading.reader, folder)):
            return None
        return read_skill(loading.open(Origin(path, "user"), SKILL_LOSS), folder.name)

    return skills + load_installed(loading, installed, load)


def folder_skills(loading: LoadContext, top: Origin, skip: Path | None = None) -> list[Skill]:
    """The skills in the folder `top.path`, each name once."""
    skills, crash = [], None
    for origin, default_name in search(loading, top, skip):
        report = loading.open(origin, SKILL_LOSS)
        if skill := read_skill(report, default_name):
            skills.append(skill)
        elif report.crashed and loading.runtime.crash_loses_folder and top.scope != "plugin":
            crash = crash or report
    if crash:
        return _lose(skills, crash, f"in {loading.label(top.path)}")
    if top.path.name == "microagents":
        _note_second_repo(loading, skills)
    if top.scope == "plugin":
        return skills
    # Always-on beats triggered beats SKILL.md, and within each class the last path wins.
    ranked, last_first = sorted(skills, key=_rank), skills[::-1]
    winners = set(map(id, loading.first_of_each("skill", sorted(last_first, key=_rank))))
    return [skill for skill in ranked if id(skill) in winners]


def _rank(skill: Skill) -> int:
    return 2 if skill.form == "folder" else 0 if skill.activation == "always" else 1


def _lose(skills: list[Skill], crash: Report, where: str) -> list[Skill]:
    """One finding on the culprit: one on each of its victims would bury it."""
    if skills and crash.rejection:
        message = f"This mistake stops the loader, so every other skill {where} is lost too."
        crash.note("file-collateral", crash.rejection.line, message, crash.rejection.fix)
    crash.loading.lost += [skill.origin.path for skill in skills]
    return []


def _note_second_repo(loading: LoadContext, skills: list[Skill]) -> None:
    always = [skill.origin.path for skill in skills if skill.activation == "always"]
    always.sort(key=lambda path: path.name != "repo.md")
    for path in always[1:]:
        message = f"This is a second repo microagent beside {always[0].name}: both are always on."
        fix = "Merge the two, or give this one `triggers`."
        loading.diagnose("microagent-second-repo", path, 1, message, fix)


def _note_unread_folders(loading: LoadContext, loaded: list[Skill]) -> None:
    """Skills that are only in a folder of another agent's."""
    for folder in set(HANDRAIL.skill_folders) - set(loading.runtime.skill_folders):
        if not (others := loading.reader.folders(loading.root / folder)):
            continue
        names = {skill.name for skill in loaded}
        for other in others:
            if other.name not in names and (path := skill_file(loading.reader, other)):
                message = f"OpenHands does not read {folder}, so it never sees this skill."
                fix = f"Move or link its folder to .agents/skills/{other.name}."
                loading.diagnose("skill-folder-unread", path, 1, message, fix)
