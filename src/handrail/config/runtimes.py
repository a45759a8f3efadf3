"""How each runtime behaves, as a row of data. The loader tests fields, never a runtime's name."""

from dataclasses import dataclass
from typing import Literal

from handrail.config.values import Scope
from handrail.toolcalls.names import AGENT_TOOLS, CLI_TOOLS, OPTIONAL_TOOLS

McpSchema = Literal["fastmcp", "sdk", "lenient"]
McpSource = Literal["config.toml", "root", "user", "skill"]
Names = tuple[str, ...]
_COMMAND_HOOK = ("type", "command", "timeout", "async")
_MODEL_HOOK = ("prompt", "system_prompt", "tools", "max_iterations")


@dataclass(frozen=True, slots=True, kw_only=True)
class Runtime:
    """The defaults are the OpenHands SDK's behaviour. Other runtimes list where they differ."""

    name: str
    title: str
    sdk: str | None  # the release of openhands-sdk that it reproduces

    # Files
    forgiving: bool = False  # accepts small mistakes: a BOM, a bare colon, a scalar for a list
    user_dir_variable: str | None = "OH_PERSISTENCE_DIR"  # moves ~/.openhands
    setup_scripts: bool = False  # runs .openhands/setup.sh and pre-commit.sh
    follows_any_link: bool = True  # even out of the project, or to a secret file

    # Instruction files
    nested_instructions: bool = True
    agents_md_leads: bool = False  # beats AGENT.md; without it, CLAUDE.md serves any model
    repeats_instructions: bool = True  # two files with the same text both reach the prompt

    # Skills. Folders are in order of precedence; the user's are the same ones, under `~`.
    skill_folders: Names = (".agents/skills", ".openhands/skills", ".openhands/microagents")
    # Of the fields that only some runtimes read, those that this one does.
    skill_fields: frozenset[str] = frozenset({"paths", "inputs", "disable-model-invocation"})
    crash_loses_folder: bool = False  # some mistakes in one skill cost all the skills beside it
    scans_installed: bool = False  # also walks skills/installed/ as if it held flat files
    keywords_match: Literal["word", "substring"] = "word"
    slash_commands: bool = False  # every skill answers `/name`, with its arguments filled in

    # Agents. `agent_fields` is like `skill_fields`.
    agents_on: bool = True  # whether a conversation can call one, with the default settings
    agent_precedence: tuple[Scope, ...] = ("plugin", "project", "user")
    agent_fields: frozenset[str] = frozenset({"mcp_config", "max_budget_per_run", "condenser"})
    agents_inherit: bool = False  # the parent's tools if none are named, its model if unknown
    reserved_agents: Names = ()  # built-ins that no file can replace
    missing_skill: Literal["skip", "drop", "abort"] = "drop"  # when an agent names one
    # Every name that an agent's `tools` may hold.
    agent_tools: Names = (*AGENT_TOOLS, "workflow", "workflow_tool_set", "ask_oracle")

    # Hooks. `tools` is every `tool_name` that a hook may see, except MCP tools.
    tools: Names = (*CLI_TOOLS, *OPTIONAL_TOOLS, "workflow", "ask_oracle", "switch_llm")
    hook_types: Names = ("command", "prompt", "agent")
    hook_fields: Names = (*_COMMAND_HOOK, "name", *_MODEL_HOOK)
    repository_hooks: bool = False  # in a subfolder, the hooks.json at the repository's top applies
    user_hooks: bool = True  # the user's hooks.json stands in for a project's
    hooks_required: bool = True  # a refused hooks.json stops the run, which else has no hooks
    plugin_hooks_required: bool = False  # a plugin's refused hooks file stops the run too
    claude_dialect: bool = False  # the hooks of a Claude Code plugin get its payloads and replies
    context_cancels_deny: bool = True  # on UserPromptSubmit
    session_start_context: bool = True
    plugin_root_variables: bool = False  # CLAUDE_PLUGIN_ROOT and PLUGIN_ROOT
    subagents_inherit_hooks: bool = False

    # MCP. A server must satisfy every schema for the place where it is defined.
    mcp_sources: tuple[McpSource, ...] = ()  # in addition to plugins and agents
    mcp_user_dir_variable: str = "OH_PERSISTENCE_DIR"
    mcp_file_schemas: tuple[McpSchema, ...] = ("fastmcp", "sdk")  # in a JSON file
    mcp_skill_schemas: tuple[McpSchema, ...] = ("sdk",)  # in a skill's `mcp_tools`
    mcp_agent_schemas: tuple[McpSchema, ...] = ("sdk",)  # in an agent's frontmatter

    # Plugins. `root_skill` is when a SKILL.md at the top is read; "alone": if there is no skills/.
    discovers_plugins: bool = True
    recorder_plugin: bool = True  # False: passed over, as the runtime is recorded in another way
    root_is_plugin: bool = False
    agent_plugins_format: bool = True
    author_needs_name: bool = False
    root_skill: Literal["never", "alone", "always"] = "alone"
    confines_plugins: bool = True  # refuses links that leave the plugin

    @property
    def model_hooks(self) -> bool:
        """Whether a hook can ask a model. If not, each runs its `command`, whatever its type."""
        return "prompt" in self.hook_fields


