"""Expands the words of a hook script, as far as that is possible without running it."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from tree_sitter import Node

from handrail.check.scripts.facts import UNKNOWN
from handrail.check.scripts.shell_tree import statements
from handrail.shell.parser import Script, text

_EXPANSION = re.compile(r"\$\{?(\w+)(?:\[0\])?(?:(:?[-=])(.*))?\}?", re.DOTALL)
_ESCAPE = re.compile(r'\\([$`"\\])|\\\n')


@dataclass(slots=True)
class Scope:
    """The variables and working folder that are known at one point of a script."""

    script: Script
    variables: dict[str, str]
    folder: Path | None
    _subshells: list[tuple[int, Path | None]] = field(default_factory=list)  # end, folder before

    def advance(self, node: Node) -> None:
        """Move on to the next node. A `cd` ends with its subshell."""
        while self._subshells and node.start_byte >= self._subshells[-1][0]:
            self.folder = self._subshells.pop()[1]
        if node.type == "subshell":
            self._subshells.append((node.end_byte, self.folder))
        elif node.type == "for_statement":
            self.variables.pop(text(node.child_by_field_name("variable")), None)

    def words(self, command: Node) -> list[str]:
        name = command.child_by_field_name("name")
        nodes = [name, *command.children_by_field_name("argument")] if name else []
        return [self.expand(node) for node in nodes]

    def expand(self, node: Node) -> str:
        match node.type:
            case "word" | "number":
                written = text(node)  # with continued lines joined, and `!(a)` as a wildcard
                if written.startswith("~/"):
                    written = self.variables.get("HOME", UNKNOWN) + written[1:]
                is_unknown = written.startswith("~") or re.search(r"(?<!\\)[*?]", written)
                return UNKNOWN + written if is_unknown else re.sub(r"\\(.)", r"\1", written)
            case "raw_string" if (written := self.script.text(node)).startswith("'"):
                return written[1:-1]
            case "string":
                return self._interpolate(node)[1:-1]
            case "concatenation" | "command_name":
                return "".join(self.expand(child) for child in node.children)
            case "simple_expansion" | "expansion":
                return self._variable(node)
            case "command_substitution":
                return self._output(node)
        return UNKNOWN

    def heredoc(self, redirect: Node) -> tuple[Node, str]:
        """Return the body of a heredoc, and the text that it expands to."""
        if redirect.type == "herestring_redirect":  # rewritten by the parser
            body = redirect.named_children[-1]
            is_literal = body.type != "string"
        else:
            parts = {child.type: child for child in redirect.children}
            body = parts.get("heredoc_body", redirect)
            is_literal = bool(re.search(r"""['"\\]""", text(parts.get("heredoc_start"))))
        expanded = self.script.text(body) if is_literal else self._interpolate(body)
        strips_tabs = self.script.text(redirect).startswith("<<-")
        return body, re.sub(r"(?m)^\t+", "", expanded) if strips_tabs else expanded

    def path(self, word: str) -> Path | None:
        if UNKNOWN in word or "\0" in word or not (self.folder or os.path.isabs(word)):
            return None
        return Path(os.path.normpath(os.path.join(self.folder or "", word)))

    def _interpolate(self, node: Node) -> str:
        source, pieces = self.script.source, []
        done, end = self.script.span(node)
        for child in node.named_children:
            if not child.type.endswith("_content"):
                child_start, child_end = self.script.span(child)
                pieces += [_unescape(source[done:child_start]), self.expand(child)]
                done = child_end
        return "".join(pieces) + _unescape(source[done:end])

    def _variable(self, node: Node) -> str:
        written = text(node)
        indent = written[: written.index("$")] if "$" in written else ""  # the grammar keeps it
        match = _EXPANSION.fullmatch(written.strip())
        if not match:
            return UNKNOWN
        if match[1] == "PWD":
            return indent + str(self.folder or UNKNOWN)
        return indent + self.variables.get(match[1], UNKNOWN)

    def _output(self, node: Node) -> str:
        """Return the output of the usual commands that find a folder, such as `$(dirname "$0")`."""
        inner = statements(node)[0] if statements(node) else node
        if re.match(r"git rev-parse --show-toplevel\b", text(inner)):
            return self.variables.get("OPENHANDS_PROJECT_DIR", UNKNOWN)
        if inner.type == "list" and text(inner.named_children[-1]) in ("pwd", "pwd -P"):
            inner = inner.named_children[0]
        match [word for word in self.words(inner) if not word.startswith("-")]:
            case ["pwd"]:
                return str(self.folder or UNKNOWN)
            case ["dirname", path] if UNKNOWN not in path:
                return os.path.dirname(path) or "."
            case ["cd" | "realpath" | "readlink", path]:
                return str(self.path(path) or UNKNOWN)
        return UNKNOWN


def exit_statuses(word: str, script: str) -> list[int]:
    """Return what `exit 1` or `exit $failed` may exit with; empty if that is unknown."""
    values = [word]
    if variable := re.fullmatch(r"\$\{?(\w+)\}?", word):
        # Any use but `failed=1` and `$failed` may compute it.
        uses = re.findall(rf"(?<![\w${{]){variable[1]}\b(?:=(\d+))?", script)
        is_constant = len(uses) == 1 and re.search(rf"(?m)^{variable[1]}=2$", script)
        values = uses if len(set(uses)) > 1 or is_constant else []
    is_known = all(re.fullmatch(r"\d{1,3}", value) for value in values)
    return sorted(set(map(int, values))) if is_known else []


def _unescape(quoted: bytes) -> str:
    return _ESCAPE.sub(r"\1", quoted.decode(errors="replace"))
