"""Reads the command line of `grep`, `rg` and the like, and tells whether a file's lines would show.

A search through a folder is ordinary work. It counts as reading a protected file in that folder
only if it would print some of that file.
"""

import os
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from fnmatch import fnmatchcase

from handrail.guard.getopt import Options

MAX_BYTES = 256 * 1024  # Of each file.
WINDOW = 500  # A longer line is searched in parts, since Python's patterns can be slow on it.
_PATTERNS = "-e -f --regexp --file"
_VALUED = "-A -B -C -d -m --max-count --context --include --exclude --exclude-dir"
_RG_VALUED = "-g -j -M -r -t -T --glob --iglob --type --type-not --max-depth --color --sort"
_QUIET = "-q -c -l --quiet --count --files-with-matches --files-without-match --files --name-only"
_BASIC = ("grep", "zgrep", "git")  # By default, these take basic regular expressions.
_CLASSES = {"alpha": "a-zA-Z", "alnum": "a-zA-Z0-9", "upper": "A-Z", "lower": "a-z", "digit": "0-9"}
_TYPES = {"yaml": "*.y*ml", "config": "*.[ci][fon]*", "sh": "*sh", "tf": "*.tf*"}


class Search:
    """A parsed search. `program` is `git` for `git grep`."""

    def __init__(self, program: str, arguments: Sequence[str], has_input: bool) -> None:
        self._program = program
        is_rg = program == "rg"
        self._options = options = Options(arguments, f"{_PATTERNS} {_VALUED} {_RG_VALUED * is_rg}")
        given = options.values(_PATTERNS)
        self._patterns = given or options.operands[:1]
        self.paths = options.operands[0 if given else 1 :]
        self.prints_lines = not (options.has(_QUIET) or (options.has("-L") and not is_rg))
        globs = options.values("--include -g --glob --iglob")
        self.included = [glob for glob in globs if "!" not in glob]
        self._excluded = [glob[1:] for glob in globs if glob.startswith("!")]
        self._excluded += options.values("--exclude --exclude-dir")
        asked = options.has("-r -R --recursive") or options.last("-d --directories") == "recurse"
        self.is_recursive = asked or not program.endswith("grep")
        if self.is_recursive and not self.paths and (asked or program == "git" or not has_input):
            self.paths = ["."]
        if program == "git":
            self._read_pathspecs()

    def shows(self, path: str, folder: str = "") -> bool:
        """Whether a line of the file would be printed. `folder` is where the search found it."""
        names = os.path.relpath(path, folder).split("/") if folder else [os.path.basename(path)]
        wanted = self.included + [
            _TYPES.get(name, f"*.{name}") for name in self._options.values("-t --type")
        ]
        if _any_matches(self._excluded, names) or (wanted and not _any_matches(wanted, names)):
            return False
        return self._matches(path) and not (folder and self._skips(path, names))

    def _read_pathspecs(self) -> None:
        self._excluded += [p[2:] for p in self.paths if p.startswith((":!", ":^"))]
        self._excluded += [p[10:] for p in self.paths if p.startswith(":(exclude)")]
        self.paths = [path for path in self.paths if not path.startswith(":")] or ["."]

    def _skips(self, path: str, names: Sequence[str]) -> bool:
        """Whether the program passes over a file for being a link, hidden or ignored."""
        options = self._options
        if os.path.islink(path) and not options.has("-R -L --follow --dereference-recursive"):
            return True
        if self._program not in ("rg", "ag", "git"):
            return False
        unrestricted = len(options.values("-u --unrestricted")) * (1 + (self._program == "ag"))
        sees_hidden = self._program == "git" or unrestricted > 1 or options.has("-. --hidden")
        if not sees_hidden and any(name.startswith(".") for name in names):
            return True
        return not (unrestricted or options.has("--no-ignore-vcs --no-index")) and _is_ignored(path)

    def _matches(self, path: str) -> bool:
        lines = _lines(path)
        if self._options.values("-f --file"):
            return bool(lines)
        try:
            pattern = self._compile()
        except (re.error, OverflowError, RecursionError):
            return bool(lines)
        inverts = self._options.has("-v --invert-match")
        return any(bool(pattern.search(line)) != inverts for line in lines)

    def _compile(self) -> re.Pattern[str]:
        options = self._options
        parts = [line for pattern in self._patterns for line in pattern.split("\n")]
        if self._program == "fgrep" or options.has("-F --fixed-strings"):
            parts = [re.escape(part) for part in parts]
        else:
            extended = options.has("-E -P --extended-regexp --perl-regexp")
            parts = [_translate(part, self._program in _BASIC and not extended) for part in parts]
        source = "|".join(parts)
        if options.has("-w --word-regexp"):
            source = rf"(?<!\w)(?:{source})(?!\w)"
        smart = (self._program == "ag" or options.has("-S --smart-case")) and source.islower()
        with warnings.catch_warnings(action="ignore"):
            return re.compile(source, re.I if smart or options.has("-i --ignore-case") else 0)


def _translate(pattern: str, is_basic: bool) -> str:
    """Turn a POSIX regular expression into Python's."""
    if is_basic:  # There, a backslash is what makes these characters special.
        pattern = re.sub(r"(\\?)([(){}|+?])|\\.", _swap_escape, pattern)
    # Repeating a group can take Python exponential time, so any text stands in for it.
    pattern = re.sub(r"(?<!\\)\((?:\\.|[^()\\])*\)(?:[*+]|\{[\d,]*\})", ".*", pattern)
    if re.search(r"(?<!\\)\)[*+{]", pattern):
        return ""
    pattern = re.sub(r"\\[<>]", r"\\b", pattern)
    classes = _CLASSES | dict.fromkeys(("space", "blank"), r"\s")
    return re.sub(r"\[:(\w+):\]", lambda found: classes.get(found[1], "!-~"), pattern)


def _swap_escape(found: re.Match[str]) -> str:
    if not found[2]:
        return found[0]
    return found[2] if found[1] else f"\\{found[2]}"


def _any_matches(globs: Sequence[str], names: Sequence[str]) -> bool:
    """Whether a glob matches the path, or any name in it."""
    from handrail.formats.globs import expand_braces

    plain = (each.removeprefix("**/").strip("/") for glob in globs for each in expand_braces(glob))
    return any(fnmatchcase(name, glob) for glob in plain for name in (*names, "/".join(names)))


def _lines(path: str) -> list[str]:
    if os.path.isfile(path):  # Opening a named pipe would block.
        with suppress(OSError), open(path, errors="replace") as file:
            lines = file.read(MAX_BYTES).splitlines()
            starts = ((line, at) for line in lines for at in range(0, len(line), WINDOW // 2))
            return [line[at : at + WINDOW] for line, at in starts]
    return []


def _is_ignored(path: str) -> bool:
    from pathlib import Path

    from handrail.git import GitError, list_unignored_files

    folder, name = os.path.split(path)
    with suppress(GitError):
        return not list_unignored_files(Path(folder), f":(literal){name}", timeout=1)
    return False
