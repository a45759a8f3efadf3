"""Logs what is new in the conversation that OpenHands saved, and nothing twice.

A bookmark says how far both the transcript and the log have been read. It is only a shortcut:
whatever the log already holds past the bookmark, after a crash or without one, is left out.
"""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from datetime import datetime
from pathlib import Path

from handrail.places import make_private_folder
from handrail.record import (
    Json,
    dig,
    events,
    fast_json,
    merged,
    skills,
    text_at,
    tool_events,
    transcript,
)
from handrail.record.locating import find
from handrail.record.log_line import scrub
from handrail.record.reading import Checkpoint, list_segments, parse_event, read_lines
from handrail.record.recorder import Recorder, report_error
from handrail.record.transcript import Transcript, stamp

_RESULTS = ("ObservationEvent", "UserRejectObservation", "AgentErrorEvent")
_NOT_FOUND = (
    "Conversation {} was not found on disk, so its replies and usage are not recorded. Give"
    " OpenHands a `persistence_dir`, and name that folder in OPENHANDS_CONVERSATIONS_DIR."
)
_CLOCK_MARGIN = 15 * 3600  # seconds: a transcript's times have no zone


@dataclass(frozen=True)
class _Call:
    """A tool call, as the transcript's entries for its action and its result."""

    action: Json
    result: Json  # empty while there is none
    request: Json  # the payload of its PreToolUse hook
    fields: Json  # what only the transcript knows


@dataclass
class _Bookmark:
    version: int = 1
    folder: str = ""
    log: tuple[str, int] | None = None
    next_entry: dict[str, int] = field(default_factory=dict)  # by conversation or sub-agent
    usage: dict[str, list[float]] = field(default_factory=dict)


