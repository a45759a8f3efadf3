"""Checks a tool call before it runs: asks the guard, then the policy provider, and logs it."""

import os

from handrail.guard import is_on
from handrail.record import Json, merged, tool_events
from handrail.record.recorder import Recorder, setting

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping


class PreToolDecision:
    """Why a call must not run or, if `ask` is set, not before the user has agreed."""

    def __init__(self, reason: str, ask: bool = False) -> None:
        self.reason = reason
        self.ask = ask


def check_call(
    recorder: Recorder,
    payload: Json,
    *,
    call_id: str = "",
    mcp_server: str = "",
    cwd: str | None = None,
    environment: "Mapping[str, str]" = os.environ,
    can_ask: bool = False,
) -> PreToolDecision | None:
    """Return None if the call may run. `cwd` and `environment` are those of the agent's shell."""
    denial = question = None
    notices = []
    if is_on(recorder.workspace) and (policy := _ask_guard(payload, mcp_server, cwd, environment)):
        from handrail.record import events

        enforced = policy["enforcement"] == "enforce"
        if enforced and policy["decision"] == "ask" and can_ask:
            question = PreToolDecision(policy["reason"], ask=True)
        if enforced and not question:
            denial = events.denied(payload, policy)
        else:
            notices.append(events.flagged(payload, policy))
    if not denial and (executable := setting("POLICY_PROVIDER")):
        from handrail.record.provider import ask_provider

        envelope = merged(recorder.envelope(), {"mcp": {"server": mcp_server}})
        denial, failures = ask_provider(executable, payload, envelope, environment)
        notices += failures
    outcome = denial or tool_events.invoked(payload)
    recorder.write(outcome, *notices, call_id=call_id, mcp_server=mcp_server)
    return PreToolDecision(denial["policy"]["reason"]) if denial else question


def _ask_guard(
    payload: Json, mcp_server: str, cwd: str | None, environment: "Mapping[str, str]"
) -> Json | None:
    """Return the guard's verdict as an event's `policy` field, or None if no rule matches."""
    try:
        from handrail.guard.judge import judge

        verdict = judge({**payload, "metadata": {"mcp_server": mcp_server}}, cwd, environment)
    except Exception as error:  # noqa: BLE001 (a guard that fails must deny)
        reason = f"Handrail's guard failed on this call: {error!r}"
        return {"name": "guard", "enforcement": "enforce", "decision": "deny", "reason": reason}
    if verdict is None:
        return None
    decision = {"decision": verdict.action, "reason": verdict.reason}
    enforcement = "enforce" if verdict.blocks else "observe"
    return {"name": "guard", "id": verdict.rule, "enforcement": enforcement, **decision}
