"""Commands and MCP settings, fit to be shown."""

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
    """`--token $TOKEN` and `grep 'password=' file` hold no secret, and are there to be read."""
    literal = any(not _CODE.match(command, start) for start, _ in labels.labelled(command))
    return redact(command) if literal or labels.recognisable(command) else command


def shown_settings(server: McpServer, root: Path) -> dict[str, Any]:
    """As written, so nothing comes from the environment."""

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
        return _OPAQUE.sub(_unless_words, shown_command(portable(str(value), root)))

    settings = {key: value for key, value in server.declared.items() if value not in (None, {})}
    return dict(show(settings, "", False), enabled=server.enabled)


def portable(text: str, root: Path) -> str:
    """Without the paths that differ from one machine to the next."""
    for folder, mark in sorted([(str(root), "<DIR>"), (str(Path.home()), "~")], reverse=True):
        text = re.sub(re.escape(folder) + r"(?![\w-])", mark, text) if folder != "/" else text
    return re.sub(r"(/plugin-data/[^/]+)-[0-9a-f]{16}", r"\1-<HASH>", text)


def _flag(word: str) -> str:
    return word if word.startswith("-") and "=" not in word else ""


def _names_a_secret(name: str) -> bool:
    return is_secret_name(name) or name.lower().endswith(("key", "_pat"))


def _is_secret_header(field: str, name: str) -> bool:
    return field == "headers" and _SECRET_HEADER.search(name) is not None


def _unless_words(match: re.Match[str]) -> str:
    """A long run with many digits is a key; `server-sequential-thinking` is not."""
    return REDACTED if sum(map(str.isdigit, match[0])) >= 4 else match[0]
