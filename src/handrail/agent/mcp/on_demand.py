"""Offering MCP tools as the model asks for them, when all of them would not fit in a request."""

import json
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from handrail.agent.events import Event, ToolFinished
from handrail.agent.history import CHARACTERS_PER_TOKEN
from handrail.agent.mcp.names import LOAD_TOOLS
from handrail.agent.models.base import Model
from handrail.agent.tools.base import Arguments, Output, Tool, ToolError
from handrail.text import clip, count, one_line

MAX_TOKENS = 20_000  # for the definitions of MCP tools, and at most a tenth of the model's window
MAX_LISTING = 12_000  # characters of tools' names in the description
_LOADED = "Loaded: "


class LoadArguments(Arguments):
    server: str
    tools: tuple[str, ...] = ()
    """Their names. Without any, all of the server's; if those are too many, they are described."""


class LoadTools(Tool[LoadArguments]):
    """Which tools are loaded is read from the saved results, so a resume finds them again."""

    name = LOAD_TOOLS
    kind = "LoadTools"
    arguments = LoadArguments
    always_harmless = True

    def __init__(self, tools: Sequence[Tool[Any]], model: Model, *, others: int) -> None:
        """`others` is the number of the agent's other tools."""
        self._tools = {tool.name: tool for tool in tools}
        self._max_tokens = min(MAX_TOKENS, (model.context_window or 10 * MAX_TOKENS) // 10)
        self._max_count = model.max_tools - others if model.max_tools else len(tools) + 1

    @property
    def needed(self) -> bool:
        tools = self._tools.values()
        return len(tools) > max(self._max_count, 0) or sum(map(_tokens, tools)) > self._max_tokens

    def unloaded(self, events: Sequence[Event]) -> set[str]:
        """Return the tools to leave out of a request. Those used longest ago make room."""
        recent = (self._tools[name] for name in _latest_first(events) if name in self._tools)
        kept = self._fitting(dict.fromkeys(recent))
        return self._tools.keys() - {tool.name for tool in kept}

    def describe(self) -> str:
        servers = self._by_server()
        lines = [
            f"- {server} ({count(len(tools), 'tool')}): "
            + one_line(", ".join(tool.name for tool in tools), MAX_LISTING // len(servers))
            for server, tools in servers.items()
        ]
        return "\n".join(
            ["Load an MCP server's tools, so that you can call them. Servers:", *lines]
        )

    async def run(self, arguments: LoadArguments) -> Output:
        servers = self._by_server()
        if not (tools := servers.get(arguments.server)):
            raise ToolError(f"There is no such server. There are: {', '.join(servers)}.")
        wanted = [t for t in tools if {t.name, *t.aliases}.intersection(arguments.tools)]
        known = {name for tool in wanted for name in (tool.name, *tool.aliases)}
        if unknown := [name for name in arguments.tools if name not in known]:
            raise ToolError(f"It lacks {', '.join(unknown)}. It has:\n{_summaries(tools)}")
        wanted = wanted or tools
        if len(self._fitting(wanted)) < len(wanted):
            return Output(f"Too many to load at once. Name those you need:\n{_summaries(wanted)}")
        return Output(_LOADED + ", ".join(tool.name for tool in wanted))

    def _fitting(self, tools: Iterable[Tool[Any]]) -> list[Tool[Any]]:
        """Return the first tools that fit beside this one. A lone tool may exceed the tokens."""
        kept: list[Tool[Any]] = []
        tokens = 0
        for tool in tools:
            tokens += _tokens(tool)
            if len(kept) + 1 >= self._max_count or (kept and tokens > self._max_tokens):
                break
            kept.append(tool)
        return kept

    def _by_server(self) -> dict[str, list[Tool[Any]]]:
        servers: dict[str, list[Tool[Any]]] = {}
        for tool in self._tools.values():
            servers.setdefault(tool.server or "", []).append(tool)
        return servers


def _latest_first(events: Sequence[Event]) -> Iterator[str]:
    """Yield the names of the tools that were loaded or called."""
    for event in reversed(events):
        if isinstance(event, ToolFinished):
            is_load = event.tool == LOAD_TOOLS and event.text.startswith(_LOADED)
            yield from event.text.removeprefix(_LOADED).split(", ") if is_load else [event.tool]


def _tokens(tool: Tool[Any]) -> int:
    return len(json.dumps([tool.name, tool.describe(), tool.schema()])) // CHARACTERS_PER_TOKEN


def _summaries(tools: Sequence[Tool[Any]]) -> str:
    return clip("\n".join(one_line(f"{tool.name}: {tool.describe()}", 140) for tool in tools))
