"""Parses bash with tree-sitter, after rewriting the constructs that its grammar misreads."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import ExtensionFileLoader, PathFinder
from itertools import accumulate, pairwise

from tree_sitter import Language, Node, Parser

from handrail.shell.limits import MAX_STEPS, Budget, TooComplex

_MAX_SEARCH = 20_000_000  # Characters that parsing may have to go over again.
_HEREDOC = (
    rb"(?ms)(?<!<)<<(?P<dash>-)?[ \t]*(?P<quote>['\"\\]?)(?P<name>[\w.\x80-\xff-]++)['\"]?"
    rb"(?P<rest>[^\n]*\n)(?P<body>.*?)^(?(dash)\t*)(?P=name)$\n?"
)
_HERESTRING = rb"""[ \t]*(<<<)[ \t]*(?:'[^']*'|"(?:[^"\\]|\\.)*+"|[^\s'"<>;&|()])++"""
# A quote inside the first three alternatives needs no escape.
_HEREDOC_TOKEN = r'(?s)\\.|\$\([^()]*\)|`[^`]*`|"'
# The grammar's faults: text that must be present (which spares most commands from compiling a
# regular expression), the pattern, and its replacement.
_SUBSTITUTIONS = (
    # It joins a line that starts with a backslash to the line before, and splits a continued word.
    (b"\\", rb"(?m)^\\(?=[\w\x80-\xff])|(?<=[\w\x80-\xff])\\\n(?=[\w\x80-\xff])", b""),
    (rb"$'\\'", rb"\$'\\\\'", rb"'\'"),  # It does not see where this string ends.
    (b"!(", rb"(?<=[\s/])!\([^()\s]*\)", b"*"),  # It has no extended globs.
    (b"` `", rb"(?<=` )(?=`)", b"''"),  # It joins the two substitutions.
    (b"0<<<", rb"(?<=[\s)])0(?=<<<)", b""),  # It takes this descriptor for a word.
)
_GROUPS = ("compound_statement", "subshell", "case_statement", "for_statement")
_Piece = tuple[int, int, bytes]  # A range of the source, and the text that stands for it.


