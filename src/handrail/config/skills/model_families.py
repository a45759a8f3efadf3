"""Which models are given CLAUDE.md and GEMINI.md."""

from collections import defaultdict
from dataclasses import replace

from handrail.config.context import LoadContext
from handrail.config.values import Shadow, Skill

_FAMILIES = ("claude", "gemini")


def for_model(loading: LoadContext, skills: list[Skill], model: str | None) -> list[Skill]:
    """With no model nothing is left out, and `Skill.family` says what would be."""
    if not loading.runtime.agents_md_leads or any(skill.name == "agents" for skill in skills):
        skills = [_with_family(skill, loading) for skill in skills]
    if model:
        skills = [skill for skill in skills if (skill.family or "") in model.lower()]
    return skills if loading.runtime.repeats_instructions else _each_text_once(skills, loading)


def _with_family(skill: Skill, loading: LoadContext) -> Skill:
    # OpenHands goes by the name alone, so it holds back a microagent called `claude` too.
    eligible = skill.form == "instructions" or not loading.runtime.forgiving
    if eligible and skill.activation == "always" and skill.name in _FAMILIES:
        return replace(skill, family=skill.name)
    return skill


def _each_text_once(skills: list[Skill], loading: LoadContext) -> list[Skill]:
    """Leave out an instruction file if an earlier one, with the same reach, has all its text."""
    kept = []
    by_reach: dict[tuple[tuple[str, ...], str | None], list[Skill]] = defaultdict(list)
    for skill in skills:
        if skill.form == "instructions":
            earlier = by_reach[skill.globs, None] + by_reach[skill.globs, skill.family]
            if copy := next((other for other in earlier if _lines(skill) in _lines(other)), None):
                loading.shadows.append(Shadow("text", copy.name, copy.origin, skill.origin))
                continue
            by_reach[skill.globs, skill.family].append(skill)
        kept.append(skill)
    return kept


def _lines(skill: Skill) -> str:
    return f"\n{skill.body.strip()}\n"
