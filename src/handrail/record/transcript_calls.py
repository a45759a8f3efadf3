"""Finds the tool calls in a saved conversation, and links them to the hook events in the log."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from handrail.record import Json, dig, events, fast_json, log_line, merged, text_at, tool_events
from handrail.record.transcript import Transcript, stamp

_RESULTS = ("ObservationEvent", "UserRejectObservation", "AgentErrorEvent")


@dataclass(frozen=True)
class Call:
    """A tool call, as the transcript's entries for its action and its result."""

    action: Json
    result: Json  # empty while there is none
    request: Json  # the payload of its PreToolUse hook
    fields: Json  # what only the transcript knows


def calls_in(transcript: Transcript, entries: list[Json], workspace: str) -> list[Call]:
    """Pair each result in `entries` with its action, then add the actions that have none."""
    actions = {entry.get("id"): entry for entry in entries if entry.get("kind") == "ActionEvent"}
    results = [entry for entry in entries if entry.get("kind") in _RESULTS]
    pairs = []
    for result in results:
        action_id = text_at(result, "action_id")  # may be from an earlier read, if it was waiting
        pairs.append((actions.pop(action_id, {}) or transcript.entry(action_id), result))
    pairs += [(action, {}) for action in actions.values() if action.get("action")]
    return [_call(transcript, action, result, workspace) for action, result in pairs]


def unlogged_events(call: Call) -> Iterator[Json]:
    """Yield every event of a call that no hook saw, as in a sub-agent."""
    for event in _hook_events(call):
        entry = call.action if event["phase"] == "pre-tool" else call.result
        yield stamp(merged(event, call.fields), entry)
    yield from _outcome(call, denial_is_logged=False)


def link_events(calls: list[Call], logged: list[Json]) -> Iterator[Json]:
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


def _call(transcript: Transcript, action: Json, result: Json, workspace: str) -> Call:
    name = text_at(action or result, "tool_name")
    request = {"tool_name": name, "tool_input": action.get("action"), "working_dir": workspace}
    is_mcp = dig(action, "action", "kind") == "MCPToolAction"
    fields = {
        "gen_ai": {"tool": {"call": {"id": text_at(action or result, "tool_call_id")}}},
        "mcp": {"server": transcript.mcp_server(name) if is_mcp else None},
    }
    return Call(action, result, request, fields)


def _hook_events(call: Call) -> list[Json]:
    before = [tool_events.invoked(call.request)] if call.request["tool_input"] else []
    if observation := call.result.get("observation"):
        return before + tool_events.completed({**call.request, "tool_response": observation})
    return before


def _match_key(event: Json) -> str:
    """Return a key that a logged event shares with the same one rebuilt from a transcript."""
    return fast_json.dumps([event["phase"], log_line.scrub({"tool": event.get("tool")})])


def _outcome(call: Call, denial_is_logged: bool) -> Iterator[Json]:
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
