"""Read a pack's predicates, which are named CEL expressions, and expand the calls of them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from handrail.audit.scan.catalogs import QUESTIONS, TIERS, Catalog
from handrail.audit.scan.spec import RuleTest, SpecReader, Unsupported
from handrail.formats.nodes import EMPTY, Node

SUFFIXES = (".predicates.yaml", ".catalog.yaml")
MAX_TOKENS = 200_000  # that one condition may expand to
STRING = r"""(?:[rR](?:'''.*?'''|\"\"\".*?\"\"\"|'[^']*'|"[^"]*")
    |'''.*?'''|\"\"\".*?\"\"\"|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")"""
_TOKEN = re.compile(rf"{STRING} | //[^\n]* | \.?\w+ | [<>=!]= | && | \|\| | \S", re.X | re.S)
_MACROS = (".all", ".exists", ".exists_one", ".map", ".filter")
_TAKEN = "e has size matches int uint double string bytes bool dyn type duration timestamp in"


class PredicateError(Exception):
    """A call of a predicate cannot be expanded."""


@dataclass(frozen=True, slots=True)
class Predicate:
    path: Path
    params: tuple[str, ...] = ()
    body: str = ""
    tests: tuple[tuple[str, RuleTest], ...] = ()  # each with its condition
    needs: str = ""  # what Handrail lacks to evaluate it
    catalog: Catalog | None = None  # then `body` is the question that is put to it


@dataclass
class Definitions:
    """The predicates of one pack."""

    predicates: dict[str, Predicate] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)  # by the name to install each under

    def read(self, path: Path) -> None:
        """Add a file's predicates, or raise `InvalidFile`."""
        reader = SpecReader(path)
        is_catalog = path.name.endswith(SUFFIXES[1])
        name, _ = reader.identity("catalog" if is_catalog else "library", reader.root.children)
        if self.files.setdefault(name + SUFFIXES[is_catalog], path) != path:
            reader.report(1, f"another file is named `{name}` too")
        for node, predicate in (_read_catalog if is_catalog else _read_library)(reader):
            called = reader.text("name", node)
            if not re.fullmatch("[a-z][a-z0-9_]*", called) or called in _TAKEN.split():
                reader.report(node, f"`{called}` cannot be the name of a predicate")
            elif (first := self.predicates.setdefault(called, predicate)) is not predicate:
                reader.report(node, f"{first.path} defines `{called}` too")
        reader.raise_mistakes()

    def expand(self, condition: str) -> str:
        """Return `condition` with each predicate written out. May also raise `Unsupported`."""
        given = tokens(condition)
        expanded = self._expand(given, (), count())
        return condition if expanded == given else _joined(expanded)

    def _expand(self, given: list[str], callers: Sequence[str], steps: Iterator[int]) -> list[str]:
        done: list[str] = []
        rest = enumerate(given)
        for at, token in rest:
            if next(steps) > MAX_TOKENS or len(done) > MAX_TOKENS:
                raise PredicateError("its predicates expand to too long a condition")
            if token not in self.predicates or given[at + 1 : at + 2] != ["("]:
                done.append(token)
                continue
            if token in callers:
                raise PredicateError(f"the predicate `{token}` calls itself")
            predicate = self.predicates[token]
            if predicate.needs:
                raise Unsupported(predicate.needs)
            arguments = [self._expand(each, callers, steps) for each in _arguments(rest)]
            if predicate.catalog:
                selected = _select(token, predicate.catalog, arguments[1:])
                predicate = replace(predicate, body=selected.condition(predicate.body))
                del arguments[1:]
            body = _substitute(token, predicate, arguments, suffix=f"_{next(steps)}_")
            done += ["(", *self._expand(body, (*callers, token), steps), ")"]
        return done


def tokens(condition: str) -> list[str]:
    """Split CEL into tokens, without comments. A selection, such as `.name`, is one."""
    return [token for token in _TOKEN.findall(condition) if not token.startswith("//")]


def _joined(parts: list[str]) -> str:
    return "".join(part if part[0] in ".(" else f" {part}" for part in parts)


def _arguments(rest: Iterator[tuple[int, str]]) -> list[list[str]]:
    """Consume the tokens of a call, from its opening parenthesis to its closing one."""
    arguments: list[list[str]] = []
    depth = 0
    for _, token in rest:
        depth += (token in "([{") - (token in ")]}")
        if depth == 0:
            return [each for each in arguments if each]
        if not arguments or (token == "," and depth == 1):
            arguments.append([])
        else:
            arguments[-1].append(token)
    raise PredicateError("a parenthesis is not closed")


def _substitute(name: str, called: Predicate, arguments: list[list[str]], suffix: str) -> list[str]:
    """Put the arguments in the body. Its own variables are renamed, so that none captures one."""
    if len(arguments) != len(called.params):
        raise PredicateError(f"the predicate is called as `{name}({', '.join(called.params)})`")
    body = tokens(called.body)
    bound = {body[at + 2] for at, token in enumerate(body[:-2]) if token in _MACROS}
    replacements = {variable: [variable + suffix] for variable in bound}
    for param, argument in zip(called.params, arguments, strict=True):
        is_path = all(re.fullmatch(r"\.?[A-Za-z_]\w*", token) for token in argument)
        if param in bound and not (is_path and len(argument) == 1 and argument != ["e"]):
            raise PredicateError(f"`{name}` binds its `{param}`: pass a name for it, but not `e`")
        # A field of the event is a variable with a dotted name, which parentheses would split.
        replacements[param] = argument if is_path or len(argument) == 1 else ["(", *argument, ")"]
    return [new for token in body for new in replacements.get(token, [token])]


def _select(name: str, catalog: Catalog, arguments: list[list[str]]) -> Catalog:
    tier, *kinds = ["".join(each).strip("'\"") for each in arguments] or [TIERS[-1]]
    if tier not in TIERS or not set(kinds) <= set(catalog.kinds):
        choices = f"a tier ({', '.join(TIERS)}) and then kinds ({', '.join(catalog.kinds)})"
        raise PredicateError(f"after its subject, `{name}` takes {choices}")
    return catalog.only(tier, kinds)


def _read_catalog(reader: SpecReader) -> Iterator[tuple[Node, Predicate]]:
    """Yield each predicate with the node of its name. The stores' examples are its tests."""
    names = reader.root.children.get("predicates", EMPTY)
    if needs := reader.unsupported:
        yield from ((node, Predicate(reader.path, needs=needs)) for node in names.children.values())
        return
    catalog = Catalog.read(reader)
    for question, node in reader.fields(names, QUESTIONS).items() if names.children else ():
        tests = tuple(catalog.tests(question, node.spelling or ""))
        yield node, Predicate(reader.path, ("x",), question, tests, catalog=catalog)


def _read_library(reader: SpecReader) -> Iterator[tuple[Node, Predicate]]:
    """Yield each predicate with the node of its name."""
    root, needs = reader.root, reader.unsupported
    if not needs:
        reader.fields(root, ("spec", "description"), ("library", "version", "definitions"))
    for node in reader.items("definitions", root.children.get("definitions"), least=1):
        name = node.children.get("name", node)
        if needs:
            yield name, Predicate(reader.path, needs=needs)
            continue
        fields = reader.fields(node, (), ("name", "params", "description", "body", "tests"))
        params = [reader.text("params", p) for p in reader.items("params", fields.get("params"), 1)]
        body = reader.text("body", fields.get("body"))
        if ({"e"} | set(params)).intersection(tokens(body)) != set(params):
            reader.report(node, "`body` must use all of `params`, and `e` only if that is one")
        tests = tuple(
            (
                reader.text("match", test.children.get("match")) or f"{name.spelling}(e)",
                reader.test(test, optional=("match",)),
            )
            for test in reader.items("tests", fields.get("tests"), least=1)
        )
        yield name, Predicate(reader.path, tuple(params), body, tests)
