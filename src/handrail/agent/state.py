"""Per-agent state (id, history, usage), with methods to emit events and run hooks."""

import asyncio
import uuid
from collections.abc import Container, Iterator, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from handrail.agent import audit_events
from handrail.agent.approvals import Mode
from handrail.agent.event_ids import E
from handrail.agent.events import (
    HookRan,
    Prompted,
    Replied,
    SkillActivated,
    Spent,
    ToolStarted,
    Usage,
)
from handrail.agent.history import History, awaits_answer, without_undone
from handrail.agent.models.base import Model, Request
from handrail.agent.models.remote import RemoteModel
from handrail.agent.roles import Role
from handrail.agent.services import SharedServices
from handrail.config.values import Hook, HookEvent
from handrail.credentials.key_redaction import redact_keys
from handrail.hooks.payloads import Payload, payload
from handrail.hooks.replies import HookReply
from handrail.hooks.runner import BLOCKING_EVENTS, HookOutcome, ModelHookRunner, hook_label
from handrail.record import tool_events
from handrail.record.recorder import LIFECYCLE, Recorder
from handrail.record.transcript import started_by_host


@dataclass(eq=False)
class AgentState:
    """The main agent or one sub-agent. Its history is rebuilt from the saved events with its id."""

    services: SharedServices
    role: Role
    model: Model
    hooks: Sequence[Hook]
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    name: str | None = None  # a sub-agent's type
    parent: "AgentState | None" = None
    parent_call: ToolStarted | None = None
    judge: ModelHookRunner | None = None  # runs the hooks that ask a model

    def __post_init__(self) -> None:
        saved = self.services.store.events
        self.rebuild_history()
        counted = [event for event in saved if event.conversation == self.id or not self.parent]
        self.usage = sum((e.usage for e in counted if isinstance(e, Replied | Spent)), Usage())
        self.recorder = Recorder(
            self.id,
            str(self.services.project.root),
            transcript_path=str(self.services.store.path),
            parent_id=self.parent.id if self.parent else None,
            agent=self.name,
        )

    def rebuild_history(self) -> None:
        events = without_undone(self.services.store.events)
        self.history = History(event for event in events if event.conversation == self.id)

    def lineage(self) -> Iterator["AgentState"]:
        """Yield this agent, then each of its ancestors."""
        yield self
        if self.parent:
            yield from self.parent.lineage()

    @property
    def approval_modes(self) -> set[Mode]:
        """The user's mode and those of the roles. All apply, so a sub-agent only adds questions."""
        return {self.services.approvals.mode, *(each.role.approvals for each in self.lineage())}

    @property
    def has_open_question(self) -> bool:
        """Whether its current call waits for approval, or did so when the conversation was left."""
        call = self.history.running
        return call is not None and awaits_answer(self.services.store.events, call.call_key)

    @property
    def keeps_question(self) -> bool:
        """Whether the conversation is closing with a question, to be asked again on a resume."""
        return self.services.closing and self.has_open_question

    def emit(self, event: E) -> E:
        """Stamp an event, add it to the history, the audit log and the stream, and return it."""
        event = replace(event, conversation=self.id, agent=self.name)
        if call := self.parent_call:
            event = replace(event, parent_call=call.call_id, parent_call_key=call.call_key)
        event = self.services.stream.stamp(event)
        self.history.add(event)
        if isinstance(event, Replied | Spent):
            for state in self.lineage():
                state.usage += event.usage
        if not (isinstance(event, SkillActivated) and self.services.options.is_trial):
            self.recorder.write(*audit_events.log_entries(event))
        self.services.stream.publish(event)
        return event

    def hook_payload(self, event: HookEvent, **fields: Any) -> Payload:
        fields = redact_keys(fields, self.services.keys)
        return payload(event, self.id, self.services.project.root, **fields)

    async def run_hooks(
        self,
        sent: Payload,
        aliases: Sequence[str] = (),
        *,
        stop_denied: bool = False,
        skip: Container[str] = (),
    ) -> HookOutcome:
        """Run the matching hooks, but for the commands in `skip`. Emit a `HookRan` for each."""
        event = sent["event_type"]

        def report(reply: HookReply, *, denied: bool = False, reason: str = "") -> None:
            hook, problem = hook_label(reply.hook), reply.problem
            self.emit(
                HookRan(event=event, hook=hook, denied=denied, reason=reason, problem=problem)
            )

        outcome = await self.services.hooks.fire(
            (hook for hook in self.hooks if hook.command not in skip),
            sent,
            judge=self.judge,
            aliases=aliases,
            stop_denied_before=stop_denied,
            on_background_failure=report,
        )
        for reply in outcome.replies:
            denied = reply.denied and event in BLOCKING_EVENTS
            report(reply, denied=denied, reason=outcome.reason if denied else "")
        return outcome

    async def run_session_hooks(
        self, event: HookEvent, *, message: str | None = None, stop_denied: bool = False
    ) -> HookOutcome:
        """Log an event that concerns no tool, and run its hooks."""
        sent = self.hook_payload(event, message=message)
        if self.parent is None:  # a sub-agent's prompts and stops are not the user's
            self._record(sent)
        is_start = event == "SessionStart" and self.parent is None
        ran = started_by_host(self.services.project.root) if is_start else {}
        outcome = await self.run_hooks(sent, stop_denied=stop_denied, skip=ran)
        return replace(outcome, context="\n".join(filter(None, [*ran.values(), outcome.context])))

    def _record(self, sent: Payload) -> None:
        if sent["event_type"] == "SessionStart":
            status = self.services.sandbox.status
            sandbox = {"sandbox": asdict(status) | {"lacks": list(status.lacks)}}
            self.recorder.write(tool_events.event(*LIFECYCLE["SessionStart"]) | sandbox)
        else:
            self.recorder.record(sent)

    async def load_model(self) -> None:
        if isinstance(self.model, RemoteModel):
            await asyncio.shield(self.model.warm_up())

    async def ask_model(self, instructions: str, question: str, images: Sequence[str] = ()) -> str:
        """Send one request, without the history or tools, and return the reply's text."""
        request = Request(instructions, [Prompted(question, images=tuple(images))])
        reply = await self.model.reply(request, lambda _: None)
        self.emit(Spent(model=reply.model, usage=reply.usage))
        return reply.text
