"""Finds the secrets that a shell command gives to a program, or writes to a secret file."""

from handrail.credentials.scanning import QUOTES, SPACE, WORD, Span, scan, skip, skip_to
from handrail.credentials.secret_files import is_secret_file

_ATTACHED_P = "-p…"  # only as in `-pSECRET`: what follows a space is mysql's database
_LAST = "the last operand"
_SECOND = "the second operand"
_PAIRS = "each NAME=VALUE"
# A command, and what announces its secret: a flag, a word, or a position among the operands.
SECRET_ARGUMENTS: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("mysql", "mysqldump", "mysqlimport", "mysqlsh"), (_ATTACHED_P,)),
    **dict.fromkeys(("mysqlcheck", "mysqlshow", "mysqlpump", "mysqlbinlog"), (_ATTACHED_P,)),
    **dict.fromkeys(("mariadb", "mariadb-dump", "7z", "7za", "rar", "unrar"), (_ATTACHED_P,)),
    **dict.fromkeys(("mongo", "mongosh", "mongodump", "mongorestore"), ("-p",)),
    **dict.fromkeys(("mongoexport", "mongoimport", "cqlsh", "twine", "login"), ("-p",)),
    **dict.fromkeys(("sshpass", "useradd", "usermod", "uv publish", "poetry publish"), ("-p",)),
    **dict.fromkeys(("zip", "unzip", "sqlcmd", "ipmitool", "mosquitto_pub"), ("-P",)),
    **dict.fromkeys(("ldapsearch", "ldapadd", "ldapmodify", "ldapdelete"), ("-w",)),
    **dict.fromkeys(("add-generic-password", "add-internet-password"), ("-w",)),
    **dict.fromkeys(("vault login", "cargo login", "openssl passwd", "htpasswd"), (_LAST,)),
    **dict.fromkeys(("rabbitmqctl add_user", "rabbitmqctl change_password"), (_LAST,)),
    **dict.fromkeys(("user-secrets set", "config set --secret"), (_LAST,)),
    **dict.fromkeys(("secrets set", "vault kv put", "vault kv patch"), (_PAIRS,)),
    "mysqladmin": (_ATTACHED_P, "password"),
    "redis-cli": ("-a", "AUTH", "auth"),
    "openssl": ("-k", "-K"),
    "ssh-keygen": ("-N", "-P"),
    "nuget push": ("-k",),
    "secret set": ("-b", "--body", "--value"),
    "secretsmanager": ("--secret-string", "--secret-binary"),
    "put-parameter": ("--value",),
    "create secret": ("--from-literal",),
    "poetry config": (_LAST,),
    "smbclient": ("-U",),
    "http": ("-a",),
    "hatch publish": ("-a",),
    "doctl": ("-t",),
    "net user": (_SECOND,),
}
_AFTER_NAME = {"--from-literal": "=", "-U": "%"}  # the value is a name, this, and the secret
_READS_A_SECRET = (
    *("password-stdin", "token-stdin", "key-stdin", "--with-token", "--with-api-key"),
    *("--passphrase-fd", "password-file=-", "passwd ", "sudo -S ", " login ", "kinit "),
    *("cryptsetup ", "pass insert ", "secret set ", "secret put ", "secret create "),
    *("secrets create ", "secrets versions add ", "pass stdin", "passin stdin"),
)
_TAKE_OTHER_INPUT = ("grep", "sh", "bash", "zsh", "python", "python3", "node")
_ENDS_COMMAND = "\n;|&)`"
_MAX_LINE = 256  # how far from `<<` the rest of its command is looked for


def find_arguments(text: str) -> list[Span]:
    """Find the secrets among programs' arguments, such as `X` in `twine upload -p X`."""
    spans = scan(text, ["pass:"], _openssl_password) if "openssl" in text else []
    for command in filter(text.__contains__, SECRET_ARGUMENTS):
        for start, words in _commands(text, command):
            if not text.endswith("--name ", 0, start):  # a container, whose -p is a port
                spans += _secret_arguments(text, command, words)
    return _given(text, spans)


