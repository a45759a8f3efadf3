"""Data types for MCP: a server's status, a tool that it lists, and connection errors."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from handrail.text import count

DEFAULT_TIMEOUT, MAX_TIMEOUT = 300, 3600  # seconds for one call

State = Literal["connecting", "ready", "failed", "needs_login", "untrusted", "disabled"]


@dataclass(frozen=True, slots=True)
class ServerStatus:
    name: str
    transport: str
    state: State
    tools: tuple[str, ...] = ()  # as the server names them
    problem: str = ""  # one line, without secrets

    @property
    def summary(self) -> str:
        if self.state == "ready":
            return count(len(self.tools), "tool")
        return ": ".join(filter(None, (self.state.replace("_", " "), self.problem)))


@dataclass(frozen=True, slots=True)
class ListedTool:
    """A tool as its server lists it."""

    name: str
    description: str
    schema: Mapping[str, Any]


class ServerError(Exception):
    """The connection could not be made, or has ended. The message is a clause on why."""

    def __init__(self, problem: str, state: State = "failed") -> None:
        super().__init__(problem)
        self.state = state


class SessionExpiredError(ServerError):
    """The server no longer knows the session, and so did not act on the request."""
