"""Instruction files such as AGENTS.md: reading them, and choosing which ones a model is given."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from handrail.config.context import LoadContext, Report
from handrail.config.documents import read_text
from handrail.config.reader import Reader, find_repository, is_folder, real_path
from handrail.config.values import Origin, Shadow, Skill

INSTRUCTION_FILES = {
    "agents.md": "agents",
    "agent.md": "agents",
    ".cursorrules": "cursorrules",
    "claude.md": "claude",
    "gemini.md": "gemini",
}
_LOSS = "its instructions are dropped"
_FAMILIES = ("claude", "gemini")


def read_instructions(report: Report) -> Skill | None:
    """Return the whole file, frontmatter included, as an always-on skill; None if rejected."""
    if report.runtime.follows_any_link and not report.context.may_follow(report.origin.path):
        text: str | None = ""  # the runtime has the file, but we must not show it
    else:
        text = read_text(report)
    if text is None:
        return None
    name = INSTRUCTION_FILES[report.origin.path.name.lower()]
    return Skill(name, text, report.origin, "instructions", "always")


def top_instructions(context: LoadContext) -> tuple[list[Skill], Report | None]:
    """Return the top-level files, and the report of any that crashes the runtime's loader."""
    skills, crash = [], None
    for root in context.roots:
        listing = context.reader.listing(root).items()
        named = ((name, entry) for name, entry in listing if name.lower() in INSTRUCTION_FILES)
        paths = [root / name for name, entry in named if not is_folder(entry)]
        for path in _distinct(paths, context):
            report = context.open(Origin(path, "project"), _LOSS)
            if skill := read_instructions(report):
                skills.append(skill)
            elif report.crashed and not context.runtime.forgiving:
                crash = report
    return skills, crash


def nested_files(root: Path, reader: Reader) -> list[Path]:
    """Return the instruction files in subfolders, and in git, Cursor's rules, in one search."""
    return reader.nested(root, (*INSTRUCTION_FILES, "*.mdc"), in_git=bool(find_repository(root)))


def nested_instructions(context: LoadContext) -> list[Skill]:
    """Return the files in subfolders as path rules: `sub/AGENTS.md` applies to `sub/**`."""
    skills = []
    paths = [
        path for path in nested_files(context.root, context.reader) if path.suffix.lower() != ".mdc"
    ]
    for path in _distinct(paths, context):
        folder = path.parent.relative_to(context.root).as_posix()
        if not context.runtime.nested_instructions:
            if folder in context.runtime.skill_folders:  # where it loads as a flat file
                continue
            message = "Instruction files in subfolders are not read, so this one has no effect."
            fix = "Mention it in the top-level AGENTS.md, for the model to open."
            context.diagnose("instructions-nested-unread", path, 1, message, fix)
        elif skill := read_instructions(context.open(Origin(path, "project"), _LOSS)):
            name, globs = f"{skill.name}:{folder}", (f"{folder}/**",)
            skills.append(replace(skill, name=name, activation="path", globs=globs))
    return sorted(skills, key=lambda skill: skill.globs[0].removesuffix("/**"))


def _distinct(paths: list[Path], context: LoadContext) -> list[Path]:
    """Keep one path for each real file, so that links to it count once."""
    if context.runtime.agents_md_leads:
        paths = sorted(paths, key=lambda path: path.name.lower() != "agents.md")
    by_target: dict[Path, Path] = {}
    for path in paths:
        by_target.setdefault(real_path(path), path)
    return list(by_target.values())


def for_model(context: LoadContext, skills: list[Skill], model: str | None) -> list[Skill]:
    """Return the skills for `model`. Without one, keep all and only set `Skill.family`."""
    if not context.runtime.agents_md_leads or any(skill.name == "agents" for skill in skills):
        skills = [_with_family(skill, context) for skill in skills]
    if model:
        skills = [skill for skill in skills if not skill.family or skill.family in model.lower()]
    return skills if context.runtime.repeats_instructions else _without_duplicates(skills, context)


def _with_family(skill: Skill, context: LoadContext) -> Skill:
    # OpenHands goes by the name alone, so it holds back a microagent called `claude` too.
    eligible = skill.form == "instructions" or not context.runtime.forgiving
    if eligible and skill.activation == "always" and skill.name in _FAMILIES:
        return replace(skill, family=skill.name)
    return skill


def _without_duplicates(skills: list[Skill], context: LoadContext) -> list[Skill]:
    """Leave out an instruction file if an earlier one, with the same scope, has all its text."""
    kept = []
    by_scope: dict[tuple[tuple[str, ...], str | None], list[Skill]] = defaultdict(list)
    for skill in skills:
        if skill.form == "instructions":
            earlier = by_scope[skill.globs, None] + by_scope[skill.globs, skill.family]
            text = _whole_lines(skill)
            if copy := next((other for other in earlier if text in _whole_lines(other)), None):
                context.shadows.append(Shadow("text", copy.name, copy.origin, skill.origin))
                continue
            by_scope[skill.globs, skill.family].append(skill)
        kept.append(skill)
    return kept


def _whole_lines(skill: Skill) -> str:
    return f"\n{skill.body.strip()}\n"
