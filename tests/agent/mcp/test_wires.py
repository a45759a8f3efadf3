"""What goes out for an MCP tool in each wire format."""

import json

import pytest

from handrail.agent.mcp.schemas import portable
from tests.agent.mcp.test_schemas import ADD, DROP, TREE, form
from tests.support import providers
from tests.support.files import write
from tests.support.mcp import plain

SCHEMAS = [
    {"oneOf": [ADD, DROP]},
    {"$ref": "#/definitions/T", "definitions": {"T": TREE}},
    form(change={"oneOf": [ADD, DROP]}, size={"type": "number", "exclusiveMinimum": 0}),
]


@pytest.mark.parametrize(
    ("model", "reply"),
    [
        ("anthropic/claude-sonnet-4-5", providers.anthropic),
        ("gemini/gemini-2.5-pro", providers.google),
        ("openai/responses/gpt-5", providers.responses),
        ("openai/gpt-4o", providers.chat),
    ],
)
def test_schemas_go_out_unchanged(converse, project, model, reply):
    tools = [{"name": f"t{n}", "inputSchema": schema} for n, schema in enumerate(SCHEMAS)]
    write(project, {".mcp.json": {"mcpServers": {"a": plain(*tools)}}})

    with providers.EventServer(reply("Done.")) as server:
        converse(model=model, base_url=server.url, api_key="made-up").run("Go.")

    sent = json.dumps(server.requests[0]["body"]["tools"], sort_keys=True)
    assert all(json.dumps(portable(each).schema, sort_keys=True) in sent for each in SCHEMAS)
