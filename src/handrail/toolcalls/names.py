"""What tools are called in OpenHands, and what other agents call them."""

# As a hook sees them in `tool_name`.
CLI_TOOLS = ("terminal", "file_editor", "task_tracker", "task", "think", "finish", "invoke_skill")
_GEMINI_TOOLS = ("read_file", "write_file", "edit", "list_directory")
_BROWSER_ACTIONS = (
    "navigate click type get_state get_content scroll go_back list_tabs switch_tab close_tab "
    "get_storage set_storage start_recording stop_recording"
)
OPTIONAL_TOOLS = (
    "apply_patch",
    "glob",
    "grep",
    "planning_file_editor",
    *_GEMINI_TOOLS,
    *(f"browser_{action}" for action in _BROWSER_ACTIONS.split()),
)

# As an agent file names them in `tools`, where a set stands for its members.
AGENT_TOOLS = (
    "terminal",
    "file_editor",
    "task_tracker",
    "task",
    "task_tool_set",
    "browser_tool_set",
    "apply_patch",
    "glob",
    "grep",
    "planning_file_editor",
    "tom_consult",
    "sleeptime_compute",
    *_GEMINI_TOOLS,
)

CLAUDE_TOOLS = {
    "Bash": "terminal",
    "Read": "file_editor",
    "Write": "file_editor",
    "Edit": "file_editor",
    "MultiEdit": "file_editor",
    "NotebookEdit": "file_editor",
    "NotebookRead": "file_editor",
    "LS": "file_editor",
    "Glob": "glob",
    "Grep": "grep",
    "TodoWrite": "task_tracker",
    "Task": "task",
    "Agent": "task",
    "Skill": "invoke_skill",
    "WebFetch": "browser_tool_set",
    "WebSearch": "browser_tool_set",
}
_SYNONYMS = CLAUDE_TOOLS | {
    "bash": "terminal",
    "execute_bash": "terminal",
    "str_replace_editor": "file_editor",
    "task_tool_set": "task",
}


def openhands_name(tool: str) -> str:
    """`Bash` is `terminal`. A name with no synonym, such as an MCP tool's, stays as it is."""
    return _SYNONYMS.get(tool, tool)


def granted_name(tool: str) -> str:
    """The same for an agent's `tools`, where a tool that only reads must not become an editor."""
    return "read_file" if tool in ("Read", "NotebookRead", "LS") else openhands_name(tool)
