"""Parses and validates the YAML of a policy file."""

import re
import shlex
from collections.abc import Collection
from typing import Any

from handrail.formats.nodes import Node
from handrail.formats.strict_yaml import Mistake, StrictReader
from handrail.guard.standard import RULES

_SUBJECTS = ("command", "path", "mcp")
_SECTIONS = {
    "rules": ("id", *_SUBJECTS, "access", "action", "reason"),
    "allow": ("rule", "command", "path", "access", "reason"),
}
_CHOICES: dict[str, Collection[str]] = {
    "version": ("1",),
    "preset": ("standard", "none"),
    "mode": ("enforce", "observe"),
    "action": ("deny", "ask", "log"),
    "access": ("read", "write", "any"),
    "rule": RULES,
}

# What makes a path match nothing, or not what it seems to, and what to tell its author.
_PATH_MISTAKES = {
    r"[{\0]": "knows only the wildcards *, **, ? and [abc]: write one entry for each alternative",
    r"^!": "cannot be negated with `!`: name the paths that it should match",
    r"\n": "is one pattern: write one entry for each line",
    r"\*[,;]|\*\* |\*\.\w+[,;]? \*": "is one pattern: write one entry for each path",
    r"""^["'`“‘].*["'`”’]$""": "cannot have quotation marks of its own",  # noqa: RUF001
    r"^\^|\.[*+]\$$|/\.\+$|\([^()]*\|[^()]*\)": "is as in .gitignore, not a regular expression",
    r"^(\$[A-Z_]+|%\w+%)(/|$)": "cannot hold a variable: start from the project, from / or from ~",
    r"^([A-Za-z]:|file:/)/": "must start from the project, from / or from ~",
    r"\[:\w+:\]": "has no named classes: write a range, such as [0-9]",
    r"[*?].*/\.\.(/|$)": "cannot hold `..` after a wildcard",
}


def parse(data: bytes) -> tuple[dict[str, Any], list[Mistake]]:
    """Return the fields of a `Policy`, which are usable only if there are no mistakes."""
    reader = StrictReader()
    root = reader.load(data)
    if root is None or root.value in (None, {}):
        return {"is_empty": True}, reader.mistakes
    settings: dict[str, Any] = {}
    keys = ("version", "preset", "mode", "env", "sandbox", *_SECTIONS)
    for key, node in reader.fields(root, keys).items():
        if key in _SECTIONS:
            settings[key] = [_read_entry(reader, key, item) for item in reader.items(key, node)]
        elif key == "env":
            settings[key] = [reader.text(key, item) for item in reader.items(key, node)]
        elif key == "sandbox":
            lists = reader.fields(node, ("writable", "readable", "hidden")) if node.value else {}
            settings[key] = {name: _read_paths(reader, name, lists[name]) for name in lists}
        else:
            settings[key] = reader.text(key, node, _CHOICES[key])
    settings.pop("version", None)
    return settings, reader.mistakes


def _read_entry(reader: StrictReader, section: str, node: Node) -> dict[str, str]:
    earlier_mistakes = len(reader.mistakes)
    fields = reader.fields(node, _SECTIONS[section])
    entry = {key: reader.text(key, child, _CHOICES.get(key, ())) for key, child in fields.items()}
    if "command" in entry:
        # Pasted from a page, it may hold no-break spaces, and would never match.
        entry["command"] = " ".join(entry["command"].split())
    if "path" in entry:
        entry["path"] = _normalise_path(entry["path"])
    if len(reader.mistakes) == earlier_mistakes and (error := _entry_error(section, entry)):
        reader.report(node, error)
    return {"id": f"line-{node.line}", **entry}


def _read_paths(reader: StrictReader, key: str, node: Node) -> list[str]:
    paths = []
    for item in reader.items(key, node):
        paths.append(_normalise_path(reader.text(key, item)))
        if advice := _path_mistake(paths[-1]):
            reader.report(item, f"an entry of `{key}` {advice}")
    return paths


def _path_mistake(path: str) -> str | None:
    return next((advice for bad, advice in _PATH_MISTAKES.items() if re.search(bad, path)), None)


def _normalise_path(pattern: str) -> str:
    """Spell a path one way: no escapes, `/` between names, and `~` for the home folder."""
    # In `app\[id]\page`, where no `]` is escaped, the backslashes separate names.
    escaped = r"\\([][ #])" if "\\]" in pattern else r"\\([ #])"
    pattern = re.sub(escaped, r"\1", pattern).replace("\\", "/")
    pattern = re.sub(r"^\$(HOME|\{HOME\})(?=/|$)", "~", pattern)
    return re.sub(r"/(\.?/)+|/\.$", "/", pattern)


def _entry_error(section: str, entry: dict[str, str]) -> str | None:
    subjects = [key for key in _SUBJECTS if key in entry]
    if section == "rules" and len(subjects) != 1:
        return "a rule needs exactly one of `command`, `path` and `mcp`"
    if not subjects and "rule" not in entry:
        return "an exception needs a `rule`, a `command` or a `path`"
    if "access" in entry and "path" not in entry:
        return "`access` goes with `path`"
    if advice := _path_mistake(entry.get("path", "")):
        return f"`path` {advice}"
    try:
        words = shlex.split(entry.get("command", ""))
    except ValueError as error:
        return f"`command` cannot be read: {str(error).lower()}"
    if not {"|", "&&", "||", ";", ">", ">>"}.isdisjoint(words):
        return "`command` matches one command, so it cannot hold |, &&, ; or >"
    return None
