"""Checks a tool call before it runs: asks the guard, then the policy provider, and logs it."""

import os

from handrail.guard import is_on
from handrail.record import Json, merged, tool_events
from handrail.record.recorder import Recorder, setting
from handrail.toolcalls.names import ALWAYS_AVAILABLE

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Mapping

    from handrail.guard.judge import AddDefault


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
    variables: "Mapping[str, str] | None" = None,
    default: "AddDefault | None" = None,
    can_ask: bool = False,
    required: bool = False,
) -> PreToolDecision | None:
    """Return None if the call may run. The agent's shell began with `environment`.

    It is now in `cwd`, and holds `variables`. Without `cwd`, it is known by its earlier calls.
    If Handrail is `required`, a call is denied when the log or the policy provider fails.
    """
    denial = question = None
    notices = []
    is_guarded = default or is_on(recorder.workspace)
    variables = environment if variables is None else variables
    if is_guarded and (policy := _ask_guard(payload, mcp_server, cwd, variables, default)):
        from handrail.record import events

        enforced = policy["enforcement"] == "enforce"
        if enforced and policy["decision"] == "ask" and can_ask:
            question = PreToolDecision(policy["reason"], ask=True)
        if enforced and not question:
            denial = events.denied(payload, policy)
        else:
            notices.append(events.flagged(payload, policy))
    # Whatever fails, the agent must be able to stop and say why.
    must_run = payload.get("tool_name") in ALWAYS_AVAILABLE
    if not denial and (executable := setting("POLICY_PROVIDER")):
        from handrail.record.provider import ask_provider

        envelope = merged(recorder.envelope(), {"mcp": {"server": mcp_server}})
        on_failure = "allow" if must_run else "deny" if required else "ask" if can_ask else "allow"
        denial, failures = ask_provider(executable, payload, envelope, environment, on_failure)
        notices += failures
        if failures and on_failure == "ask":
            reason = f"{question.reason if question else ''} {failures[0]['message']}."
            question = PreToolDecision(reason.strip(), ask=True)
    outcome = denial or tool_events.invoked(payload)
    is_logged = recorder.write(outcome, *notices, call_id=call_id, mcp_server=mcp_server)
    if denial:
        return PreToolDecision(denial["policy"]["reason"])
    if required and not is_logged and not must_run:
        return PreToolDecision(
            f"Handrail is required here, and could not write this call to its log, {recorder.log}."
            " Stop and tell the user: `handrail hooks status` shows the cause."
        )
    if is_guarded and cwd is None:
        from handrail.guard.shell_memory import remember

        remember(payload)
    return question


def _ask_guard(
    payload: Json,
    mcp_server: str,
    cwd: str | None,
    environment: "Mapping[str, str]",
    default: "AddDefault | None",
) -> Json | None:
    """Return the guard's verdict as an event's `policy` field, or None if no rule matches."""
    try:
        from handrail.guard.judge import judge

        if cwd is None:
            from handrail.guard.shell_memory import recall

            cwd, environment = recall(payload)
        call = {**payload, "metadata": {"mcp_server": mcp_server}}
        verdict = judge(call, cwd, environment, default=default, remember=True)
    except Exception as error:  # noqa: BLE001 (a guard that fails must deny)
        reason = f"Handrail's guard failed on this call: {error!r}"
        return {"name": "guard", "enforcement": "enforce", "decision": "deny", "reason": reason}
    if verdict is None:
        return None
    decision = {"decision": verdict.action, "reason": verdict.reason}
    enforcement = "enforce" if verdict.blocks else "observe"
    return {"name": "guard", "id": verdict.rule, "enforcement": enforcement, **decision}
