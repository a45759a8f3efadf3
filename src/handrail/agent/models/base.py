"""The `Model` interface that the agent loop calls, with its requests and errors."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, Protocol, get_args

from handrail.agent.events import Delta, Message, Notice, Replied, Retrying
from handrail.errors import HandrailError

Effort = Literal["none", "low", "medium", "high", "xhigh"]  # how much the model reasons
EFFORTS: tuple[Effort, ...] = get_args(Effort)


class ModelError(HandrailError):
    """The model gave no reply. The message is one sentence for the user."""


class ContextWindowError(ModelError):
    """The request was too long for the model."""


class ImageError(ModelError):
    """The model rejected the request's images."""


class TransientError(ModelError):
    """The same request may succeed later."""

    def __init__(self, message: str, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


@dataclass(frozen=True, slots=True)
class ToolSpec:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True, slots=True)
class Request:
    system: str
    messages: Sequence[Message]
    tools: Sequence[ToolSpec] = ()
    effort: Effort | None = None  # None: OpenHands' default for the model


Progress = Callable[[Delta | Retrying | Notice], object]


class Model(Protocol):
    name: str
    context_window: int | None  # tokens; None while unknown
    max_tools: int | None  # in one request; None if its API states no limit

    async def reply(self, request: Request, progress: Progress) -> Replied: ...

    async def close(self) -> None: ...
