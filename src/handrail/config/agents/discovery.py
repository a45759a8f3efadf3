"""Finding sub-agents, and deciding which of them apply."""

from collections.abc import Iterator
from dataclasses import replace

from handrail.config.agents.files import AGENT_LOSS, read_agent
from handrail.config.context import LoadContext
from handrail.config.hooks.table import Dialect
from handrail.config.reader import is_folder
from handrail.config.scalars import did_you_mean
from handrail.config.values import AgentDefinition, Origin, Plugin

_FOLDERS = (".agents/agents", ".openhands/agents")
_WITHOUT_SKILL = {
    "skip": ("agent-skill-skipped", "the agent goes without it"),
    "drop": ("agent-unknown-skill", AGENT_LOSS),
    "abort": ("agent-unknown-skill", "no conversation can start"),
}


def markdown_files(context: LoadContext, top: Origin) -> Iterator[Origin]:
    """Yield the agent or command files directly in the folder `top.path`."""
    if not context.may_follow(top.path):
        return
    for name, entry in context.reader.listing(top.path).items():
        path = top.path / name
        wanted = path.suffix.lower() == ".md" and name not in ("README.md", "readme.md")
        if wanted and not is_folder(entry) and context.may_read(path, top):
            yield replace(top, path=path)


def folder_agents(
    context: LoadContext, top: Origin, dialect: Dialect = "openhands"
) -> list[AgentDefinition]:
    reports = (context.open(origin, AGENT_LOSS) for origin in markdown_files(context, top))
    return [agent for report in reports if (agent := read_agent(report, dialect))]


def find_agents(
    context: LoadContext, plugins: list[Plugin], skills: set[str]
) -> list[AgentDefinition]:
    """Return the agents that apply, after precedence. `skills` are the names that they may use."""
    tops = [Origin(context.root / folder, "project") for folder in _FOLDERS]
    tops += [Origin(context.in_home(folder), "user") for folder in _FOLDERS if context.user]
    found = [agent for top in tops for agent in folder_agents(context, top)]
    agents = context.first_by_name("agent", found)
    agents += [agent for plugin in plugins for agent in plugin.agents]
    agents.sort(key=lambda agent: context.runtime.agent_precedence.index(agent.origin.scope))
    if not context.runtime.agents_on:
        for agent in agents:
            message = "Sub-agents are off by default, so no conversation can call this one."
            fix = "Switch them on in the settings of Canvas."
            context.diagnose("agents-off", agent.origin.path, 1, message, fix)
        return []
    usable = [checked for agent in agents if (checked := _check_agent(context, agent, skills))]
    return context.first_by_name("agent", usable)


def _check_agent(
    context: LoadContext, agent: AgentDefinition, skills: set[str]
) -> AgentDefinition | None:
    """Return the agent without its unknown skills, or None if the runtime drops it."""
    path, policy = agent.origin.path, context.runtime.missing_skill
    unknown = [name for name in agent.skills if name not in skills]
    for name in unknown:
        code, effect = _WITHOUT_SKILL[policy]
        message = f"The agent names the skill `{name}`, which is not available to it, so {effect}."
        fix = did_you_mean(name, skills, "Add the skill to .agents/skills, or remove the name.")
        context.diagnose(code, path, _line_of("skills", context, agent), message, fix)
    if agent.name in context.runtime.reserved_agents:
        message = f"`{agent.name}` is a built-in agent, which wins, so this one is not used."
        line = _line_of("name", context, agent)
        context.diagnose("agent-name-reserved", path, line, message, "Rename it.")
        return None
    if unknown and policy != "skip":
        return None
    return replace(agent, skills=tuple(name for name in agent.skills if name in skills))


def _line_of(key: str, context: LoadContext, agent: AgentDefinition) -> int:
    text = context.reader.source(agent.origin.path).text
    lines = enumerate(text.split("\n"), 1)
    return next((number for number, line in lines if line.startswith(f"{key}:")), 1)
