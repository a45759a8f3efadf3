"""Format events as plain text lines, for the output of a headless run."""

from handrail.agent import events as e
from handrail.agent.display.messages import status_message
from handrail.text import count, one_line
from handrail.toolcalls import names

_WIDTH = 160
_RESULT_LINES = 6
_DIFF_LINES = 20


def format_event(event: e.Event) -> list[str]:
    margin = f"  [{event.agent}] " if event.agent else ""
    return [one_line((margin + line).expandtabs(4)) for line in _lines(event)]


def _lines(event: e.Event) -> list[str]:
    match event:
        case e.Started(agent=None):
            model = "the model is replayed; hooks and tools are real"
            verb = "Resuming" if event.resumed else "Conversation"
            first = f"{verb} {event.conversation} ({model if event.replayed else event.model})"
            return [f"{first}, {event.sandbox}"]
        case e.SkillActivated():
            return [f"skill   {event.name} ({event.reason})"]
        case e.Replied() if event.calls and event.text.strip():
            return _labelled("agent", event.text.strip().splitlines())
        case e.ToolStarted() if event.title:
            return _labelled("call", _abridge(f"{event.tool}: {event.title}", _RESULT_LINES))
        case e.ToolFinished(outcome="ok", tool=names.FINISH | names.THINK | names.INVOKE_SKILL):
            return []
        case e.ToolFinished() if event.diffs:
            return _labelled("", [x for d in event.diffs for x in _abridge(d.text, _DIFF_LINES)])
        case e.ToolFinished():
            label = "" if event.outcome in ("ok", "running") else event.outcome
            return _labelled(label, _abridge(event.text, _RESULT_LINES))
        case e.Result(agent=None):
            cost = "replayed" if event.replayed else event.usage
            return [f"{count(event.steps, 'step')}, {cost}"]
        case e.Undone() | e.Cleared() if message := status_message(event):
            return _labelled(event.type, [message.text])
        case _ if message := status_message(event):
            if message.kind == "denied":
                return _labelled(message.kind, _abridge(message.text, _RESULT_LINES))
            return _labelled(message.kind, [message.text])
    return []


def _labelled(label: str, lines: list[str]) -> list[str]:
    return [f"{'' if index else label:7} {line}".rstrip() for index, line in enumerate(lines)]


def _abridge(text: str, limit: int) -> list[str]:
    """Split `text` into lines, keeping only the first and the last ones if there are too many."""
    lines = text.strip("\n").split("\n")
    if len(lines) > limit + 1:
        lines[1 : 1 - limit] = [f"… {count(len(lines) - limit, 'line')} …"]
    return [line if len(line) <= _WIDTH else line[: _WIDTH - 1] + "…" for line in lines]
