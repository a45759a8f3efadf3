"""The tool calls in a saved conversation, and which hook events in the log belong to each."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from handrail.record import Json, dig, events, fast_json, limits, merged, text_at, tools
from handrail.record.transcript import Transcript, stamped

_RESULTS = ("ObservationEvent", "UserRejectObservation", "AgentErrorEvent")


@dataclass(frozen=True)
class Call:
    action: Json
    result: Json  # empty while there is none
    request: Json  # the payload of its PreToolUse hook
    fields: Json  # what only the transcript knows


def calls_in(transcript: Transcript, entries: list[Json], workspace: str) -> list[Call]:
    actions = {entry.get("id"): entry for entry in entries if entry.get("kind") == "ActionEvent"}
    results = [entry for entry in entries if entry.get("kind") in _RESULTS]
    pairs = []
    for result in results:
        earlier = text_at(result, "action_id")  # an action can wait for approval across readings
        pairs.append((actions.pop(earlier, {}) or transcript.entry(earlier), result))
    pairs += [(action, {}) for action in actions.values() if action.get("action")]
    return [_call(transcript, action, result, workspace) for action, result in pairs]


def retold(call: Call) -> Iterator[Json]:
    """Every event of a call that no hook saw, as in a sub-agent."""
    for event in _as_hooks_see_it(call):
        entry = call.action if event["phase"] == "pre-tool" else call.result
        yield stamped(merged(event, call.fields), entry)
    yield from _outcome(call, denial_is_logged=False)


def linked(calls: list[Call], logged: list[Json]) -> Iterator[Json]:
    """For each call, an event that gives its id to the hook events in `logged`, and its outcome."""
    unclaimed = defaultdict(list)
    for event in logged:
        if "phase" in event and "transcript" not in event:
            unclaimed[_likeness(event)].append(event)
    # Backwards, because the start of a resumed conversation may be older than the hooks.
    claims = []
    for call in reversed(calls):
        candidates = (unclaimed[_likeness(event)] for event in _as_hooks_see_it(call))
        claims.append([found.pop() for found in candidates if found])
    for call, claimed in zip(calls, reversed(claims), strict=True):
        if claimed:
            link = tools.event("tool.linked", "Tool call identified")
            link["links"] = [dig(event, "event", "id") for event in claimed]
            yield stamped(merged(link, call.fields), call.result or call.action)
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


def _as_hooks_see_it(call: Call) -> list[Json]:
    before = [tools.invoked(call.request)] if call.request["tool_input"] else []
    if observation := call.result.get("observation"):
        return before + tools.completed({**call.request, "tool_response": observation})
    return before


def _likeness(event: Json) -> str:
    """Equal for an event in the log and the same event rebuilt from the transcript."""
    return fast_json.dumps([event["phase"], limits.scrub({"tool": event.get("tool")})])


def _outcome(call: Call, denial_is_logged: bool) -> Iterator[Json]:
    """The endings that fire no hook: a rejection, or a call that was never valid."""
    kind, reason = call.result.get("kind"), text_at(call.result, "rejection_reason")
    if kind == "AgentErrorEvent":
        response = {"is_error": True, "content": text_at(call.result, "error")}
        event = tools.completed({**call.request, "tool_response": response})[0]
    elif kind != "UserRejectObservation" or denial_is_logged:
        return
    elif call.result.get("rejection_source") == "hook":
        event = events.blocked(call.request, reason)
    else:
        event = events.rejected(call.request, reason)
    yield stamped(merged(event, call.fields), call.result)
