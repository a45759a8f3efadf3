"""Build the JSON that a hook reads on stdin, field for field as OpenHands sends it."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from handrail.config.values import HookEvent

Payload = dict[str, Any]


def payload(
    event: HookEvent,
    session_id: str,
    working_dir: Path,
    *,
    tool_name: str | None = None,
    tool_input: Mapping[str, Any] | None = None,
    tool_response: Mapping[str, Any] | None = None,
    message: str | None = None,
) -> Payload:
    return {
        "event_type": event,
        "tool_name": tool_name,
        "tool_input": tool_input,
        "tool_response": tool_response,
        "message": message,
        "session_id": session_id,
        "working_dir": str(working_dir),
        "metadata": {"reason": "agent_finished"} if event == "Stop" else {},
    }


def tool_response(
    kind: str, text: str, *, is_error: bool = False, images: Sequence[str] = (), **fields: Any
) -> Payload:
    """Build a tool result. `kind` is OpenHands' name, such as `Terminal`. Images are data URLs."""
    content: list[Payload] = [{"cache_prompt": False, "type": "text", "text": text}]
    if images:
        content.append({"cache_prompt": False, "type": "image", "image_urls": list(images)})
    return {"content": content, "is_error": is_error, **fields, "kind": f"{kind}Observation"}
