"""Predicts what a command prints, as far as that decides what a later command does."""

import os
import re
from collections.abc import Callable, Sequence
from itertools import zip_longest

from handrail.guard import project_folders
from handrail.guard.getopt import Options
from handrail.guard.shell import find
from handrail.guard.shell.expansion import unescape_c
from handrail.guard.shell.state import DOWNLOADED, UNKNOWN, UNSET, Command

DOWNLOADERS = ("curl", "wget", "fetch", "http", "https", "xh")


def output(command: Command, stdin: str, read_file: Callable[[str], str]) -> str:
    options = Options(command.arguments)
    operands = options.operands
    match command.program:
        case program if program in DOWNLOADERS:
            return DOWNLOADED
        case "echo":
            options = Options(command.arguments, ordered=True)
            line = " ".join(options.operands) + "\n"
            return unescape_c(line) if options.has("-e") else line
        case "printf" if command.arguments:
            return _printf(command.arguments[0], command.arguments[1:])
        case "cat" if operands:
            return "".join(map(read_file, operands))
        case "cat" | "tee" | "sort" | "uniq" | "tr":
            return stdin
        case "grep" if options.has("-l -L") and options.has("-r -R") and operands[1:]:
            return operands[-1].rstrip("/") + find.ANY_DEPTH + UNKNOWN
        case "grep" if options.has("-v") and stdin:
            return stdin  # All but a few is as good as all.
        case "grep" | "head" | "tail" if stdin:
            # Only some of the lines pass, so `*` no longer means every file.
            return "\n".join(re.sub(r"\*$", UNKNOWN, line) for line in stdin.splitlines())
        case "find":
            return "\n".join(find.path_patterns(command.arguments))
        case "ls" if not operands or options.has("-d") or "*" in operands[0]:
            return "\n".join(operands or ["*"])
        case "pwd":
            return command.cwd
        case "mktemp":
            return f"/tmp/{UNKNOWN}"
        case "which" | "command" if operands:
            return operands[0]
        case "cd" | "set" | "true":
            return ""
        case "dirname" if operands and not operands[0].endswith((UNKNOWN, UNSET)):
            return os.path.dirname(operands[0].rstrip("/")) or "."
        case "basename" if len(operands) == 1:
            return os.path.basename(operands[0].rstrip("/"))
        case "git" if options.has("--name-only") or operands[:1] == ["ls-files"]:
            return f"./{UNKNOWN}"
        case "realpath" | "readlink" if operands:
            return os.path.join(command.cwd, operands[0])
        case "git" if operands == ["rev-parse"] and options.has("--show-toplevel"):
            return project_folders(command.cwd)[-1]
        case "git" if operands == ["rev-parse"] and options.has("--git-dir"):
            return os.path.join(project_folders(command.cwd)[-1], ".git")
    return DOWNLOADED if DOWNLOADED in stdin else UNKNOWN


def _printf(template: str, values: Sequence[str]) -> str:
    pieces = unescape_c(template).split("%s")
    slots = len(pieces) - 1
    if not slots:
        return pieces[0]
    rounds = [values[start : start + slots] for start in range(0, len(values) or 1, slots)]
    pairs = (pair for filled in rounds for pair in zip_longest(pieces, filled, fillvalue=""))
    return "".join(piece + value for piece, value in pairs)
