"""Hiding secrets and machine-specific paths in what `inspect` shows."""

import re
from pathlib import Path
from typing import Any

from handrail.config.values import McpServer
from handrail.credentials.masking import mask_settings


def shown_settings(server: McpServer, root: Path) -> dict[str, Any]:
    """Return a server's settings as written, with no variable expanded and secrets masked."""
    settings = {key: value for key, value in server.declared.items() if value not in (None, {})}
    return mask_settings(settings, lambda text: portable(text, root)) | {"enabled": server.enabled}


def portable(text: str, root: Path) -> str:
    """Replace the paths that differ between machines with placeholders."""
    for folder, mark in sorted([(str(root), "<DIR>"), (str(Path.home()), "~")], reverse=True):
        if folder != "/":
            text = re.sub(re.escape(folder) + r"(?![\w-])", mark, text)
    return re.sub(r"(/plugin-data/[^/]+)-[0-9a-f]{16}", r"\1-<HASH>", text)
