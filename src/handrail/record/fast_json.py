"""JSON and digests straight from the C modules that `json` and `hashlib` wrap.

Importing those two nearly doubles the hook's time. The C modules are private to CPython, so each
function falls back on the public one.
"""

import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_EVENT_NAMESPACE = bytes.fromhex("1f4b2c8e6d3a5a7c9b613f0d5e8c2a14")
_UNAVAILABLE = (ImportError, AttributeError, TypeError)  # gone, renamed, or called another way


class _ScannerSettings:
    """The settings that `json.JSONDecoder` would hand to the scanner."""

    strict = True
    object_hook = object_pairs_hook = None
    parse_int = int
    parse_float = float
    parse_constant = str  # NaN is not JSON, and must not reach the log as a bare word


def loads(data: bytes) -> "Any":
    """Like `json.loads`, which takes over for other encodings and to explain mistakes."""
    try:
        import _json

        text = data.decode().strip()
        value, end = _json.make_scanner(_ScannerSettings)(text, 0)  # type: ignore[arg-type]
        if end == len(text):
            return value
    except (ValueError, StopIteration, SystemError, *_UNAVAILABLE):
        pass  # SystemError is how the scanner reports bad JSON until `json` has been imported
    import json

    return json.loads(data.decode(json.detect_encoding(data), "replace"), parse_constant=str)


def dumps(value: object) -> str:
    """Return compact, pure ASCII JSON, so that no reader finds a line break or an escape code."""
    try:
        from _json import encode_basestring_ascii as quote
        from _json import make_encoder

        return "".join(make_encoder(None, str, quote, None, ":", ",", False, False, True)(value, 0))
    except _UNAVAILABLE:
        import json

        return json.dumps(value, separators=(",", ":"), default=str)


def sha256(data: bytes) -> str:
    return _digest("sha256", data, "_sha2" if sys.version_info >= (3, 12) else "_sha256").hex()


def event_id(line: str) -> str:
    """Return Beacon's identifier: a version 5 UUID of the line as it reads without one."""
    raw = bytearray(_digest("sha1", _EVENT_NAMESPACE + b"content" + line.encode(), "_sha1"))
    raw[6] = raw[6] & 0x0F | 0x50
    raw[8] = raw[8] & 0x3F | 0x80
    return "-".join(part.hex() for part in (raw[:4], raw[4:6], raw[6:8], raw[8:10], raw[10:16]))


def _digest(algorithm: str, data: bytes, module: str) -> bytes:
    """Hash with the built-in `module` if this Python has it, since `hashlib` loads OpenSSL."""
    try:
        return bytes(getattr(__import__(module), algorithm)(data).digest())
    except _UNAVAILABLE:
        import hashlib

        return hashlib.new(algorithm, data, usedforsecurity=False).digest()
