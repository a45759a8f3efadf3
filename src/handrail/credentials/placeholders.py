"""Tells a placeholder, such as `${TOKEN}` or `your-key`, from a real credential."""

import re

_EXPANSION = re.compile(r"\$\{(?:\w+:?[-=]([^{}]+)|[^{}]*)\}")
# Outside a shell, `$token` is a variable, but `$ecret` is more likely a password.
_REFERENCE = re.compile(
    r"\$?\{\{.*?\}\}|\$\([^)]*\)*|\$[A-Z_][A-Z0-9_]*\b"
    r"|\$(?:[a-z]+_)*(?:token|key|secret|password)\b"
)
_SCHEME = re.compile(r"^(?:bearer|basic|token) ", re.IGNORECASE)
_VARIABLE = "\0"  # stands for each reference
_PATH = re.compile(
    r"(~|\0|\.\.?|/[a-z_]+|/Users)(/[\0\w.@-]+)+/?|[\w./-]+\.(json|ya?ml|pem|key|txt)"
)
_WORDS = "my|the|a|some|new|test|fake|sample|db|user|admin|root|api|access|auth|super|secure|strong"
_NOUNS = "pass(word|wd)?|pwd?|secret|token|key|value|postgres|foo|bar|abc"
_MARKS = "example|placeholder|change-?me"
_CERTAIN = re.compile(
    r"(^|[\s_-])<[^<>]+>$|\.\.\.|…|x{6}|^[x*]{3,}$|(?-i:EXAMPLE(KEY)?$)"  # the last as AWS does
    # A mark counts only among other plain words: `Example2024!` is a password.
    r"|^([a-z]+[-_ ])*your[-_ ][a-z_ -]+$"
    rf"|^(?=.*({_MARKS}))(({_WORDS}|{_NOUNS}|{_MARKS}|sk|ghp|xoxb|here|com)[-_. ]?){{1,8}}$",
    re.IGNORECASE,
)
_LIKELY = re.compile(
    r"(^|\s)\$[a-z_]+\b|[{}<>]|\*\*|^[/~.]|://|(?-i:^[A-Z_]+$|^[a-z\d_-]*(?:tok|token|key)$)"
    r"|(.)\2{5}|your|change.?(me|this)|replace|dummy|redacted|[-_]here|xxx"
    rf"|^(({_WORDS}|{_NOUNS}|{_MARKS})[-_]?)+(123)?$|(?-i:^[a-z_.@:/-]*({_MARKS})[a-z_.@:/-]*$)",
    re.IGNORECASE,
)


def is_placeholder(value: str, *, lenient: bool = False) -> bool:
    """Return whether the value only stands in for a secret: a variable, a path or a sample.

    `lenient` also accepts likely ones, for a warning that must not be a false alarm, or for
    documentation. Leave it off where a mistake would publish a key.
    """
    value = _REFERENCE.sub(_VARIABLE, _SCHEME.sub("", value))
    while _EXPANSION.search(value):  # `${NAME:-default}` is as secret as its default
        value = _EXPANSION.sub(lambda found: found[1] or _VARIABLE, value)
    if not value.strip(f"{_VARIABLE} :") or _PATH.fullmatch(value):
        return True
    return bool(_CERTAIN.search(value) or (lenient and _LIKELY.search(value)))
