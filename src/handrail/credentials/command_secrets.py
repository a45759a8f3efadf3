"""Finds the literal secrets in a command line, and none of the code around or inside them."""

import re
from bisect import bisect_left
from functools import lru_cache

from handrail.credentials.labels import find_labelled
from handrail.credentials.scanning import Span
from handrail.credentials.token_formats import find_by_format

_MIN_REPEAT_LENGTH = 8
_MAX_NESTING = 8

# Names that the log leaves alone, because in source code they seldom hold a secret.
_KEY = re.compile(
    r"""(?i)(?:(?<!\S)--[\w-]*(?:key|-pat)[ =]|\w[_-](?:key|pat)=)["']?(?!-)([^\s"']+)"""
)
_HEADER = re.compile(
    r"""(?i)(?:-H|--header)[ =]["']?[\w-]*(?:auth|cred|key|pass|secret|session|sign|token)[\w-]*:"""
    r"""[ ]*+(?:(?:bearer|basic|token)[ ])?+([^\s"']+)"""
)
_LONG_WORD = re.compile(r"(?<![\w/.@#$+-])(?:[\w-]+=)?+([A-Za-z0-9+_-]{20,}+=*+)(?![/.@=])")
_USER_IN_URL = re.compile(r"""(?<=\w://)[^/\s'"]+(?=@)""")
_URL = re.compile(r"""\w://[^\s'"]+""")
_PARAMETER = r"[\w.\[\]-]+=[\w.%+~/:@,=-]++(?![$`])"
_KEY_IN_URL = re.compile(
    rf"(?<=[?&]){_PARAMETER}(?:&{_PARAMETER})*|(?<=\?)[\w%+-]++(?![=$`])"
    r"|(?<=\w/)(?=[\w=-]*\d)[\w=-]{20,}"
)

# A variable, a pattern, a path, or a secret that is masked already.
_NO_LITERAL = re.compile(
    r"\$(?:[A-Z_][A-Z0-9_]*\b|[{(])|[\s|)\[\\…]|\.[*+]|(?:~|\.\.?)/|(?:/[a-z_.-]+){2,}(?!\w)"
)
_DEFAULT = re.compile(r"\$\{\w+:?[-=]([^}]+)\}")
_SUBSTITUTION = re.compile(r"\$\(.*\)|`.*`|\$\{\w+\}|\$[A-Z_]{3,}\b", re.DOTALL)
_SYNTAX = re.compile(r"[\s;|&<>()`]|\$[({]|\$[A-Z_]{3,}\b")
_COMMAND_START = re.compile(r"(?:[;|&(`]|(?<!\\)\n|\w=[ \t])[ \t]*\Z")
_QUOTED = re.compile(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", re.DOTALL)
_ONLY_LABEL = re.compile(r"\S*|[\w-]+: (?:\w+ )?")
_TAKES_CODE = re.compile(r"(?:\s-[a-z]*c|\beval|(?:node|perl|ruby) -[ep]|\bssh \S+)\s+\Z")
_RUNS_VARIABLE = re.compile(r"""(?:\beval|\s-[a-z]*c|[;&|\n])\s*["']?\$\{?\w|\|\s*\w*sh\b""")
_DECODES = re.compile(r"base64|b64decode|\batob\b|\bxxd\b|fromhex")


def private_url_parts(command: str) -> list[Span]:
    """Find each URL's user and query, and the pieces of its path that look like a token."""
    spans = []
    for user in _USER_IN_URL.finditer(command):
        start, end = user.span()
        if _end_of_literal(command, start, end) == end:
            spans.append((start, end))
    for url in _URL.finditer(command):
        spans += [part.span() for part in _KEY_IN_URL.finditer(command, *url.span())]
    return spans


def literal_secrets(command: str) -> list[Span]:
    """Find the values that a label or their form shows to be secret, and their repeats."""
    spans = _labelled(command, _MAX_NESTING)
    for value in {command[start:end] for start, end in spans}:
        if len(value) >= _MIN_REPEAT_LENGTH:
            spans += [found.span() for found in re.finditer(re.escape(value), command)]
    if not _DECODES.search(command):  # or the word may be the program itself
        spans += [word.span(1) for word in _LONG_WORD.finditer(command) if _is_random(word[1])]
    spans = [span for span in spans if not _starts_command(command, span[0])]
    for start, end in find_by_format(command):  # a private key's armour could enclose anything
        code = re.compile(r"[;|&<>`$]").search(command, start, end)
        spans.append((start, code.start() if code else end))
    return spans


def _labelled(command: str, depth: int) -> list[Span]:
    found = find_labelled(command, guess=True)
    found += [each.span(1) for pattern in (_KEY, _HEADER) for each in pattern.finditer(command)]
    spans = []
    for start, end in found:
        if default := _DEFAULT.match(command, start):
            start, end = default.span(1)
        cut = start if _NO_LITERAL.match(command, start) else _end_of_literal(command, start, end)
        if cut > start:
            spans.append((start, cut))
        if depth and cut < end:  # the code may hold secrets of its own
            spans += [(cut + a, cut + b) for a, b in _labelled(command[cut:end], depth - 1)]
    return spans


def _end_of_literal(command: str, start: int, end: int) -> int:
    """Return where the first code in a value begins, or else its `end`."""
    is_text = _is_quoted_text(command, start, end)
    if is_text and " " in command[start:end] and _RUNS_VARIABLE.search(command):
        return start
    code = (_SUBSTITUTION if is_text else _SYNTAX).search(command, start, end)
    return code.start() if code else end


def _is_quoted_text(command: str, start: int, end: int) -> bool:
    """Return whether quotes keep a shell from reading the value as code."""
    strings = _quoted_strings(command)
    index = bisect_left(strings, (start, 0))
    opening, closing = strings[index - 1] if index else (0, 0)
    if end >= closing:
        return False
    inside, text = opening + 1, command[opening + 1 : closing - 1]
    is_code = _TAKES_CODE.search(command[max(0, opening - 100) : opening])
    if not is_code and _ONLY_LABEL.fullmatch(text, 0, start - inside):
        return True
    return _is_quoted_text(text, start - inside, end - inside)


@lru_cache(maxsize=4)
def _quoted_strings(command: str) -> list[Span]:
    return [quoted.span() for quoted in _QUOTED.finditer(command)]


def _starts_command(command: str, at: int) -> bool:
    return _COMMAND_START.search(command, max(0, at - 100), at) is not None


def _is_random(word: str) -> bool:
    """A long word with many digits among its letters is a key; `annual-report-of-2024` is not."""
    parts = re.split(r"[_-]+", word.strip("_-"))
    is_name = all(part.isalpha() or (part.isdigit() and len(part) <= 8) for part in parts)
    return sum(map(str.isdigit, word)) >= 4 and not is_name