def catch_up(recorder: Recorder) -> str | None:
    """Log what is new in the saved conversation, and return its folder if there is one."""
    if not recorder.session_id.replace("-", "").isalnum():  # it becomes part of a path
        return None
    path = Path(f"{recorder.log}.bookmarks", f"{recorder.session_id}.json")
    try:
        bookmark = _Bookmark(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        bookmark = _Bookmark()
    # The log may hold years, so a new conversation is first looked for at its end.
    older = [] if bookmark.log else list_segments(recorder.log)[:-1]
    if older:
        bookmark.log = (older.pop().name, 0)
    logged = _logged_since(recorder, bookmark)
    own = _events_of(recorder.session_id, logged)
    named = dict.fromkeys(text_at(event, "session", "transcript_path") for event in reversed(own))
    seen_at = (each for each in (*named, bookmark.folder) if each and Path(each, "events").is_dir())
    if not (place := next(seen_at, None) or find(recorder.session_id, recorder.workspace)):
        report_error("transcript", _NOT_FOUND.format(recorder.session_id))
        return None
    if (folder := Path(place)).parent.name == "subagents":  # its parent's hooks read that
        return None
    bookmark.folder = str(folder)
    saved = transcript.load(folder)
    began = _start_of(saved) - _CLOCK_MARGIN if older else 0
    if first := next((segment for segment in older if segment.modified >= began), None):
        bookmark.log = (first.name, 0)
        logged = _logged_since(recorder, bookmark)
    known = {_identity(event) for event in logged}
    source = {"harness": {"collection_method": "transcript"}}
    source["session"] = {"transcript_path": bookmark.folder}
    found = _conversation_events(saved, recorder, bookmark, logged)
    fresh = [merged(source, event) for event in found if _identity(event) not in known]
    if recorder.write(*fresh):
        _count_usage(bookmark, fresh)
        make_private_folder(str(path.parent))
        path.with_suffix(".new").write_text(json.dumps(asdict(bookmark)))
        path.with_suffix(".new").replace(path)
    return bookmark.folder


def _events_of(session_id: str, logged: list[Json]) -> list[Json]:
    return [event for event in logged if dig(event, "session", "id") == session_id]


def _start_of(saved: Transcript) -> float:
    """Return the time of a conversation's first entry, or 0 if it does not say."""
    try:
        _, first = next(iter(saved.entries(0)))
        return datetime.fromisoformat(text_at(first, "timestamp")).timestamp()
    except (StopIteration, ValueError, OverflowError):
        return 0


def _conversation_events(
    saved: Transcript, recorder: Recorder, bookmark: _Bookmark, logged: list[Json]
) -> Iterator[Json]:
    entries, own = _unread(saved, bookmark), _events_of(recorder.session_id, logged)
    yield from _message_events(entries)
    yield from _link_events(_calls_in(saved, entries, recorder.workspace), own)
    yield from _subagent_events(
        saved, entries, recorder.session_id, recorder.workspace, bookmark, logged
    )
    _count_usage(bookmark, own)
    yield from transcript.new_usage(saved, bookmark.usage)


def _subagent_events(
    parent: Transcript,
    entries: list[Json],
    parent_id: str,
    workspace: str,
    bookmark: _Bookmark,
    logged: list[Json],
) -> Iterator[Json]:
    actions = [entry.get("action") for entry in entries]
    agents = {text_at(action, "prompt"): text_at(action, "subagent_type") for action in actions}
    for child in parent.subagents():
        own = _unread(child, bookmark)
        if not own:
            continue
        child_id = text_at(child.state, "id") or child.folder.name
        live = [event for event in _events_of(child_id, logged) if "transcript" not in event]
        hooked = {dig(event, "event", "action") for event in live}
        tasks = [(task, entry) for entry in own if (task := transcript.message_of(entry, "user"))]
        found = []
        if "subagent.started" not in hooked:
            found += [stamp(events.subagent_started(task), entry) for task, entry in tasks[:1]]
        found += _message_events(own)
        calls = _calls_in(child, own, workspace)
        if "handrail-hook" in str(child.state.get("hook_config")):  # logged as they ran
            found += _link_events(calls, live)
        else:
            found += (event for call in calls for event in _unlogged_events(call))
        if "subagent.stopped" not in hooked:
            status = text_at(child.state, "execution_status") or "unknown"
            found.append(stamp(events.subagent_stopped(status), own[-1]))
        session = {"id": child_id, "parent_id": parent_id, "transcript_path": str(child.folder)}
        agent = {"name": agents.get(tasks[0][0]) if tasks else None}
        context = {"session": session, "gen_ai": {"agent": agent}}
        yield from (merged(event, context) for event in found)
        yield from _subagent_events(child, own, child_id, workspace, bookmark, logged)


def _calls_in(transcript: Transcript, entries: list[Json], workspace: str) -> list[_Call]:
    """Pair each result in `entries` with its action, then add the actions that have none."""
    actions = {entry.get("id"): entry for entry in entries if entry.get("kind") == "ActionEvent"}
    results = [entry for entry in entries if entry.get("kind") in _RESULTS]
    pairs = []
    for result in results:
        action_id = text_at(result, "action_id")  # may be from an earlier read, if it was waiting
        pairs.append((actions.pop(action_id, {}) or transcript.entry(action_id), result))
    pairs += [(action, {}) for action in actions.values() if action.get("action")]
    return [_call(transcript, action, result, workspace) for action, result in pairs]


def _unlogged_events(call: _Call) -> Iterator[Json]:
    """Yield every event of a call that no hook saw, as in a sub-agent."""
    for event in _hook_events(call):
        entry = call.action if event["phase"] == "pre-tool" else call.result
        yield stamp(merged(event, call.fields), entry)
    yield from _outcome(call, denial_is_logged=False)


def _link_events(calls: list[_Call], logged: list[Json]) -> Iterator[Json]:
    """For each call, yield an event that gives its id to those in `logged`, and its outcome."""
    unclaimed = defaultdict(list)
    for event in logged:
        if "phase" in event and "transcript" not in event:
            unclaimed[_match_key(event)].append(event)
    # Backwards, because the start of a resumed conversation may be older than the hooks.
    claims = []
    for call in reversed(calls):
        candidates = (unclaimed[_match_key(event)] for event in _hook_events(call))
        claims.append([found.pop() for found in candidates if found])
    for call, claimed in zip(calls, reversed(claims), strict=True):
        if claimed:
            link = tool_events.event("tool.linked", "Tool call identified")
            link["links"] = [dig(event, "event", "id") for event in claimed]
            yield stamp(merged(link, call.fields), call.result or call.action)
        yield from _outcome(call, denial_is_logged=any("policy" in event for event in claimed))


def _call(transcript: Transcript, action: Json, result: Json, workspace: str) -> _Call:
    name = text_at(action or result, "tool_name")
    request = {"tool_name": name, "tool_input": action.get("action"), "working_dir": workspace}
    is_mcp = dig(action, "action", "kind") == "MCPToolAction"
    fields = {
        "gen_ai": {"tool": {"call": {"id": text_at(action or result, "tool_call_id")}}},
        "mcp": {"server": transcript.mcp_server(name) if is_mcp else None},
    }
    return _Call(action, result, request, fields)


def _hook_events(call: _Call) -> list[Json]:
    before = [tool_events.invoked(call.request)] if call.request["tool_input"] else []
    if observation := call.result.get("observation"):
        return before + tool_events.completed({**call.request, "tool_response": observation})
    return before


def _match_key(event: Json) -> str:
    """Return a key that a logged event shares with the same one rebuilt from a transcript."""
    return fast_json.dumps([event["phase"], scrub({"tool": event.get("tool")})])


def _outcome(call: _Call, denial_is_logged: bool) -> Iterator[Json]:
    """Yield the event for an ending that fires no hook: a rejection, or an invalid call."""
    kind, reason = call.result.get("kind"), text_at(call.result, "rejection_reason")
    if kind == "AgentErrorEvent":
        response = {"is_error": True, "content": text_at(call.result, "error")}
        event = tool_events.completed({**call.request, "tool_response": response})[0]
    elif kind != "UserRejectObservation" or denial_is_logged:
        return
    elif call.result.get("rejection_source") == "hook":
        event = events.blocked(call.request, reason)
    else:
        event = events.rejected(call.request, reason)
    yield stamp(merged(event, call.fields), call.result)


def _message_events(entries: list[Json]) -> list[Json]:
    return [
        stamp(event, entry)
        for entry in entries
        for event in (transcript.message_event(entry), *skills.events_in(entry))
        if event
    ]


def _unread(saved: Transcript, bookmark: _Bookmark) -> list[Json]:
    """Return the entries past the bookmark, and move it past them."""
    name = saved.folder.name
    numbered = dict(saved.entries(bookmark.next_entry.get(name, 0)))
    if numbered:
        bookmark.next_entry[name] = max(numbered) + 1
    return list(numbered.values())


def _logged_since(recorder: Recorder, bookmark: _Bookmark) -> list[Json]:
    """Return this conversation's events past the bookmark, and move it to the end of the log."""
    folder = recorder.session_id.replace("-", "")  # a sub-agent's transcript path has it
    needles = (recorder.session_id.encode(), folder.encode())
    lines = []
    after = Checkpoint(*bookmark.log) if bookmark.log else None
    for line, checkpoint in read_lines(recorder.log, after):
        bookmark.log = checkpoint
        if needles[0] in line or needles[1] in line:
            lines.append(line)
    return [
        event
        for event in filter(None, map(parse_event, lines))
        if recorder.session_id in (dig(event, "session", "id"), dig(event, "session", "parent_id"))
        or f"/{folder}/subagents/" in text_at(event, "session", "transcript_path")
    ]


def _count_usage(bookmark: _Bookmark, logged: list[Json]) -> None:
    for event in logged:
        if totals := dig(event, "transcript", "totals"):
            bookmark.usage[event["transcript"]["entry"]] = totals


def _identity(event: Json) -> str:
    return str([event.get("transcript"), dig(event, "event", "action"), dig(event, "file", "path")])
