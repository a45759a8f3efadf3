"""Applies Claude Code's permission rules, such as `Bash(git push:*)`, as a Claude Code hook.

    python3 tool_rules.py deny RULE...     deny a call that matches a rule
    python3 tool_rules.py ask RULE...      the same, leaving the call to the user
    python3 tool_rules.py only RULE...     deny a call unless the rules cover all of it
    python3 tool_rules.py if RULE COMMAND  run a hook only for calls that match

Handrail copies this file into projects, so it needs nothing but Python 3.8.
"""

from __future__ import annotations

import glob
import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase, translate
from functools import lru_cache
from itertools import dropwhile, takewhile
from typing import Any

TOOL_ALIASES = {"Write": "Edit", "MultiEdit": "Edit", "Agent": "Task", "Shell": "Bash"}
WILDCARDS = {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*", "?": "[^/]"}
QUOTED = r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\""""
TOKEN = re.compile(rf"#[^\n]*|([;|&()`\n])|((?:{QUOTED}|[<>]&|>\||[^\s;|&()`])+)", re.DOTALL)
REDIRECTION = re.compile(rf"{QUOTED}|(?:\b\d)?([<>]+[|&]?) ?((?:{QUOTED}|[^\s<>])*)", re.DOTALL)
# A here-document that is only text: no shell gets it, and nothing in it is substituted.
DOCUMENT = re.compile(
    r"""(?<!sh )(?<!sh)(?<!<)<<-? ?(?:(['"])(\w+)\1(.*\n)(?:.*\n)*?\t*\2$"""
    r"""|(\w+)(.*\n)(?:(?!.*(?:`|\$\()).*\n)*?\t*\4$)""",
    re.MULTILINE,
)
SUBSTITUTION = re.compile(r"\$\(([^()]*)\)|`([^`]*)`")
# What `sh -c` or `eval` runs, among words that are joined by NUL.
SCRIPT = re.compile(r"(?:[^\0]*/)?(?:ba|da|z)?sh\0(?:[^\0]*\0)*?-\w*c\w*\0([^\0]+)|eval\0((?s:.+))")
HERE = re.compile(r"\$\((?:pwd|git rev-parse --show-toplevel)\)|`pwd`|\$PWD\b|\$\{PWD\}")
KEYWORD = re.compile(r"\w+=.*|[{!]|if|then|elif|else|while|until|do", re.DOTALL)
# For each wrapper: its options that take a value, and how many operands precede the command.
WRAPPERS = {
    "sudo": ("-u -g -p -h -C -D -R -T -U --user --group --prompt --host --chdir", 0),
    "doas": ("-u -C", 0),
    "env": ("-u -C -S --unset --chdir --split-string", 0),
    "exec": ("-a", 0),
    "time": ("-f -o --format --output", 0),
    "nice": ("-n --adjustment", 0),
    "ionice": ("-c -n --class --classdata", 0),
    "stdbuf": ("-i -o -e", 0),
    "strace": ("-e -o -p -s", 0),
    "timeout": ("-s -k --signal --kill-after", 1),
    "flock": ("-w -E --timeout", 1),
    "xvfb-run": ("-n -s --server-args", 0),
    "xargs": ("-a -d -E -I -L -n -P -s", 0),
    "watch": ("-n --interval", 0),
    "uvx": ("-p --python --from --with", 0),
    **dict.fromkeys(("chroot", "taskset"), ("", 1)),
    **dict.fromkeys(("npx", "bunx"), ("-p --package", 0)),
    **dict.fromkeys(("command", "builtin", "coproc", "noglob"), ("", 0)),
    **dict.fromkeys(("nohup", "setsid", "busybox", "caffeinate"), ("", 0)),
    # The operand of these is `run` or `exec`.
    **dict.fromkeys(("uv", "poetry", "pipenv", "pdm", "pipx", "conda"), ("-n -p --name --with", 1)),
    **dict.fromkeys(("bundle", "npm", "pnpm", "yarn"), ("", 1)),
}
SEARCHERS = {"grep", "egrep", "fgrep", "rg", "sed", "awk", "jq", "yq"}  # the pattern comes first
COPIERS = {"cp", "ln", "install", "rsync", "scp"}  # the target comes last
WRITERS = {
    *("tee", "sponge", "mv", "rm", "unlink", "touch", "truncate", "shred", "patch"),
    *("mkdir", "rmdir", "chmod", "chown", "git rm", "git mv", "git restore"),
}
READERS = {
    *("cat", "tac", "nl", "head", "tail", "less", "more", "bat", "sort", "uniq", "cut", "paste"),
    *("wc", "diff", "cmp", "comm", "rev", "fold", "strings", "od", "xxd", "hexdump", "base64"),
    *("zcat", "tar", "zip", "dd", "source", ".", "cd", "pushd", "ls", "tree", "stat", "file"),
    *("column", "md5sum", "sha1sum", "sha256sum", "git diff", "git show", "git blame"),
}
# Any other program is taken to read each file that it is given, but these show nothing of it.
NAMERS = {"echo", "printf", "test", "[", "[[", "basename", "dirname", "ssh", "git check-ignore"}
SEARCH_VALUES = r"-[ABCmgt]|--(?:include|exclude|exclude-dir|glob|type)"  # options that take one
IN_PLACE = r"-[a-zA-LN-Z0]*i[^\0]*|--in-?place"
UNSEARCHED = {".git", "node_modules", ".venv"}


def split(line: str) -> list[list[str]]:
    """Split a shell line into its simple commands, and those into words as they are written."""
    found: list[list[str]] = [[]]
    for separator, word in TOKEN.findall(line):
        if separator:
            found.append([])
        elif word.replace("\\\n", ""):
            found[-1].append(word)
    return [words for words in found if words]


def commands(line: str) -> list[str]:
    """Split a shell line into its simple commands, without their quotes."""
    return [" ".join(map(plain, words)) for words in split(line)]


def plain(word: str) -> str:
    return re.sub(QUOTED, unquote, re.sub(r"^\$(?=')", "", word), flags=re.DOTALL)


def unquote(found: re.Match[str]) -> str:
    return found[0][1:].strip("\n") if found[0][0] == "\\" else found[0][1:-1]


def unwrapped(words: list[str]) -> Iterator[list[str]]:
    """Yield a command's words without redirections, and again after each keyword or wrapper."""
    text = REDIRECTION.sub(lambda found: " " if found[1] else found[0], " ".join(words))
    rest = [plain(word) for each in split(text) for word in each]
    while rest:
        yield rest
        first, *rest = rest
        if KEYWORD.fullmatch(first):
            continue
        if first == "git" and rest[1:] and rest[0].startswith("-"):  # its own options, one by one
            rest = [first, *rest[2 if rest[0] in ("-C", "-c") else 1 :]]
            continue
        if first == "find":
            rest = list(dropwhile(lambda word: not word.startswith(("-exec", "-ok")), rest))[1:]
            continue
        if os.path.basename(first) not in WRAPPERS:
            return
        options, operands = WRAPPERS[os.path.basename(first)]
        while rest and (rest[0].startswith("-") or operands):
            operands -= not rest[0].startswith("-")
            del rest[: 2 if rest[0] in options.split() else 1]


def nested(line: str) -> Iterator[list[str]]:
    """Yield the words of each command in a line, those in substitutions and `sh -c` included."""
    inner: list[str] = []
    outer = re.sub(QUOTED, lambda found: "" if found[0][0] == "'" else found[0], line)
    while found := SUBSTITUTION.findall(outer):  # the innermost first
        inner += map("".join, found)
        outer = SUBSTITUTION.sub("_", outer)
    # An apostrophe in a here-document opens no quotation.
    for text in (line, *inner, *(line.split("\n") if "<<" in line else ())):
        for words in split(text):
            yield words
            for each in unwrapped(words):
                if script := SCRIPT.match("\0".join(each)):
                    yield from nested((script[1] or script[2]).replace("\0", " "))


def candidates(line: str) -> list[str]:
    """Return every form of the line and of its commands that a rule should be tried on."""
    forms = (form for words in nested(line) for form in (map(plain, words), *unwrapped(words)))
    written = [line.strip(), *map(" ".join, forms)]
    return written + [re.sub(r"^/\S*/", "", each) for each in written if each.startswith("/")]


def operands_of(arguments: list[str], with_value: str = "") -> list[str]:
    """Return the arguments that are neither options nor the values of those that match."""
    pairs = zip(["-", *arguments], arguments)  # noqa: B905 (Python 3.8 has no `strict`)
    words = (word for last, word in pairs if not (with_value and re.fullmatch(with_value, last)))
    return [word for word in words if not word.startswith("-")]


def values_of(option: str, arguments: list[str]) -> list[str]:
    """Return each value of the options that match, given after `=` or as the next word."""
    return re.findall(rf"\0(?:{option})[=\0]([^\0]*)", "\0".join(["", *arguments]))


def named_files(words: list[str]) -> Iterator[tuple[str, str]]:
    """Yield `Read`, `Edit` or `Given`, and the path, for what a simple command plainly uses."""
    for operator, target in REDIRECTION.findall(" ".join(words)):
        if operator and not operator.startswith("<<"):
            yield "Edit" if ">" in operator else "Read", plain(target)
    for program, *arguments in unwrapped(words):
        program = os.path.basename(program)
        if program == "git" and arguments and not arguments[0].startswith("-"):
            program = f"git {arguments.pop(0)}"
            arguments = [re.sub(r"^[\w/~^]*:", "", word) for word in arguments]  # HEAD:PATH
        yield from files_of(program, arguments)


def files_of(program: str, arguments: list[str]) -> Iterator[tuple[str, str]]:
    operands = operands_of(arguments)
    if program in ("sed", "yq", "perl") and values_of(IN_PLACE, [*arguments, ""]):
        yield from (("Edit", path) for path in operands)
    elif program in SEARCHERS:
        in_option = r"-\w*f|-e.+|--(?:regexp|expression|file)=.*|--"
        has_pattern = not any(re.fullmatch(in_option, word) for word in arguments)
        paths = operands_of(arguments, SEARCH_VALUES)[has_pattern:] + values_of("--file", arguments)
        yield from (("Read", path) for path in paths)
    elif program in COPIERS and operands:
        *sources, target = operands + values_of("-t|--target-directory", arguments)
        yield from (("Read", path) for path in sources)
        yield "Edit", target
        yield from (("Edit", f"{target}/{os.path.basename(path)}") for path in sources)
    elif program in WRITERS | READERS:
        for path in operands:
            is_written = program in WRITERS or path.startswith("of=")
            yield "Edit" if is_written else "Read", re.sub("^[io]f=", "", path)
    elif program == "find":
        yield from (("Read", path) for path in takewhile(lambda word: word[:1] != "-", arguments))
    elif program not in NAMERS and program not in WRAPPERS and not KEYWORD.fullmatch(program):
        # The value of an option such as --env-file is the program's own business, as in a script.
        yield from (("Given", word.lstrip("@")) for word in operands_of(arguments, "--.+"))
    if program in ("sort", "curl"):
        yield from (("Edit", path) for path in values_of(r"-\w*o|--output", arguments))


def recursive_searches(program: str, arguments: list[str]) -> Iterator[dict[str, str]]:
    """Yield what `grep -r` or `rg` searches, as the input of Claude Code's Grep."""
    command = " ".join([os.path.basename(program), *arguments])
    if re.match(r"rg |[ef]?grep .*(?<= )(?:-\w*[rR]|--rec)", command):
        paths = operands_of(arguments, f"{SEARCH_VALUES}|-e|--regexp")
        patterns = values_of("-e|--regexp", arguments) or [paths.pop(0) if paths else ""]
        expression = "" if re.search(r" -\w*v| --invert", command) else "|".join(patterns)
        for names in values_of("--include|--glob|-g", arguments) or ["*"]:
            for path in paths or ["."]:
                yield {"pattern": expression, "path": path, "glob": names}


def piece_regex(piece: str) -> str:
    if piece.startswith("\\"):
        return re.escape(piece[-1])
    if piece.endswith("]") and len(piece) > 1:  # a class of characters, or a folder like `[id]`
        return f"(?:{translate(piece)[:-2]}|{re.escape(piece)})"
    return WILDCARDS.get(piece) or re.escape(piece)


@lru_cache
def path_regex(pattern: str) -> re.Pattern[str]:
    pattern = pattern if "/" in pattern.rstrip("/") else f"**/{pattern}"
    pieces = re.findall(r"\*\*/|\*\*|\\.|\[!?[\w-]+\]|.", os.path.normpath(pattern).lstrip("/"))
    return re.compile("".join(map(piece_regex, pieces)) + "(?:/.*)?", re.DOTALL)


def anchored(pattern: str, root: str) -> tuple[str, str]:
    """Return a rule's pattern, and the folder that it starts from."""
    if pattern.startswith(("//", "~/")):
        return os.path.expanduser(pattern[1:] if pattern[0] == "/" else pattern), "/"
    return pattern, root


def path_matches(pattern: str, path: str, root: str) -> bool:
    """Return whether the pattern covers the file, or all of the folder, by either of its names."""
    pattern, root = anchored(pattern, root)
    path = os.path.join(path, "*") if os.path.isdir(path) else path
    spellings = ((path, root), (os.path.realpath(path), os.path.realpath(root)))
    return any(path_regex(pattern).fullmatch(os.path.relpath(*each)) for each in spellings)


def files_below(pattern: str, top: str, root: str) -> Iterator[str]:
    """Yield the files below `top` that a rule's pattern covers."""
    pattern, root = anchored(pattern, os.path.realpath(root))
    for folder, subfolders, names in os.walk(os.path.realpath(top)):
        subfolders[:] = set(subfolders) - UNSEARCHED
        start = f"{os.path.relpath(folder, root)}/" if folder != root else ""
        covered = (name for name in names if path_regex(pattern).fullmatch(start + name))
        yield from (os.path.join(folder, name) for name in covered)


def may_match(expression: str, path: str) -> bool:
    """Return whether some dialect of grep could find the expression in the file."""
    if not os.path.isfile(path) or not os.access(path, os.R_OK):
        return False
    if "[:" in expression or os.path.getsize(path) > 10_000_000:
        return True
    with open(path, errors="replace") as stream, suppress(re.error):
        text = stream.read()
        basic = re.sub(r"\\([|(){}+?])", r"\1", re.sub(r"\\[<>]", r"\\b", expression))
        dialects = (re.escape(expression), expression, basic)
        return any(re.search(each, text, re.IGNORECASE | re.MULTILINE) for each in dialects)
    return True


def search_reaches(pattern: str, tool: str, given: dict[str, str], root: str) -> bool:
    """Return whether a search starts in what the pattern covers, or would find some of it."""
    is_grep = tool == "Grep"
    top = os.path.join(root, os.path.expanduser(given.get("path", "")))
    wanted = os.path.expanduser(given.get("glob" if is_grep else "pattern") or "*")
    if any(path_matches(pattern, path, root) for path in (top, os.path.join(top, wanted))):
        return True
    if tool == "LS":
        return False
    if "/" in wanted:  # its fixed start may lead out of `top`
        top = os.path.join(top, os.path.dirname(re.split(r"[*?[{]", wanted)[0]))
    name = re.sub(r"\{.*\}|^!.*", "*", os.path.basename(wanted))
    found = (
        each
        for each in files_below(pattern, top, root)
        if fnmatchcase(os.path.basename(each), name)
    )
    return any(not is_grep or may_match(given["pattern"], path) for path in found)


def line_reaches(tool: str, pattern: str, line: str, root: str) -> bool:
    """Return whether a shell line plainly reads or edits, by `tool`, what the pattern covers."""
    folders = [root]
    # The shell may have been left, by an earlier call, in a folder on the way to those files.
    relative, start = anchored(pattern, root)
    steps = os.path.dirname(re.split(r"[*?[]", relative)[0]).split("/")
    earlier = [os.path.join(start, *steps[: index + 1]) for index in range(len(steps))]
    earlier = earlier if start == root or tool == "Read" else []  # `touch config` is not in ~/.ssh

    def paths(word: str) -> list[str]:
        if braces := re.fullmatch(r"(\S*)(?<!\$)\{([^{}\s,]*,[^{}\s]*)\}(\S*)", word):
            words = (braces[1] + each + braces[3] for each in braces[2].split(","))
            return [path for each in words for path in paths(each)]
        word = os.path.expanduser(os.path.expandvars(word))
        spelled = [os.path.join(folder, word) for folder in folders]
        found, elsewhere = (
            [path for top in tops for path in glob.glob(os.path.join(glob.escape(top), word))]
            for tops in (folders, earlier)
        )
        return spelled + (found or elsewhere)

    for words in nested(HERE.sub(".", DOCUMENT.sub(r"\3\5", line))):
        for how, word in named_files(words):
            used = paths(word) if how == tool else []
            if (how, tool) == ("Given", "Read"):  # it may be any word, so the file must exist
                used = [path for path in paths(word) if os.path.isfile(path)]
            if any(path_matches(pattern, path, root) for path in used):
                return True
        for program, *arguments in unwrapped(words):
            operands = operands_of(arguments)
            if program in ("cd", "pushd") and operands:
                folders.append(os.path.join(folders[-1], os.path.expanduser(operands[0])))
            for search in recursive_searches(program, arguments) if tool == "Read" else ():
                calls = ({**search, "path": top} for top in set(paths(search["path"])))
                if any(search_reaches(pattern, "Grep", given, root) for given in calls):
                    return True
    return False


def forbids(rule: str, call: dict[str, Any], parts: list[str]) -> bool:
    """Return whether a deny or ask rule, which reaches further than any other, covers the call."""
    found = re.fullmatch(r"(Read|Edit|Write|MultiEdit|Grep|Glob)\( *(.+?) *\)", rule, re.DOTALL)
    if found:
        tool = TOOL_ALIASES.get(found[1], found[1])
        pattern = re.sub(r"^(?:\./)?((?!~/)[^/]+(?:/\*\*|/)?)$", r"**/\1", found[2])  # at any depth
        if call["tool_name"] == "Bash":
            return line_reaches(tool, pattern, call["tool_input"]["command"], call["cwd"])
        if call["tool_name"] in ("Grep", "Glob", "LS"):
            return tool in ("Read", call["tool_name"]) and search_reaches(
                pattern, call["tool_name"], call["tool_input"], call["cwd"]
            )
        rule = f"{tool}({pattern})"
    return any(matches(rule, call, part) for part in parts)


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
        return fnmatchcase(host.lower().rstrip("."), pattern[len("domain:") :].lower().rstrip("."))
    field, _, value = pattern.partition(":")
    if field in given:
        return fnmatchcase(str(given[field]), value.strip())
    name = given.get("subagent_type") or given.get("skill") or ""
    return fnmatchcase(name, pattern) or name == re.sub(r"[: ]\*$", "", pattern)


def main() -> int:
    mode, *rules = sys.argv[1:]
    data = sys.stdin.buffer.read()
    call = json.loads(data)
    line = call["tool_input"].get("command", "") if call["tool_name"] == "Bash" else ""
    if mode == "only":
        parts = commands(line) or [""]
        simple = not re.search(
            r"[>`]|[$<]\(|<<|\$'", line
        )  # these write, or run what we cannot see
        if simple and all(any(matches(rule, call, part) for rule in rules) for part in parts):
            return 0
        print(f"This agent may only use: {', '.join(rules)}", file=sys.stderr)
        return 2

    parts = candidates(line)
    if mode == "if":
        if not any(matches(rules[0], call, part) for part in parts):
            return 0
        return subprocess.run(
            [shutil.which("bash") or "/bin/sh", "-c", rules[1]], input=data
        ).returncode
    for rule in rules:
        if forbids(rule, call, parts):
            verdict = "Ask the user to do this. It needs approval" if mode == "ask" else "Denied"
            print(f"{verdict} by the rule {rule}", file=sys.stderr)
            return 2
    return 0


if __name__ == "__main__":
    sys.exit(main())
