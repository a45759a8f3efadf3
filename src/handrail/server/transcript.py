"""A conversation's events as OpenHands' client reads them, and the status that they add up to."""

import json
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any, get_args

from pydantic import ValidationError

from handrail.agent import events as e
from handrail.agent.tools.base import Arguments
from handrail.agent.tools.editor import EditorArguments
from handrail.agent.tools.planning import FinishArguments, ThinkArguments, TrackerArguments
from handrail.agent.tools.terminal import TerminalArguments
from handrail.config.values import HookEvent
from handrail.server.bodies import Json
from handrail.toolcalls import names

_STATUSES = {"finished": "finished", "stuck": "stuck", "paused": "paused", "interrupted": "paused"}
_ANY_ACTION = "MCPToolAction"
# The tools whose kinds the client may know: each with its arguments, and those that OpenHands has.
_KINDS: dict[str, tuple[str, type[Arguments], str]] = {
    names.TERMINAL: ("Terminal", TerminalArguments, "command is_input timeout reset"),
    names.FILE_EDITOR: (
        *("FileEditor", EditorArguments),
        "command path file_text old_str new_str insert_line view_range",
    ),
    names.TASK_TRACKER: ("TaskTracker", TrackerArguments, "command task_list"),
    names.THINK: ("Think", ThinkArguments, "thought"),
    names.FINISH: ("Finish", FinishArguments, "message"),
}


class Transcript:
    """The main agent's events, and those calls of its sub-agents that wait for an answer.

    A client knows only the kinds of the tools that it has imported, and fails on any other. So
    only the tools in `listed` get their own kind, and the rest are shown as MCP calls, which
    every client knows and which hold any arguments.
    """

    def __init__(self, listed: Iterable[str], events: Iterable[e.Event] = ()) -> None:
        self.items: list[Json] = []
        self.usage = e.Usage()
        self.skills: list[str] = []
        self.has_work = False  # whether a run would have something to do
        self.settled = "idle"  # the status while nothing runs or waits
        self._kinds = {n: _KINDS[n] for n in (*listed, *names.ALWAYS_AVAILABLE) if n in _KINDS}
        self._time = datetime.min.replace(tzinfo=UTC)
        self.waiting: set[str] = set()  # the keys of the calls that wait for an answer
        self._reply: e.Replied | None = None
        self._rejected = False
        self._unshown: dict[str, e.ToolStarted] = {}  # sub-agents' calls, by key
        self._actions: dict[str, Json] = {}  # those without a result, by key
        self._messages: list[list[str]] = []  # the items of each message in the model's history
        for event in events:
            self.add(event)

    @property
    def status(self) -> str:
        return "waiting_for_confirmation" if self.waiting else self.settled

    def add(self, event: e.Event) -> list[Json]:
        """Take in a saved event, and return the items that it adds."""
        self._track(event)
        added = [self._stamp(item, event) for item in self._translate(event)]
        ids = [item["id"] for item in added]
        if isinstance(event, e.Message) and not event.agent:
            self._messages.append(ids)
        elif isinstance(event, e.ToolStarted) and self._messages:
            self._messages[-1] += ids
        self.items += added
        return added

    def _track(self, event: e.Event) -> None:
        match event:
            case e.ApprovalRequested():
                self.waiting.add(event.call_key)
            case e.Decided() | e.ToolFinished():
                self.waiting.discard(event.call_key)
                self._rejected |= isinstance(event, e.Decided) and not event.approved
            case e.Replied() | e.Spent():
                self.usage += event.usage
        if event.agent:
            return
        match event:
            case e.Prompted(source="user", withheld=False):
                self.has_work, self.settled = True, "idle"
            case e.HookRan(event="UserPromptSubmit", denied=True) if not self.has_work:
                self.settled = "finished"
            case e.Replied():
                self._reply, self._rejected = event, False
                self.settled = "paused"  # unless a result follows, the server was killed
            case e.SkillActivated() if event.name not in self.skills:
                self.skills.append(event.name)
            case e.Result():
                status = _STATUSES.get(event.status, "error")
                self.settled = "idle" if status == "paused" and self._rejected else status
                self.has_work, self._rejected = status != "finished", False

    def _translate(self, event: e.Event) -> Iterator[Json]:
        match event:
            case e.ToolStarted() if event.agent:
                self._unshown[event.call_key] = event
            case e.ToolStarted():
                yield self._action(event)
            case e.ApprovalRequested() if started := self._unshown.pop(event.call_key, None):
                yield self._action(started)
            case e.ToolFinished():
                self._unshown.pop(event.call_key, None)
                if action := self._actions.pop(event.call_key, None):
                    yield _result(event, action)
            case _ if event.agent:
                pass
            case e.Prompted():
                source = "user" if event.source == "user" else "environment"
                yield _message(source, "user", event.text, event.images) | {
                    "extended_content": _content(event.context)
                }
            case e.Replied() if event.text and not event.calls:
                yield _message("agent", "assistant", event.text)
            case e.HookRan() if event.event in get_args(HookEvent):
                yield _hook(event)
            case e.Condensed():
                forgotten = [each for ids in self._messages[: event.forgotten] for each in ids]
                self._messages[: event.forgotten] = [[]]
                fields = {"forgotten_event_ids": forgotten, "llm_response_id": _id(event)}
                yield {"kind": "Condensation", "summary": event.text, **fields}
            case e.Result() if self.settled == "error":
                yield error(event.status, event.message)
            case e.Result() if self.settled == "paused" and not self.waiting:
                yield {"kind": "PauseEvent" if event.status == "paused" else "InterruptEvent"}

    def _action(self, event: e.ToolStarted) -> Json:
        reply = None if event.agent else self._reply
        calls = reply.calls if reply else []
        call = next((each for each in calls if each.key == event.call_key), event.call)
        is_first = reply and call in calls[:1]
        function = {"id": call.id, "name": event.tool, "arguments": call.arguments}
        action: Json = {
            "kind": "ActionEvent",
            "source": "agent",
            "id": _id(event),
            "thought": _content(reply.text if reply and is_first else ""),
            "tool_name": event.tool,
            "tool_call_id": call.id,
            "tool_call": function | {"origin": "completion"},
            "llm_response_id": _id(reply or event),
            "action": self._typed(event),
        }
        if event.agent or action["action"]["kind"] == _ANY_ACTION:
            caller = f"The sub-agent {event.agent} calls" if event.agent else "Calls"
            action["summary"] = f"{caller} {event.tool}: {event.title}"
        self._actions[event.call_key] = action
        return action

    def _typed(self, event: e.ToolStarted) -> Json:
        """Return the call as an action that hides none of its arguments."""
        if event.tool in self._kinds:
            kind, arguments, shared = self._kinds[event.tool]
            with suppress(ValidationError):
                parsed, known = arguments.model_validate(event.arguments), {*shared.split()}
                if not parsed.model_dump(exclude=known, exclude_defaults=True):
                    fields = parsed.model_dump(mode="json", include=known, exclude_none=True)
                    return {"kind": f"{kind}Action", **fields}
        return {"kind": _ANY_ACTION, "data": event.arguments}

    def _stamp(self, item: Json, event: e.Event) -> Json:
        """Add an id that a restart keeps, and a time that always rises: clients sort by it."""
        self._time = max(datetime.fromisoformat(event.time), self._time + timedelta(microseconds=1))
        text = e.without_lone_surrogates(json.dumps(item, ensure_ascii=False))  # or no UTF-8
        return {"id": _id(event), "timestamp": timestamp(self._time), **json.loads(text)}


