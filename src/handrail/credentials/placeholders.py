"""Tells a placeholder, such as `${TOKEN}` or `your-key`, from a real credential."""

import re

_CERTAIN = re.compile(
    r"^$|(^|\s)\$|\$[{(]|(?-i:\$[A-Z_]{2})|<.*>|\.\.\.|x{6}|example|your[-_ ]|placeholder|changeme",
    re.IGNORECASE,
)
_LIKELY = re.compile(
    r"[{}<>]|\*\*|…|^[/~.]|://|(?-i:^[A-Z_]+$)|(.)\1{5}|your|change.?(me|this)|replace|dummy"
    r"|redacted|[-_]here|^(password|postgres)$",
    re.IGNORECASE,
)


def is_placeholder(value: str, *, lenient: bool = False) -> bool:
    """Return whether the value only stands in for a secret.

    `lenient` also accepts likely ones, for a warning that must not be a false alarm. Leave it off
    where a mistake would publish a key.
    """
    return bool(_CERTAIN.search(value) or (lenient and _LIKELY.search(value)))
