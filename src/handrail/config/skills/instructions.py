"""Instruction files: AGENTS.md and its kin, at the top of a project and in its folders."""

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
    """The text is taken whole, frontmatter and all."""
    text, origin = read_text(report), report.origin
    if text is None:
        return None
    return Skill(NAMES[origin.path.name.lower()], text, origin, "instructions", "always")


def top_instructions(loading: LoadContext) -> tuple[list[Skill], Report | None]:
    """The files, and the one that takes all the project's skills down with it, if any."""
    skills, crash = [], None
    for root in loading.roots:
        listing = loading.reader.listing(root).items()
        named = ((name, entry) for name, entry in listing if name.lower() in NAMES)
        paths = [root / name for name, entry in named if not is_folder(entry)]
        for path in _distinct(paths, loading):
            report = loading.open(Origin(path, "project"), _LOSS)
            if skill := read_instructions(report):
                skills.append(skill)
            elif report.crashed and not loading.runtime.forgiving:
                crash = report
    return skills, crash


def nested_instructions(loading: LoadContext) -> list[Skill]:
    """`sub/AGENTS.md` is a rule for `sub/**`."""
    skills = []
    paths = loading.reader.nested(loading.root, tuple(NAMES), in_git=bool(loading.repository))
    for path in _distinct(paths, loading):
        folder = path.parent.relative_to(loading.root).as_posix()
        if not loading.runtime.nested_instructions:
            message = "Instruction files in subfolders are not read, so this one has no effect."
            fix = "Mention it in the top-level AGENTS.md, for the model to open."
            loading.diagnose("instructions-nested-unread", path, 1, message, fix)
        elif skill := read_instructions(loading.open(Origin(path, "project"), _LOSS)):
            name, globs = f"{skill.name}:{folder}", (f"{folder}/**",)
            skills.append(replace(skill, name=name, activation="path", globs=globs))
    return sorted(skills, key=lambda skill: skill.globs[0].removesuffix("/**"))


def _distinct(paths: list[Path], loading: LoadContext) -> list[Path]:
    """Links to one file count once."""
    if loading.runtime.agents_md_leads:
        paths = sorted(paths, key=lambda path: path.name.lower() != "agents.md")
    by_target: dict[Path, Path] = {}
    for path in paths:
        by_target.setdefault(real(path), path)
    return list(by_target.values())
