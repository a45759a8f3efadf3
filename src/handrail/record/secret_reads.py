"""Tells whether a call's output shows the content of a secret file.

It goes by a command's words, without parsing it as the guard does: the log may hide too much.
"""

import os

from handrail.credentials.scanning import skip_to
from handrail.credentials.secret_files import is_secret_file
from handrail.places import make_state_dir, state_dir, write_state
from handrail.record import Json, dig, fast_json, text_at

# These never print what is in a file that they are given.
_NAMES_ONLY = (
    *("ls", "stat", "test", "[", "[[", "touch", "chmod", "chown", "rm", "mkdir", "wc", "du", "cd"),
    *("echo", "printf", "file", "tee", "git add", "git rm", "git status", "git commit", "find"),
    *("git check-ignore", "git ls-files"),
)
_RUNS_NAMES = ("xargs", "-exec", "-ok ", "$(", "`", "read ", "| sh", "| bash")
_SEARCHES = ("grep", "egrep", "rg", "ag")
_READERS = ("cat", "head", "tail", "less", "more", "source", "sed", "awk", "show", "diff")
_PREFIXES = ("if", "then", "else", "do", "!", "sudo", "{")
_SEPARATORS = str.maketrans(dict.fromkeys(";|&()`", "\n"))
_PUNCTUATION = str.maketrans(dict.fromkeys("<=:@,", " ") | dict.fromkeys("\"'\\", ""))
_WILDCARDS = "*?[]{}"
_MAX_PATHS = 2000  # that one pattern or folder is searched for
_STILL_RUNNING = -1
_MAX_FOLDERS = 8
_PATH_FIELDS = ("path", "file", "uri", "source", "destination")


def any_secret(paths: list[str], folder: str) -> bool:
    """Return whether any of the paths is a secret file, or leads to one through a link."""
    given = {os.path.join(folder, path) for path in paths if path}
    resolved = {os.path.realpath(path) for path in given if os.path.lexists(path)}
    return any(map(is_secret_file, given | resolved))


def shows_secret_file(command: str, payload: Json) -> bool:
    """Return whether a terminal's result may show a secret file, read by this or an earlier call.

    A command that is left running prints into later results, so a file marks it until it ends.
    """
    response, session = payload.get("tool_response"), text_at(payload, "session_id")
    folders = [text_at(payload, "working_dir"), text_at(response, "metadata", "working_dir")]
    reads = reads_secret_file(command, folders)
    continues = not command or dig(payload, "tool_input", "is_input") is True
    if continues and not (session and _can_mark()):
        return True  # nothing says what is running
    name = "secret-reader-" + fast_json.sha256(session.encode(errors="replace"))[:16]
    marker = os.path.join(state_dir(), name)
    was_reading, code = os.path.exists(marker), dig(response, "exit_code")
    try:
        if session and reads and code == _STILL_RUNNING:
            write_state("", name)
        elif was_reading and code not in (None, _STILL_RUNNING):
            os.remove(marker)
    except OSError:  # the event must still be logged
        pass
    return reads or was_reading


def reads_secret_file(command: str, folders: list[str]) -> bool:
    """Return whether a command that ran in one of the folders may have printed a secret file."""
    command = _without_documents(command).replace("\\\n", " ")
    runs_names = any(sign in command for sign in _RUNS_NAMES)
    folders = list(dict.fromkeys(filter(None, folders))) or [""]
    for line in dict.fromkeys(command.translate(_SEPARATORS).split("\n")):
        words = _words(line)
        if not words:
            continue
        if words[0] in ("cd", "pushd") and len(words) > 1:
            entered = [os.path.join(folder, _expand_home(words[-1])) for folder in folders]
            folders = list(dict.fromkeys(entered + folders))[:_MAX_FOLDERS]
        if not runs_names and (words[0] in _NAMES_ONLY or " ".join(words[:2]) in _NAMES_ONLY):
            continue
        if words[0] in ("cp", "mv"):
            words.pop()  # `cp .env.example .env`
        if _names_secret(words, folders, _searches_unnamed(words, command)):
            return True
    return False


def secret_paths(arguments: object, folder: str, field: str = "") -> list[str]:
    """Return the arguments of an MCP call that name a secret file, or a command that reads one."""
    if isinstance(arguments, dict):
        found = (secret_paths(value, folder, name.lower()) for name, value in arguments.items())
    elif isinstance(arguments, list):
        found = (secret_paths(value, folder, field) for value in arguments)
    elif not isinstance(arguments, str):
        return []
    elif field in ("command", "cmd"):
        return [arguments] if reads_secret_file(arguments, [folder]) else []
    else:
        is_path = any(word in field for word in _PATH_FIELDS) or _is_clearly_path(arguments)
        return [arguments] if is_path and any_secret([arguments], folder) else []
    return [path for paths in found for path in paths]


