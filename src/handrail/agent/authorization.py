"""Deciding whether a call may run: the guard, the hooks, the sandbox's limits, and the user."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from handrail.agent import permissions
from handrail.agent.approvals import Answer, Question, needs_approval
from handrail.agent.events import ApprovalRequested, Decided, Outcome, ToolQueued
from handrail.agent.history import USER_CALL
from handrail.agent.permissions import Permission
from handrail.agent.state import AgentState
from handrail.agent.tools.base import Tool
from handrail.agent.workspace import Escalation
from handrail.credentials.key_redaction import redact_keys
from handrail.guard.pre_tool import check_call
from handrail.hooks.payloads import Payload
from handrail.record import events as log
from handrail.record.hook_protocol import is_required
from handrail.toolcalls import names

_NO_SANDBOX = "No sandbox works here, so this command would run unconfined."
_CONFINED = "This call would leave the sandbox, which nobody can allow here. Work within it."
_PLANNING = "Plan mode is read-only. Present your plan: the user can then let you carry it out."


class Refused(Exception):
    """The call will not run. The message is its result."""

    def __init__(self, outcome: Outcome, text: str) -> None:
        super().__init__(text)
        self.outcome = outcome


@dataclass(frozen=True, slots=True)
class ParsedCall:
    id: str
    key: str
    tool: Tool[Any]
    arguments: Any
    risk: object  # the model's own rating

    @property
    def log_ids(self) -> dict[str, str]:
        return {"call_id": self.id, "mcp_server": self.tool.server or ""}

    @property
    def is_harmless(self) -> bool:
        return self.tool.is_harmless(self.arguments)

    @property
    def is_command(self) -> bool:
        return self.tool.name == names.TERMINAL and not self.is_harmless

    @property
    def is_edit(self) -> bool:
        if self.tool.name == names.FILE_EDITOR:
            return bool(self.arguments.command != "view")
        return self.tool.name == names.APPLY_PATCH


@dataclass(frozen=True)
class Authorization:
    """The checks on one call. `payload` is what the guard and the hooks are shown."""

    state: AgentState
    call: ParsedCall
    payload: Payload

    async def require(self, cwd: str, variables: Mapping[str, str]) -> Escalation | None:
        """Raise `Refused` unless the call may run. Return what it may do beyond the sandbox."""
        call, services = self.call, self.state.services
        reasons = [await self._pass_guard(cwd, variables), await self._pass_hooks()]
        if call.tool.name not in names.ALWAYS_AVAILABLE:
            await services.prepare_sandbox()
        escalation = call.tool.escalation(call.arguments)
        if services.approvals.mode == "plan" and (escalation or call.is_edit):
            self._block(_PLANNING, by="plan mode")
        if escalation and not services.options.may_escalate:
            self._block(_CONFINED, by="sandbox")
        if escalation:
            reasons.append(escalation.reason)
        elif call.is_command and services.lacks_sandbox and call.id != USER_CALL:
            reasons.append(_NO_SANDBOX)
        if reason := " ".join(filter(None, reasons)):
            async with self._turn_to_ask():
                await self._ask(reason=reason, leaves=bool(escalation))
        elif self._mode_asks():
            async with self._turn_to_ask():
                await self._ask_unless_remembered(Path(cwd))
        return escalation

    @asynccontextmanager
    async def _turn_to_ask(self) -> AsyncIterator[None]:
        lock = self.state.services.approvals.one_at_a_time
        if queued := lock.locked():
            self.state.emit(ToolQueued(self.call.id, waiting=True))
        async with lock:
            if queued:
                self.state.emit(ToolQueued(self.call.id, waiting=False))
            yield

    async def _pass_guard(self, cwd: str, variables: Mapping[str, str]) -> str:
        """Return why the guard wants the user asked, if it does."""
        services = self.state.services
        for text in services.guard.new_notices():
            services.stream.notify(text)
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
        recorder, ids = self.state.recorder, self.call.log_ids
        decision = await asyncio.to_thread(check, recorder, self.payload, **ids)
        if decision and not decision.ask:
            raise Refused("denied", decision.reason)
        return decision.reason if decision else ""

    async def _pass_hooks(self) -> str:
        """Return which hooks gave no verdict, if any."""
        hooks = await self.state.run_hooks(self.payload, self.call.tool.aliases)
        if hooks.denied:
            self._log(log.blocked(self.payload, hooks.reason))
            raise Refused("denied", f"A hook denied this call: {hooks.reason}")
        return hooks.missing_verdicts

    def _mode_asks(self) -> bool:
        call, sandbox = self.call, self.state.services.sandbox
        if call.is_harmless or call.id == USER_CALL:
            return False
        confined = call.tool.name in names.BUILT_IN_TOOLS and sandbox.status.backend != "none"
        modes = self.state.approval_modes
        return any(needs_approval(mode, call.risk, confined=confined) for mode in modes)

    async def _ask_unless_remembered(self, cwd: Path) -> None:
        if not self._mode_asks():  # it changed while another agent's question was open
            return
        remembered, needs = self.state.services.permissions, self._needs(cwd)
        offers = remembered.missing(needs) if needs else ()
        if needs and not offers:
            self._log(log.approved(self.payload) | {"message": "Always allowed by the user"})
        elif (await self._ask(offers=offers)).remember and offers:
            remembered.grant(offers)

    def _needs(self, cwd: Path) -> list[Permission]:
        """Return the permissions that would cover the call, or nothing if none can."""
        call, services = self.call, self.state.services
        if not services.options.use_permissions or services.approvals.mode == "plan":
            return []
        if call.is_command and not call.arguments.is_input:
            line = call.arguments.command
            has_key = line != redact_keys(line, services.keys)  # which must not be saved
            return [] if has_key else services.permissions.needed_for(line, cwd)
        paths = call.tool.paths(call.arguments)
        return [permissions.EDITS] if call.is_edit and all(map(self._is_ordinary, paths)) else []

    def _is_ordinary(self, given: str) -> bool:
        """Whether a path is the project's and, with no sandbox to ask for it, no tool's setting."""
        workspace = self.state.services.workspace
        if not workspace.contains(path := workspace.locate(given)):
            return False
        parts = workspace.resolve(path).relative_to(workspace.root).parts
        return workspace.sandbox.is_on or not any(name.startswith(".") for name in parts)

    async def _ask(
        self, *, reason: str = "", offers: tuple[Permission, ...] = (), leaves: bool = False
    ) -> Answer:
        """Return the user's yes, or raise `Refused`."""
        state, call, services = self.state, self.call, self.state.services
        question = Question(
            call_id=call.id,
            call_key=call.key,
            tool=call.tool.name,
            title=call.tool.title(call.arguments),
            diffs=call.tool.preview(call.arguments),  # if it raises, nobody need approve a failure
            agent=state.name,
            reason=reason,
            offers=offers,
            leaves_sandbox=leaves,
        )
        if services.approvals.approver:
            state.emit(ApprovalRequested(call_id=call.id, reason=reason))
        try:
            answer = await services.approvals.ask(redact_keys(question, services.keys))
        except Exception as error:  # noqa: BLE001 (the caller's own function: `send` raises it)
            services.task.fail(error)
            answer = None
        if answer is None and not reason and not self._mode_asks():
            state.emit(Decided(call_id=call.id, approved=True, reason="The mode no longer asks."))
            return Answer(approved=True)
        if answer is None:
            text = f"This call needs approval, and nobody is here to give it. {reason}"
            self._block(f"{text.strip()}\n{services.approvals.remedy}".strip(), by="unattended")
        state.emit(Decided(call_id=call.id, approved=answer.approved, reason=answer.reason))
        if not answer.approved:
            self._log(log.rejected(self.payload, answer.reason))
            raise Refused("rejected", f"The user rejected this call. {answer.reason}".strip())
        self._log(log.approved(self.payload))
        return answer

    def _block(self, text: str, *, by: str) -> NoReturn:
        self._log(log.blocked(self.payload, text, by))
        raise Refused("denied", text)

    def _log(self, entry: dict[str, Any]) -> None:
        self.state.recorder.write(redact_keys(entry, self.state.services.keys), **self.call.log_ids)
