"""Building one agent's tools, and limiting them to what its role allows."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

from handrail.agent.approvals import RISK_SCHEMA
from handrail.agent.events import ToolProgress
from handrail.agent.mcp.on_demand import LoadTools
from handrail.agent.models.base import ToolSpec
from handrail.agent.roles import Role
from handrail.agent.state import AgentState
from handrail.agent.tools.base import Tool, ToolError
from handrail.agent.tools.editor import FileEditor
from handrail.agent.tools.patch import ApplyPatch
from handrail.agent.tools.planning import Finish, TaskTracker, Think
from handrail.agent.tools.search import Glob, Grep
from handrail.agent.tools.skills import InvokeSkill
from handrail.agent.tools.terminal import Terminal, TerminalArguments
from handrail.guard.judge import Verdict, judge
from handrail.toolcalls import names

_READERS = (names.READ_FILE, names.LIST_DIRECTORY)  # a `file_editor` that can only view
_WRITERS = (names.FILE_EDITOR, names.WRITE_FILE, names.EDIT, names.PLANNING_FILE_EDITOR)


class Toolbox:
    """The tools that an agent's role, and that of each of its ancestors, allow."""

    def __init__(self, state: AgentState, delegation: Sequence[Tool[Any]]) -> None:
        services = state.services
        self._state, self._mcp = state, services.mcp
        roles = [each.role for each in state.lineage()]
        self._limiting_roles = [role for role in roles if role.tools is not None]
        self._servers = [*services.project.mcp_servers, *(s for r in roles for s in r.mcp_servers)]
        workspace = services.workspace
        self.terminal = Terminal(workspace, services.keys, self._emit_progress)
        writes = all(_role_allows(role, _WRITERS) for role in self._limiting_roles)
        editor = FileEditor(workspace, read_only=not writes)
        tools: list[Tool[Any]] = [
            self.terminal,
            editor,
            ApplyPatch(workspace, editor.history),
            Glob(workspace),
            Grep(workspace, self._judge),
            TaskTracker(lambda: state.history.plan),
            *delegation,
            Think(),
            Finish(),
        ]
        if any(skill.listed for skill in services.project.skills):
            tools.append(InvokeSkill(services.activator, state.emit))
        self._own = [*tools, *services.custom_tools]

    @property
    def tools(self) -> dict[str, Tool[Any]]:
        """All that the agent may call, those that are offered only on demand included."""
        own = [tool for tool in self._own if self._allowed(tool)]
        remote = [tool for tool in self._mcp.tools(self._servers) if self._allowed(tool)]
        loader = LoadTools(remote, self._state.model, others=len(own))
        return {tool.name: tool for tool in (*own, *[loader] * loader.needed, *remote)}

    async def wait_for_servers(self, *, patient: bool = False) -> None:
        await self._mcp.wait_until_ready(self._servers, patient=patient)

    def server_instructions(self) -> str:
        usable = {tool.server for tool in self.tools.values()}
        servers = [s for s in self._servers if s.name in usable or not self._limiting_roles]
        return self._mcp.instructions(servers)

    def find(self, name: str) -> Tool[Any]:
        tools = self.tools
        tool = tools.get(name) or tools.get(names.openhands_name(name))
        if tool is None:
            raise ToolError(f"You have no tool named {name}. You have: {', '.join(tools)}.")
        return tool

    def shell_for(self, arguments: object) -> tuple[str, Mapping[str, str]]:
        """Return the folder and the variables with which the guard is to judge a call."""
        services = self._state.services
        if isinstance(arguments, TerminalArguments):
            cwd, variables = self.terminal.context(arguments)
            return cwd, {**services.secrets, **variables}
        return str(services.project.root), services.shell_environment

    def specs(self) -> list[ToolSpec]:
        asks_risk = "risky" in self._state.approval_modes
        specs, tools = [], self.tools
        unloaded: set[str] = set()
        if isinstance(loader := tools.get(LoadTools.name), LoadTools):
            saved = self._state.services.store.events
            unloaded = loader.unloaded([e for e in saved if e.conversation == self._state.id])
        for tool in (tool for name, tool in tools.items() if name not in unloaded):
            schema = tool.schema()
            if asks_risk and tool.name not in names.ALWAYS_AVAILABLE:
                properties = {"security_risk": RISK_SCHEMA, **schema.get("properties", {})}
                required = dict.fromkeys([*schema.get("required", ()), "security_risk"])
                schema = {**schema, "properties": properties, "required": list(required)}
            specs.append(ToolSpec(tool.name, tool.describe(), schema))
        return specs

    def unavailable_tools(self) -> list[str]:
        """Return the tools that the role lists and this agent cannot have."""
        known = [name for tool in self.tools.values() for name in _names(tool)]
        wanted = map(names.openhands_name, self._state.role.tools or ())
        return [name for name in wanted if not any(fnmatchcase(each, name) for each in known)]

    def _judge(self, tool: str, arguments: dict[str, Any]) -> Verdict | None:
        payload = self._state.hook_payload("PreToolUse", tool_name=tool, tool_input=arguments)
        return judge(payload, default=self._state.services.guard.with_default)

    def _emit_progress(self, line: str) -> None:
        if call := self._state.history.running:
            self._state.emit(ToolProgress(call_id=call.call_id, text=line))

    def _allowed(self, tool: Tool[Any]) -> bool:
        return tool.name in names.ALWAYS_AVAILABLE or all(
            _role_allows(role, _names(tool))
            or (tool.server and role.all_servers)
            or tool.server in [own.name for own in role.mcp_servers]
            for role in self._limiting_roles
        )


def _role_allows(role: Role, tool_names: Sequence[str]) -> bool:
    patterns = map(names.openhands_name, role.tools or ())
    return any(fnmatchcase(name, pattern) for pattern in patterns for name in tool_names)


def _names(tool: Tool[Any]) -> Sequence[str]:
    """Return every name by which an agent file may ask for `tool`."""
    return (*_READERS, *_WRITERS) if isinstance(tool, FileEditor) else (tool.name, *tool.aliases)
