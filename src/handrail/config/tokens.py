"""About how many tokens a configuration costs. Each model counts its own way."""

from collections.abc import Iterable

from handrail.config.skills.schema import MAX_DESCRIPTION
from handrail.config.values import Skill

_BYTES_PER_TOKEN = 4


def tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // _BYTES_PER_TOKEN)


def summary(skill: Skill) -> str:
    """What the list of skills says of one: its description, or else its first line of prose."""
    prose = (line for line in skill.body.splitlines() if line.strip() and line[0] != "#")
    return " ".join((skill.description or next(prose, "")).split())[:MAX_DESCRIPTION]


def standing_tokens(skills: Iterable[Skill]) -> int:
    """What every request carries: the always-on text, and a line for each listed skill."""
    return sum(
        tokens(skill.body if skill.activation == "always" else f"- {skill.name}: {summary(skill)}")
        for skill in skills
        if skill.activation == "always" or skill.listed
    )