def _can_mark() -> bool:
    try:
        return os.access(make_state_dir(), os.W_OK)
    except OSError:
        return False


def _without_documents(command: str) -> str:
    """Drop the heredocs that `cat` and `tee` copy, which only mention files."""
    kept = []
    marker = None
    for line in command.split("\n"):
        if marker is None or "$(" in line:
            kept.append(line)
        if marker is not None:
            marker = None if line.strip() == marker else marker
        elif "<<" in line and "<<<" not in line and "|" not in line:
            before, _, after = line.translate(_SEPARATORS).partition("<<")
            if _words(before.rpartition("\n")[2])[:1] in (["cat"], ["tee"]):
                marker = next(iter(_words(after.lstrip("-"))), None)
    return "\n".join(kept)


def _words(line: str) -> list[str]:
    """Return a simple command's words, less what it writes to and what it is told to skip."""
    words = line.replace(">", " > ").split()
    kept = [
        word
        for before, word in zip(["", *words], words, strict=False)
        if ">" not in (before, word) and "--exclude" not in (before, word[:9]) and "!." not in word
    ]
    while kept and kept[0] in _PREFIXES:
        del kept[0]
    if "<" in line and "<<" not in line:
        kept.insert(0, "cat")  # `tee < .env`, `$(< .env)`
    return " ".join(kept).translate(_PUNCTUATION).split()


def _searches_unnamed(words: list[str], command: str) -> bool:
    """Return whether it prints from every file under a folder without saying which."""
    flags = "".join(word for word in words if word[0] == "-" and word[:2] != "--")
    if words[0] == "find":
        return "name" not in flags and any(f" {reader}" in command for reader in _READERS[:3])
    is_unnamed = "h" in flags or "--no-filename" in words
    return words[0] in _SEARCHES and is_unnamed and "r" in flags.lower()


def _names_secret(words: list[str], folders: list[str], recursive: bool) -> bool:
    is_reader = any(word in _READERS for word in words)
    operands = [word for word in words if word[0] != "-"]
    files = operands[2:] if words[0] in _SEARCHES else operands if is_reader else []
    certain = set(files)
    for word in dict.fromkeys(operands):
        path = _expand_home(word)
        # `process.env` and `credentials` are as likely a pattern or a piece of code as a file.
        if (word in certain or _is_clearly_path(word)) and is_secret_file(path.strip("{}[]")):
            return True
        for folder in folders:
            found = _existing(os.path.join(folder, path))
            if any_secret(found, "") or (recursive and any(map(_holds_secret_file, found))):
                return True
    return False


def _is_clearly_path(word: str) -> bool:
    return (word.startswith((".", "*")) or "/" in word) and len(word.split()) == 1


def _expand_home(word: str) -> str:
    home, slash, rest = word.partition("/")
    return os.path.expanduser("~") + slash + rest if home in ("~", "$HOME", "${HOME}") else word


def _existing(pattern: str) -> list[str]:
    """Return the paths that a glob may match, by how each part starts and ends: `glob` is slow."""
    if os.path.lexists(pattern):
        return [pattern]
    if not any(wildcard in pattern for wildcard in _WILDCARDS):
        return []
    paths = ["/" if pattern.startswith("/") else "."]
    for part in filter(None, pattern.split("/")):
        start = part[: skip_to(part, 0, _WILDCARDS)]
        end = part[len(part) - skip_to(part[::-1], 0, _WILDCARDS) :]
        paths = [
            os.path.join(folder, name)
            for folder in paths
            for name in ([part] if start == part else _names_in(folder))
            if name.startswith(start) and name.endswith(end) and (start or name[0] != ".")
        ][:_MAX_PATHS]
    return list(filter(os.path.lexists, paths))


def _names_in(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except (OSError, ValueError):
        return []


def _holds_secret_file(folder: str) -> bool:
    """Return whether there is a secret file under the folder, or too much there to tell."""
    seen = 0
    for parent, _, names in os.walk(folder):
        seen += 1 + len(names)
        if seen > _MAX_PATHS or any(is_secret_file(f"{parent}/{name}") for name in names):
            return True
    return False
