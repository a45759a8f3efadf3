"""One agent's identity and memory, and its ways of telling the world what it does."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, TypeVar

from handrail.agent import audit_events
from handrail.agent.approvals import MODES, Mode
from handrail.agent.events import Event, HookRan, Prompted, Replied, Spent, ToolStarted
from handrail.agent.history import History
from handrail.agent.models.base import Model, Request
from handrail.agent.roles import Role
from handrail.agent.services import SharedServices
from handrail.agent.usage import Usage
from handrail.config.values import Hook, HookEvent
from handrail.hooks.payloads import Payload, payload
from handrail.hooks.runner import BLOCKING_EVENTS, Judge, Outcome
from handrail.process.environment import redact_keys
from handrail.record.recorder import Recorder

E = TypeVar("E", bound=Event)


@dataclass(eq=False)
class AgentState:
    services: SharedServices
    role: Role
    model: Model
    hooks: Sequence[Hook]
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    name: str | None = None
    parent: "AgentState | None" = None
    parent_call: ToolStarted | None = None
    judge: Judge | None = None

    def __post_init__(self) -> None:
        saved = self.services.store.events
        own = [event for event in saved if event.conversation == self.id]
        self.history = History(own)
        spending = (
            e.usage for e in (own if self.parent else saved) if isinstance(e, Replied | Spent)
        )
        self.usage = sum(spending, Usage())
        self.recorder = Recorder(
            self.id,
            str(self.services.project.root),
            transcript_path=str(self.services.store.path),
            parent_id=self.parent.id if self.parent else None,
            agent=self.name,
        )

    def lineage(self) -> Iterator["AgentState"]:
        """This agent, then each of its ancestors."""
        yield self
        if self.parent:
            yield from self.parent.lineage()

    @property
    def approval_floor(self) -> Mode:
        return min((state.role.approvals for state in self.lineage()), key=MODES.index)

    def emit(self, event: E) -> E:
        signed = replace(event, conversation=self.id, agent=self.name)
        if call := self.parent_call:
            signed = replace(signed, parent_call=call.call_id, parent_call_key=call.call_key)
        signed = self.services.stamp(signed)
        self.history.add(signed)
        if isinstance(signed, Replied | Spent):
            for state in self.lineage():
                state.usage += signed.usage
        self.recorder.write(*audit_events.entries(signed))
        self.services.publish(signed)
        return signed

    def payload(self, event: HookEvent, **fields: Any) -> Payload:
        built = payload(event, self.id, self.services.project.root, **fields)
        return redact_keys(built, self.services.keys)

    async def fire(
        self, sent: Payload, aliases: Sequence[str] = (), *, stop_denied_before: bool = False
    ) -> Outcome:
        event = sent["event_type"]
        outcome = await self.services.hooks.fire(
            self.hooks,
            sent,
            judge=self.judge,
            aliases=aliases,
            stop_denied_before=stop_denied_before,
        )
        for reply in outcome.replies:
            denied = reply.denied and event in BLOCKING_EVENTS
            label = reply.hook.name or reply.hook.command or f"{reply.hook.type} hook"
            self.emit(HookRan(event, label, denied, outcome.reason * denied, reply.problem))
        return outcome

    async def announce(
        self, event: HookEvent, *, message: str | None = None, stop_denied_before: bool = False
    ) -> Outcome:
        """Log an event that concerns no tool, and run its hooks."""
        sent = self.payload(event, message=message)
        if self.parent is None:  # a sub-agent's prompts and stops are not the user's
            self.recorder.record(sent)
        return await self.fire(sent, stop_denied_before=stop_denied_before)

    async def ask(self, instructions: str, question: str) -> str:
        """One request outside the dialogue, with no tools."""
        request = Request(instructions, [Prompted(question)])
        reply = await self.model.reply(request, lambda _: None)
        self.emit(Spent(reply.model, reply.usage))
        return reply.text