SDK = Runtime(name="openhands-sdk", title="OpenHands SDK 1.58.2", sdk="1.58.2")

CLI = Runtime(
    name="openhands-cli",
    title="OpenHands CLI 1.16.0",
    sdk="1.21.0",
    user_dir_variable=None,
    nested_instructions=False,
    skill_fields=frozenset({"inputs"}),
    crash_loses_folder=True,
    scans_installed=True,
    keywords_match="substring",
    agent_fields=frozenset(),
    reserved_agents=("general-purpose", "code-explorer", "bash-runner"),
    missing_skill="abort",
    tools=(*CLI_TOOLS, "delegate"),
    agent_tools=("terminal", "file_editor", "task_tracker", "task", "task_tool_set", "delegate"),
    hook_types=("command", "prompt"),
    hook_fields=_COMMAND_HOOK,
    session_start_context=False,
    mcp_sources=("user",),
    mcp_user_dir_variable="OPENHANDS_PERSISTENCE_DIR",
    mcp_file_schemas=("fastmcp",),
    mcp_skill_schemas=("fastmcp",),
    mcp_agent_schemas=(),
    discovers_plugins=False,
    recorder_plugin=False,
    agent_plugins_format=False,
    author_needs_name=True,
    root_skill="never",
    confines_plugins=False,
)

CANVAS = Runtime(
    name="openhands-canvas",
    title="Agent Canvas on agent server 1.58.2",
    sdk="1.58.2",
    agents_on=False,
    user_hooks=False,
    hooks_required=False,
)

# No test runs Cloud. Where its source does not say otherwise, it is taken to be the SDK.
CLOUD = Runtime(
    name="openhands-cloud",
    title="OpenHands Cloud (from its source; not run)",
    sdk="1.58.2",
    setup_scripts=True,
    skill_fields=frozenset(),
    repository_hooks=True,
    user_hooks=False,
    hooks_required=False,
)

HANDRAIL = Runtime(
    name="handrail",
    title="Handrail",
    sdk=None,
    forgiving=True,
    setup_scripts=True,
    follows_any_link=False,
    agents_md_leads=True,
    repeats_instructions=False,
    skill_folders=(*SDK.skill_folders, ".claude/skills"),
    skill_fields=SDK.skill_fields | {"type"},
    slash_commands=True,
    agent_precedence=("project", "plugin", "user"),
    agents_inherit=True,
    missing_skill="skip",
    repository_hooks=True,
    plugin_hooks_required=True,
    claude_dialect=True,
    context_cancels_deny=False,
    plugin_root_variables=True,
    subagents_inherit_hooks=True,
    mcp_sources=("config.toml", "root", "user", "skill"),
    mcp_file_schemas=("lenient",),
    mcp_skill_schemas=("lenient",),
    mcp_agent_schemas=("lenient",),
    recorder_plugin=False,
    root_is_plugin=True,
    root_skill="always",
)

RUNTIMES = {runtime.name: runtime for runtime in (HANDRAIL, SDK, CLI, CANVAS, CLOUD)}
