"""Approval modes, and asking the user whether a tool call may run."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Literal

from handrail.agent.events import Diff
from handrail.agent.permissions import Permission

Mode = Literal["always", "risky", "never", "auto", "plan"]
MODES: tuple[Mode, ...] = ("always", "risky", "never", "auto", "plan")
RISK_SCHEMA = {
    "type": "string",
    "enum": ["LOW", "MEDIUM", "HIGH"],
    "description": "HIGH if it is hard to undo, or reaches credentials or beyond the project.",
}


@dataclass(frozen=True, slots=True)
class Question:
    """A tool call that waits for approval."""

    call_id: str
    tool: str
    title: str  # the whole command, or the verb and path
    diffs: tuple[Diff, ...] = ()
    agent: str | None = None  # the sub-agent that asks
    reason: str = ""  # why, if the guard asks, a hook gave no verdict or the sandbox is left
    call_key: str = ""  # as on the call's events
    offers: tuple[Permission, ...] = ()  # what an answer with `remember` always allows
    leaves_sandbox: bool = False  # `reason` says how


class Unattended(Exception):
    """Nobody is there to answer. The message, if any, is the remedy for a refused call."""


@dataclass(frozen=True, slots=True)
class Answer:
    approved: bool
    reason: str = ""  # for the model, on a refusal
    remember: bool = False  # with a yes: always allow what the question offers


# An approver raises `Unattended` if it finds that no person is behind it.
Approver = Callable[[Question], Answer | bool | Awaitable[Answer | bool]]


def needs_approval(mode: Mode, risk: object, *, confined: bool) -> bool:
    """Whether `mode` asks about a call that the model rated `risk`. No rating counts as high."""
    if mode in ("auto", "plan"):
        return not confined
    return mode == "always" or (mode == "risky" and risk not in ("LOW", "MEDIUM"))


@dataclass
class Approvals:
    """A conversation's approval mode, and the function that answers its questions, if any."""

    mode: Mode
    approver: Approver | None
    remedy: str = ""  # for the lack of an approver
    # Sub-agents run in parallel, and people do not.
    one_at_a_time: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def ask(self, question: Question) -> Answer | None:
        """Return the approver's answer, or None if nobody is there to give one."""
        if self.approver is None:
            return None
        try:
            given = self.approver(question)
            answer = await given if inspect.isawaitable(given) else given
        except Unattended as unattended:
            self.approver, self.remedy = None, str(unattended)
            return None
        return answer if isinstance(answer, Answer) else Answer(answer is True)
