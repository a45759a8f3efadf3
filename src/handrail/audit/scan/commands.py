"""Derive `e.command.parsed_commands`: the commands of a bash line, as Beacon's rules see them."""

import os
import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count, dropwhile, pairwise, takewhile
from typing import Any, NamedTuple

from tree_sitter import Node

from handrail.audit.scan.file_writes import operand_writes
from handrail.audit.scan.surroundings import Surroundings
from handrail.guard.shell.state import MARK, UNMARK, alternatives
from handrail.shell.limits import TooComplex
from handrail.shell.parser import parse, text
from handrail.shell.programs import PROJECT_RUNNERS, SHELLS, WRAPPERS

MAX_BYTES, MAX_COMMANDS, MAX_WORDS, MAX_DEPTH = 4096, 256, 4096, 3  # as the specification has them
_PREFIXES = ("torsocks", "proxychains", "proxychains4", "chronic")
_WRAPPERS = WRAPPERS | dict.fromkeys(_PREFIXES, ("-f", 0))
_NOT_RUN_HERE = {
    "sudo": "-i -l -v -e -D -R",
    "env": "-C -S",
    "doas": "-s",
    "command": "-v -V",
    "uv": "--directory --module -m",
}
# Like `WRAPPERS`, for the programs that are commands in their own right.
_CARRIERS = {
    "eval": ("", 0),
    "watch": ("-n", 0),
    "xargs": ("-a -d -E -I -L -n -P -s", 0),
    "ssh": ("-b -c -D -E -e -F -i -J -L -l -m -O -o -p -R -S -W -w", 1),
    **dict.fromkeys(("docker", "podman", "nerdctl"), ("-e -u -w --env --user --workdir", 1)),
}
_SIMPLE = ("command", "declaration_command", "unset_command", "variable_assignments")
_STATEMENT = re.compile(r"\w*(?:statement|command)|list|pipeline|subshell|variable_assignments?")
_OPERATORS = {">": "write", ">|": "write", "&>": "write", ">>": "append", "&>>": "append"}
_FILLING = ("write", "append", "edit", "move_to", "link")

Entry = dict[str, Any]
_Stage = tuple[Node, Sequence[Node]]  # a command and its redirections
_Place = tuple[int, int]  # a pipeline's number, and a stage of it


class CommandLine(NamedTuple):
    commands: list[Entry]
    incomplete: bool


class _Word(NamedTuple):
    raw: str
    spelt: str  # without its quotes, and with nothing expanded
    known: bool

    @property
    def value(self) -> str:
        return self.spelt if self.known else ""


@lru_cache(16)  # each rule asks for the same line in turn
def read_command_line(line: str) -> CommandLine:
    reader, data = _Reader(), line.encode()
    try:
        whole = reader.read(data[:MAX_BYTES].decode(errors="ignore"), depth=0)
    except (TooComplex, RecursionError):
        return CommandLine([], incomplete=True)
    for entry in reader.entries:
        stages = [
            (at, other["stage"])
            for at, other in enumerate(reader.entries)
            if other["pipeline"] == entry["pipeline"]
        ]
        entry["earlier_stages"] = [at for at, stage in stages if stage < entry["stage"]]
        entry["later_stages"] = [at for at, stage in stages if stage > entry["stage"]]
    return CommandLine(reader.entries, incomplete=not whole or len(data) > MAX_BYTES)


