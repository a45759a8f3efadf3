"""Finds secrets by the label before them: a name, a flag, a header or a URL's user."""

from handrail.credentials.scanning import ALNUM, QUOTES, SPACE, WORD, Span, scan, skip, skip_to

# A name that ends in one of these holds a credential.
LABELS = (
    *("token", "secret", "password", "passwd", "passphrase", "pwd", "pass", "_auth"),
    *("_pw", "dbpw", "rootpw", "adminpw", "userpw", "bindpw", "smtppw", "mailpw", "masterauth"),
    *("credential", "credentials", "authorization", "cookie", "cookies"),
    *(
        f"{kind}{joint}key"
        for kind in ("api", "access", "account", "secret", "private", "signing", "encryption")
        for joint in ("", "_", " ")
    ),
    *("secret_key_base", "subscription_key", "master_key", "license_key"),
)
_NOT_LABELS = (
    *("bypass", "compass", "surpass", "trespass", "overpass", "underpass", "askpass", "getpass"),
    *("lowpass", "highpass", "bandpass", "multipass", "subpass", "renderpass", "oldpwd"),
)
# Every label and parameter has one of these in it.
_STEMS = ("token", "secret", "pass", "pw", "auth", "credential", "cookie", "key", "sig", "jwt")
_PARAMETERS = ("key", "sig", "signature", "auth", "pwd", "pw", "pass", "jwt")
_SCHEMES = ("bearer ", "basic ", "token ", "negotiate ")
# After one of these, a space is enough between a name and its value.
SETTERS = ("config ", "config set ", "configure set ", "npm set ", "conf set ", "setx ", "setenv ")
_SQL_STATEMENTS = ("create user", "alter user", "create role", "alter role", "grant ")
_DIRECTIVES = ("requirepass", "masterauth", "rootpw", "bindpw", "-storepass", "-keypass")
# The finders for commands are slow to import, so only text with one of these pieces gets them.
_COMMAND_HINTS = (
    *("login ", "passwd", "sshpass", "-password ", "secret ", "secrets", "vault ", "mysql"),
    *("mongo", "sqlcmd", "cqlsh", "redis-", "ldap", "twine", "zip ", "7z", "rar ", "openssl "),
    *("keygen ", "useradd", "usermod", "nuget ", "ipmitool", "mosquitto", "rabbitmqctl", "doctl"),
    *("put-param", "poetry config", "smbclient", "http -", "net user", "sudo -s", "kinit"),
    *("cryptsetup", "-stdin", "--with-", "maria", " publish "),
)
_FILE_HINTS = (
    *(".env", "netrc", "pypirc", "npmrc", "pass", ".cnf", "secret", "credential", "token", "kube"),
    *("id_", ".key", ".pem", ".tf", ".p8", ".p12", ".pfx", ".ppk", ".jks", ".kdbx", ".vars"),
    *(".ssh", ".gnupg", ".aws", ".azure", ".docker", "account", "gcloud", "hosts.yml", "keychains"),
    *("shadow", "environ", "agent_settings"),
)
_LOGIN_FLAGS = (" -u", " -su", " --user", " --proxy-user")
_RANDOM_RUN = 16
_MAX_PASSWORD_LENGTH = 128
_MAX_COMMAND_LENGTH = 160
_BRACKETS = {"(": ")", "[": "]", "{": "}"}
_MAX_LOOKAHEAD = 4096  # how far away a closing bracket or triple quote may be


def find_labelled(text: str, *, guess: bool = False) -> list[Span]:
    """Find the values that a name, a flag or a header announces as secret.

    `guess` adds random-looking values after names that only hint, like `STRIPE_KEY_2`.
    """
    folded = _normalise(text)
    spans = scan(folded, _STEMS, _named_value) + scan(folded, ["bearer"], _bearer_token)
    if guess:
        spans += scan(folded, _STEMS, _random_value)
    if "curl" in folded:
        spans += scan(folded, _LOGIN_FLAGS, _login_password)
    if " " in text:
        spans += _find_in_commands(text, folded)
    return spans + scan(text, ["://"], _url_password)


