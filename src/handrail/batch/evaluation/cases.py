"""Reading a skill's cases from evals/evals.json, the file of the Agent Skills convention."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import NoReturn

from handrail.config.reader import real_path
from handrail.encoding import decode
from handrail.errors import HandrailError
from handrail.formats.files import read_file
from handrail.formats.json_nodes import parse_json
from handrail.formats.nodes import Node, ParseError
from handrail.formats.strict_yaml import one_or_many
from handrail.text import closest

CASES = "evals/evals.json"
# `expectations` is what Anthropic's skill-creator calls assertions.
_KEYS = ("id", "prompt", "expected_output", "files", "assertions", "expectations", "verify")


@dataclass(frozen=True, slots=True)
class Case:
    id: str
    prompt: str
    expected_output: str = ""
    files: tuple[str, ...] = ()  # from the skill's folder
    assertions: tuple[str, ...] = ()  # for a model to grade
    verify: str | None = None

    @property
    def folder(self) -> str:
        return "eval-" + re.sub(r"[^\w.]+", "-", self.id.lower())[:60]


class _MistakeError(Exception):
    """Its arguments are a line and a message."""


def read_cases(skill: Path) -> list[Case]:
    """Return the cases of the skill in this folder, or raise with each one's first mistake."""
    path = skill / CASES
    if not os.path.lexists(path):
        raise HandrailError(f"{skill} has no {CASES}. `handrail eval --help` shows one.")
    cases: dict[str, Case] = {}
    mistakes = []
    try:
        entries = _entries(path)
    except _MistakeError as mistake:
        entries, mistakes = [], [mistake.args]
    for number, node in enumerate(entries, 1):
        try:
            case = _case(node, number, real_path(skill))
            if cases.setdefault(case.folder, case) is not case:
                _fail(node, f"another case has the `id` {case.id}, or one too like it")
        except _MistakeError as mistake:
            mistakes.append(mistake.args)
    if mistakes:
        raise HandrailError("\n".join(f"{path}:{line}: {text}" for line, text in mistakes[:20]))
    return list(cases.values())


def _entries(path: Path) -> list[Node]:
    try:
        if not (file := decode(read_file(path))):
            raise _MistakeError(1, "this is not a text file")
        if line := file.bad_line:
            raise _MistakeError(line, f"{file.describe_bad_byte(line)}. Save the file as UTF-8")
        root = parse_json(file.text)
    except ParseError as error:
        raise _MistakeError(error.line, f"{error.cause}. {error.fix}") from None
    _check_keys(root, ("evals",))
    listed = root.child("evals")
    if not (listed and isinstance(listed.value, list) and listed.value):
        _fail(listed or root, "`evals` must be a list of one or more cases")
    return listed.items


def _case(node: Node, number: int, skill: Path) -> Case:
    _check_keys(node, _KEYS)

    def text(key: str) -> str:
        found = node.given(key)
        return _text(key, found) if found and found.value != "" else ""

    if not (prompt := text("prompt")):
        _fail(node, "this case has no `prompt`")
    given_id = node.given("id")
    name = str(given_id.value) if given_id and given_id.kind == "a number" else text("id")
    expected, verify = text("expected_output"), text("verify")
    listed = [*one_or_many(node.given("assertions")), *one_or_many(node.given("expectations"))]
    assertions = [_text("assertions", each.child("text") or each) for each in listed]
    if not (assertions or verify or expected):
        _fail(node, "nothing grades this case. Add `verify`, `assertions` or `expected_output`")
    if not (assertions or verify):
        assertions = [f"The result is as expected: {expected}"]
    files = tuple(_file(each, skill) for each in one_or_many(node.given("files")))
    return Case(name or str(number), prompt, expected, files, tuple(assertions), verify or None)


def _check_keys(node: Node, known: tuple[str, ...]) -> None:
    """Refuse repeated and misspelt keys. Others pass, since other tools add their own."""
    if not isinstance(node.value, dict):
        _fail(node, f"this is {node.kind}; expected an object with `{known[0]}`")
    for key, line in node.repeated:
        raise _MistakeError(line, f"`{key}` is given twice")
    for key, child in node.children.items():
        if (meant := closest(key, known, cutoff=0.8)) and meant not in node.children:
            _fail(child, f"unknown key `{key}`: did you mean `{meant}`?")


def _text(key: str, node: Node) -> str:
    if not isinstance(node.value, str) or not node.value.strip():
        kind = "blank" if isinstance(node.value, str) else node.kind
        _fail(node, f"`{key}` takes text, and this is {kind}")
    if re.search("[\0\ud800-\udfff]", node.value):
        _fail(node, f"`{key}` holds a NUL or half of a surrogate pair")
    return node.value


def _file(node: Node, skill: Path) -> str:
    name = os.path.normpath(_text("files", node).replace("\\", "/"))
    real = real_path(skill / name)
    if name.startswith(("/", "../")) or not real.is_relative_to(skill):
        _fail(node, f"{name} is outside the skill's folder")
    if not os.path.exists(real):
        _fail(node, f"{name} does not exist. Paths start from the skill's folder")
    if any(real_path(skill / own).is_relative_to(real) for own in (CASES, "SKILL.md")):
        _fail(node, f"{name} would show the agent the cases or the skill. List the input files")
    return name


def _fail(node: Node, message: str) -> NoReturn:
    raise _MistakeError(node.line, message)
