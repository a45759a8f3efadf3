"""Reading instruction files such as AGENTS.md, at the top of a project and in its subfolders."""

from dataclasses import replace
from pathlib import Path

from handrail.config.context import LoadContext, Report
from handrail.config.documents import read_text
from handrail.config.reader import is_folder, real
from handrail.config.values import Origin, Skill

NAMES = {
    "agents.md": "agents",
    "agent.md": "agents",
    ".cursorrules": "cursorrules",
    "claude.md": "claude",
    "gemini.md": "gemini",
}
_LOSS = "its instructions are dropped"


def read_instructions(report: Report) -> Skill | None:
    """Return the whole file, frontmatter included, as an always-on skill; None if rejected."""
    text, origin = read_text(report), report.origin
    if text is None:
        return None
    return Skill(NAMES[origin.path.name.lower()], text, origin, "instructions", "always")


def top_instructions(context: LoadContext) -> tuple[list[Skill], Report | None]:
    """Return the top-level files, and the report of any that crashes the runtime's loader."""
    skills, crash = [], None
    for root in context.roots:
        listing = context.reader.listing(root).items()
        named = ((name, entry) for name, entry in listing if name.lower() in NAMES)
        paths = [root / name for name, entry in named if not is_folder(entry)]
        for path in _distinct(paths, context):
            report = context.open(Origin(path, "project"), _LOSS)
            if skill := read_instructions(report):
                skills.append(skill)
            elif report.crashed and not context.runtime.forgiving:
                crash = report
    return skills, crash


def nested_instructions(context: LoadContext) -> list[Skill]:
    """Return the files in subfolders as path rules: `sub/AGENTS.md` applies to `sub/**`."""
    skills = []
    paths = context.reader.nested(context.root, tuple(NAMES), in_git=bool(context.repository))
    for path in _distinct(paths, context):
        folder = path.parent.relative_to(context.root).as_posix()
        if not context.runtime.nested_instructions:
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
        by_target.setdefault(real(path), path)
    return list(by_target.values())
