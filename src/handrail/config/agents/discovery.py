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


def markdown_files(loading: LoadContext, top: Origin) -> Iterator[Origin]:
    """The agents or commands directly in the folder `top.path`."""
    for name, entry in loading.reader.listing(top.path).items():
        path = top.path / name
        wanted = path.suffix.lower() == ".md" and name not in ("README.md", "readme.md")
        if wanted and not is_folder(entry) and loading.confined(path, top):
            yield replace(top, path=path)


def folder_agents(
    loading: LoadContext, top: Origin, dialect: Dialect = "openhands"
) -> list[AgentDefinition]:
    reports = (loading.open(origin, AGENT_LOSS) for origin in markdown_files(loading, top))
    return [agent for report in reports if (agent := read_agent(report, dialect))]


def find_agents(
    loading: LoadContext, plugins: list[Plugin], skills: set[str]
) -> list[AgentDefinition]:
    """`skills` are the names that an agent may ask for."""
    tops = [Origin(loading.root / folder, "project") for folder in _FOLDERS]
    tops += [Origin(loading.in_home(folder), "user") for folder in _FOLDERS if loading.user]
    found = [agent for top in tops for agent in folder_agents(loading, top)]
    agents = loading.first_of_each("agent", found)
    agents += [agent for plugin in plugins for agent in plugin.agents]
    agents.sort(key=lambda agent: loading.runtime.agent_precedence.index(agent.origin.scope))
    usable = [checked for agent in agents if (checked := _usable(loading, agent, skills))]
    return loading.first_of_each("agent", usable)


def _usable(
    loading: LoadContext, agent: AgentDefinition, skills: set[str]
) -> AgentDefinition | None:
    path, policy = agent.origin.path, loading.runtime.missing_skill
    unknown = [name for name in agent.skills if name not in skills]
    for name in unknown:
        code, effect = _WITHOUT_SKILL[policy]
        message = f"The agent names the skill `{name}`, which is not available to it, so {effect}."
        fix = did_you_mean(name, skills, "Add the skill to .agents/skills, or remove the name.")
        loading.diagnose(code, path, _line_of("skills", loading, agent), message, fix)
    if agent.name in loading.runtime.reserved_agents:
        message = f"`{agent.name}` is a built-in agent, which wins, so this one is not used."
        line = _line_of("name", loading, agent)
        loading.diagnose("agent-name-reserved", path, line, message, "Rename it.")
        return None
    if unknown and policy != "skip":
        return None
    return replace(agent, skills=tuple(name for name in agent.skills if name in skills))


def _line_of(key: str, loading: LoadContext, agent: AgentDefinition) -> int:
    text = loading.reader.source(agent.origin.path).text
    lines = enumerate(text.split("\n"), 1)
    return next((number for number, line in lines if line.startswith(f"{key}:")), 1)
