"""One tool call, from the model's words to its result: parse, screen, hooks, approval, run."""

import asyncio
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

from handrail.agent.approvals import Question
from handrail.agent.events import Call, Decided, Outcome, ToolFinished, ToolStarted
from handrail.agent.state import AgentState
from handrail.agent.toolbox import Toolbox
from handrail.agent.tools.base import Output, Tool, ToolError, clip
from handrail.guard.pre_tool import check_call
from handrail.hooks.payloads import Payload, tool_response
from handrail.process.environment import redact_keys
from handrail.record import events as log

_INTERRUPTED = (
    "This call was interrupted and its result is lost. It may have run in part or in full, and it "
    "was not run again. Check what it did before you repeat it."
)
_NOT_STARTED = "This call was never started, because the turn was interrupted."


class _Refused(Exception):
    def __init__(self, outcome: Outcome, text: str) -> None:
        super().__init__(text)
        self.outcome = outcome


@dataclass(frozen=True, slots=True)
class _Parsed:
    id: str
    key: str
    tool: Tool[Any]
    arguments: Any
    risk: object

    @property
    def ids(self) -> dict[str, str]:
        return {"call_id": self.id, "mcp_server": self.tool.server or ""}


async def perform(state: AgentState, toolbox: Toolbox, call: Call) -> ToolFinished:
    """Whatever goes wrong becomes the call's result, for the model to recover from."""
    await state.services.task.raise_if_interrupted()
    try:
        parsed = _parse(state, toolbox, call)
        tool = parsed.tool
        sent = {"tool_name": tool.name, "tool_input": tool.hook_input(parsed.arguments)}
        await _clear(state, parsed, state.payload("PreToolUse", **sent), str(toolbox.terminal.cwd))
        await state.services.task.raise_if_interrupted()
    except asyncio.CancelledError:
        state.emit(ToolFinished(call.id, call.tool, "interrupted", _NOT_STARTED))
        raise
    except _Refused as refusal:
        return state.emit(ToolFinished(call.id, call.tool, refusal.outcome, clip(str(refusal))))

    output = await _run(parsed)
    response = tool_response(
        tool.kind, output.text, is_error=output.is_error, images=output.images, **output.fields
    )
    after = state.payload("PostToolUse", **sent, tool_response=response)
    state.recorder.record(after, **parsed.ids)
    rules = state.services.activator.for_paths(tool.paths(parsed.arguments), state.history.skills)
    context = "\n\n".join(state.emit(rule).text for rule in rules)
    text = "\n".join(filter(None, (output.text, output.note)))
    outcome: Outcome = "failed" if output.is_error else "running" if output.running else "ok"
    # Saved before the hooks run: an interrupt during one must not hide that the call is done.
    extras = output.images, output.diffs, output.fields.get("exit_code")
    finished = state.emit(ToolFinished(call.id, tool.name, outcome, text, context, *extras))
    await state.fire(after, tool.aliases)
    return finished


def abandon(state: AgentState) -> None:
    """Providers refuse a call without a result, and running it again is not ours to decide."""
    history = state.history
    for call in history.unanswered:
        text = _INTERRUPTED if history.running else _NOT_STARTED
        state.emit(ToolFinished(call.id, call.tool, "interrupted", text))


def _parse(state: AgentState, toolbox: Toolbox, call: Call) -> _Parsed:
    given: dict[str, Any] = {}
    try:
        tool = toolbox.find(call.tool)
        own = tool.schema().get("properties", {})
        given = _arguments(call, own)
        # OpenHands adds these two to every tool, and models trained on it send them unasked.
        extras = {n: given.pop(n, None) for n in ("summary", "security_risk") if n not in own}
        arguments = tool.parse(given)
    except Exception as error:  # noqa: BLE001 (the tool boundary)
        state.emit(ToolStarted(call.id, call.tool, clip(call.arguments, 200), given))
        raise _Refused("invalid", _told(error)) from None
    state.emit(ToolStarted(call.id, tool.name, tool.title(arguments), given))
    return _Parsed(call.id, call.key, tool, arguments, extras.get("security_risk"))


def _arguments(call: Call, properties: Mapping[str, Any]) -> dict[str, Any]:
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


async def _clear(state: AgentState, call: _Parsed, sent: Payload, cwd: str) -> None:
    """Return only if the guard, the hooks and the user all let the call run."""
    # In a thread, because a policy provider may take seconds.
    objection = await asyncio.to_thread(
        check_call,
        state.recorder,
        sent,
        cwd=cwd,
        environment=state.services.environment,
        can_ask=True,
        **call.ids,
    )
    if objection and not objection.ask:
        raise _Refused("denied", objection.reason)
    hooks = await state.fire(sent, call.tool.aliases)
    if hooks.denied:
        state.recorder.write(
            redact_keys(log.blocked(sent, hooks.reason), state.services.keys), **call.ids
        )
        raise _Refused("denied", f"A hook denied this call: {hooks.reason}")
    wanted = state.services.approvals.wanted(state.approval_floor, call.risk)
    if objection or (wanted and not call.tool.harmless(call.arguments)):
        await _ask(state, call, sent, objection.reason if objection else "")


async def _ask(state: AgentState, call: _Parsed, sent: Payload, why: str) -> None:
    try:
        diffs = call.tool.preview(call.arguments)
    except Exception as error:  # noqa: BLE001 (the tool boundary)
        raise _Refused("failed", _told(error)) from None  # nobody need approve what cannot work
    title = call.tool.title(call.arguments)
    question = Question(call.id, call.tool.name, title, diffs, state.name, why, call.key)
    try:
        answer = await state.services.approvals.ask(redact_keys(question, state.services.keys))
    except Exception as error:  # noqa: BLE001 (the caller's own function: `send` raises it again)
        state.services.task.fail(error)
        answer = None
    if answer is None:
        reason = f"This call needs approval, and nobody is here to give it. {why}".strip()
        state.recorder.write(log.blocked(sent, reason, "unattended"), **call.ids)
        raise _Refused("denied", reason)
    decided = state.emit(Decided(call.id, answer.approved, answer.reason))
    entry = log.approved(sent) if answer.approved else log.rejected(sent, decided.reason)
    state.recorder.write(entry, **call.ids)
    if not answer.approved:
        raise _Refused("rejected", f"The user rejected this call. {answer.reason}".strip())


async def _run(call: _Parsed) -> Output:
    try:
        return await call.tool.run(call.arguments)
    except Exception as error:  # noqa: BLE001 (the tool boundary)
        return Output(_told(error), call.tool.failure_fields(call.arguments), is_error=True)


def _told(error: Exception) -> str:
    while isinstance(error, ExceptionGroup):
        error = error.exceptions[0]
    return clip(str(error) if isinstance(error, ToolError) else f"{type(error).__name__}: {error}")
