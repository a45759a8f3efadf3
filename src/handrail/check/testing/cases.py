"""The cases in .handrail/tests/*.yaml."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from handrail.check.documents import Document
from handrail.config.values import HookEvent
from handrail.errors import HandrailError
from handrail.formats.nodes import Node

FOLDER = ".handrail/tests"
# What a case is about, and the keys that may go with that.
_SUBJECTS = {
    "command": ("output",),
    "view": ("output",),
    "create": ("text", "output"),
    "edit": ("old", "new", "output"),
    "tool": ("input", "output"),
    "prompt": (),
    "event": (),
}
_EXPECTATIONS = ("expect", "reason", "context", "activates", "not-activates")
_EVENTS = ("Stop", "SessionStart", "SessionEnd")
_EDITS = {"view": "view", "create": "create", "edit": "str_replace"}
_EDIT_FIELDS = {"text": "file_text", "old": "old_str", "new": "new_str"}
_ALL_KEYS = dict.fromkeys(
    ("name", *_SUBJECTS, *sum(_SUBJECTS.values(), ()), *_EXPECTATIONS, "tree")
)


@dataclass(frozen=True, slots=True)
class Case:
    name: str
    file: str
    line: int
    event: HookEvent
    tool: str | None = None
    arguments: Mapping[str, Any] = field(default_factory=dict)
    output: str = ""  # what the tool is said to have answered, on PostToolUse
    prompt: str | None = None
    tree: Mapping[str, str] | None = None  # run in a clean copy, with these files changed
    expect: str | None = None
    reason: str | None = None
    context: str | None = None
    activates: tuple[str, ...] = ()
    not_activates: tuple[str, ...] = ()

    @property
    def runs_hooks(self) -> bool:
        return not (self.expect is None and self.context is None)


def read_cases(root: Path) -> list[Case]:
    paths = sorted(p for p in (root / FOLDER).rglob("*") if p.suffix.lower() in (".yaml", ".yml"))
    cases = []
    for path in paths:
        document = Document(path, os.path.relpath(path, root))
        top = document.read(("cases",))
        cases += [_case(document, node) for node in document.several(top.given("cases"))]
    if not cases:
        raise HandrailError(
            f"there are no cases in {root / FOLDER}; `handrail test --help` shows one"
        )
    return cases


def _case(document: Document, node: Node) -> Case:
    document.mapping(node, _ALL_KEYS)
    subjects = [key for key in node.children if key in _SUBJECTS]
    if len(subjects) != 1:
        document.refuse(node, f"A case needs exactly one of: {', '.join(_SUBJECTS)}.")
    (kind,) = subjects
    document.mapping(node, ("name", kind, *_SUBJECTS[kind], *_EXPECTATIONS, "tree"))
    if not node.given(*_EXPECTATIONS):
        document.refuse(node, "This case expects nothing. Add `expect` or `activates`.")

    def text(key: str) -> str | None:
        return document.text(node.children[key]) if key in node.children else None

    subject, given = document.text(node.children[kind]), node.given("expect")
    expect = document.choice(given, ("allow", "deny")) if given else None
    if (reason := text("reason")) is not None and (expect := expect or "deny") != "deny":
        document.refuse(node, "Only a denial has a `reason`.")
    tool, arguments = _call(document, node, kind, subject)
    case = Case(
        name=text("name") or f"{kind}: {subject}",
        file=document.name,
        line=node.line,
        event=_event(document, node, kind),
        tool=tool,
        arguments=arguments,
        output=text("output") or "",
        prompt=subject if kind == "prompt" else None,
        tree=_tree(document, node.child("tree")),
        expect=expect,
        reason=reason,
        context=text("context"),
        activates=document.texts(node.given("activates")),
        not_activates=document.texts(node.given("not-activates")),
    )
    if not (case.runs_hooks or case.activates or case.not_activates):
        document.refuse(node, "This case expects nothing. Name a skill, or add `expect`.")
    if (case.activates or case.not_activates) and not (case.prompt or "path" in arguments):
        document.refuse(node, "Only a prompt or a file activates a skill.")
    return case


def _event(document: Document, node: Node, kind: str) -> HookEvent:
    if kind == "event":
        return cast(HookEvent, document.choice(node.children[kind], _EVENTS))
    if kind == "prompt":
        return "UserPromptSubmit"
    return "PostToolUse" if node.child("output") else "PreToolUse"


def _call(
    document: Document, node: Node, kind: str, subject: str
) -> tuple[str | None, dict[str, Any]]:
    if kind == "command":
        return "terminal", {"command": subject}
    if kind in _EDITS:
        texts = {
            name: document.text(node.children[key]) if key in node.children else ""
            for key, name in _EDIT_FIELDS.items()
            if key in _SUBJECTS[kind]
        }
        return "file_editor", {"command": _EDITS[kind], "path": subject, **texts}
    if kind != "tool":
        return None, {}
    given = node.given("input")
    if given and not isinstance(given.value, dict):
        document.refuse(given, "`input` maps the tool's arguments to their values.")
    return subject, _plain(given) if given else {}


def _plain(node: Node) -> Any:
    """As JSON has it: a date is the text that was typed."""
    if isinstance(node.value, dict):
        return {str(key): _plain(child) for key, child in node.children.items()}
    if isinstance(node.value, list):
        return [_plain(item) for item in node.items]
    return node.value if isinstance(node.value, int | float | None) else node.spelling


def _tree(document: Document, node: Node | None) -> dict[str, str] | None:
    if node is None:
        return None
    if node.value == "clean":
        return {}
    if not isinstance(node.value, dict):
        document.refuse(node, "`tree` is `clean`, or maps paths to their text.")
    return {str(path): document.text(child) for path, child in node.children.items()}
