"""Secrets that must not be passed on to others."""

import json
import re
from collections.abc import Iterator, Mapping

from handrail.credentials import labels
from handrail.credentials.redaction import is_secret_name
from handrail.credentials.secret_files import is_secret_file
from handrail.edits import File
from handrail.encoding import decode
from handrail.ship.bundle import Json

_STAND_IN = re.compile(
    r"\$|^$|<.*>|example|your[-_ ]|x{6}|\.\.\.|placeholder|changeme", re.IGNORECASE
)
# `API_KEY=` and then something too long and too mixed to be a word or a piece of code.
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=-]{20,}")
_VALUE = re.compile(r"(?:\s|\\n)*[\w+/-]{3}")  # a scanner names a key's header with no key after it


def holds_secret(server: Json) -> bool:
    pairs = [pair for key in ("env", "headers") for pair in server.get(key, {}).items()]
    named = (value for name, value in pairs if is_secret_name(name))
    words = " ".join(map(str, [server.get("url", ""), *server.get("args", ())]))
    labelled = (words[start:end] for start, end in labels.labelled(words))
    literal = any(not _STAND_IN.search(value) for value in (*named, *labelled))
    return literal or any(_lines(json.dumps(server)))


def find_secrets(files: Mapping[str, File]) -> Iterator[str]:
    """Where each secret is. The secret itself is never repeated."""
    for name, file in files.items():
        saved = decode(file.data)
        if is_secret_file(name):
            yield f"{name} is a file for secrets"
        elif saved:
            yield from (
                f"{name}:{line} holds a key or token" for line in sorted({*_lines(saved.text)})
            )


def _lines(text: str) -> Iterator[int]:
    labelled = [span for span in labels.labelled(text) if _RANDOM.fullmatch(text[slice(*span)])]
    for start, end in labels.recognisable(text) + labelled:
        if _VALUE.match(text, start) and not _STAND_IN.search(text[start:end]):
            yield text.count("\n", 0, start) + 1
