"""Estimating how many tokens skills add to the prompt. Exact counts depend on the model."""

import math
from collections.abc import Iterable

from handrail.config.skills.schema import MAX_DESCRIPTION
from handrail.config.values import Skill
from handrail.text import BYTES_PER_TOKEN


def tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def summary(skill: Skill) -> str:
    """Return a skill's entry in the list: its description, or else its first line of prose."""
    prose = (line for line in skill.body.splitlines() if line.strip() and line[0] != "#")
    return " ".join((skill.description or next(prose, "")).split())[:MAX_DESCRIPTION]


def always_on_tokens(skills: Iterable[Skill]) -> int:
    """Estimate the tokens in every request: always-on text, and a line per listed skill."""
    return sum(
        tokens(skill.body if skill.activation == "always" else f"- {skill.name}: {summary(skill)}")
        for skill in skills
        if skill.activation == "always" or skill.listed
    )
