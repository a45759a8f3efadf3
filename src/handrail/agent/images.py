"""Recognising images by their content, since a provider refuses a request over one wrong label."""

import base64
import re

MAX_IMAGE = 5 * 2**20  # characters of base64; providers refuse more
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"(?s)RIFF....WEBP",
}


def image_url(data: str) -> str | None:
    """Return a data URL for base64 `data`, or None if no provider would take it as an image."""
    try:
        return data_url(base64.b64decode(data)) if len(data) <= MAX_IMAGE else None
    except ValueError:
        return None


def data_url(content: bytes) -> str | None:
    """Return a data URL, or None if `content` is not an image."""
    for media_type, signature in _SIGNATURES.items():
        if re.match(signature, content):
            return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
    return None
