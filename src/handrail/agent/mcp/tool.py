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
_COMBINATORS = ("allOf", "anyOf", "oneOf")
_REFUSED_AT_THE_TOP = (*_COMBINATORS, "not", "enum", "$schema")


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
        spellings = listed.name, f"{server}_{listed.name}", f"mcp__{server}__{listed.name}"
        # An agent that is given our `grep` is not thereby given a server's.
        self.aliases = [each for each in (*spellings, f"mcp__{server}") if each not in reserved]
        self.listed = listed
        self._owner = owner
        self._schema = _portable(listed.schema)

    def schema(self) -> dict[str, Any]:
        return self._schema

    def parse(self, given: Mapping[str, Any]) -> Data:
        """Drop the nulls that the schema does not allow. Validation is left to the server."""
        properties, required = self._schema["properties"], self._schema.get("required", ())
        data = {
            name: value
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
        output = await self._owner.call(self.listed.name, arguments.root)
        # Hooks written for OpenHands find the answer second, after this line.
        preamble = tool_response(self.kind, f"[Tool '{self.name}' executed.]")["content"]
        answer = tool_response(self.kind, output.text, images=output.images)["content"]
        return replace(output, fields={"content": preamble + answer, "tool_name": self.name})


def _portable(schema: Mapping[str, Any]) -> dict[str, Any]:
    """Flatten a schema to a plain object, or a provider would refuse the whole request."""
    branches = [b for key in _COMBINATORS if isinstance(schema.get(key), list) for b in schema[key]]
    properties: dict[str, Any] = {}
    for part in (*branches, schema):
        if isinstance(part, Mapping) and isinstance(part.get("properties"), dict):
            properties |= part["properties"]
    kept = {k: v for k, v in schema.items() if k not in _REFUSED_AT_THE_TOP and v is not None}
    return dict(_with_items({**kept, "type": "object", "properties": properties}))


def _with_items(node: Any) -> Any:
    """Give every array an `items`, without which OpenAI and Gemini refuse it."""
    if isinstance(node, list):
        return [_with_items(item) for item in node]
    if not isinstance(node, dict):
        return node
    filled = {key: _with_items(value) for key, value in node.items()}
    kinds = node["type"] if isinstance(node.get("type"), list) else [node.get("type")]
    return {"items": {}, **filled} if "array" in kinds else filled
