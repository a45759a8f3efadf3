"""Masking secrets and machine-specific paths in the commands and MCP settings that are shown."""

import re
from math import isfinite
from pathlib import Path
from typing import Any

from handrail.config.values import McpServer
from handrail.credentials import labels
from handrail.credentials.redaction import REDACTED, is_secret_name, redact

_REFERENCE = re.compile(r"(?:[A-Za-z]+ )?\$\{\w+\}")
_CODE = re.compile(r"\$(?:[A-Z_][A-Z0-9_]*\b|\{\w+\}|\()|[\s|)\[\\]|\.[*+]")
_OPAQUE = re.compile(r"[A-Za-z0-9+_=-]{20,}")
_OPEN_FIELDS = ("strategy", "header_name", "username")
_SECRET_HEADER = re.compile(r"auth|cookie|cred|key|pass|secret|session|sign|token", re.IGNORECASE)


def shown_command(command: str) -> str:
    """Redact a command, unless it only names a secret: `--token $TOKEN`, `grep 'password=' f`."""
    literal = any(not _CODE.match(command, start) for start, _ in labels.labelled(command))
    return redact(command) if literal or labels.recognisable(command) else command


def shown_settings(server: McpServer, root: Path) -> dict[str, Any]:
    """Return a server's settings as written, with no variable expanded and secrets masked."""

    def show(value: Any, name: str, secret: bool) -> Any:
        secret = (secret or _names_a_secret(name)) and name not in _OPEN_FIELDS
        if isinstance(value, dict):
            return {
                str(key): show(item, str(key), secret or _is_secret_header(name, str(key)))
                for key, item in value.items()
            }
        if isinstance(value, list):  # in `--token abc`, the word before says what `abc` is
            pairs = zip(value, ["", *value], strict=False)
            return [show(item, _flag(str(before)), secret) for item, before in pairs]
        if isinstance(value, bool | None) or value == "oauth" or _REFERENCE.fullmatch(str(value)):
            return value
        if secret:
            return REDACTED
        if isinstance(value, int) or (isinstance(value, float) and isfinite(value)):
            return value
        return _OPAQUE.sub(_redact_if_key, shown_command(portable(str(value), root)))

    settings = {key: value for key, value in server.declared.items() if value not in (None, {})}
    return dict(show(settings, "", False), enabled=server.enabled)


def portable(text: str, root: Path) -> str:
    """Replace the paths that differ between machines with placeholders."""
    for folder, mark in sorted([(str(root), "<DIR>"), (str(Path.home()), "~")], reverse=True):
        if folder != "/":
            text = re.sub(re.escape(folder) + r"(?![\w-])", mark, text)
    return re.sub(r"(/plugin-data/[^/]+)-[0-9a-f]{16}", r"\1-<HASH>", text)


def _flag(word: str) -> str:
    return word if word.startswith("-") and "=" not in word else ""


def _names_a_secret(name: str) -> bool:
    return is_secret_name(name) or name.lower().endswith(("key", "_pat"))


def _is_secret_header(field: str, name: str) -> bool:
    return field == "headers" and _SECRET_HEADER.search(name) is not None


def _redact_if_key(match: re.Match[str]) -> str:
    """Redact a long word with many digits, which `server-sequential-thinking` has not."""
    return REDACTED if sum(map(str.isdigit, match[0])) >= 4 else match[0]
