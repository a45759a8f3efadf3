"""Which tools one agent has."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from handrail.agent.approvals import RISK_SCHEMA
from handrail.agent.events import ToolProgress
from handrail.agent.models.base import ToolSpec
from handrail.agent.roles import Role
from handrail.agent.state import AgentState
from handrail.agent.tools.base import Tool, ToolError
from handrail.agent.tools.editor import FileEditor
from handrail.agent.tools.patch import ApplyPatch
from handrail.agent.tools.planning import Finish, TaskTracker, Think
from handrail.agent.tools.search import Glob, Grep
from handrail.agent.tools.skills import InvokeSkill
from handrail.agent.tools.terminal import Terminal
from handrail.toolcalls.names import openhands_name

_EVERYONE_HAS = ("think", "finish")
_READERS = ("read_file", "list_directory")  # a `file_editor` that can only view
_WRITERS = ("file_editor", "write_file", "edit", "planning_file_editor")


class Toolbox:
    """A tool is here only if this agent's role and that of each ancestor allow it."""

    def __init__(self, state: AgentState, delegation: Sequence[Tool[Any]]) -> None:
        services, root = state.services, state.services.project.root
        self._state = state
        roles = [each.role for each in state.lineage()]
        self._restrictions = [role for role in roles if role.tools is not None]
        self._servers = [*services.project.mcp_servers, *(s for r in roles for s in r.mcp_servers)]
        saved = services.store.path.with_name("observations")
        self.terminal = Terminal(root, services.environment, saved, services.keys, self._progress)
        writes = all(_lists(role, _WRITERS) for role in self._restrictions)
        tools: list[Tool[Any]] = [
            self.terminal,
            FileEditor(root, read_only=not writes),
            ApplyPatch(root),
            Glob(root, services.environment),
            Grep(root, services.environment),
            TaskTracker(state.history.plan),
            *delegation,
            Think(),
            Finish(),
        ]
        if any(skill.listed for skill in services.project.skills):
            tools.append(InvokeSkill(services.project, services.activator, state.emit))
        self._own = [*tools, *services.custom_tools]

    @property
    def tools(self) -> dict[str, Tool[Any]]:
        tools = [*self._own, *self._state.services.mcp.tools(self._servers)]
        return {tool.name: tool for tool in tools if self._allowed(tool)}

    async def ready(self) -> None:
        await self._state.services.mcp.ready(self._servers)

    def find(self, name: str) -> Tool[Any]:
        tools = self.tools
        tool = tools.get(name) or tools.get(openhands_name(name))
        if tool is None:
            raise ToolError(f"You have no tool named {name}. You have: {', '.join(tools)}.")
        return tool

    def specs(self) -> list[ToolSpec]:
        rated = self._state.services.approvals.mode_under(self._state.approval_floor) == "risky"
        specs = []
        for tool in self.tools.values():
            schema = tool.schema()
            if rated and tool.name not in _EVERYONE_HAS:
                properties = {"security_risk": RISK_SCHEMA, **schema.get("properties", {})}
                required = dict.fromkeys([*schema.get("required", ()), "security_risk"])
                schema = {**schema, "properties": properties, "required": list(required)}
            specs.append(ToolSpec(tool.name, tool.describe(), schema))
        return specs

    def missing(self) -> list[str]:
        """What the role names and this agent cannot have."""
        known = [name for tool in self.tools.values() for name in _names(tool)]
        wanted = map(openhands_name, self._state.role.tools or ())
        return [name for name in wanted if not any(fnmatchcase(each, name) for each in known)]

    def _progress(self, line: str) -> None:
        if call := self._state.history.running:
            self._state.emit(ToolProgress(call_id=call.call_id, text=line))

    def _allowed(self, tool: Tool[Any]) -> bool:
        return tool.name in _EVERYONE_HAS or all(
            _lists(role, _names(tool)) or tool.server in [own.name for own in role.mcp_servers]
            for role in self._restrictions
        )


def _lists(role: Role, names: Sequence[str]) -> bool:
    patterns = map(openhands_name, role.tools or ())
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in names)


def _names(tool: Tool[Any]) -> Sequence[str]:
    """All by which an agent file may ask for a tool."""
    return (*_READERS, *_WRITERS) if tool.name == "file_editor" else (tool.name, *tool.aliases)
