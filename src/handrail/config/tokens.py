"""Estimating how many tokens skills add to the prompt. Exact counts depend on the model."""

import math
import re
from collections.abc import Iterable

from handrail.config.skills.schema import MAX_DESCRIPTION
from handrail.config.values import AgentDefinition, Skill
from handrail.text import BYTES_PER_TOKEN


def tokens(text: str) -> int:
    return math.ceil(len(text.encode(errors="replace")) / BYTES_PER_TOKEN)


def summary(skill: Skill) -> str:
    """Return a skill's entry in the list: its description, or else its first line of prose."""
    prose = (line for line in skill.body.splitlines() if line.strip() and line[0] != "#")
    return " ".join((skill.description or next(prose, "")).split())[:MAX_DESCRIPTION]


def agent_summary(agent: AgentDefinition) -> str:
    """Return an agent's entry in the `task` tool's list: its description, without examples."""
    described = re.sub(r"(?s)<example>.*?</example>", "", agent.description)
    return " ".join(described.split())[:MAX_DESCRIPTION]


def always_on_tokens(skills: Iterable[Skill], agents: Iterable[AgentDefinition] = ()) -> int:
    """Estimate the tokens in every request: always-on text, and the lists of skills and agents."""
    return sum(tokens(f"- {agent.name}: {agent_summary(agent)}") for agent in agents) + sum(
        tokens(skill.body if skill.activation == "always" else f"- {skill.name}: {summary(skill)}")
        for skill in skills
        if skill.activation == "always" or skill.listed
    )
