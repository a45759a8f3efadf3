"""Data types for MCP: a server's status, what it offers, and connection errors."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from handrail.text import count, one_line

DEFAULT_TIMEOUT, MAX_TIMEOUT = 300, 3600  # seconds for one call

State = Literal["connecting", "ready", "failed", "needs_login", "untrusted", "disabled"]
Kind = Literal["tool", "resource", "prompt"]


@dataclass(frozen=True, slots=True)
class Prompt:
    name: str
    command: str  # without its slash
    description: str  # one line
    arguments: tuple[str, ...]
    required: tuple[str, ...]

    @property
    def hint(self) -> str:
        words = (f"{name}=…" if name in self.required else f"[{name}=…]" for name in self.arguments)
        return one_line(" ".join(words), 200)


def command_name(server: str, prompt: str) -> str:
    return re.sub(r"[^\w:.-]", "-", f"{server}:{prompt[:100]}")


@dataclass(frozen=True, slots=True)
class ServerStatus:
    name: str
    transport: str
    state: State
    tools: tuple[str, ...] = ()  # as the server names them
    problem: str = ""  # one line, without secrets
    prompts: tuple[Prompt, ...] = ()
    warnings: tuple[str, ...] = ()  # a clause for each thing that is left out

    @property
    def summary(self) -> str:
        if self.state == "ready":
            return count(len(self.tools), "tool")
        return ": ".join(filter(None, (self.state.replace("_", " "), self.problem)))


@dataclass(frozen=True, slots=True)
class ListedTool:
    """A tool that a server lists, in the form that providers take."""

    name: str
    description: str
    schema: dict[str, Any]
    argument_names: Mapping[str, str] = field(default_factory=dict)  # the server's, by the schema's
    kind: Kind = "tool"


# Offered among a server's own tools, so that hooks, the guard and roles treat it as they do those.
READ_RESOURCE = ListedTool(
    "read_mcp_resource",
    "Read one of this MCP server's resources. Without `uri`, list them and their URI templates.",
    {"type": "object", "properties": {"uri": {"type": "string"}}},
    kind="resource",
)


@dataclass
class Catalog:
    """All that a server offers."""

    tools: dict[str, ListedTool] = field(default_factory=dict)
    prompts: list[Prompt] = field(default_factory=list)
    instructions: str = ""
    has_resources: bool = False
    warnings: list[str] = field(default_factory=list)


class ServerError(Exception):
    """The connection could not be made, or has ended. The message is a clause on why."""

    def __init__(self, problem: str, state: State = "failed") -> None:
        super().__init__(problem)
        self.state = state


class SessionExpiredError(ServerError):
    """The server no longer knows the session, and so did not act on the request."""
