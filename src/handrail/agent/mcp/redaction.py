"""Removing an MCP server's credentials from its settings and error messages."""

from handrail.config.values import McpServer
from handrail.credentials.masking import mask_text
from handrail.text import one_line


def redact_server_text(text: str, server: McpServer) -> str:
    tokens = (value.rpartition(" ")[2] for value in server.headers.values())
    return one_line(mask_text(text, [*tokens, *server.env.values(), *server.filled_in]), 400)
