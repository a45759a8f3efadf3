"""Events as plain lines, for a log that a person reads."""

from handrail.agent import events as e
from handrail.agent.display.messages import remark
from handrail.text import count, one_line

_WIDTH = 160
_RESULT_LINES = 6
_DIFF_LINES = 20


def narrate(event: e.Event) -> list[str]:
    margin = f"  [{event.agent}] " if event.agent else ""
    return [one_line((margin + line).expandtabs(4)) for line in _lines(event)]


def _lines(event: e.Event) -> list[str]:
    match event:
        case e.Started(agent=None):
            model = "the model is replayed; hooks and tools are real"
            verb = "Resuming" if event.resumed else "Conversation"
            return [f"{verb} {event.conversation} ({model if event.replayed else event.model})"]
        case e.SkillActivated():
            return [f"skill   {event.name} ({event.reason})"]
        case e.Replied() if event.calls and event.text.strip():
            return _labelled("agent", event.text.strip().splitlines())
        case e.ToolStarted() if event.title:
            return _labelled("call", _short(f"{event.tool}: {event.title}", _RESULT_LINES))
        case e.ToolFinished(outcome="ok", tool="finish" | "think" | "invoke_skill"):
            return []
        case e.ToolFinished() if event.diffs:
            return _labelled("", [x for d in event.diffs for x in _short(d.text, _DIFF_LINES)])
        case e.ToolFinished():
            label = "" if event.outcome in ("ok", "running") else event.outcome
            return _labelled(label, _short(event.text, _RESULT_LINES))
        case e.Result(agent=None):
            return [
                f"{count(event.steps, 'step')}, {'replayed' if event.replayed else event.usage}"
            ]
        case _ if said := remark(event):
            lines = _short(said.text, _RESULT_LINES) if said.kind == "denied" else [said.text]
            return _labelled(said.kind, lines)
    return []


def _labelled(label: str, lines: list[str]) -> list[str]:
    return [f"{'' if index else label:7} {line}".rstrip() for index, line in enumerate(lines)]


def _short(text: str, most: int) -> list[str]:
    """The first line and the last ones."""
    lines = text.strip("\n").split("\n")
    if len(lines) > most + 1:
        lines[1 : 1 - most] = [f"… {count(len(lines) - most, 'line')} …"]
    return [line if len(line) <= _WIDTH else line[: _WIDTH - 1] + "…" for line in lines]
