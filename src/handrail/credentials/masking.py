"""Masks the credentials in configuration that is shown: commands, settings and servers' errors."""

import re
from collections.abc import Callable, Iterable, Mapping
from math import isfinite
from typing import Any

from handrail.credentials.labels import find_labelled
from handrail.credentials.redaction import REDACTED, is_secret_name, redact
from handrail.credentials.token_formats import find_by_format

_REFERENCE = re.compile(r"(?:[A-Za-z]+ )?\$\{\w+\}")
_CODE = re.compile(r"\$(?:[A-Z_][A-Z0-9_]*\b|\{\w+\}|\()|[\s|)\[\\]|\.[*+]")
_LONG_WORD = re.compile(r"[A-Za-z0-9+_=-]{20,}")
_PUBLIC_FIELDS = ("strategy", "header_name", "username")
_SECRET_HEADER = re.compile(r"auth|cookie|cred|key|pass|secret|session|sign|token", re.IGNORECASE)
_MIN_SECRET_LENGTH = 8  # masking the value of DEBUG=1 everywhere would leave nothing to read
_URL = re.compile(r"\w+://[^\s'\"]+")
# Its user, its query, and a piece of its path that looks like a token.
_CREDENTIALS_IN_URL = re.compile(r"(?<=://)[^/@]+(?=@)|(?<=\?).+|(?<=\w/)(?=[^/]*\d)[\w=-]{20,}")


def mask_command(command: str) -> str:
    """Redact a command if it holds a literal secret, as `--token $TOKEN` or `grep key=` do not."""
    has_literal = any(not _CODE.match(command, start) for start, _ in find_labelled(command))
    return redact(command) if has_literal or find_by_format(command) else command


def mask_settings(
    settings: Mapping[str, Any], rewrite: Callable[[str], str] = str
) -> dict[str, Any]:
    """Mask an MCP server's settings, as JSON. `rewrite` is first applied to each visible string."""

    def mask(value: Any, name: str, secret: bool) -> Any:
        secret = secret or is_secret_name(name) or name.lower().endswith(("key", "_pat"))
        secret = secret and name not in _PUBLIC_FIELDS
        if isinstance(value, dict):
            return {
                str(key): mask(item, str(key), secret or _is_secret_header(name, str(key)))
                for key, item in value.items()
            }
        if isinstance(value, list):  # in `--token abc`, the word before says what `abc` is
            pairs = zip(value, ["", *value], strict=False)
            return [mask(item, _flag(str(before)), secret) for item, before in pairs]
        if isinstance(value, bool | None) or value == "oauth" or _REFERENCE.fullmatch(str(value)):
            return value
        if secret:
            return REDACTED
        if isinstance(value, int) or (isinstance(value, float) and isfinite(value)):
            return value
        return _LONG_WORD.sub(_mask_if_random, mask_command(rewrite(str(value))))

    return dict(mask(dict(settings), "", secret=False))


def mask_text(text: str, secrets: Iterable[str]) -> str:
    """Mask the given values, the private parts of URLs, and whatever `redact` finds."""
    for secret in secrets:
        if len(secret) >= _MIN_SECRET_LENGTH and not secret.startswith("/"):  # paths explain errors
            text = text.replace(secret, "…")
    return redact(_URL.sub(lambda url: _CREDENTIALS_IN_URL.sub("…", url[0]), text))


def _flag(word: str) -> str:
    return word if word.startswith("-") and "=" not in word else ""


def _is_secret_header(field: str, name: str) -> bool:
    return field == "headers" and _SECRET_HEADER.search(name) is not None


def _mask_if_random(word: re.Match[str]) -> str:
    """A long word with many digits is a key; `server-sequential-thinking` is not."""
    return REDACTED if sum(map(str.isdigit, word[0])) >= 4 else word[0]