def is_secret_name(name: str) -> bool:
    """Return whether a field, header, flag or variable of this name holds a credential."""
    name = f"_{name.lower()}".replace("-", "_")
    return name.endswith(LABELS) and not name.endswith(_NOT_LABELS)


def may_name_secret_file(lower_case: str) -> bool:
    """Return whether it is worth loading the table of secret files for this text."""
    return any(map(lower_case.__contains__, _FILE_HINTS))


def may_list_arguments(text: str) -> bool:
    """Return whether it is worth loading the finders for a list such as `["twine", "-p", "X"]`."""
    if '",' not in text and "'," not in text:
        return False
    plain = text.replace('"', " ").replace("'", " ")
    return any(map(plain.__contains__, (*_COMMAND_HINTS, " set ,")))


def _find_in_commands(text: str, folded: str) -> list[Span]:
    spans = scan(folded, ["identified "], _sql_identified)
    sends_input = "<<" in text or "sed -" in text
    sends_input |= ("echo " in text or "printf " in text) and (">" in text or "|" in text)
    has_program = any(map(folded.__contains__, _COMMAND_HINTS))
    if has_program or (sends_input and may_name_secret_file(folded)):
        from handrail.credentials.commands import find_arguments, find_input

        spans += find_arguments(text) + (find_input(text) if sends_input else [])
    return spans


def _normalise(text: str) -> str:
    """Lower-case the text and blank its colour codes, keeping every character's index."""
    plain = text.replace("\xa0", " ").encode("ascii", "replace").decode().lower()
    first, *pieces = plain.split("\x1b[")
    return first + "".join(each.lstrip("0123456789;")[1:].rjust(len(each) + 2) for each in pieces)


def _named_value(text: str, cue: int, at: int) -> Span:
    at = skip(text, at, WORD)
    recent = text[max(0, at - 60) : at]
    lead = recent.rstrip(WORD + ".")  # what comes before the whole name
    name = recent[len(lead) :]
    is_label = is_secret_name(name.rpartition(".")[2]) or is_secret_name(recent)
    is_parameter = lead.endswith(("?", "&", ";")) and name.rpartition("-")[2] in _PARAMETERS
    if lead.endswith("rule ") and text.startswith(": ", at):  # the guard's "rule credentials: …"
        return at, at
    if text.startswith("=", at) and (is_parameter or (is_label and lead.endswith(("?", "&")))):
        return _value_at(text, at + 1, bare_until=SPACE + QUOTES + "&#")
    return _value_after_label(text, lead, name, at) if is_label else (at, at)


def _value_after_label(text: str, lead: str, name: str, at: int) -> Span:
    if lead.endswith("<") and text.startswith(">", at):
        end = skip_to(text, at + 1, "<")
        return (at + 1, end) if text.startswith("</" + name, end) else (at, at)
    after = skip(text, at, QUOTES + SPACE + "\\,")
    if after > at and text.startswith("value", after):  # a pair of `name` and `value`
        at = after + len("value")
    operator = skip(text, skip(text, at, QUOTES + "\\]"), " \t")
    if text.startswith(("?=", "+="), operator):
        operator += 1
    start = skip(text, operator, ":=")
    if text[operator:start] in ("", "::"):
        return _flag_value(text, at) if _takes_next_word(text, name, at) else _sql_string(text, at)
    if text.startswith("=>", operator) and lead.endswith("("):  # `map(token => …)`
        return at, at
    start = skip(text, start + 1 if text.startswith(">", start) else start, " \t")  # `=>`
    below = skip(text, start, "|>+-\r")
    if text.startswith("\n", below):
        is_block = text.startswith(("|", ">"), start)
        return _yaml_block(text, below) if is_block else _value_below(text, below)
    if name.endswith(("authorization", "cookie")):
        return _header_value(text, start)
    start, end = _value_at(text, start)
    if text[operator] == ":" and text.startswith(" = ", end):  # that was a type annotation
        return _value_at(text, end + 3)
    return start, end


