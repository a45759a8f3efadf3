"""The names of OpenHands' tools, sets of them, and their equivalents in other agents."""

# As a hook sees them in `tool_name`.
TERMINAL = "terminal"
FILE_EDITOR = "file_editor"
PLANNING_FILE_EDITOR = "planning_file_editor"
APPLY_PATCH = "apply_patch"
GLOB = "glob"
GREP = "grep"
TASK_TRACKER = "task_tracker"
TASK = "task"
DELEGATE = "delegate"
THINK = "think"
FINISH = "finish"
INVOKE_SKILL = "invoke_skill"
READ_FILE = "read_file"
WRITE_FILE = "write_file"
EDIT = "edit"
LIST_DIRECTORY = "list_directory"

# Tools whose `command` argument is `view`, `create`, `str_replace`, `insert` or `undo_edit`.
EDITORS = (FILE_EDITOR, PLANNING_FILE_EDITOR, "str_replace_editor")
# Every agent has these, whatever its `tools` say. They touch nothing.
ALWAYS_AVAILABLE = (THINK, FINISH)
# What the OpenHands CLI has, what Handrail's agent has, and what the OpenHands SDK can add.
CLI_TOOLS = (TERMINAL, FILE_EDITOR, TASK_TRACKER, TASK, THINK, FINISH, INVOKE_SKILL)
BUILT_IN_TOOLS = (*CLI_TOOLS, APPLY_PATCH, GLOB, GREP, DELEGATE)
_GEMINI_TOOLS = (READ_FILE, WRITE_FILE, EDIT, LIST_DIRECTORY)
_BROWSER_ACTIONS = (
    "navigate click type get_state get_content scroll go_back list_tabs switch_tab close_tab "
    "get_storage set_storage start_recording stop_recording"
)
OPTIONAL_TOOLS = (
    *(APPLY_PATCH, GLOB, GREP, PLANNING_FILE_EDITOR, *_GEMINI_TOOLS),
    *(f"browser_{action}" for action in _BROWSER_ACTIONS.split()),
)
# As an agent file names them in `tools`, where a set stands for its members.
AGENT_TOOLS = (
    *(TERMINAL, FILE_EDITOR, TASK_TRACKER, TASK, "task_tool_set", "browser_tool_set", APPLY_PATCH),
    *(GLOB, GREP, PLANNING_FILE_EDITOR, "tom_consult", "sleeptime_compute", *_GEMINI_TOOLS),
)

CLAUDE_TOOLS = {
    "Bash": TERMINAL,
    **dict.fromkeys(("Read", "Write", "Edit", "MultiEdit"), FILE_EDITOR),
    **dict.fromkeys(("NotebookEdit", "NotebookRead", "LS"), FILE_EDITOR),
    "Glob": GLOB,
    "Grep": GREP,
    "TodoWrite": TASK_TRACKER,
    **dict.fromkeys(("Task", "Agent"), TASK),
    "Skill": INVOKE_SKILL,
    **dict.fromkeys(("WebFetch", "WebSearch"), "browser_tool_set"),
}
_SYNONYMS = CLAUDE_TOOLS | {
    "bash": TERMINAL,
    "execute_bash": TERMINAL,
    "str_replace_editor": FILE_EDITOR,
    "task_tool_set": TASK,
}


def openhands_name(tool: str) -> str:
    """Return OpenHands' name for a tool, such as `terminal` for `Bash`, or else the same name."""
    return _SYNONYMS.get(tool, tool)


def granted_name(tool: str) -> str:
    """Like `openhands_name`, for an agent's `tools`: a read-only tool must not become an editor."""
    return READ_FILE if tool in ("Read", "NotebookRead", "LS") else openhands_name(tool)
