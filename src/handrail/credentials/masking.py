"""Masks the credentials in configuration that is shown: commands, settings and servers' errors."""

import json
import re
from collections.abc import Callable, Iterable, Mapping
from math import isfinite
from typing import Any

from handrail.credentials.command_secrets import literal_secrets, private_url_parts
from handrail.credentials.redaction import REDACTED, is_secret_name, redact

_REFERENCE = re.compile(r"(?:[A-Za-z]+ )?\$\{\w+\}")
_PUBLIC_FIELDS = ("strategy", "header_name", "username")
_SECRET_HEADER = re.compile(r"auth|cookie|cred|key|pass|secret|session|sign|token", re.IGNORECASE)
_MIN_SECRET_LENGTH = 8  # masking the value of DEBUG=1 everywhere would leave nothing to read
_URL = re.compile(r"\w+://[^\s'\"]+")
# Its user, its query, and a piece of its path that looks like a token.
_CREDENTIALS_IN_URL = re.compile(r"(?<=://)[^/@]+(?=@)|(?<=\?).+|(?<=\w/)(?=[^/]*\d)[\w=-]{20,}")
_STRING = re.compile(r'"(?:\\[^\r\n]|[^"\\\r\n])*+"?')
_YAML_FLAG = re.compile(r"""\s*- ["']?(-[\w-]+)["']?\s*""")
_YAML_VALUE = re.compile(r"""\s*(?:- |["']?([\w-]+)["']?: +)["']?(.*?)["']?\s*""")


def mask_command(command: str) -> str:
    """Mask the literal secrets in a command line or URL. Variables and code stay as written."""
    marks = [(start, -end, "…") for start, end in private_url_parts(command)]
    marks += [(start, -end, REDACTED) for start, end in literal_secrets(command)]
    pieces, done = [], 0
    for start, minus_end, mark in sorted(marks, key=lambda each: each[:2]):
        if start >= done:
            pieces += [command[done:start], mark]
        done = max(done, -minus_end)
    return "".join(pieces) + command[done:]


def mask_message(message: str) -> str:
    """Mask what a message quotes in backticks."""
    return re.sub(r"(?<=`)[^`]{8,}(?=`)", lambda quoted: mask_command(quoted[0]), message)


def mask_source(text: str) -> str:
    """Mask the strings of JSON or TOML, which need not be valid. Each line stays in its place."""
    before, end = "", 0

    def mask(literal: re.Match[str]) -> str:
        nonlocal before, end
        value, joint = _unquote(literal[0]), text[end : literal.start()].strip()
        if bare_key := re.search(r"([\w-]{1,100})\s*[:=]$", joint[-200:]):
            name = bare_key[1]
        else:
            name = before if joint in (":", "=") else _flag(before) if joint == "," else ""
        before, end = value, literal.end()
        masked = _mask_field(name, value)
        return literal[0] if masked == value else json.dumps(masked, ensure_ascii=False)

    return _STRING.sub(mask, text)


def mask_line(line: str, previous: str) -> str:
    """Mask a line of YAML, Markdown or a script. The `previous` one may hold its flag."""
    if found := _YAML_VALUE.fullmatch(line):
        flag = _YAML_FLAG.fullmatch(previous)
        masked = _mask_field(found[1] or (flag[1] if flag else ""), found[2])
        line = line[: found.start(2)] + masked + line[found.end(2) :]
    return mask_command(line)


def mask_settings(
    settings: Mapping[str, Any], rewrite: Callable[[str], str] = str
) -> dict[str, Any]:
    """Mask an MCP server's settings, as JSON. `rewrite` is first applied to each visible string."""

    def mask(value: Any, name: str, secret: bool) -> Any:
        secret = (secret or _is_secret_field(name)) and name not in _PUBLIC_FIELDS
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
        return mask_command(rewrite(str(value)))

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


def _is_secret_field(name: str) -> bool:
    return is_secret_name(name) or name.lower().endswith(("key", "_pat"))


def _mask_field(name: str, value: str) -> str:
    """Mask a value whose place in its file is not known, so any `Name-Like-This` is a header."""
    is_header = name[:1].isalpha() and ("-" in name or name.istitle())
    is_secret = _is_secret_field(name) or (is_header and _is_secret_header("headers", name))
    if is_secret and value and value != "oauth" and not _REFERENCE.fullmatch(value):
        return REDACTED
    return mask_command(value)


def _unquote(literal: str) -> str:
    try:
        return str(json.loads(literal))
    except ValueError:
        return literal[1:].removesuffix('"')
