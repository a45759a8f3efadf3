"""Parses bash with tree-sitter, and works around what its grammar gets wrong."""

import re
from collections.abc import Callable, Iterator
from functools import cache
from importlib.machinery import ExtensionFileLoader, PathFinder
from itertools import pairwise

from tree_sitter import Language, Node, Parser

from handrail.shell.limits import MAX_STEPS, Budget, TooComplex

_MAX_SEARCH = 20_000_000  # Characters that parsing may have to go over again.
_HEREDOC = (
    r"(?ms)(?<!<)<<(?P<dash>-)?[ \t]*(?P<quote>['\"\\]?)(?P<name>[\w.-]++)['\"]?(?P<rest>[^\n]*\n)"
    r"(?P<body>.*?)^(?(dash)\t*)(?P=name)$\n?"
)


def parse(script: str) -> Node:
    # The parser cannot be interrupted, and goes over a line again for each operator on it.
    passes = sum(len(line) * sum(map(line.count, "$|<`")) for line in script.split("\n"))
    if passes > _MAX_SEARCH or sum(map(script.count, "$|")) > 2 * MAX_STEPS:
        raise TooComplex("it has too many operators")
    root = _parse(script := _respelled(script))
    if "<<" in script and (root.has_error or _misreads_heredocs(root, script)):
        root = _parse(script := _with_herestrings(script))
    if "|" in script and "\n" in script:
        # After a pipeline of three commands, it can take the next lines for more arguments.
        budget = Budget(_MAX_SEARCH, "characters to read again")
        while ends := sorted(_missed_ends(root, source := script.encode(errors="replace"))):
            budget.spend(len(source))
            pieces = (source[start:end] for start, end in pairwise([0, *ends, len(source)]))
            root = _parse(script := b";".join(pieces).decode())
    return root


def text(node: Node) -> str:
    return (node.text or b"").decode(errors="replace")


def double_quoted(body: str) -> str:
    """The string that expands as this body of a heredoc does."""
    pieces = r'\\.|\$\([^()]*\)|`[^`]*`|"'
    return '"' + re.sub(pieces, lambda m: '\\"' if m[0] == '"' else m[0], body, flags=re.S) + '"'


def _respelled(script: str) -> str:
    """Each test spares most commands from compiling a regular expression."""
    if "\\" in script:
        # The grammar takes a line that starts with a backslash for more of the line before, splits
        # a word that is continued on the next line, and does not see where `$'\\'` ends.
        script = re.sub(r"(?m)^\\(?=\w)|(?<=\w)\\\n(?=\w)", "", script).replace(r"$'\\'", r"'\'")
    if "!(" in script:
        # It has no extended globs. `!(keep)` means every file but a few.
        script = re.sub(r"(?<=[\s/])!\([^()\s]*\)", "*", script)
    return script.replace("` `", "` ''`")  # It would join the two substitutions.


def _misreads_heredocs(root: Node, script: str) -> bool:
    """It mixes up two on a line, and ends one at a line that only resembles its last."""
    lines = script.split("\n")
    heredocs = [node for node in _descendants(root) if node.type == "heredoc_redirect"]
    ends = (end for node in heredocs for end in node.children if end.type == "heredoc_end")
    shared = len({node.start_point.row for node in heredocs}) < len(heredocs)
    return shared or any(lines[end.end_point.row] != text(end) for end in ends)


def _with_herestrings(script: str) -> str:
    if script.count("<<") * len(script) > _MAX_SEARCH:
        raise TooComplex("its heredocs cannot be told apart")
    done = ""
    while heredoc := re.search(_HEREDOC, script):
        body = heredoc["body"]
        word = "'" + body.replace("'", "'\\''") + "'" if heredoc["quote"] else double_quoted(body)
        done += f"{script[: heredoc.start()]}<<< {word}"
        script = heredoc["rest"] + script[heredoc.end() :]
    return done + script


def _missed_ends(root: Node, source: bytes) -> Iterator[int]:
    for node in _descendants(root):
        if node.type in ("command", "file_redirect", "redirected_statement"):
            words = [child for child in node.children if child.type != "comment"]
            for before, after in pairwise(words):
                gap = source[before.end_byte : after.start_byte]
                if b"\n" in gap.replace(b"\\\n", b"") and before.type != "heredoc_redirect":
                    yield before.end_byte


def _descendants(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        yield (node := pending.pop())
        pending += node.named_children


def _parse(script: str) -> Node:
    return Parser(_bash()).parse(script.encode(errors="replace")).root_node


@cache
def _bash() -> Language:
    return Language(_binding()())


def _binding() -> Callable[[], object]:
    """The grammar's extension module, loaded without its package where that is possible.

    The package imports importlib.resources, which takes as long as starting Python.
    """
    package = PathFinder.find_spec("tree_sitter_bash")
    folders = package.submodule_search_locations if package else None
    spec = PathFinder.find_spec("tree_sitter_bash._binding", folders or [])
    if spec and isinstance(spec.loader, ExtensionFileLoader):
        module = spec.loader.create_module(spec)
        spec.loader.exec_module(module)
    else:
        import tree_sitter_bash as module
    language: Callable[[], object] = module.language
    return language