def find_input(text: str) -> list[Span]:
    """Find what `echo`, a heredoc and the like send to a login or into a secret file."""
    spans = _here_documents(text) + _printed(text, "echo") + _printed(text, "printf")
    for _, words in _commands(text, "sed"):
        if words and is_secret_file(text[slice(*_unquoted(text, words[-1]))]):
            scripts = [word for word in words[:-1] if text.find("=", *word) >= 0]
            spans += [span for word in scripts for span in _values(text, *_unquoted(text, word))]
    return _given(text, spans)


def _printed(text: str, program: str) -> list[Span]:
    spans = []
    printed: list[Span] = []  # by `{ echo a; echo b; } > .env`, which share their destination
    end = 0
    for start, words in _commands(text, program):
        if skip(text, end, SPACE + ";&") != start:
            printed = []
        end = words[-1][1] if words else start + len(program)
        words = [word for word in words if text[slice(*word)] not in ("-n", "-e", "-ne")]
        printed += words
        rest = text[end : end + _MAX_LINE]
        closes_group = (tail := rest.lstrip(SPACE + ";")).startswith(("}", ")"))
        if _takes_secret(_destination(tail[1:] if closes_group else rest)):
            for word in printed if closes_group else words:
                spans += _values(text, *_unquoted(text, word))
    return spans


def _commands(text: str, name: str) -> list[tuple[int, list[Span]]]:
    """Return where each call of the command starts, and its arguments."""
    calls = []
    end = 0
    while (start := text.find(name, end)) >= 0:
        end = start + len(name)
        end += len(".exe") * text.startswith(".exe", end)
        if text.startswith((" ", "\t"), end) and (start == 0 or text[start - 1] not in WORD + "."):
            words = _words(text, end)
            calls.append((start, words))
            end = words[-1][1] if words else end
    return calls


def _words(text: str, at: int) -> list[Span]:
    """Return the words from here to the end of the command, without its redirections."""
    words = []
    while True:
        start = skip(text, at, " \t")
        if text.startswith("\\\n", start):
            at = start + 2
            continue
        operator = skip(text, start, "012")
        if text.startswith(("<", ">"), operator) and not text.startswith("<<", operator):
            at = _word_end(text, skip(text, skip(text, operator, "<>&"), " \t"))
        elif (at := _word_end(text, start)) > start:
            words.append((start, at))
        if not text.startswith((" ", "\t", "\\\n"), at):
            return words


def _word_end(text: str, start: int) -> int:
    at = start
    for opening, closing in (("$(", ")"), ("`", "`")):  # a substitution is one word
        if text.startswith(opening, start):
            at = text.find(closing, start + 1, start + _MAX_LINE) + 1 or start
    while (at := skip_to(text, at, SPACE + _ENDS_COMMAND + "<>\"'\\")) < len(text):
        quote = text[at : at + 2] if text.startswith('\\"', at) else text[at]  # `\"` within JSON
        if quote == "\\" and not text.startswith("\n", at + 1):
            at += 2
            continue
        close = _closing(text, quote, at + len(quote)) if quote[-1] in "\"'" else -1
        # Within a word, it may be an apostrophe, or the end of `sh -c "…"`.
        opens = at == start or text[start] == "-" or text[at - 1] in "=:%\"'"
        opens = opens or skip_to(text, at, SPACE) > close
        if close < 0 or not opens:
            return at
        at = close + len(quote)
    return len(text)


def _closing(text: str, quote: str, at: int) -> int:
    close = text.find(quote, at)
    while quote == '"' and close > 0 and text[close - 1] == "\\":
        close = text.find(quote, close + 1)
    return close


def _unquoted(text: str, word: Span) -> Span:
    start, end = word
    for quote in ('\\"', '"', "'"):
        if text.startswith(quote, start, end) and text.endswith(quote, start + 1, end):
            return start + len(quote), end - len(quote)
    return word


def _secret_arguments(text: str, command: str, words: list[Span]) -> list[Span]:
    arguments = [text[start:end] for start, end in words]
    signs = SECRET_ARGUMENTS[command]
    if _PAIRS in signs:
        pairs = [word for word in words if text[word[0]] != "-" and text.find("=", *word) > 0]
        return [_after(text, word, "=") for word in pairs]
    operands = [word for word in words if text[word[0]] != "-"]
    if _SECOND in signs:
        return [_unquoted(text, word) for word in operands[1:2] if text[word[0]] != "/"]
    if _LAST in signs:
        is_given = operands and _has_last_operand(command, arguments)
        return [_unquoted(text, operands[-1])] if is_given else []
    spans = []
    for argument, (start, end), following in zip(
        arguments, words, [*words[1:], None], strict=False
    ):
        for sign in signs:
            flag = sign.removesuffix("…")
            if argument == sign and following:
                value = following
            elif argument.startswith(flag + "=" if flag[:2] == "--" else flag) and flag[0] == "-":
                value = skip(text, start + len(flag), "="), end
            else:
                continue
            spans.append(_after(text, value, _AFTER_NAME.get(flag, "")))
            if command == "sshpass":  # any later -p is ssh's port
                return spans
    return spans


