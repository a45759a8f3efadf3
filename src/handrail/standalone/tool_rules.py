"""Applies Claude Code's permission rules, such as `Bash(git push:*)`, as a Claude Code hook.

    python3 tool_rules.py deny RULE...     deny a call that matches a rule
    python3 tool_rules.py only RULE...     deny a call unless the rules cover all of it
    python3 tool_rules.py if RULE COMMAND  run a hook only for calls that match

Handrail copies this file into projects, so it needs nothing but Python 3.8.
"""

from __future__ import annotations

import json
import os
import re
import shutil
import subprocess
import sys
from fnmatch import fnmatchcase, translate
from typing import Any

TOOL_ALIASES = {"Write": "Edit", "MultiEdit": "Edit", "Agent": "Task", "Shell": "Bash"}
WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
QUOTED = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\""""
TOKEN = re.compile(rf"#[^\n]*|([;|&()`\n])|((?:{QUOTED}|[<>]&|[^\s;|&()`])+)", re.DOTALL)
# Assignments, keywords and wrappers that may come before the real command.
COMMAND_PREFIX = re.compile(
    r"(?:(?:\w+=\S*|[{!]|if|then|elif|else|while|until|do"
    r"|(?:sudo|env|time|timeout|nice|nohup|command|exec|xargs)(?: -\S+| \d\S*)*) )*"
)


def commands(line: str) -> list[str]:
    """Split a shell line into its simple commands, without their quotes."""
    found: list[list[str]] = [[]]
    for separator, word in TOKEN.findall(line):
        if separator:
            found.append([])
        elif word := re.sub(QUOTED, unquote, word, flags=re.DOTALL):
            found[-1].append(word)
    return [" ".join(words) for words in found if words]


def unquote(found: re.Match[str]) -> str:
    return found[0][1:].strip("\n") if found[0][0] == "\\" else found[0][1:-1]


def candidates(line: str) -> list[str]:
    """Return every form of the line and of its commands that a rule should be tried on."""
    inner = re.findall(r"\$\(([^()]*)\)|`([^`]*)`", re.sub(r"'[^']*'", "", line))
    # An apostrophe in a here-document opens no quotation.
    texts = [line, *map("".join, inner), *(line.split("\n") if "<<" in line else ())]
    parts = [part for text in texts for part in commands(text)]
    parts += [COMMAND_PREFIX.sub("", part, count=1) for part in parts]
    return [line.strip(), *parts, *(re.sub(r" ?\d?[<>].*", "", part) for part in parts)]


def piece_regex(piece: str) -> str:
    if piece.endswith("]") and len(piece) > 1:  # a class of characters, or a folder like `[id]`
        return f"(?:{translate(piece)[:-2]}|{re.escape(piece)})"
    return WILDCARDS.get(piece) or re.escape(piece)


def path_matches(pattern: str, path: str, root: str) -> bool:
    if pattern.startswith(("//", "~/")):
        pattern = os.path.expanduser(pattern[1:] if pattern[0] == "/" else pattern)
        root = "/"
    elif "/" not in pattern.rstrip("/"):
        pattern = f"**/{pattern}"
    pieces = re.findall(r"\*\*/|\*\*|\[!?[\w-]+\]|.", os.path.normpath(pattern).lstrip("/"))
    regex = "".join(map(piece_regex, pieces)) + "(?:/.*)?"
    spellings = ((path, root), (os.path.realpath(path), os.path.realpath(root)))
    return any(re.fullmatch(regex, os.path.relpath(*each)) for each in spellings)


def matches(rule: str, call: dict[str, Any], command: str) -> bool:
    name, _, pattern = rule.partition("(")
    pattern, tool, given = pattern[:-1], call["tool_name"], call["tool_input"]
    if rule == "Write":  # only a rule with a path stands for every way of changing a file
        return bool(tool == rule)
    name, tool = TOOL_ALIASES.get(name, name), TOOL_ALIASES.get(tool, tool)
    if not (fnmatchcase(tool, name) or tool.startswith(f"{name}__")):
        return False
    if pattern in ("", "*"):
        return True
    if tool == "Bash":
        regex = ".*".join(map(re.escape, re.sub(r"[: ]\*$", "", pattern).split("*")))
        rest = "(?: .*)?" if pattern.endswith((":*", " *")) else ""
        return bool(re.fullmatch(regex + rest, command, re.DOTALL))
    if "file_path" in given:
        return path_matches(pattern, given["file_path"], call["cwd"])
    if pattern.startswith("domain:"):
        host = re.sub(r"^\w+://(?:[^/@]*@)?|[:/?#].*", "", given.get("url", ""))
        return fnmatchcase(host, pattern[len("domain:") :])
    return pattern in (given.get("subagent_type"), given.get("skill"))


def main() -> int:
    mode, *rules = sys.argv[1:]
    data = sys.stdin.buffer.read()
    call = json.loads(data)
    line = call["tool_input"].get("command", "") if call["tool_name"] == "Bash" else ""
    if mode == "only":
        parts = commands(line) or [""]
        plain = not re.search(r"[>`]|[$<]\(|<<|\$'", line)  # these write, or run what we cannot see
        if plain and all(any(matches(rule, call, part) for rule in rules) for part in parts):
            return 0
        print(f"This agent may only use: {', '.join(rules)}", file=sys.stderr)
        return 2

    parts = candidates(line)
    for rule in rules[:1] if mode == "if" else rules:
        if not any(matches(rule, call, part) for part in parts):
            continue
        if mode == "if":
            shell = shutil.which("bash") or "/bin/sh"
            return subprocess.run([shell, "-c", rules[1]], input=data).returncode
        print(f"Denied by the rule {rule}", file=sys.stderr)
        return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