def tool_modules(listed: Iterable[str]) -> dict[str, str]:
    """Return what a client that attaches must import, to know the kinds of these tools."""
    own = (name for name in listed if name in _KINDS)
    return {n: f"openhands.tools.{n}.definition" for n in own if n not in names.ALWAYS_AVAILABLE}


def timestamp(moment: datetime | None = None) -> str:
    return (moment or datetime.now(UTC)).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%S.%f")


def unsaved(kind: str, **fields: Any) -> Json:
    """Return an event that only the sockets get."""
    return {"kind": kind, "id": str(uuid.uuid4()), "timestamp": timestamp(), **fields}


def error(code: str, detail: str) -> Json:
    return {
        "kind": "ConversationErrorEvent",
        "source": "environment",
        "code": code,
        "detail": detail,
    }


def _id(event: e.Event) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{event.conversation} {event.id} {event.time}"))


def _content(text: str, images: Iterable[str] = ()) -> list[Json]:
    texts: list[Json] = [{"type": "text", "text": text}] if text else []
    return texts + [{"type": "image", "image_urls": [url]} for url in images]


def _message(source: str, role: str, text: str, images: Iterable[str] = ()) -> Json:
    message = {"role": role, "content": _content(text, images)}
    return {"kind": "MessageEvent", "source": source, "llm_message": message}


def _hook(event: e.HookRan) -> Json:
    return {
        "kind": "HookExecutionEvent",
        "source": "hook",
        "hook_event_type": event.event,
        "hook_command": event.hook,
        "success": not (event.denied or event.problem),
        "blocked": event.denied,
        "exit_code": 2 if event.denied else 1 if event.problem else 0,
        "reason": event.reason or None,
        "error": event.problem or None,
    }


def _result(event: e.ToolFinished, action: Json) -> Json:
    call = {"tool_name": action["tool_name"], "tool_call_id": action["tool_call_id"]}
    if event.outcome in ("invalid", "interrupted"):
        return {"kind": "AgentErrorEvent", "source": "agent", **call, "error": event.text}
    call |= {"source": "environment", "action_id": action["id"]}
    if event.outcome in ("denied", "rejected"):
        by = "user" if event.outcome == "rejected" else "hook"
        reason = {"rejection_reason": event.text, "rejection_source": by}
        return {"kind": "UserRejectObservation", **call, **reason}
    given = action["action"]
    observation = {
        "kind": given["kind"].replace("Action", "Observation"),
        "content": _content(event.text, event.images),
        "is_error": event.outcome == "failed",
        **{name: given[name] for name in ("command", "path", "task_list") if name in given},
    }
    if given["kind"] == _ANY_ACTION:
        observation["tool_name"] = action["tool_name"]
    elif given["kind"] == "TerminalAction":
        code = -1 if event.exit_code is None else event.exit_code
        observation |= {"exit_code": event.exit_code, "metadata": {"exit_code": code}}
    extended = {"extended_content": _content(event.context)}
    return {"kind": "ObservationEvent", **call, "observation": observation, **extended}