def _has_last_operand(command: str, arguments: list[str]) -> bool:
    """Return whether this call ends in its secret, as these programs can also ask for it."""
    if command == "htpasswd":
        return any(word[0] == "-" and "b" in word for word in arguments)
    if command == "poetry config":
        return any("token" in word or "http-basic" in word for word in arguments[:-1])
    return "=" not in arguments[-1].rstrip("=") or not command.endswith("login")


def _after(text: str, word: Span, separator: str) -> Span:
    """Return the part of a word after the separator, without quotes."""
    start, end = _unquoted(text, word)
    at = text.find(separator, start, end)
    return _unquoted(text, (at + len(separator), end)) if at >= 0 else (end, end)


def _openssl_password(text: str, cue: int, at: int) -> Span:
    is_quoted = text.endswith(("'", '"'), 0, cue)
    return at, skip_to(text, at, text[cue - 1] + "\n") if is_quoted else _word_end(text, at)


def _destination(rest: str) -> str:
    """Return the pipes and redirections at the start of what follows a command's last word."""
    rest = rest.replace("\\\n", " ").replace("|\n", "| ").lstrip(" \t")
    if not rest.startswith(("|", ">", "1>", "2>")):
        return ""
    return rest[: skip_to(rest, 0, "\n;`")].partition("&&")[0].partition("||")[0]


def _takes_secret(pipeline: str) -> bool:
    """Return whether it reads a secret from its input, or writes its input to a secret file."""
    for command in pipeline.split("|"):
        words = [word.strip(QUOTES) for word in command.replace(">", " > ").split()]
        targets = [word for at, word in enumerate(words[1:]) if words[at] == ">"]
        if any(map(is_secret_file, words[1:] if "tee" in words else targets)):
            return True
        is_login = any(map(f"{command.partition(' #')[0]} ".__contains__, _READS_A_SECRET))
        if is_login and words[0] not in _TAKE_OTHER_INPUT:
            return True
    return False


def _here_documents(text: str) -> list[Span]:
    spans = []
    end = 0
    while (at := text.find("<<", end)) >= 0:
        start = skip(text, at, "<-~ \t")
        end = _word_end(text, start)
        word = _unquoted(text, (start, end))
        before = text[max(0, at - _MAX_LINE) : at].replace("\\\n", " ").rpartition("\n")[2]
        after = text[end : end + _MAX_LINE].partition("\n")[0]
        if not _takes_secret(before.rpartition("&&")[2] + after.partition("&&")[0]):
            continue
        if text.startswith("<<<", at):
            spans += _values(text, *word)
        elif (body := text.find("\n", end, end + _MAX_LINE)) >= 0:
            marker, end = text[slice(*word)].lstrip("\\"), body
            while end < len(text):
                start, end = end + 1, skip_to(text, end + 1, "\n")
                if text[start:end].strip() == marker:
                    break
                spans += _values(text, start, end)
    return spans


def _values(text: str, start: int, end: int) -> list[Span]:
    """Return each line of some input, less the `NAME=` that it may start with."""
    spans = []
    for line in text[start:end].replace("\\n", "\n\n").split("\n"):
        name, _, value = line.partition("=")
        is_named = value.strip("=") and name.strip().removeprefix("export ").isidentifier()
        if line.strip() not in ("", "%s", "%b"):
            at = skip(text, start + len(name) + 1 if is_named else start, " \t")
            spans.append(_unquoted(text, (at, start + len(line))))
        start += len(line) + 1
    return spans


def _given(text: str, spans: list[Span]) -> list[Span]:
    """Drop the empty values, and the `-` that stands for standard input."""
    return [(start, end) for start, end in spans if start < end and text[start:end] != "-"]