class _Reader:
    def __init__(self) -> None:
        self.entries: list[Entry] = []
        self._pipelines = count()
        self._words = 0
        self._lines: dict[int, Surroundings] = {}  # by depth

    def read(self, source: str, depth: int, cwd: str = "") -> bool:
        """Add the commands of a line, unless it is malformed. Return whether it was all read."""
        root = judged = parse(source)
        if root.has_error and "<>" in source:  # a redirection that the grammar lacks
            judged = parse(source.replace("<>", ">>"))
        errors = (node for node in judged.children if node.has_error)
        if all(error.end_byte >= judged.children[-1].end_byte for error in errors):  # or merely cut
            self._lines[depth] = Surroundings(root, cwd)
            self._descend(root, None, depth > 0, depth)
        return not judged.has_error

    def _descend(self, node: Node, place: _Place | None, nested: bool, depth: int) -> None:
        """Add the statements inside `node`. Those of a compound stage share its `place`."""
        if node.type.endswith("_substitution"):
            place, nested = None, True
        for child in node.named_children:
            if node.type in _SIMPLE or not _STATEMENT.fullmatch(child.type):
                if not child.is_error:
                    self._descend(child, place, nested, depth)
                continue
            for stages in _pipelines(child, ()):
                number, alone = next(self._pipelines), len(stages) == 1
                for at, (stage, redirects) in enumerate(stages):
                    own = place if alone and place else (number, at)
                    if redirects or stage.type in (*_SIMPLE, "variable_assignment"):
                        self._add(stage, redirects, own, nested, depth)
                    self._descend(stage, place if alone else own, nested, depth)
                    for redirect in redirects:
                        for part in redirect.named_children:
                            if not _STATEMENT.fullmatch(part.type):
                                self._descend(part, None, nested, depth)

    def _add(
        self, node: Node, redirects: Sequence[Node], place: _Place, nested: bool, depth: int
    ) -> None:
        redirects = [*node.children_by_field_name("redirect"), *redirects]
        assignments, words = _parts(node, redirects)
        self._words += len(words)
        if len(self.entries) == MAX_COMMANDS or self._words > MAX_WORDS:
            raise TooComplex("it has too many commands")
        name, arguments = _unwrap(words)
        writes = [*_redirected(redirects), *operand_writes(name, [w.spelt for w in arguments])]
        writes = [write for write in writes if not write["path"].startswith("/dev/")]
        targets = [word for each in redirects for word in _targets(each)]
        unknown = tuple(word.spelt.rstrip("/") for word in (*words, *targets) if not word.known)
        around, argv = self._lines[depth], [word.value for word in words]
        fills = any(write["op"] in _FILLING for write in writes)
        entry: Entry = {
            "name": name,
            "argv": argv,
            "argv_raw": [word.raw for word in words],
            "args": "\n".join(word.value.replace("\n", " ") for word in arguments),
            "env": [word.value or word.spelt.partition("=")[0] + "=" for word in assignments],
            "file_writes": writes,
            "file_effects": [write for write in writes if not write["path"].startswith(unknown)],
            "pipeline": place[0],
            "stage": place[1],
            "nested": nested,
            "cwd": around.cwd(node, name, _values(arguments)),
            "socket_redirects": list(around.sockets(node, redirects, argv)),
            # A line that is handed on has the span of the command that hands it on.
            "span": self.entries[-1]["span"]
            if depth
            else around.span(node, redirects, place[0], writes=fills),
        }
        self.entries.append(entry)
        lines = _handed_on(name, arguments, words, redirects) if depth < MAX_DEPTH else ()
        cwd = entry["cwd"] if name in (*SHELLS, "eval", "xargs") else ""
        read = [self.read(line, depth + 1, cwd) for line in lines if line]
        entry["runs_read"] = bool(read) and all(read)


def _pipelines(node: Node, redirects: Sequence[Node]) -> list[list[_Stage]]:
    """Split a statement into pipelines. The grammar hangs a last command's redirections on all."""
    parts = [child for child in node.named_children if child.type != "comment"]
    found: list[list[_Stage]] = []
    if node.type == "redirected_statement":
        body = node.child_by_field_name("body")
        inner = [part for each in parts if each != body for part in (each, *each.named_children)]
        own = [*(part for part in inner if part.type.endswith("_redirect")), *redirects]
        found = _pipelines(body, own) if body else [[(node, own)]]
        parts = [part for part in inner if _STATEMENT.fullmatch(part.type)]  # after a heredoc
        redirects = ()
    elif node.type not in ("list", "pipeline", "negated_command"):
        return [[(node, redirects)]]
    for part in filter(lambda part: not part.is_error, parts):
        more = _pipelines(part, redirects if part == parts[-1] else ())
        if found and more and (node.type == "pipeline" or text(part).startswith("|")):
            found[-1] += more.pop(0)
        found += more
    return found


def _parts(node: Node, redirects: Sequence[Node]) -> tuple[list[_Word], list[_Word]]:
    """Return a command's leading assignments, and its words."""
    parts = [node] if node.type == "variable_assignment" else node.children * (node.type in _SIMPLE)
    parts = [part for part in parts if not part.type.endswith("_redirect")]
    leading = list(takewhile(lambda part: part.type == "variable_assignment", parts))
    words = [word for part in parts[len(leading) :] for word in _words(part)]
    words += [word for each in redirects for word in _targets(each)[1:]]  # as in `rm >log -rf x`
    return [_words(part)[0] for part in leading], words


def _targets(redirect: Node) -> list[_Word]:
    return [_words(node)[0] for node in redirect.children_by_field_name("destination")]


