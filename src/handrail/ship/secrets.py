"""Find secrets in files, commands and MCP servers, so that they are not packed or committed.

The shared finders say where a secret would stand. How sure that makes it depends on the text: in a
command, any literal there counts; in code, only a string; in prose, only a setting or an address.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Literal

from handrail.credentials.labels import find_labelled
from handrail.credentials.placeholders import is_placeholder
from handrail.credentials.redaction import is_secret_name
from handrail.credentials.scanning import Span
from handrail.credentials.secret_files import is_secret_file
from handrail.credentials.token_formats import find_by_format
from handrail.edits import File
from handrail.encoding import decode
from handrail.shell.programs import SCRIPT_SUFFIXES
from handrail.ship.bundle import Json

_Kind = Literal["settings", "shell", "code", "prose"]
# `API_KEY=` and then something too long and too mixed to be a word or a piece of code.
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=-]{20,}")
_KEY_BODY = re.compile(r"(?:\s|\\n)*[\w+/-]{3}")  # absent where text only quotes a key's header
_SHELL_SCRIPT = re.compile(r"#!.*\b(?:ba|da|k|z)?sh\b")
_DEFAULTS = (
    re.compile(r"\$\{(\w+):?[-=]((?:[^{}\n]|\{[^{}\n]*\})+)\}"),
    re.compile(r"""(?:getenv|environ\.get|ENV\.fetch)\(["'](\w+)["'],\s*["']([^"'\n]+)["']"""),
    re.compile(r"""\benv\.(\w+)\s*(?:\|\||\?\?)\s*["']([^"'\n]+)["']"""),
)
# What may stand just before a value.
_IN_EXPANSION = re.compile(r"\$\{\w+:?[-=?+]?$|\$env:$")
_IN_URL = re.compile(r"://[^\s/]*:$")
_AFTER_VARIABLE = re.compile(r"""\b[A-Z][A-Z0-9_]+(?:=\\?["']?|["']?\s*[:=]\s*["'])$""")
_YAML_VARIABLE = re.compile(r" +[A-Z_]+: ")
_AFTER_COLON = re.compile(r"(?<!authorization)(?<!key)(?<!-token):\s+$", re.IGNORECASE)
_SEARCH = re.compile(r"""\b(?:[ef]?grep|rg)(?: -[\w-]+)* (?:"[^"]*"?|'[^']*'?|\S*)$""")
_OPENS_STRING = re.compile(r"""(?:[:=,]\s*[bru]?["']|(?i:["':] ?bearer) )$""")
_SHELL_VARIABLE = re.compile(r"\$(?:\w+|[@*])")
_EXPRESSION = re.compile(r"[\w.]+[(\[].*|[a-z]\w*(?:\.\w+)+[,;)]*|[({\[].*")
_TEMPLATE = re.compile(r"^\{|\{\w.*\}|%(?:\(\w+\))?s|\{\}")
_NOT_A_VALUE = re.compile(
    r"true|false|null|none|nil|undefined|yes|no|on|off|[01]|\W{0,2}|\\n", re.I
)
_TESTS = re.compile(r"(?:^|/)(?:tests?|__tests__|fixtures)/")
_SHELL_LINE = re.compile(r"(?:\\\n|.)+")
_LOOKBEHIND = 200


def holds_secret(server: Json) -> bool:
    """Return whether an MCP server's settings hold a literal key or password, however weak."""
    pairs = [pair for key in ("env", "headers") for pair in server.get(key, {}).items()]
    if any(is_secret_name(name) and _is_literal(str(value)) for name, value in pairs):
        return True
    arguments = [server.get("command", ""), *server.get("args", ())]
    texts = [" ".join(map(str, arguments)), server.get("url", ""), *(value for _, value in pairs)]
    in_values = any(_secret_lines(str(text), "settings") for text in texts)
    return in_values or bool(_secret_lines(json.dumps(server), "prose"))


def command_holds_secret(command: str) -> bool:
    return bool(_secret_lines(command, "shell"))


def find_secrets(files: Mapping[str, File]) -> Iterator[str]:
    """Yield where each secret is, without repeating the secret."""
    for name, file in files.items():
        decoded = decode(file.data)
        if is_secret_file(name):
            yield f"{name} is a file for secrets"
        elif decoded:
            for line in _secret_lines(decoded.text, _kind_of(name, decoded.text)):
                yield f"{name}:{line} holds a key or token"


def _kind_of(name: str, text: str) -> _Kind:
    if _TESTS.search(name):
        return "prose"  # tests are full of made-up values
    if name.endswith((".sh", ".bash", ".zsh")) or _SHELL_SCRIPT.match(text):
        return "shell"
    return "code" if name.endswith(tuple(SCRIPT_SUFFIXES)) or text.startswith("#!") else "prose"


def _secret_lines(text: str, kind: _Kind) -> list[int]:
    keys = [span for span in find_by_format(text) if _KEY_BODY.match(text, span[0])]
    starts = [start for start, end in keys if not is_placeholder(text[start:end])]
    starts += [span[0] for span in _labelled(text, kind) if _is_password(text, span, kind)]
    for found in (each for pattern in _DEFAULTS for each in pattern.finditer(text)):
        default = _SHELL_VARIABLE.sub("${_}", found[2]) if kind == "shell" else found[2]
        if is_secret_name(found[1]) and _is_literal(default.strip("\"'"), lenient=kind == "prose"):
            starts.append(found.start())
    return sorted({text.count("\n", 0, start) + 1 for start in starts})


def _labelled(text: str, kind: _Kind) -> Iterator[Span]:
    """Find a shell script's values line by line, lest a `login` elsewhere claim `mkdir -p x`."""
    if kind != "shell":
        yield from find_labelled(text)
        return
    for line in _SHELL_LINE.finditer(text):
        for start, end in find_labelled(line[0]):
            yield line.start() + start, line.start() + end


def _is_password(text: str, span: Span, kind: _Kind) -> bool:
    """Return whether a value that stands where a secret would is a real one."""
    start, end = span
    value, before = text[start:end], text[max(0, start - _LOOKBEHIND) : start].rpartition("\n")[2]
    if _RANDOM.fullmatch(value):
        return _is_literal(value)
    if _IN_EXPANSION.search(before) or value.count("${") > value.count("}"):
        return False  # `${TOKEN:?missing}`; a default is judged on its own
    in_url = _IN_URL.search(before)
    if in_url and not text.startswith("@", end):
        return False  # `x-access-token:` taken for a label; the password is found on its own
    if kind == "settings":
        return _is_literal(value)
    is_prose = kind == "prose" or before.lstrip().startswith(("# ", "// ", "* "))
    if kind == "shell" and not is_prose:
        if before.endswith(("`", "(")) or value.startswith("(") or _AFTER_COLON.search(before):
            return False  # a command's output, an array, or a message such as `token: missing`
        if _SEARCH.search(before) or (value[:1] in "|; " and before.endswith("=")):
            return False  # a hook that looks for `password=` holds none
        return _is_literal(value if before.endswith("'") else _SHELL_VARIABLE.sub("${_}", value))
    is_string = _OPENS_STRING.search(before) and not re.search(r"\s", value)
    if _TEMPLATE.search(value) or (_EXPRESSION.fullmatch(value) and not (is_string or in_url)):
        return False
    in_yaml = is_prose and _YAML_VARIABLE.fullmatch(before) and text[end : end + 1] in "\n"
    is_setting = in_url or in_yaml or _AFTER_VARIABLE.search(before) or (is_string and not is_prose)
    return bool(is_setting) and _is_literal(value, lenient=is_prose)


def _is_literal(value: str, *, lenient: bool = False) -> bool:
    return not (_NOT_A_VALUE.fullmatch(value) or is_placeholder(value, lenient=lenient))
