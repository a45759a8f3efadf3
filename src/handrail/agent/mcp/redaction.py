"""Removing an MCP server's credentials from its settings and error messages."""

import os
import re

from handrail.config.values import McpServer
from handrail.credentials.masking import mask_text
from handrail.text import one_line

VARIABLE = re.compile(r"\$\{(\w+)[:}]")


def redact_server_text(text: str, server: McpServer) -> str:
    tokens = (value.rpartition(" ")[2] for value in server.headers.values())
    filled_in = (os.environ.get(name, "") for name in VARIABLE.findall(str(server.declared)))
    return one_line(mask_text(text, [*tokens, *server.env.values(), *filled_in]), 400)