class Script:
    """A syntax tree, with the way back from its nodes to the source as it was written.

    Raises TooComplex past a limit. The nodes' own text and positions are those of the rewrite.
    """

    def __init__(self, source: str) -> None:
        # The parser cannot be interrupted, and goes over a line again for each operator on it.
        work = sum(len(line) * sum(map(line.count, "$|<`")) for line in source.split("\n"))
        if work > _MAX_SEARCH or sum(map(source.count, "$|")) > 2 * MAX_STEPS:
            raise TooComplex("it has too many operators")
        self.source = self._code = source.encode(errors="replace")
        self._rewrites: list[tuple[list[int], list[tuple[int, int]]]] = []
        for trigger, pattern, new in _SUBSTITUTIONS:
            if trigger in self._code:
                self._replace((*match.span(), new) for match in re.finditer(pattern, self._code))
        self.root = _parse(self._code)
        if "<<" in source and (self.root.has_error or _misreads_heredocs(self.root, self._code)):
            self._rewrite_heredocs()
        if self.root.has_error and b"<<<" in self._code:
            self._close_unread_herestrings()
            self._move_herestrings()
            self._wrap_groups()
        if "|" in source and "\n" in source:
            self._end_commands()

    def span(self, node: Node) -> tuple[int, int]:
        """Return where a node starts and ends in `source`."""
        start, end = node.byte_range
        for offsets, origins in reversed(self._rewrites):
            start = _origin(start, offsets, origins)[0]
            end = _origin(max(end - 1, 0), offsets, origins)[1]
        return start, end

    def text(self, node: Node) -> str:
        """Return a node's text as it was written."""
        if not self._rewrites:
            return text(node)
        return self.source[slice(*self.span(node))].decode(errors="replace")

    def row(self, node: Node) -> int:
        """Return the line of `source` on which a node starts, counting from 0."""
        if not self._rewrites:
            return node.start_point[0]
        return self.source.count(b"\n", 0, self.span(node)[0])

    def _rewrite_heredocs(self) -> None:
        """Turn each heredoc into a here-string, which the grammar reads correctly."""
        if self._code.count(b"<<") * len(self._code) > _MAX_SEARCH:
            raise TooComplex("its heredocs cannot be told apart")
        done = 0
        while heredoc := re.compile(_HEREDOC).search(code := self._code, done):
            start, end = heredoc.span("body")
            quote, escaped = (b"'", rb"'\''") if heredoc["quote"] else (b'"', rb"\"")
            tokens = re.compile(quote if heredoc["quote"] else _HEREDOC_TOKEN.encode())
            escapes = (
                (*m.span(), escaped) for m in tokens.finditer(code, start, end) if m[0] == quote
            )
            head = [
                (0, heredoc.start(), code[: heredoc.start()]),
                (heredoc.start(), heredoc.start("rest"), b"<<< "),
                (start, start, quote),
                *_pieces(code, start, end, escapes),
                (end, end, quote),
            ]
            done = sum(len(new) for _, _, new in head)
            after = (heredoc.end(), len(code), code[heredoc.end() :])
            self._rewrite([*head, (*heredoc.span("rest"), heredoc["rest"]), after])
        self.root = _parse(self._code)

    def _close_unread_herestrings(self) -> None:
        """Turn `(a) <<< b <<< c` into `(a) <&- b <<< c`: the grammar allows only one."""
        runs = re.finditer(rb"(?:[)}]|done|esac|fi)(?:%s)+(?=[ \t]*<<<)" % _HERESTRING, self._code)
        unread = (
            m for run in runs for m in re.compile(_HERESTRING).finditer(self._code, *run.span())
        )
        self._replace((*match.span(1), b"<&- ") for match in unread)
        self.root = _parse(self._code)

    def _move_herestrings(self) -> None:
        """Put each here-string before its command's other redirections: it cannot follow one."""
        code, done = self._code, 0
        pieces: list[_Piece] = []
        for target, start, end in sorted(_late_herestrings(self.root)):
            if target >= done:
                pieces += [(done, target, code[done:target]), (start, end, code[start:end])]
                pieces += [(target, target, b" "), (target, start, code[target:start])]
                done = end
        self._rewrite([*pieces, (done, len(code), code[done:])])
        self.root = _parse(self._code)

    def _wrap_groups(self) -> None:
        """Turn `{ a; } <<< b` into `if { a; }; then fi <<< b`, where the grammar allows `<<<`."""
        edits: list[_Piece] = []
        for end in re.finditer(rb"([)}]|done|esac)(?:[ \t]|\\\n)*<<<", self._code):
            token = self.root.descendant_for_byte_range(*end.span(1))
            group = token.parent if token and not token.is_named else None
            if group and group.type == "do_group":
                group = group.parent
            if group and group.type.removeprefix("c_style_") in _GROUPS:
                start, stop = group.byte_range
                edits += [(start, start, b" if "), (stop, stop, b"; then fi ")]
        self._replace(sorted(edits))
        self.root = _parse(self._code)

    def _end_commands(self) -> None:
        """Add a `;` where the grammar takes the lines after a long pipeline for more arguments."""
        budget = Budget(_MAX_SEARCH, "characters to read again")
        while ends := sorted(_missed_ends(self.root, self._code)):
            budget.spend(len(self._code))
            if any(self._code.endswith(b";;", 0, end) for end in ends):  # Adding them did not help.
                raise TooComplex("the end of a command in it cannot be found")
            self._replace((end, end, b";") for end in ends)
            self.root = _parse(self._code)

    def _replace(self, edits: Iterable[_Piece]) -> None:
        pieces = list(_pieces(self._code, 0, len(self._code), edits))
        if len(pieces) > 1:
            self._rewrite(pieces)

    def _rewrite(self, pieces: list[_Piece]) -> None:
        """Make these pieces the new code, and remember where each came from."""
        offsets = list(accumulate((len(new) for _, _, new in pieces), initial=0))
        self._rewrites.append((offsets, [(start, end) for start, end, _ in pieces]))
        self._code = b"".join(new for _, _, new in pieces)


