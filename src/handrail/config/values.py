"""The frozen dataclasses that the loader returns, the same for every runtime."""

import shlex
from collections.abc import Container, Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal

Scope = Literal["project", "plugin", "user"]
Severity = Literal["error", "warning", "note"]
Verdict = Literal["loads", "degraded", "dropped", "shadowed", "inert"]
Mode = Literal["always", "keyword", "path", "task", "request"]
HookEvent = Literal[
    "SessionStart", "UserPromptSubmit", "PreToolUse", "PostToolUse", "Stop", "SessionEnd"
]

TOOL_EVENTS: tuple[HookEvent, ...] = ("PreToolUse", "PostToolUse")
PLUGIN_ROOTS = ("PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT")
VERDICTS_BY_SEVERITY: tuple[Verdict, ...] = ("loads", "degraded", "shadowed", "inert", "dropped")


@dataclass(frozen=True, slots=True)
class Origin:
    """The file and line that define something, and whose file it is."""

    path: Path
    scope: Scope
    line: int = 1
    plugin: str | None = None
    plugin_root: Path | None = None
    cwd: str = "."  # where its hooks run, from the project: `..` for those of a repository above

    @property
    def plugin_variables(self) -> dict[str, str]:
        """The environment variables that give a plugin's commands its folder."""
        return dict.fromkeys(PLUGIN_ROOTS, str(self.plugin_root)) if self.plugin_root else {}

    @property
    def skill_path(self) -> Path:
        """The folder of a SKILL.md, or else the file itself."""
        return self.path.parent if self.path.name.lower() == "skill.md" else self.path


@dataclass(frozen=True, slots=True)
class Diagnostic:
    """One thing wrong with one file, as one runtime sees it."""

    code: str
    severity: Severity
    verdict: Verdict
    path: Path
    line: int
    message: str  # the cause and its consequence
    fix: str


@dataclass(frozen=True, slots=True)
class Input:
    name: str
    description: str


@dataclass(frozen=True, slots=True)
class McpServer:
    name: str
    origin: Origin
    transport: Literal["stdio", "sse", "http"]
    command: str | None = None
    args: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)
    cwd: str | None = None
    url: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict)  # `api_key` arrives here, as a bearer
    oauth: bool = False
    timeout: float | None = None  # seconds per tool call
    enabled: bool = True
    declared: Mapping[str, object] = field(default_factory=dict)  # before the environment is read
    filled_in: tuple[str, ...] = field(default=(), repr=False)  # the values of its `${NAME}`s

    @property
    def command_line(self) -> str:
        """What a stdio server starts, with its variables filled in. It may hold secrets."""
        return shlex.join([self.command, *self.args]) if self.command else ""

    @property
    def target(self) -> str:
        """The command line or the URL as written in its file, with `${TOKEN}` unexpanded."""
        written: Mapping[str, Any] = self.declared or asdict(self)
        if self.transport != "stdio":
            return str(written["url"])
        return shlex.join(map(str, [written.get("command", ""), *(written.get("args") or ())]))


@dataclass(frozen=True, slots=True)
class Skill:
    """Text for the model: an instruction file, a microagent, a skill or a plugin command."""

    name: str
    body: str
    origin: Origin
    form: Literal["instructions", "flat", "folder", "command"]
    activation: Mode
    description: str | None = None
    keywords: tuple[str, ...] = ()
    globs: tuple[str, ...] = ()
    inputs: tuple[Input, ...] = ()
    commands: tuple[str, ...] = ()  # each NAME for which `/NAME` runs it
    listed: bool = False  # shown to the model, which may then call `invoke_skill`
    argument_hint: str | None = None
    resources: tuple[str, ...] = ()  # relative to the folder of `origin.path`
    mcp_servers: tuple[McpServer, ...] = ()
    family: str | None = None  # the only models that are given it: "claude" or "gemini"


