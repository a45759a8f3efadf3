"""The words in which every front end tells a person of an event. Each adds only its own looks."""

import re
from dataclasses import dataclass
from typing import Literal

from handrail.agent import events as e
from handrail.agent.approvals import Question
from handrail.text import count

Kind = Literal["skill", "condensed", "retry", "warning", "denied"]


@dataclass(frozen=True, slots=True)
class Remark:
    kind: Kind
    text: str


def remark(event: e.Event) -> Remark | None:
    """For an event that is neither speech, nor a call, nor the end of a turn."""
    match event:
        case e.SkillActivated():
            return Remark("skill", f"Skill {event.name} ({event.reason})")
        case e.Condensed():
            forgotten = count(event.forgotten, "message")
            return Remark("condensed", f"Condensed {forgotten} into a summary.")
        case e.Retrying():
            return Remark("retry", f"{event.reason} Trying again in {event.seconds:g} s.")
        case e.Notice():
            return Remark("warning", event.text)
        case e.HookRan() if event.problem:
            return Remark("warning", f"The {event.event} hook `{event.hook}` {event.problem}")
        case e.HookRan(denied=True, event="Stop"):  # other denials end a call or the turn
            return Remark("denied", f"The Stop hook refused: {event.reason.strip()}")
    return None


def result_text(result: e.ToolFinished) -> str:
    """Without the last line that some tools add, which tells the model how to go on."""
    text = result.text
    if result.outcome == "interrupted":
        text = "[interrupted]"
    elif result.exit_code is not None:
        text = text.rpartition("\n")[0].rstrip("\n")
        if result.outcome == "running":
            text += "\n[still running]"
        elif result.exit_code:
            text += f"\n[exit code {result.exit_code}]"
    elif result.tool == "task":
        text = re.sub(r"\[Task id: \w+\]\Z", "", text)
    return text.strip("\n")


def caption(diff: e.Diff) -> str:
    """What happens to the file that its hunks do not show, if anything does."""
    before, after, hunks = [*diff.text.split("\n", 2), "", ""][:3]
    source, target = before.removeprefix("--- "), after.removeprefix("+++ ")
    if target == "/dev/null":
        return f"{source} (deleted)"
    if source not in (target, "/dev/null"):
        return f"{source} → {target}"
    return "" if hunks else f"{diff.path} (no line changes)"


def is_about(question: Question, call: e.ToolStarted) -> bool:
    """Sub-agents that run side by side may give their calls the same id."""
    asked = question.call_id, question.agent, question.title
    return asked == (call.call_id, call.agent, call.title)
