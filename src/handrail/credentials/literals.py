"""Tells a literal value from the code that may follow the same label, as in `token = s.peek()`.

Where both readings are possible, as in `password = hunter`, the value counts as a literal.
"""

from handrail.credentials.scanning import ALNUM, QUOTES, SPACE, WORD, Span, skip, skip_to

_NAME = ALNUM + "_"
_CONSTANTS = (
    *("none", "null", "nil", "nullptr", "undefined", "true", "false", "0", "1", "-1", "?", "%s"),
    *("{", "[", "(", "{}", "[]", "()", "...", "-}", "return", "break", "continue", "raise"),
)
_TYPES = (
    *("str", "string", "String", "bytes", "int", "bool", "boolean", "number", "any", "Any"),
    *("dict", "list", "object", "unknown", "SecretStr", "Token"),
)
_KEYWORDS = ("await ", "new ", "yield ", "not ", "lambda ", "async ", "typeof ", "function ")
_DECLARATIONS = ("self.", "this.", "this->", "cls.", "let ", "mut ", "const ", "var ", "val ", "$")
_OBJECTS = (
    *("self", "this", "cls", "os", "process", "args", "config", "cfg", "settings", "options"),
    *("opts", "req", "request", "response", "form", "ctx", "env"),
)
_SECRET_WORDS = ("token", "secret", "password", "passwd", "key", "credential", "cookie", "auth")
_NUMBERED_WORDS = ("64", "32", "256", "512", "utf8", "auth2", "md5", "sha1", "uuid4", "boto3")
# The first string that such a function takes is a name or a prompt.
_LOOKUPS = ("get", "env", "input", "prompt", "read", "load", "open", "pop", "fetch", "find", "var")
_CHOICES = {"credentials": ("include", "omit", "same-origin"), "id-token": ("read", "write")}
_ENCODINGS = ("utf-8", "utf8", "ascii", "base64", "latin-1", "Bearer ")
_LEXEME_TESTS = ("token == ", "token === ")
_CONTEXT = 120


def literals(text: str, spans: list[Span]) -> list[Span]:
    """Return the labelled values that are literals, and the strings inside those that are code."""
    spans = sorted(set(spans))
    limits = [start for start, _ in spans[1:]] + [len(text)]
    return [
        found
        for (start, end), limit in zip(spans, limits, strict=True)
        for found in _literals_at(text, start, end, max(end, limit))
    ]


def _literals_at(text: str, start: int, end: int, limit: int) -> list[Span]:
    before = text[max(0, start - _CONTEXT) : start].rpartition("\n")[2]
    value, rest = text[start:end], text[start : end + _CONTEXT].partition("\n")[0]
    if rest.startswith(("$(echo ", "$(printf ")):
        return [(start, max(end, start + (rest.find(")") + 1 or len(rest))))]
    if _is_reference(value, rest, before[-1:]):
        return []
    if any(value in values and name in before for name, values in _CHOICES.items()):
        return []
    if before.endswith(tuple(QUOTES)):
        is_outside = before.count(before[-1]) % 2 == 0 and value.startswith((")", ", ", " +"))
        is_lexeme = before[:-1].endswith(_LEXEME_TESTS) and _is_lexeme(value)
        return [] if is_outside or is_lexeme else [(start, end)]  # as after `input("Password: "`
    label = before.rstrip(" \t:=>+?")
    operator = before[len(label) :]
    if not operator.strip() and before.strip():  # an argument
        return [(start, end)]
    if _is_setting(label, operator, value):
        return []
    if _is_code(label, operator, rest):
        return _strings_in(text, start, limit)
    return [(start, end), (start, _value_end(text, label, operator, end, limit))]


def _is_reference(value: str, rest: str, quote: str) -> bool:
    """Return whether it stands for a value kept elsewhere: `$NAME`, `$(…)`, `{name}`, `{{ … }}`."""
    if rest.startswith(("${{ ", "{{ ")):
        return "}}" in rest and (value.endswith("}}") or " " not in value)
    if value.startswith(("${", "{")) and value.endswith("}"):
        return _is_words(value.lstrip("${")[:-1]) or (
            value[2:-1].isidentifier() and value[0] == "$"
        )
    if quote == "'" or not value.startswith("$"):
        return False
    if value.startswith("$("):
        return rest[2 : skip_to(rest, 2, " )")].replace("-", "").isalpha() and ")" in rest
    return value[1:].isidentifier() and value.isupper() and ("_" in value or _is_words(value[1:]))


def _is_lexeme(value: str) -> bool:
    """Return whether it is an operator or a short keyword, such as a parser compares a token to."""
    return len(value) <= 3 or (len(value) <= 5 and value.isalpha())


def _is_setting(label: str, operator: str, value: str) -> bool:
    """Return whether it is a constant, a test's result or a folder, none of which is secret."""
    name = label[len(label.rstrip(WORD)) :]
    if name.lower() == "pass":
        if (name == "PASS" and ":" in operator) or (value.isdigit() and len(value) < 4):
            return True
    elif (name.lower() == "pwd" and value.startswith(("/", "~"))) or (
        operator == ":" and value[0] == "?" and label.endswith("${" + name)
    ):
        return True
    return value.lower() in _CONSTANTS or value.rstrip("):}").lower() in _CONSTANTS


