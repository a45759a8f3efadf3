"""Approval modes, and asking the user whether a tool call may run."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Literal

from handrail.agent.events import Diff

Mode = Literal["always", "risky", "never"]
MODES: tuple[Mode, ...] = ("always", "risky", "never")  # the strictest first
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
    reason: str = ""  # why, if the guard asks or a hook gave no verdict
    call_key: str = ""  # as on the call's events


@dataclass(frozen=True, slots=True)
class Answer:
    approved: bool
    reason: str = ""  # for the model, on a refusal


Approver = Callable[[Question], Answer | bool | Awaitable[Answer | bool]]


def needs_approval(mode: Mode, risk: object) -> bool:
    """Whether `mode` asks about a call that the model rated `risk`. No rating counts as high."""
    return mode == "always" or (mode == "risky" and risk not in ("LOW", "MEDIUM"))


class Approvals:
    """A conversation's approval mode, and the function that answers its questions."""

    def __init__(self, mode: Mode, approver: Approver | None) -> None:
        self.mode = mode
        self._approver = approver
        self._one_at_a_time = asyncio.Lock()  # sub-agents run in parallel, and people do not

    async def ask(self, question: Question) -> Answer | None:
        """Return the approver's answer, or None if there is no approver."""
        if self._approver is None:
            return None
        async with self._one_at_a_time:
            given = self._approver(question)
            answer = await given if inspect.isawaitable(given) else given
        return answer if isinstance(answer, Answer) else Answer(answer is True)
