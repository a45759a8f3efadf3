"""Showing a server, and what it said, without its credentials."""

import os
import re

from handrail.config.values import McpServer
from handrail.credentials.redaction import redact
from handrail.text import one_line

VARIABLE = re.compile(r"\$\{(\w+)[:}]")
_SHORTEST_SECRET = 8  # masking the value of DEBUG=1 everywhere would leave nothing to read
_URL = re.compile(r"\w+://[^\s'\"]+")
# Its user, its query, and a piece of its path that looks like a token.
_CREDENTIALS_IN_URL = re.compile(r"(?<=://)[^/@]+(?=@)|(?<=\?).+|(?<=\w/)(?=[^/]*\d)[\w=-]{20,}")


def redact_server_text(text: str, server: McpServer) -> str:
    tokens = (value.rpartition(" ")[2] for value in server.headers.values())
    filled_in = (os.environ.get(name, "") for name in VARIABLE.findall(str(server.declared)))
    for secret in (*tokens, *server.env.values(), *filled_in):
        if len(secret) >= _SHORTEST_SECRET and not secret.startswith("/"):  # paths explain errors
            text = text.replace(secret, "…")
    text = _URL.sub(lambda url: _CREDENTIALS_IN_URL.sub("…", url[0]), text)
    return one_line(redact(text), 400)