def _takes_next_word(text: str, name: str, at: int) -> bool:
    """Return whether the name is a flag, or is being set, as in `npm config set NAME VALUE`."""
    if name.startswith("-") or name in _DIRECTIVES:
        return True
    line = text[max(0, at - _MAX_COMMAND_LENGTH) : at].rpartition("\n")[2]
    words = line.split()[:-1]
    if name == "password" and (words[-2:-1] == ["login"] or "nmcli" in words):  # as in .netrc
        return True
    operands = [word for word in words if word[0] != "-"]
    if operands in (["env"], ["set"]) and name != "password" and len(words) > (words[0] == "set"):
        return True  # a Dockerfile, or fish
    return " ".join([*operands, ""]).endswith(SETTERS)


def _sql_string(text: str, at: int) -> Span:
    """Return `X` in `PASSWORD 'X'`, `PASSWORD('X')` and `PASSWORD FOR user = 'X'`."""
    name = at - len("password")
    if not text.endswith("password", 0, at) or text[max(0, name - 1) : name] == "'":
        return at, at
    start = skip(text, at, SPACE + "(")
    if text.startswith("for ", start) and text.endswith("set password", 0, at):
        start = skip(text, skip_to(text, start + 4, " =\n"), " =")
    if text.startswith(("'\\''", "'\"'\"'"), start):  # quoted once more, for the shell
        start = skip(text, start, "'\"\\") - 1
    start += text.startswith("e'", start)
    is_double = text.startswith(('"', '\\"'), start) and _in_sql_statement(text, at)
    is_string = text.startswith("'", start) and text[start + 1 : start + 2] not in SPACE + ",)"
    if start == at or not (is_string or is_double):
        return at, at
    return _value_at(text, start)


def _in_sql_statement(text: str, at: int) -> bool:
    statement = text[max(0, at - _MAX_COMMAND_LENGTH) : at]
    return any(words in statement for words in _SQL_STATEMENTS)


def _sql_identified(text: str, cue: int, at: int) -> Span:
    """Return `X` in `IDENTIFIED [WITH plugin] BY X`."""
    start = skip_to(text, at + 5, SPACE) + 1 if text.startswith("with ", at) else at
    if not text.startswith("by ", start):
        return at, at
    start, end = _value_at(text, skip(text, start + 3, " "), bare_until=SPACE + QUOTES + ";")
    return (start, end) if text[start - 1] == "'" or _in_sql_statement(text, cue) else (at, at)


def _random_value(text: str, cue: int, at: int) -> Span:
    at = skip(text, at, WORD)
    start = skip(text, at, QUOTES + " \t\\:=,[(")
    head = text[start : start + 3 * _RANDOM_RUN]
    if start > at and _is_random(head[: skip(head, 0, WORD + "+/")]) and head[0] != "/":
        return start, skip(text, start, WORD + "+/=")
    return at, at


def _is_random(word: str) -> bool:
    """Return whether it has a long run that mixes letters and digits, unlike a word or number."""
    end = 0
    while (start := skip_to(word, end, ALNUM)) + _RANDOM_RUN <= len(word):
        end = skip(word, start, ALNUM)
        run = word[start:end]
        if len(run) >= _RANDOM_RUN and not run.isdigit() and not run.rstrip("0123456789").isalpha():
            return True
    return False


def _flag_value(text: str, at: int) -> Span:
    """Return the next argument, on a command line or in a list of strings."""
    start = skip(text, at + 2 if text.startswith(('",', "',"), at) else at, " \t")
    if text.startswith("\\\n", start):
        start = skip(text, start + 2, " \t")
    return (at, at) if start == at or text.startswith("-", start) else _value_at(text, start)


def _value_below(text: str, at: int) -> Span:
    """Return a word alone on the next line. More is a block of code or a nested mapping."""
    start, end = _value_at(text, skip(text, at, SPACE))
    is_alone = text[end : end + 1] in "\r\n" + QUOTES and not text.endswith(":", start, end)
    return (start, end) if is_alone else (at, at)


