"""The status messages that every front end shows for skills, retries, warnings and hooks."""

from dataclasses import dataclass
from typing import Literal

from handrail.agent import events as e
from handrail.text import count


@dataclass(frozen=True, slots=True)
class StatusMessage:
    kind: Literal["skill", "condensed", "retry", "warning", "denied"]
    text: str


def status_message(event: e.Event) -> StatusMessage | None:
    """Return the message for `event`. Replies, calls and the end of a turn have none."""
    match event:
        case e.SkillActivated():
            return StatusMessage("skill", f"Skill {event.name} ({event.reason})")
        case e.Condensed():
            forgotten = count(event.forgotten, "message")
            return StatusMessage("condensed", f"Condensed {forgotten} into a summary.")
        case e.Retrying():
            return StatusMessage("retry", f"{event.reason} Trying again in {event.seconds:g} s.")
        case e.Notice():
            return StatusMessage("warning", event.text)
        case e.HookRan() if event.problem:
            text = f"The {event.event} hook `{event.hook}` {event.problem}"
            return StatusMessage("warning", text)
        case e.HookRan(denied=True, event="Stop"):  # other denials end a call or the turn
            return StatusMessage("denied", f"The Stop hook refused: {event.reason.strip()}")
    return None