@dataclass(frozen=True, slots=True)
class Hook:
    event: HookEvent
    matcher: str
    origin: Origin
    type: Literal["command", "prompt", "agent"] = "command"
    command: str = ""
    timeout: int = 60  # seconds
    background: bool = False  # `async` in the file
    name: str | None = None
    prompt: str | None = None
    system_prompt: str | None = None
    tools: tuple[str, ...] = ()
    max_iterations: int = 3
    dialect: Literal["openhands", "claude"] = "openhands"  # the format of its payloads and replies


@dataclass(frozen=True, slots=True)
class HookGroup:
    """Hooks as the file groups them. A group may be empty."""

    event: HookEvent
    matcher: str
    origin: Origin
    hooks: tuple[Hook, ...]


@dataclass(frozen=True, slots=True)
class AgentDefinition:
    name: str
    description: str
    prompt: str
    origin: Origin
    tools: tuple[str, ...] | None = None  # None: the parent's
    model: str | None = None  # None: the parent's
    skills: tuple[str, ...] = ()
    permission_mode: Literal["always_confirm", "never_confirm", "confirm_risky"] | None = None
    max_steps: int | None = None
    max_cost: float | None = None
    hooks: tuple[Hook, ...] = ()
    mcp_servers: tuple[McpServer, ...] = ()
    condense: bool = True
    color: str | None = None
    hook_groups: tuple[HookGroup, ...] = ()


@dataclass(frozen=True, slots=True)
class Plugin:
    name: str
    version: str
    root: Path
    origin: Origin
    description: str = ""
    format: Literal["claude-code", "agent-plugins"] = "claude-code"
    # Its contents, before precedence is applied.
    skills: tuple[Skill, ...] = ()
    agents: tuple[AgentDefinition, ...] = ()
    hook_groups: tuple[HookGroup, ...] = ()
    mcp_servers: tuple[McpServer, ...] = ()


@dataclass(frozen=True, slots=True)
class Shadow:
    """Two things with one name, of which only one applies."""

    kind: str
    name: str
    winner: Origin
    loser: Origin


@dataclass(frozen=True, slots=True)
class OutsideLink:
    """A symbolic link that leads out of the project, and so is followed only with trust."""

    path: Path
    target: Path
    followed: bool
    has_hooks: bool = False  # which may be guards, so nothing runs without them


@dataclass(frozen=True, slots=True)
class Project:
    """Everything that applies in one directory, after precedence."""

    root: Path
    runtime: str
    skills: tuple[Skill, ...] = ()  # always-on ones in prompt order
    agents: tuple[AgentDefinition, ...] = ()
    hooks: tuple[Hook, ...] = ()  # in run order
    hooks_error: Diagnostic | None = None  # why a hooks file was refused; nothing may run then
    mcp_servers: tuple[McpServer, ...] = ()
    plugins: tuple[Plugin, ...] = ()
    diagnostics: tuple[Diagnostic, ...] = ()
    hook_groups: tuple[HookGroup, ...] = ()
    refused_hooks: tuple[Hook, ...] = ()  # those of refused files and entries; never run
    disabled_servers: tuple[McpServer, ...] = ()
    shadows: tuple[Shadow, ...] = ()
    files: Mapping[Path, Verdict] = field(default_factory=dict)  # every file seen
    links: tuple[OutsideLink, ...] = ()
    # Each runs in the folder that holds its `.openhands`. None if the runtime does not run it.
    uses_setup: bool = False  # the user asked for the two scripts, which then need trust
    setup_script: Path | None = None
    pre_commit_script: Path | None = None

    def skill_paths(self, names: Container[str]) -> set[Path]:
        """Return where the skills of these names are, shadowed ones included."""
        origins = [each.origin for each in self.skills if each.name in names]
        origins += (one.loser for one in self.shadows if one.kind == "skill" and one.name in names)
        return {origin.skill_path for origin in origins}