def parse(source: str) -> Node:
    """Return the syntax tree, for callers that need no positions. Raises TooComplex."""
    return Script(source).root


def text(node: Node | None) -> str:
    """Return a node's text as it was rewritten."""
    return (node.text or b"").decode(errors="replace") if node else ""


def double_quoted(body: str) -> str:
    """Return the string that expands as this body of a heredoc does."""
    return '"' + re.sub(_HEREDOC_TOKEN, lambda m: '\\"' if m[0] == '"' else m[0], body) + '"'


def _pieces(code: bytes, start: int, end: int, edits: Iterable[_Piece]) -> Iterator[_Piece]:
    """Yield the edits, and the unchanged text around them from `start` to `end`."""
    for edit in edits:
        yield start, edit[0], code[start : edit[0]]
        yield edit
        start = edit[1]
    yield start, end, code[start:end]


def _origin(offset: int, offsets: list[int], origins: list[tuple[int, int]]) -> tuple[int, int]:
    """Return the range that the byte at `offset` stood for before one rewrite."""
    from bisect import bisect  # The guard asks for no positions.

    index = bisect(offsets, offset, hi=len(origins)) - 1
    start, end = origins[index]
    if end - start != offsets[index + 1] - offsets[index]:
        return start, end
    start += offset - offsets[index]
    return start, start + 1


def _misreads_heredocs(root: Node, code: bytes) -> bool:
    """Whether two heredocs share a line, or one ends at a line that only resembles its last."""
    lines = code.split(b"\n")
    heredocs = [node for node in _multiline_nodes(root) if node.type == "heredoc_redirect"]
    ends = (end for node in heredocs for end in node.children if end.type == "heredoc_end")
    share_a_line = len({node.start_point[0] for node in heredocs}) < len(heredocs)
    return share_a_line or any(lines[end.end_point[0]] != end.text for end in ends)


def _late_herestrings(root: Node) -> Iterator[tuple[int, int, int]]:
    """Yield where each misread here-string belongs, and its start and end."""
    pending = [root]
    while pending:
        children = pending.pop().children
        pending += [child for child in children if child.has_error]
        first = next((child for child in children if child.type == "file_redirect"), None)
        for error, after in pairwise(children):  # The grammar reads `<<`, and then `< word`.
            is_late = error.is_error and error.text == b"<<" and after.type == "file_redirect"
            if is_late and first and first.end_byte <= error.start_byte:
                word = after.child_by_field_name("destination") or after
                yield first.start_byte, error.start_byte, word.end_byte


def _missed_ends(root: Node, code: bytes) -> Iterator[int]:
    """Yield where each command that wrongly goes on to the next line should have ended."""
    for node in _multiline_nodes(root):
        if node.type in ("command", "file_redirect", "redirected_statement"):
            words = [child for child in node.children if child.type != "comment"]
            for before, after in pairwise(words):
                gap = code[before.end_byte : after.start_byte]
                if b"\n" in gap.replace(b"\\\n", b"") and before.type != "heredoc_redirect":
                    yield before.end_byte
                    break  # The rest may be keywords, which no `;` may follow.


def _multiline_nodes(root: Node) -> Iterator[Node]:
    pending = [root]
    while pending:
        node = pending.pop()
        if node.start_point[0] != node.end_point[0]:
            yield node
            pending += node.named_children


def _parse(code: bytes) -> Node:
    return Parser(_bash()).parse(code).root_node


@cache
def _bash() -> Language:
    """Return the grammar, loaded without its package where that is possible.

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
    return Language(module.language())
