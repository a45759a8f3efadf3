"""Removing an MCP server's credentials from its settings and error messages."""

from handrail.config.values import McpServer
from handrail.credentials.command_secrets import literal_secrets
from handrail.credentials.masking import mask_text
from handrail.text import one_line


def redact_server_text(text: str, server: McpServer) -> str:
    tokens = (value.rpartition(" ")[2] for value in server.headers.values())
    arguments = (server.target[start:end] for start, end in literal_secrets(server.target))
    secrets = [*tokens, *arguments, *server.env.values(), *server.filled_in]
    return one_line(mask_text(text, secrets), 400)
