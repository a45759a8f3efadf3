"""Builds the log's events for prompts, replies, usage, sub-agents and decisions on a call."""

from handrail.record import Json, merged
from handrail.record.tool_events import event, invoked


def prompt(text: str) -> Json:
    return merged(event("prompt.submitted", "Prompt submitted to agent"), _input(text))


def reply(text: str) -> Json:
    return merged(event("agent.response", "Agent replied"), _output(text))


def usage(
    model: str,
    *,
    input_tokens: int,
    output_tokens: int,
    cache_read_tokens: int = 0,
    cache_write_tokens: int = 0,
    cost_usd: float | None = None,
) -> Json:
    """Build a usage event. `input_tokens` excludes the cached ones, and no cost means unknown."""
    counts = {
        "input_tokens": input_tokens,
        "output_tokens": output_tokens,
        "cache_read": {"input_tokens": cache_read_tokens},
        "cache_creation": {"input_tokens": cache_write_tokens},
        "cost_usd": cost_usd,
    }
    fields = {"model": model, "gen_ai": {"request": {"model": model}, "usage": counts}}
    return merged(event("token.usage", "Model usage reported"), fields)


def condensation(summary: str) -> Json:
    return merged(event("session.compacted", "Conversation history condensed"), _output(summary))


def error(kind: str, detail: str) -> Json:
    return merged(event("session.error", detail or kind, "high"), {"error": {"type": kind}})


def hook_failed(hook_event: str, hook: str, problem: str) -> Json:
    head = event("hook.failed", f"The {hook_event} hook `{hook}` {problem}", "medium")
    return merged(head, {"error": {"type": "hook_error"}})


def subagent_started(task: str) -> Json:
    return merged(event("subagent.started", "Sub-agent started"), _input(task))


def subagent_stopped(status: str) -> Json:
    return event("subagent.stopped", f"Sub-agent stopped: {status}")


def approved(payload: Json) -> Json:
    approval = {"approval": {"required": True, "decision": "allow"}}
    return _on_call(payload, event("approval.allowed", "Approved by the user"), approval)


def rejected(payload: Json, reason: str = "") -> Json:
    approval = {"approval": {"required": True, "decision": "deny", "reason": reason}}
    return _on_call(payload, event("approval.denied", "Rejected by the user", "medium"), approval)


def blocked(payload: Json, reason: str, by: str = "hook") -> Json:
    """Build the event for a stop by neither a person nor a policy, such as a project's hook."""
    policy = {"name": by, "enforcement": "enforce", "decision": "deny", "reason": reason}
    head = event("policy.blocked", reason or f"Blocked by {by}", "medium")
    return _on_call(payload, head, {"policy": policy})


def denied(payload: Json, policy: Json, severity: str = "high") -> Json:
    """Build the event that replaces `tool.invoked` when the guard or the provider denies."""
    approval = {"required": True, "decision": "deny", "reason": policy["reason"]}
    head = event("approval.denied", policy["reason"], severity)
    return _on_call(payload, head, {"approval": approval, "policy": policy, "phase": "pre-tool"})


def flagged(payload: Json, policy: Json) -> Json:
    """Build the event for a rule that matched and only logs, asks or is being observed."""
    head = event("policy.flagged", policy["reason"], "medium")
    return _on_call(payload, head, {"policy": policy})


def provider_failed(payload: Json, cause: str) -> Json:
    policy = {"name": "provider", "decision": "allow", "reason": cause}
    head = event("policy.failed", f"Policy provider failed: {cause}", "medium")
    return _on_call(payload, head, {"policy": policy, "error": {"type": "policy_provider_error"}})


def _on_call(payload: Json, head: Json, fields: Json) -> Json:
    call = invoked(payload)
    del call["phase"]
    return merged(call, head, fields)


def _input(text: str) -> Json:
    return {"prompt": {"text": text}, "gen_ai": {"input": _messages("user", text)}}


def _output(text: str) -> Json:
    return {"gen_ai": {"output": _messages("assistant", text)}}


def _messages(role: str, text: str) -> Json:
    parts = [{"type": "text", "content": text}]
    return {"messages": [{"role": role, "parts": parts}]} if text else {}
