"""How each runtime behaves, as a row of data. The loader tests fields, never a runtime's name."""

from dataclasses import dataclass, replace
from typing import Literal

from handrail.config.values import Scope
from handrail.toolcalls.names import AGENT_TOOLS, CLI_TOOLS, OPTIONAL_TOOLS

McpSchema = Literal["fastmcp", "sdk", "lenient"]
McpSource = Literal["config.toml", "root", "user", "skill"]


@dataclass(frozen=True, slots=True, kw_only=True)
class Runtime:
    name: str
    title: str
    sdk: str | None  # the release of openhands-sdk that it reproduces

    # Files
    forgiving: bool  # accepts small mistakes: a BOM, a bare colon, a scalar for a list
    user_dir_variable: str | None  # moves ~/.openhands

    # Instruction files
    nested_instructions: bool
    agents_md_leads: bool  # beats AGENT.md; without it, CLAUDE.md serves any model
    repeats_instructions: bool  # two files with the same text both reach the prompt

    # Skills. Folders are in order of precedence; the user's are the same ones, under `~`.
    skill_folders: tuple[str, ...]
    skill_fields: frozenset[str]  # those of `paths`, `type`, ... that only some runtimes read
    crash_loses_folder: bool  # some mistakes in one skill cost all the skills beside it
    scans_installed: bool  # also walks skills/installed/ as if it held flat files
    keywords_match: Literal["word", "substring"]
    slash_commands: bool  # every skill answers `/name`, with its arguments filled in

    # Agents
    agent_precedence: tuple[Scope, ...]
    agent_fields: frozenset[str]  # those that only some runtimes read
    agents_inherit: bool  # the parent's tools if none are named, its model if that is unknown
    reserved_agents: tuple[str, ...]  # built-ins that no file can replace
    missing_skill: Literal["skip", "drop", "abort"]  # when an agent names one
    tools: tuple[str, ...]  # every `tool_name` that a hook may see, except MCP tools
    agent_tools: tuple[str, ...]  # every name that an agent's `tools` may hold

    # Hooks
    hook_types: tuple[str, ...]
    hook_fields: tuple[str, ...]
    plugin_hooks_required: bool  # a plugin's refused hooks file stops the run too
    claude_dialect: bool  # the hooks of a Claude Code plugin get its payloads and replies
    context_cancels_deny: bool  # on UserPromptSubmit
    session_start_context: bool
    plugin_root_variables: bool  # CLAUDE_PLUGIN_ROOT and PLUGIN_ROOT
    subagents_inherit_hooks: bool

    # MCP
    mcp_sources: tuple[McpSource, ...]  # in addition to plugins and agents
    mcp_user_dir_variable: str
    mcp_file_schemas: tuple[McpSchema, ...]  # a server in a JSON file must satisfy them all
    mcp_skill_schemas: tuple[McpSchema, ...]  # likewise in a skill's `mcp_tools`
    mcp_agent_schemas: tuple[McpSchema, ...]  # and in an agent's frontmatter

    # Plugins
    discovers_plugins: bool
    root_is_plugin: bool
    agent_plugins_format: bool
    author_needs_name: bool
    root_skill: Literal["never", "alone", "always"]  # a SKILL.md at the top; alone: with no skills/
    confines_plugins: bool  # refuses links that leave the plugin

    @property
    def model_hooks(self) -> bool:
        """Whether a hook can ask a model. If not, each runs its `command`, whatever its type."""
        return "prompt" in self.hook_fields


SDK = Runtime(
    name="openhands-sdk",
    title="OpenHands SDK 1.58.2",
    sdk="1.58.2",
    forgiving=False,
    user_dir_variable="OH_PERSISTENCE_DIR",
    nested_instructions=True,
    agents_md_leads=False,
    repeats_instructions=True,
    skill_folders=(".agents/skills", ".openhands/skills", ".openhands/microagents"),
    skill_fields=frozenset({"paths", "disable-model-invocation"}),
    crash_loses_folder=False,
    scans_installed=False,
    keywords_match="word",
    slash_commands=False,
    agent_precedence=("plugin", "project", "user"),
    agent_fields=frozenset({"mcp_config", "max_budget_per_run", "condenser"}),
    agents_inherit=False,
    reserved_agents=(),
    missing_skill="drop",
    tools=(*CLI_TOOLS, *OPTIONAL_TOOLS, "workflow", "ask_oracle", "switch_llm"),
    agent_tools=(*AGENT_TOOLS, "workflow", "workflow_tool_set", "ask_oracle"),
    hook_types=("command", "prompt", "agent"),
    hook_fields=(
        *("type", "command", "timeout", "async"),
        *("name", "prompt", "system_prompt", "tools", "max_iterations"),
    ),
    plugin_hooks_required=False,
    claude_dialect=False,
    context_cancels_deny=True,
    session_start_context=True,
    plugin_root_variables=False,
    subagents_inherit_hooks=False,
    mcp_sources=(),
    mcp_user_dir_variable="OH_PERSISTENCE_DIR",
    mcp_file_schemas=("fastmcp", "sdk"),
    mcp_skill_schemas=("sdk",),
    mcp_agent_schemas=("sdk",),
    discovers_plugins=True,
    root_is_plugin=False,
    agent_plugins_format=True,
    author_needs_name=False,
    root_skill="alone",
    confines_plugins=True,
)

CLI = replace(
    SDK,
    name="openhands-cli",
    title="OpenHands CLI 1.16.0",
    sdk="1.21.0",
    user_dir_variable=None,
    nested_instructions=False,
    skill_fields=frozenset(),
    crash_loses_folder=True,
    scans_installed=True,
    keywords_match="substring",
    agent_fields=frozenset(),
    reserved_agents=("general-purpose", "code-explorer", "bash-runner"),
    missing_skill="abort",
    tools=(*CLI_TOOLS, "delegate"),
    agent_tools=("terminal", "file_editor", "task_tracker", "task", "task_tool_set", "delegate"),
    hook_types=("command", "prompt"),
    hook_fields=("type", "command", "timeout", "async"),
    session_start_context=False,
    mcp_sources=("user",),
    mcp_user_dir_variable="OPENHANDS_PERSISTENCE_DIR",
    mcp_file_schemas=("fastmcp",),
    mcp_skill_schemas=("fastmcp",),
    mcp_agent_schemas=(),
    discovers_plugins=False,
    agent_plugins_format=False,
    author_needs_name=True,
    root_skill="never",
    confines_plugins=False,
)

HANDRAIL = replace(
    SDK,
    name="handrail",
    title="Handrail",
    sdk=None,
    forgiving=True,
    agents_md_leads=True,
    repeats_instructions=False,
    skill_folders=(*SDK.skill_folders, ".claude/skills"),
    skill_fields=SDK.skill_fields | {"type"},
    slash_commands=True,
    agent_precedence=("project", "plugin", "user"),
    agents_inherit=True,
    missing_skill="skip",
    plugin_hooks_required=True,
    claude_dialect=True,
    context_cancels_deny=False,
    plugin_root_variables=True,
    subagents_inherit_hooks=True,
    mcp_sources=("config.toml", "root", "user", "skill"),
    mcp_file_schemas=("lenient",),
    mcp_skill_schemas=("lenient",),
    mcp_agent_schemas=("lenient",),
    root_is_plugin=True,
    root_skill="always",
)

RUNTIMES = {runtime.name: runtime for runtime in (HANDRAIL, SDK, CLI)}
OPENHANDS = (SDK, CLI)
