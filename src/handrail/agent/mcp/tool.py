"""An MCP server's tool as a `Tool`, in the shape that every provider and hook expects."""

import json
from collections.abc import Container, Mapping
from dataclasses import replace
from typing import Any

from pydantic import RootModel

from handrail.agent.mcp.managed_server import ManagedServer
from handrail.agent.mcp.values import ListedTool
from handrail.agent.tools.base import Output, Tool, ToolError
from handrail.hooks.payloads import tool_response

Data = RootModel[dict[str, Any]]


class McpTool(Tool[Data]):
    """Never counts as harmless, since a server's claim that a tool only reads cannot be checked."""

    kind = "MCPTool"
    arguments = Data

    def __init__(
        self, name: str, listed: ListedTool, owner: ManagedServer, reserved: Container[str]
    ) -> None:
        self.name = name
        self.description = listed.description
        self.server = server = owner.server.name
        if listed.kind == "resource":
            self.description = f"[{server}] {listed.description}"
        spellings = listed.name, f"{server}_{listed.name}", f"mcp__{server}__{listed.name}"
        # An agent that is given our `grep` is not thereby given a server's.
        self.aliases = [each for each in (*spellings, f"mcp__{server}") if each not in reserved]
        self.listed = listed
        self._owner = owner

    def schema(self) -> dict[str, Any]:
        return self.listed.schema

    def parse(self, given: Mapping[str, Any]) -> Data:
        """Restore the server's names, and drop stray nulls. Validation is left to the server."""
        properties, required = self.schema()["properties"], self.schema().get("required", ())
        data = {
            self.listed.argument_names.get(name, name): value
            for name, value in given.items()
            if value is not None or name in required or '"null"' in json.dumps(properties.get(name))
        }
        try:
            json.dumps(data, ensure_ascii=False, allow_nan=False).encode()
        except ValueError as error:  # it would end the connection, not just the call
            raise ToolError(f"The arguments cannot be sent as JSON: {error}.") from None
        return Data(data)

    def hook_input(self, arguments: Data) -> dict[str, Any]:
        return {"data": arguments.root, "kind": f"{self.kind}Action"}

    def title(self, arguments: Data) -> str:
        return json.dumps(arguments.root, ensure_ascii=False)

    def failure_fields(self, arguments: Data) -> Mapping[str, Any]:
        return {"tool_name": self.name}

    async def run(self, arguments: Data) -> Output:
        output = await self._owner.call(self.listed.name, arguments.root, self.listed.kind)
        # Hooks written for OpenHands find the answer second, after this line.
        preamble = tool_response(self.kind, f"[Tool '{self.name}' executed.]")["content"]
        answer = tool_response(self.kind, output.text, images=output.images)["content"]
        return replace(output, fields={"content": preamble + answer, "tool_name": self.name})
