"""Giving CLAUDE.md and GEMINI.md only to their own models, and dropping duplicate instructions."""

from collections import defaultdict
from dataclasses import replace

from handrail.config.context import LoadContext
from handrail.config.values import Shadow, Skill

_FAMILIES = ("claude", "gemini")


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
            if copy := next(
                (other for other in earlier if _whole_lines(skill) in _whole_lines(other)), None
            ):
                context.shadows.append(Shadow("text", copy.name, copy.origin, skill.origin))
                continue
            by_scope[skill.globs, skill.family].append(skill)
        kept.append(skill)
    return kept


def _whole_lines(skill: Skill) -> str:
    return f"\n{skill.body.strip()}\n"
