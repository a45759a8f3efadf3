"""Running one tool call: parse it, pass the guard, the hooks and approval, run it, log it."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from pydantic_core import from_json

from handrail.agent.approvals import Question, needs_approval
from handrail.agent.events import Call, Decided, Outcome, ToolFinished, ToolStarted
from handrail.agent.state import AgentState
from handrail.agent.toolbox import Toolbox
from handrail.agent.tools.base import Output, Tool, ToolError
from handrail.agent.workspace import WorkspaceError
from handrail.credentials.key_redaction import redact_keys
from handrail.guard.pre_tool import check_call
from handrail.hooks.payloads import Payload, tool_response
from handrail.record import events as log
from handrail.record.hook_protocol import is_required
from handrail.text import clip

_INTERRUPTED = (
    "This call was interrupted and its result is lost. It may have run in part or in full, and it "
    "was not run again. Check what it did before you repeat it."
)
_NOT_STARTED = "This call was never started, because the turn was interrupted."


class _Refused(Exception):
    """The call will not run. The message is its result."""

    def __init__(self, outcome: Outcome, text: str) -> None:
        super().__init__(text)
        self.outcome = outcome


@dataclass(frozen=True, slots=True)
class _ParsedCall:
    id: str
    key: str
    tool: Tool[Any]
    arguments: Any
    risk: object  # the model's own rating

    @property
    def log_ids(self) -> dict[str, str]:
        return {"call_id": self.id, "mcp_server": self.tool.server or ""}


async def run_call(state: AgentState, toolbox: Toolbox, call: Call) -> ToolFinished:
    """Run the call and emit its result. A failure becomes the result, for the model to act on."""
    await state.services.task.raise_if_interrupted()
    try:
        parsed = _parse(state, toolbox, call)
        tool = parsed.tool
        request = {"tool_name": tool.name, "tool_input": tool.hook_input(parsed.arguments)}
        before = state.hook_payload("PreToolUse", **request)
        await _authorize(state, parsed, before, *toolbox.shell_for(parsed.arguments))
        await state.services.task.raise_if_interrupted()
    except asyncio.CancelledError:
        _emit_unfinished(state, call, "interrupted", _NOT_STARTED)
        raise
    except _Refused as refusal:
        return _emit_unfinished(state, call, refusal.outcome, clip(str(refusal)))

    try:
        output = await tool.run(parsed.arguments)
    except Exception as error:  # noqa: BLE001 (the tool boundary)
        output = Output(_error_text(error), tool.failure_fields(parsed.arguments), is_error=True)
    response = tool_response(
        tool.kind, output.text, is_error=output.is_error, images=output.images, **output.fields
    )
    after = state.hook_payload("PostToolUse", **request, tool_response=response)
    state.recorder.record(after, **parsed.log_ids)
    # Saved before the hooks run: an interrupt during one must not hide that the call is done.
    finished = _emit_result(state, parsed, output)
    await state.run_hooks(after, tool.aliases)
    return finished


def close_unanswered_calls(state: AgentState) -> None:
    """Mark each call without a result as interrupted. Providers refuse a history with one."""
    for call in state.history.unanswered:
        text = _INTERRUPTED if state.history.running else _NOT_STARTED
        _emit_unfinished(state, call, "interrupted", text)


def _parse(state: AgentState, toolbox: Toolbox, call: Call) -> _ParsedCall:
    given: dict[str, Any] = {}
    try:
        tool = toolbox.find(call.tool)
        own = tool.schema().get("properties", {})
        given = _parse_arguments(call, own)
        # OpenHands adds these two to every tool, and models trained on it send them unasked.
        extras = {n: given.pop(n, None) for n in ("summary", "security_risk") if n not in own}
        arguments = tool.parse(given)
    except Exception as error:  # noqa: BLE001 (the tool boundary)
        title = clip(call.arguments, 200)
        state.emit(ToolStarted(call_id=call.id, tool=call.tool, title=title, arguments=given))
        raise _Refused("invalid", _error_text(error)) from None
    title = tool.title(arguments)
    state.emit(ToolStarted(call_id=call.id, tool=tool.name, title=title, arguments=given))
    return _ParsedCall(call.id, call.key, tool, arguments, risk=extras.get("security_risk"))


def _parse_arguments(call: Call, properties: Mapping[str, Any]) -> dict[str, Any]:
    try:
        given = call.parse()
    except ValueError as error:
        raise ToolError(
            f"The arguments are not valid JSON ({error}). If they were long, send less at a time."
        ) from None
    for name, value in given.items():
        # Some models write a list or an object as a string of JSON.
        match value, properties.get(name):
            case str(), {"type": "array" | "object"}:
                with suppress(ValueError):
                    given[name] = from_json(value, allow_inf_nan=False)
    return given


async def _authorize(
    state: AgentState, call: _ParsedCall, sent: Payload, cwd: str, variables: Mapping[str, str]
) -> None:
    """Raise `_Refused` unless the guard, the hooks and the user all let the call run."""
    services, tool = state.services, call.tool
    for text in services.guard.new_notices():
        services.notify(text)
    check = partial(
        check_call,
        cwd=cwd,
        variables=variables,
        environment=services.shell_environment,
        default=services.guard.with_default,
        can_ask=True,
        required=any(is_required(hook.command) for hook in services.project.hooks),
    )
    # In a thread, since a policy provider may take seconds.
    decision = await asyncio.to_thread(check, state.recorder, sent, **call.log_ids)
    if decision and not decision.ask:
        raise _Refused("denied", decision.reason)
    hooks = await state.run_hooks(sent, tool.aliases)
    if hooks.denied:
        entry = redact_keys(log.blocked(sent, hooks.reason), services.keys)
        state.recorder.write(entry, **call.log_ids)
        raise _Refused("denied", f"A hook denied this call: {hooks.reason}")
    if reason := f"{decision.reason if decision else ''} {hooks.missing_verdicts}".strip():
        await _ask_user(state, call, sent, reason)
    elif needs_approval(state.approval_mode, call.risk) and not tool.is_harmless(call.arguments):
        await _ask_user(state, call, sent)


async def _ask_user(state: AgentState, call: _ParsedCall, sent: Payload, reason: str = "") -> None:
    try:
        diffs = call.tool.preview(call.arguments)
    except Exception as error:  # noqa: BLE001 (the tool boundary)
        raise _Refused("failed", _error_text(error)) from None  # nobody need approve a failure
    question = Question(
        call_id=call.id,
        call_key=call.key,
        tool=call.tool.name,
        title=call.tool.title(call.arguments),
        diffs=diffs,
        agent=state.name,
        reason=reason,
    )
    try:
        answer = await state.services.approvals.ask(redact_keys(question, state.services.keys))
    except Exception as error:  # noqa: BLE001 (the caller's own function: `send` raises it again)
        state.services.task.fail(error)
        answer = None
    if answer is None:
        text = f"This call needs approval, and nobody is here to give it. {reason}".strip()
        state.recorder.write(log.blocked(sent, text, "unattended"), **call.log_ids)
        raise _Refused("denied", text)
    decided = state.emit(Decided(call_id=call.id, approved=answer.approved, reason=answer.reason))
    entry = log.approved(sent) if answer.approved else log.rejected(sent, decided.reason)
    state.recorder.write(entry, **call.log_ids)
    if not answer.approved:
        raise _Refused("rejected", f"The user rejected this call. {answer.reason}".strip())


def _emit_result(state: AgentState, call: _ParsedCall, output: Output) -> ToolFinished:
    """Emit the path rules that the call activates, and then its result."""
    paths = call.tool.paths(call.arguments)
    rules = [state.emit(r) for r in state.services.activator.for_paths(paths, state.history.skills)]
    result = ToolFinished(
        call_id=call.id,
        tool=call.tool.name,
        outcome="failed" if output.is_error else "running" if output.running else "ok",
        text="\n".join(filter(None, (output.text, output.note))),
        context="\n\n".join(rule.text for rule in rules),
        images=output.images,
        diffs=output.diffs,
        exit_code=output.fields.get("exit_code"),
    )
    return state.emit(result)


def _emit_unfinished(state: AgentState, call: Call, outcome: Outcome, text: str) -> ToolFinished:
    return state.emit(ToolFinished(call_id=call.id, tool=call.tool, outcome=outcome, text=text))


def _error_text(error: Exception) -> str:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    expected = isinstance(error, ToolError | WorkspaceError)
    return clip(str(error) if expected else f"{type(error).__name__}: {error}")
