"""The status messages that every front end shows for skills, retries, warnings and hooks."""

from dataclasses import dataclass
from typing import Literal

from handrail.agent import events as e
from handrail.text import count, one_line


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
        case e.Cleared():
            return StatusMessage("condensed", "Cleared: the model has forgotten what came before.")
        case e.Undone():
            return StatusMessage("condensed", _undone_text(event))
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


def _undone_text(event: e.Undone) -> str:
    sentences = [f"Undid “{one_line(' '.join(event.prompt.split()), 60)}”."]
    if event.restored:
        more = f" and {len(event.restored) - 10} more" * (len(event.restored) > 10)
        sentences.append(f"Restored {', '.join(event.restored[:10])}{more}.")
    if event.kept:
        sentences.append(f"Left as you have changed it since: {', '.join(event.kept)}.")
    return " ".join([*sentences, *event.notes])
