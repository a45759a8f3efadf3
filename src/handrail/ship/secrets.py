"""Find secrets in files and MCP server settings, so that they are not packed or committed."""

import json
import re
from collections.abc import Iterator, Mapping

from handrail.credentials.labels import find_labelled
from handrail.credentials.placeholders import is_placeholder
from handrail.credentials.redaction import is_secret_name
from handrail.credentials.secret_files import is_secret_file
from handrail.credentials.token_formats import find_by_format
from handrail.edits import File
from handrail.encoding import decode
from handrail.ship.bundle import Json

# `API_KEY=` and then something too long and too mixed to be a word or a piece of code.
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=-]{20,}")
_KEY_BODY = re.compile(r"(?:\s|\\n)*[\w+/-]{3}")  # absent where text only quotes a key's header


def holds_secret(server: Json) -> bool:
    pairs = [pair for key in ("env", "headers") for pair in server.get(key, {}).items()]
    named = (value for name, value in pairs if is_secret_name(name))
    words = " ".join(map(str, [server.get("url", ""), *server.get("args", ())]))
    labelled = (words[start:end] for start, end in find_labelled(words))
    literal = any(not is_placeholder(value) for value in (*named, *labelled))
    return literal or any(_secret_lines(json.dumps(server)))


def find_secrets(files: Mapping[str, File]) -> Iterator[str]:
    """Yield where each secret is, without repeating the secret."""
    for name, file in files.items():
        decoded = decode(file.data)
        if is_secret_file(name):
            yield f"{name} is a file for secrets"
        elif decoded:
            for line in sorted({*_secret_lines(decoded.text)}):
                yield f"{name}:{line} holds a key or token"


def _secret_lines(text: str) -> Iterator[int]:
    labelled = [span for span in find_labelled(text) if _RANDOM.fullmatch(text[slice(*span)])]
    for start, end in find_by_format(text) + labelled:
        if _KEY_BODY.match(text, start) and not is_placeholder(text[start:end]):
            yield text.count("\n", 0, start) + 1
