"""Deciding on a call before it runs: the guard, then the policy provider, then the log."""

import os

from handrail.guard import is_on
from handrail.record import Json, events, merged, tools
from handrail.record.envelope import setting
from handrail.record.recorder import Recorder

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
    """Put a call to the guard, then to the policy provider, and record it with their verdicts."""
    remarks = []
    denial = question = None
    if is_on(recorder.workspace) and (ruling := _ruling(payload, mcp_server, cwd, environment)):
        enforced = ruling["enforcement"] == "enforce"
        if enforced and ruling["decision"] == "ask" and can_ask:
            question = PreToolDecision(ruling["reason"], ask=True)
        if enforced and not question:
            denial = events.denied(payload, ruling)
        else:
            remarks.append(events.flagged(payload, ruling))
    if not denial and (executable := setting("POLICY_PROVIDER")):
        from handrail.record.provider import consult

        context = merged(recorder.envelope(), {"mcp": {"server": mcp_server}})
        denial, failures = consult(os.path.expanduser(executable), payload, context, environment)
        for failure in failures:
            remarks.append(events.provider_failed(payload, failure))
            from handrail.record import hook_errors

            hook_errors.note(
                "provider", f"The policy provider failed, which allows the call: {failure}"
            )
    outcome = denial or tools.invoked(payload)
    recorder.write(outcome, *remarks, call_id=call_id, mcp_server=mcp_server)
    return PreToolDecision(denial["policy"]["reason"]) if denial else question


def _ruling(
    payload: Json, mcp_server: str, cwd: str | None, environment: "Mapping[str, str]"
) -> Json | None:
    """The guard's verdict as an event's `policy`."""
    try:
        from handrail.guard.judge import judge

        verdict = judge(
            {**payload, "metadata": {"mcp_server": mcp_server or None}}, cwd, environment
        )
    except Exception as error:  # noqa: BLE001 (a guard that breaks must not wave calls through)
        reason = f"Handrail's guard failed on this call: {error!r}"
        return {"name": "guard", "enforcement": "enforce", "decision": "deny", "reason": reason}
    if verdict is None:
        return None
    return {
        "name": "guard",
        "id": verdict.rule,
        "enforcement": "enforce" if verdict.blocks else "observe",
        "decision": verdict.action,
        "reason": verdict.reason,
    }