def _yaml_block(text: str, at: int) -> Span:
    """Return a YAML `|` or `>` block: the lines that are indented as far as the first."""
    start = skip(text, at + 1, " ")
    indent, end = text[at:start], at
    while len(indent) > 1 and text.startswith(indent, end):
        end = skip_to(text, end + 1, "\n")
    return start, end


def _header_value(text: str, at: int) -> Span:
    inside = skip(text, at + text.startswith(('f"', "f'"), at), QUOTES + "\\")
    for scheme in _SCHEMES:
        if text.startswith(scheme, inside):
            return _bearer_token(text, inside, inside + len(scheme) - 1)
    start, end = _value_at(text, at, bare_until="\r\n" + QUOTES)
    while text.startswith('="', end - 1) and text[end + 1 : end + 2].isalnum():
        end = skip_to(text, _value_at(text, end)[1] + 1, "\r\n" + QUOTES)  # a cookie's quoted part
    return start, min(end, len(text))


def _bearer_token(text: str, cue: int, at: int) -> Span:
    if (start := skip(text, at, " \t")) == at:
        return at, at
    if text.startswith(('"', "'"), start) and text[start + 1 : start + 2].isalnum():
        start += 1  # the quote opens the token, unlike that in `"Bearer " + token`
    end = skip_to(text, start, SPACE + QUOTES + "\\,;")
    return start, start + len(text[start:end].rstrip(".)"))


def _login_password(text: str, cue: int, at: int) -> Span:
    start, end = _value_at(text, skip(text, at, " ="))
    colon = text.find(":", start, end)
    return colon + 1 if colon >= 0 else end, end


def _url_password(text: str, cue: int, at: int) -> Span:
    end = skip_to(text, at, SPACE + QUOTES + "/")
    port = text[at:end].partition(":")[2]
    if port.replace("+", "").isalnum() and not port.isdigit():  # or a password with a slash in it
        rest = text[end : end + _MAX_PASSWORD_LENGTH]
        end += rest.find("@", 0, skip_to(rest, 0, SPACE + QUOTES)) + 1
    at_sign = max(at, text.rfind("@", at, end))
    if (colon := text.find(":", at, at_sign)) >= 0:
        return at if _is_random(text[at:colon]) else colon + 1, at_sign
    resume = max(at, end - 1)
    return (at, at_sign) if _is_random(text[at:at_sign]) else (resume, resume)


def _value_at(text: str, at: int, bare_until: str = SPACE + QUOTES + ",") -> Span:
    """Return the inside of a quoted string, even one within JSON, or else a bare word."""
    if text.startswith(('\\"', "\\'"), at):
        return at + 2, skip_to(text, at + 2, "\\\n")
    if text.startswith(("b", "f", "n", "r", "u"), at) and text.startswith(('"', "'"), at + 1):
        at += 1
    if text.startswith(('"', "'", "`"), at):
        return _quoted(text, at)
    end = skip_to(text, at, bare_until)
    return at, _past_brackets(text, at, end) or at + len(text[at:end].rstrip(";"))


def _quoted(text: str, at: int) -> Span:
    quote = text[at]
    start = end = at + (3 if text.startswith(quote * 3, at) else 1)
    if start > at + 1 and (close := text.find(quote * 3, start, start + _MAX_LOOKAHEAD)) >= 0:
        return start, close
    escapes = ("\\", "''") if quote == "'" else ("\\",)  # SQL and YAML double the quote
    while text.startswith(escapes, end := skip_to(text, end, quote + "\\\n")):
        end += 2
    # A quote that never closes was itself a closing one, as in `grep "token=" app.py`.
    return start, end if text.startswith(quote, end) else skip_to(text, start, SPACE)


def _past_brackets(text: str, start: int, end: int) -> int | None:
    """Return the end of a list, mapping or call that opens in this word and holds a string."""
    word = text[start:end]
    for opening, closing in _BRACKETS.items():
        if word.count(opening) > word.count(closing):
            close = text.find(closing, end, end + _MAX_LOOKAHEAD)
            if close >= 0 and any(text.find(quote, end, close) >= 0 for quote in QUOTES):
                return close + 1
    return None
