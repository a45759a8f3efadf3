"""Running one tool call: parse it, have it authorized, run it, and report its result."""

import asyncio
from collections.abc import Mapping
from contextlib import nullcontext, suppress
from typing import Any

from pydantic_core import from_json

from handrail.agent.authorization import Authorization, ParsedCall, Refused
from handrail.agent.events import Call, Outcome, ToolFinished, ToolStarted
from handrail.agent.state import AgentState
from handrail.agent.toolbox import Toolbox
from handrail.agent.tools.base import Output, ToolError
from handrail.errors import HandrailError
from handrail.hooks.payloads import Payload, tool_response
from handrail.text import clip

_LOST = (
    "This call was interrupted and its result is lost. It may have run in part or in full, and it "
    "was not run again. Check what it did before you repeat it."
)
_STOPPED = "[This call was interrupted here. Check what it did before you repeat it.]"
_NOT_STARTED = "This call was never started, because the turn was interrupted."


async def run_call(state: AgentState, toolbox: Toolbox, call: Call) -> ToolFinished:
    """Run the call and emit its result. A failure becomes the result, for the model to act on."""
    services = state.services
    await services.task.raise_if_interrupted()
    try:
        parsed = _parse(state, toolbox, call)
        tool, arguments = parsed.tool, parsed.arguments
        request = {"tool_name": tool.name, "tool_input": tool.hook_input(arguments)}
        authorization = Authorization(state, parsed, state.hook_payload("PreToolUse", **request))
        escalation = await authorization.require(*toolbox.shell_for(arguments))
        await services.task.raise_if_interrupted()
    except asyncio.CancelledError:
        if not state.keeps_question:
            _emit_unfinished(state, call, "interrupted", _NOT_STARTED)
        raise
    except Refused as refusal:
        return _emit_unfinished(state, call, refusal.outcome, clip(str(refusal)))
    except Exception as error:  # noqa: BLE001 (the tool boundary)
        return _emit_unfinished(state, call, "failed", _error_text(error))

    may_write = not parsed.is_harmless or tool is toolbox.terminal
    edited = tool.paths(arguments) if parsed.is_edit else ()
    async with services.changes.watching(edited) if may_write else nullcontext():
        with services.workspace.granted(escalation):
            output = await _run(state, parsed, request)
        after = _log_result(state, parsed, request, output)
        # Saved before the hooks run: an interrupt during one must not hide that the call is done.
        finished = _emit_result(state, parsed, output)
        await state.run_hooks(after, tool.aliases)
    if output.running:
        services.changes.keep_watching()
    return finished


def close_unanswered_calls(state: AgentState) -> None:
    """Mark each call without a result as interrupted. Providers refuse a history with one."""
    for call in state.history.unanswered:
        text = _LOST if state.history.running else _NOT_STARTED
        _emit_unfinished(state, call, "interrupted", text)


def _parse(state: AgentState, toolbox: Toolbox, call: Call) -> ParsedCall:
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
        raise Refused("invalid", _error_text(error)) from None
    started = (
        state.history.running
        or state.emit(  # already running if asked about before a restart
            ToolStarted(
                call_id=call.id, tool=tool.name, title=tool.title(arguments), arguments=given
            )
        )
    )
    return ParsedCall(call.id, started.call_key, tool, arguments, extras.get("security_risk"))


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


async def _run(state: AgentState, call: ParsedCall, request: Payload) -> Output:
    """Run the tool. If it is interrupted, what it had printed is its result."""
    try:
        return await call.tool.run(call.arguments)
    except Exception as error:  # noqa: BLE001 (the tool boundary)
        return Output(_error_text(error), call.tool.failure_fields(call.arguments), is_error=True)
    except asyncio.CancelledError:
        if printed := call.tool.interrupted_output().strip("\n"):
            output = Output(printed, call.tool.failure_fields(call.arguments), is_error=True)
            _log_result(state, call, request, output)
            text = f"{printed}\n{_STOPPED}"
            state.emit(ToolFinished(call.id, call.tool.name, outcome="interrupted", text=text))
        raise


def _log_result(state: AgentState, call: ParsedCall, request: Payload, output: Output) -> Payload:
    """Log the result, and return it as the payload for the PostToolUse hooks."""
    response = tool_response(
        call.tool.kind, output.text, is_error=output.is_error, images=output.images, **output.fields
    )
    payload = state.hook_payload("PostToolUse", **request, tool_response=response)
    state.recorder.record(payload, **call.log_ids)
    return payload


def _emit_result(state: AgentState, call: ParsedCall, output: Output) -> ToolFinished:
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
    expected = isinstance(error, ToolError | HandrailError)
    return clip(str(error) if expected else f"{type(error).__name__}: {error}")