def _redirected(redirects: Sequence[Node]) -> Iterator[dict[str, str]]:
    for redirect in redirects:
        for operator, target in pairwise(redirect.children):
            to_file = operator.type == ">&" and target.type == "word" and text(target) != "-"
            if operation := "write" if to_file else _OPERATORS.get(operator.type):
                yield {"path": _words(target)[0].spelt, "op": operation}


def _words(node: Node) -> list[_Word]:
    spelt, known = _spell(node)
    known = known and not text(node).startswith("~")
    return [_Word(text(node), word.translate(UNMARK), known) for word in alternatives(spelt)]


def _spell(node: Node) -> tuple[str, bool]:
    """Return a word without its quotes, and whether that is its value."""
    source = text(node)
    match node.type:
        case "raw_string":
            return source[1:-1], True
        case "string":
            known = all(part.type == "string_content" for part in node.named_children)
            return re.sub(r'\\([$`"\\])', r"\1", source[1:-1]), known
        case "concatenation" | "command_name" | "variable_assignment":
            parts = [_spell(part) for part in node.children]
            return "".join(spelt for spelt, _ in parts), all(known for _, known in parts)
        case _ if node.child_count or node.type == "ansi_c_string":
            return source, False
    spelt = re.sub(r"\\(.)|[{,}]", lambda found: found[1] or found[0].translate(MARK), source)
    return spelt, not re.search(r"(?<!\\)[*?[]", source)


def _unwrap(words: Sequence[_Word]) -> tuple[str, Sequence[_Word]]:
    """Return the name of the program behind any wrappers, and its arguments."""
    if not words:
        return "", ()
    name, rest = os.path.basename(words[0].spelt), words[1:]
    if not (words[0].known or ("/" in words[0].spelt and re.fullmatch(r"[\w.+@-]+", name))):
        return "", ()
    subcommand = _values(rest)[0]
    if name in _WRAPPERS and name not in ("npx", "bunx", "uvx"):  # these install, which rules ask
        command = _operands(rest, *_WRAPPERS[name])
    elif name in ("uv", "poetry", "pipenv", "bundle") and subcommand in PROJECT_RUNNERS[name]:
        command = _operands(rest[1:], "-p --python --with --extra --group --env-file --project", 0)
    elif (name, subcommand) == ("mise", "exec"):
        command = list(dropwhile(lambda word: word.value != "--", rest))[1:]
    else:
        return re.sub(r"\.(exe|cmd|bat)$", "", name), rest
    options = _values(rest[: len(rest) - len(command)])
    if set(_NOT_RUN_HERE.get(name, "").split()).intersection(options):
        return "", ()
    return _unwrap(list(dropwhile(lambda word: re.match(r"\w+=", word.spelt), command)))


def _operands(words: Sequence[_Word], valued: str, skipped: int) -> Sequence[_Word]:
    at = 0
    while at < len(words) and words[at].value.startswith("-"):
        at += 2 if words[at].value in valued.split() else 1
    return words[at + skipped :]


def _values(words: Sequence[_Word]) -> list[str]:
    return [word.value for word in words] or [""]


def _handed_on(
    name: str, arguments: Sequence[_Word], words: Sequence[_Word], redirects: Sequence[Node]
) -> list[str]:
    """Return the command lines that a command gives another program to run."""
    shell = list(dropwhile(lambda w: os.path.basename(w.spelt) not in (*SHELLS, "su"), words))
    for at, word in enumerate(shell):
        if re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", word.value):
            return _values(_operands(shell[at:], "-o -O", 0))[:1]
    if name in SHELLS and (not _operands(arguments, "-o -O", 0) or "-s" in _values(arguments)):
        parts = [(each.type, part) for each in redirects for part in each.named_children]
        bodies = [text(part) for _, part in parts if part.type == "heredoc_body"]
        return bodies + [_words(part)[0].value for kind, part in parts if "herestring" in kind]
    written = " ".join(word.raw for word in arguments)
    if name == "find":
        return re.findall(r"(?s)-(?:exec|ok)(?:dir)? (.*?) (?:\\;|';'|\";\"|\+)", written)
    if name == "kubectl":
        return re.findall(r"(?s)\bexec\b.*? -- (.*)", written)
    if name == "trap":
        return _values(_operands(arguments, "", 0))[:1]
    is_engine = name in ("docker", "podman", "nerdctl")
    if name not in _CARRIERS or (is_engine and _values(arguments)[0] != "exec"):
        return []
    command = _operands(arguments[is_engine:], *_CARRIERS[name])
    read_again = name in ("ssh", "eval", "watch")
    return [" ".join(word.value if read_again and word.known else word.raw for word in command)]
