"""Sub-agent types: built in, read from files, or registered from Python."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from handrail.agent.approvals import Mode
from handrail.config.tokens import agent_summary
from handrail.config.values import AgentDefinition, Hook, McpServer, Project
from handrail.errors import HandrailError
from handrail.toolcalls import names

_MODES: dict[str | None, Mode] = {"always_confirm": "always", "confirm_risky": "risky"}
_ALIASES = {"code-explorer": "explore", "default": "general-purpose", "bash": "bash-runner"}


@dataclass(frozen=True, slots=True)
class Role:
    """An agent's prompt, tools and limits. None stands for the parent's value."""

    prompt: str = ""
    tools: Sequence[str] | None = None
    model: str | None = None
    skills: Sequence[str] = ()  # given in full from the start
    approvals: Mode = "never"  # the loosest mode that it runs under
    max_steps: int | None = None
    max_cost: float | None = None
    condense: bool = True
    hooks: Sequence[Hook] = ()
    mcp_servers: Sequence[McpServer] = ()
    all_servers: bool = False  # `tools` limits no MCP server's
    color: str | None = None


Factory = Callable[[str], Role]  # given the name of the parent's model


@dataclass(frozen=True, slots=True)
class AgentType:
    description: str
    factory: Factory
    from_code: bool = False


_BUILT_IN = {
    "general-purpose": AgentType("Any self-contained task, with your tools.", lambda _: Role()),
    "explore": AgentType(
        "Searches and reads code to answer a question. Cannot change or run anything.",
        lambda _: Role(
            "You can only read. Search widely, then answer with paths and line numbers.",
            tools=(names.READ_FILE, names.GLOB, names.GREP),
        ),
    ),
    "bash-runner": AgentType(
        "Runs builds or tests and reports only what matters in their output.",
        lambda _: Role(
            "Run what you are asked to, and report the outcome with each failure's exact message.",
            tools=(names.TERMINAL,),
        ),
    ),
}


class Roles:
    """One conversation's sub-agent types. Code beats files, and files beat the built-in ones."""

    def __init__(self) -> None:
        self._files: dict[str, AgentType] = {}
        self._added: dict[str, AgentType] = {}  # by the caller

    @property
    def types(self) -> dict[str, AgentType]:
        return _BUILT_IN | self._files | self._added

    def use(self, project: Project) -> None:
        self._files = {agent.name: _from_file(agent) for agent in project.agents}

    def register(self, name: str, factory: Factory, description: str) -> None:
        if name in self.types and self.types[name].from_code:
            raise HandrailError(f"An agent named {name} is already registered.")
        self._added[name] = AgentType(" ".join(description.split()), factory, from_code=True)

    def add_files(self, definitions: Sequence[AgentDefinition]) -> list[str]:
        """Add the definitions whose names are free, and return those names."""
        taken = self._files | self._added
        new = {agent.name: _from_file(agent) for agent in definitions if agent.name not in taken}
        self._added |= new
        return list(new)

    def find(self, name: str) -> AgentType | None:
        return self.types.get(name) or self.types.get(_ALIASES.get(name, name))


def _from_file(agent: AgentDefinition) -> AgentType:
    role = Role(
        prompt=agent.prompt,
        tools=agent.tools,
        model=agent.model,
        skills=agent.skills,
        approvals=_MODES.get(agent.permission_mode, "never"),
        max_steps=agent.max_steps,
        max_cost=agent.max_cost,
        condense=agent.condense,
        hooks=agent.hooks,
        mcp_servers=agent.mcp_servers,
        color=agent.color,
    )
    return AgentType(agent_summary(agent), lambda _: role)
