"""What the rest of a line means for one of its commands: `cwd`, `socket_redirects` and `span`."""

import os
import re
from collections.abc import Iterator, Sequence

from tree_sitter import Node

from handrail.shell.parser import text

_MOVES = ("cd", "pushd", "popd")
_LOOPS = ("for_statement", "c_style_for_statement", "while_statement")
_SUBSHELLS = ("subshell", "command_substitution", "process_substitution")
_REDIRECT = re.compile(r"(?P<own>\d*)(?P<operator>[<>&|]+)\s*(?P<target>\S*)")
_FROM_ENVIRONMENT = (
    "HOME PWD OLDPWD USER LOGNAME SHELL TMPDIR HOSTNAME PATH LANG TERM UID EUID PPID RANDOM "
    "SECONDS LINENO OSTYPE HOSTTYPE"
)


class Surroundings:
    """Follows one line. It is asked about the commands in their order."""

    def __init__(self, root: Node, cwd: str) -> None:
        self._root = root
        self._settings = [(root, "cwd", cwd)]  # a shell, `cwd` or a descriptor, and its value
        self._written: list[tuple[int, int]] = []  # the pieces that write files
        self._pipeline_starts: dict[int, int] = {}

    def cwd(self, node: Node, name: str, arguments: Sequence[str]) -> str:
        """Return the folder that the line has changed into, or "" if none is known."""
        repeated = _outermost(node, (*_LOOPS, "function_definition"))
        is_unknown = re.search(rf"\b({'|'.join(_MOVES)})\b", text(repeated))
        here = "" if is_unknown else self._setting(node, "cwd")
        if name in _MOVES:
            target = next((each for each in arguments if not re.match("[-+]", each)), "")
            path = os.path.join(here, target) if target and not is_unknown else ""
            there = os.path.join(os.path.normpath(path), "") if os.path.isabs(path) else ""
            self._settings.append((_shell(node), "cwd", there))
        return here

    def sockets(
        self, node: Node, redirects: Sequence[Node], argv: Sequence[str]
    ) -> Iterator[dict[str, str]]:
        """Yield `{path, op}` for each redirection to or from /dev/tcp and /dev/udp."""
        for found in filter(None, (_REDIRECT.match(text(each)) for each in redirects)):
            operator, path = found["operator"], re.sub("[\"']", "", found["target"])
            if operator.endswith("&") and path.isdigit():
                path = self._setting(node, path)
            if "<<" not in operator and re.match("/dev/(tcp|udp)/.", path):
                yield {"path": path, "op": "read" * ("<" in operator) + "write" * (">" in operator)}
            if argv == ["exec"]:
                descriptor = found["own"] or ("0" if "<" in operator else "1")
                self._settings.append((_shell(node), descriptor, path))

    def span(self, node: Node, redirects: Sequence[Node], pipeline: int, *, writes: bool) -> str:
        """Return the parts of the line that can decide what a command runs."""
        start = self._pipeline_starts.setdefault(pipeline, node.start_byte)
        own = start, max(each.end_byte for each in (node, *redirects))
        if _outermost(node, ("function_definition",)):
            own = self._root.byte_range
        elif loop := _outermost(node, _LOOPS):
            own = min(start, loop.start_byte), loop.end_byte
        pieces: list[tuple[int, int]] = []
        for start, end in sorted([*self._written, own]):
            if pieces and start <= pieces[-1][1]:
                start, end = pieces[-1][0], max(end, pieces.pop()[1])
            pieces.append((start, end))
        self._written += [own] if writes else []
        span = "\n".join(self._text(*piece) for piece in pieces)
        so_far = self._text(self._root.start_byte, pieces[-1][1])
        given = {name for name in _FROM_ENVIRONMENT.split() if f"{name}=" not in so_far}
        return span if given.issuperset(re.findall(r"\$\{?([\w@*]+)", span)) else so_far

    def _setting(self, node: Node, key: str) -> str:
        shells = [node, *_ancestors(node)]
        values = [value for shell, own, value in self._settings if own == key and shell in shells]
        return values[-1] if values else ""

    def _text(self, start: int, end: int) -> str:
        offset = self._root.start_byte
        return (self._root.text or b"")[start - offset : end - offset].decode(errors="replace")


def _ancestors(node: Node) -> Iterator[Node]:
    while node.parent:
        node = node.parent
        yield node


def _outermost(node: Node, types: Sequence[str]) -> Node | None:
    return next((each for each in reversed([*_ancestors(node)]) if each.type in types), None)


def _shell(node: Node) -> Node:
    """Return the part of the line that runs in the same process as a command."""
    while node.parent and node.type not in _SUBSHELLS and node.parent.type != "pipeline":
        if node.next_sibling and node.next_sibling.type == "&":
            break
        node = node.parent
    return node