def _is_code(label: str, operator: str, rest: str) -> bool:
    """Return whether `rest`, the line after the label and its operator, starts an expression."""
    is_spaced = operator.startswith(" ") and "=" in operator
    if rest.startswith(_KEYWORDS) and (is_spaced or rest.endswith((",", ";", ")"))):
        return True
    expression = rest.lstrip("&*$@!(") if is_spaced else rest.removeprefix("&")
    expression = expression.replace("->", ".").replace("::", ".").replace("?.", ".")
    head = expression[: skip(expression, 0, _NAME + ".")]
    tail = expression[len(head) :]
    if not _is_words(head):
        return False
    name = label[len(label.rstrip(WORD)) :]
    is_member = "." in head and head.partition(".")[0] in _OBJECTS
    if operator == "=" and (name.isupper() or name.startswith("-")):  # a variable, or a flag
        return is_member and tail.startswith(("(", "["))
    if tail.startswith(("(", "[", "<", "!(")):
        return _is_call(head, tail, is_spaced)
    if tail[:1] not in " \r,;:)]}":
        return False
    lead = label.removesuffix(name)
    is_token = name.lower().endswith("token") and not name.isupper()
    is_listed = tail.startswith((",", ")", "}", " }")) or (tail[:1] == ";" and operator != "=")
    names_a_secret = any(word in head.rpartition(".")[2].lower() for word in _SECRET_WORDS)
    if is_spaced:
        is_statement = lead.endswith(_DECLARATIONS) or operator.strip() not in ("=", "?=")
        if is_statement or is_listed or tail.startswith((" if ", " or ", " || ", " ?? ", " + ")):
            return True
        if is_token and ("." in head or "tok" in head.lower() or lead.endswith("    ")):
            return True
        if names_a_secret and (lead.endswith("    ") or "." in head or head.isupper()):
            return True
    if ":" in operator:
        is_type = head in _TYPES or (head[0].isupper() and tail.startswith((" |", ",", ")", ";")))
        is_prose = is_token and lead[-2:-1].isalpha() and tail[1:2].isalpha() and head.isalpha()
        if is_type or is_prose:
            return True
    return is_member or (is_listed and names_a_secret)


def _is_words(name: str) -> bool:
    """Return whether it reads like a name in a program, which seldom has digits."""
    for word in _NUMBERED_WORDS:
        name = name[:1] + name[1:].replace(word, "")
    return all(part.replace("_", "a").isalpha() for part in name.split("."))


def _is_call(head: str, tail: str, is_spaced: bool) -> bool:
    """Return whether it is a call, an index or a generic type, unlike `Summer(2024)` or `a[1]b`."""
    close = skip_to(tail, 0, ")]>")
    if close == len(tail):
        return is_spaced or tail in ("(", "[")
    if "." not in head and tail[1:close].isdigit() and not (is_spaced and head.islower()):
        return False
    return tail[close + 1 : close + 2] in SPACE + QUOTES + ".,;:()[]}>?" or "." in head


def _strings_in(text: str, at: int, limit: int) -> list[Span]:
    """Return the strings in an expression, apart from those that name what to look up."""
    spans = []
    depth = 0
    code = text[at:limit]
    index = 0
    while (index := skip_to(code, index, "()[]{},;\n\"'")) < len(code):
        character = code[index]
        index += 1
        if character in "\"'":
            close = skip_to(code, index, character + "\n")
            if not code.startswith(character, close):
                break
            if not _is_name(code[max(0, index - 40) : index - 1], code[index:close]):
                spans.append((at + index, at + close))
            index = close + 1
        elif character in "([{":
            depth += 1
        elif depth == 0:
            break
        elif character in ")]}":
            depth -= 1
    return spans


def _is_name(before: str, string: str) -> bool:
    if len(string) < 4 or string in _ENCODINGS or before.endswith("["):
        return True
    function = before[len(before[:-1].rstrip(_NAME + ".")) :].lower()
    is_lookup = function.endswith("(") and any(word in function for word in _LOOKUPS)
    return is_lookup or (before.endswith("(") and string.isupper() and _is_words(string))


def _value_end(text: str, label: str, operator: str, end: int, limit: int) -> int:
    """Return where an unquoted value ends, past any comma and, in YAML or INI, any space."""
    starts_line = not label.lstrip(" \t+-").strip(WORD + ".")
    if starts_line and operator.endswith(" ") and text.startswith((" ", ","), end):
        more = text[end:limit].partition("\n")[0].partition(" #")[0].rstrip(SPACE + ",")
    else:
        more = text[end:limit] if text.startswith(",", end) else ""
        more = more[: skip_to(more, 0, SPACE + QUOTES + ";)]}")].rstrip(",")
    return end if "=" in more or ":" in more else end + len(more)
