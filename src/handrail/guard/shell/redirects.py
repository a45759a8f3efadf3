"""Where a command's input comes from and where its output goes."""

import os
from collections.abc import Iterator, Mapping, Sequence

from tree_sitter import Node

from handrail.guard.shell.values import DOWNLOADED, UNKNOWN
from handrail.guard.shell.words import Expander
from handrail.shell.parser import double_quoted, parse, text


class Redirections:
    def __init__(
        self,
        nodes: Sequence[Node],
        expand: Expander,
        cwd: str,
        stdin: str,
        files: Mapping[str, str],
    ):
        self.stdin = stdin
        self.reads: tuple[str, ...] = ()
        self.writes: tuple[str, ...] = ()
        self.arguments: list[str] = []  # In `rm 2>log -r x` the grammar puts `-r x` here.
        self._expand, self._cwd, self._files = expand, cwd, files
        self._stdout: str | None = None
        self._appends = False
        for node in nodes:
            self._add(node)

    def deliver(self, printed: str, files: dict[str, str]) -> str:
        """Put the output into its file, or return it if it has none."""
        if self._stdout is None:
            return printed
        # Saving a download is the advised alternative to piping it, so the file is not suspect.
        before = files.get(self._stdout, "") if self._appends else ""
        files[self._stdout] = before + printed.replace(DOWNLOADED, UNKNOWN)
        return ""

    def _add(self, node: Node) -> None:
        if node.type == "file_redirect":
            self._file(node)
        elif node.type == "herestring_redirect":
            self.stdin = self._expand.value(node.named_children[-1])
        elif node.type == "heredoc_redirect":
            self.arguments += self._expand.words(node.children_by_field_name("argument"))
            self.stdin = self._heredoc(node)
            for inner in node.children_by_field_name("redirect"):
                self._add(inner)

    def _file(self, node: Node) -> None:
        words = self._expand.words(node.children_by_field_name("destination"))
        operator = next((child.type for child in node.children if not child.is_named), "")
        if operator.endswith("-") or not words:
            self.arguments += words
            return
        name, *rest = words
        self.arguments += rest
        path = os.path.normpath(os.path.join(self._cwd, name))
        if operator == "<":
            self.reads += (name,)
            self.stdin = self._files.get(path, UNKNOWN)
        elif not (operator.endswith("&") and name.isdigit()):
            self.writes += (name,)
            if not text(node).startswith("2"):
                self._stdout, self._appends = path, operator.endswith(">>")

    def _heredoc(self, node: Node) -> str:
        parts = {child.type: text(child) for child in node.named_children}
        body = parts.get("heredoc_body", "")
        quoted = any(quote in parts.get("heredoc_start", "") for quote in "'\"\\")
        if quoted or not ("$" in body or "`" in body):
            return body
        # Read as a string, because the grammar overlooks backticks in a heredoc.
        string = parse(double_quoted(body))
        while string.type != "string" and string.named_children:
            string = string.named_children[0]
        return self._expand.value(string)


def heredoc_tail(redirects: Sequence[Node]) -> Iterator[Node]:
    """The rest of a line such as `cat <<END | sh`, which the grammar keeps inside the heredoc."""
    for redirect in redirects:
        if redirect.type == "heredoc_redirect":
            yield from (child for child in redirect.named_children if child.type == "pipeline")
            yield from redirect.children_by_field_name("right")
