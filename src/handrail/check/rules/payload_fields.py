"""Tables of the fields in a hook's payload, and of other agents' names for them."""

from handrail.config.values import TOOL_EVENTS
from handrail.toolcalls import names

# The events on which each field is filled; () means all.
EVENTS_WITH: dict[str, tuple[str, ...]] = {
    "event_type": (),
    "tool_name": TOOL_EVENTS,
    "tool_input": TOOL_EVENTS,
    "tool_response": ("PostToolUse",),
    "message": ("UserPromptSubmit",),
    "session_id": (),
    "working_dir": (),
    "metadata": (),
}
ALL_FIELDS = f"The payload holds {', '.join(EVENTS_WITH)}."

COMMON = ("kind", "data", "is_error")  # `data` holds an MCP tool's arguments
INPUTS = {
    names.TERMINAL: "command is_input timeout reset",
    names.FILE_EDITOR: "command path file_text old_str new_str insert_line view_range",
    names.TASK_TRACKER: "command task_list",
    names.TASK: "prompt subagent_type description resume max_turns",
    names.THINK: "thought",
    names.FINISH: "message",
    names.INVOKE_SKILL: "name",
}
RESPONSES = {
    names.TERMINAL: "content command exit_code timeout full_output_save_dir metadata",
    names.FILE_EDITOR: "content command path prev_exist old_content new_content",
    names.TASK_TRACKER: "content command task_list",
    names.TASK: "content task_id subagent status",
    names.THINK: "content",
    names.FINISH: "content",
    names.INVOKE_SKILL: "content skill_name",
}


def _renamed(**others: str) -> dict[str, str]:
    return {other: right for right, words in others.items() for other in words.split()}


RENAMED = _renamed(
    event_type="hook_event_name hookEventName event eventType event_name",
    tool_name="tool toolName name",
    tool_input="tool_args toolArgs toolInput tool_arguments tool_params arguments args input "
    "parameters params",
    tool_response="tool_output tool_result toolResult toolResponse toolOutput result output "
    "response",
    message="prompt user_prompt userPrompt user_message",
    session_id="sessionId conversation_id",
    working_dir="cwd workspace workspace_roots project_dir",
)
RENAMED_INPUT = _renamed(
    path="file_path filePath filepath file filename target_file",
    file_text="content",
    old_str="old_string",
    new_str="new_string",
    command="cmd",
)
RENAMED_RESPONSE = _renamed(
    content="stdout stderr output", is_error="success error", exit_code="exitCode", path="filePath"
)
NO_EQUIVALENT = {
    "stop_hook_active": "To end a loop of denials, count them in a file named after `session_id`.",
    "transcript_path": "Find the saved conversation by `session_id`.",
}
