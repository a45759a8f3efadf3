"""Reading and validating the test cases of a project and of its packages."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, cast

from handrail.check.settings import package_folders
from handrail.config.links import Links
from handrail.config.values import HookEvent
from handrail.errors import HandrailError
from handrail.formats.nodes import Node
from handrail.formats.strict_yaml import StrictFile, one_or_many
from handrail.toolcalls.names import FILE_EDITOR, TERMINAL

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
    output: str = ""  # the tool's pretended output, on PostToolUse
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


def read_cases(root: Path, places: Sequence[Path] = (), *, trust: bool = False) -> list[Case]:
    """Read the cases in `places`, or else the project's own and those of its packages."""
    folders = places or [root / FOLDER, *(folder / "tests" for folder in package_folders(root))]
    links, cases = Links(root, trust=trust), []
    for path in dict.fromkeys(path for folder in folders for path in case_files(folder)):
        name = os.path.relpath(path, root)
        if refusal := links.refusal(path):
            raise HandrailError(f"{name} is not read, as a link leads to {refusal.target}")
        cases += read_file(path, name)
    if not cases:
        where = ", ".join(map(str, places or [root / FOLDER]))
        raise HandrailError(f"there are no cases in {where}; `handrail test --help` shows one")
    return cases


def case_files(place: Path) -> list[Path]:
    found = (path for path in place.rglob("*") if path.suffix.lower() in (".yaml", ".yml"))
    return [place] if place.is_file() else sorted(found)


def read_file(path: Path, name: str) -> list[Case]:
    file = StrictFile(path, name)
    return [_case(file, node) for node in one_or_many(file.read(("cases",)).given("cases"))]


def _case(file: StrictFile, node: Node) -> Case:
    file.fields(node, _ALL_KEYS)
    subjects = [key for key in node.children if key in _SUBJECTS]
    if len(subjects) != 1:
        file.report(node, f"a case needs exactly one of: {', '.join(_SUBJECTS)}")
    (kind,) = subjects
    file.fields(node, ("name", kind, *_SUBJECTS[kind], *_EXPECTATIONS, "tree"))
    if not node.given(*_EXPECTATIONS):
        file.report(node, "this case expects nothing. Add `expect` or `activates`")

    def text(key: str) -> str | None:
        return file.verbatim(node.children[key]) if key in node.children else None

    subject = file.verbatim(node.children[kind])
    expect = file.text("expect", node.given("expect"), ("allow", "deny"), any_case=True) or None
    if (reason := text("reason")) is not None:
        if expect == "allow":
            file.report(node, "only a denial has a `reason`")
        expect = "deny"
    tool, arguments = _call(file, node, kind, subject)
    case = Case(
        name=text("name") or f"{kind}: {subject}",
        file=file.name,
        line=node.line,
        event=_event(file, node, kind),
        tool=tool,
        arguments=arguments,
        output=text("output") or "",
        prompt=subject if kind == "prompt" else None,
        tree=_tree(file, node.child("tree")),
        expect=expect,
        reason=reason,
        context=text("context"),
        activates=tuple(map(file.verbatim, one_or_many(node.given("activates")))),
        not_activates=tuple(map(file.verbatim, one_or_many(node.given("not-activates")))),
    )
    if not (case.runs_hooks or case.activates or case.not_activates):
        file.report(node, "this case expects nothing. Name a skill, or add `expect`")
    if (case.activates or case.not_activates) and not (case.prompt or "path" in arguments):
        file.report(node, "only a prompt or a file activates a skill")
    return case


def _event(file: StrictFile, node: Node, kind: str) -> HookEvent:
    if kind == "event":
        return cast(HookEvent, file.text(kind, node.children[kind], _EVENTS, any_case=True))
    if kind == "prompt":
        return "UserPromptSubmit"
    return "PostToolUse" if node.child("output") else "PreToolUse"


def _call(
    file: StrictFile, node: Node, kind: str, subject: str
) -> tuple[str | None, dict[str, Any]]:
    if kind == "command":
        return TERMINAL, {"command": subject}
    if kind in _EDITS:
        texts = {
            name: file.verbatim(node.children[key]) if key in node.children else ""
            for key, name in _EDIT_FIELDS.items()
            if key in _SUBJECTS[kind]
        }
        return FILE_EDITOR, {"command": _EDITS[kind], "path": subject, **texts}
    if kind != "tool":
        return None, {}
    given = node.given("input")
    if given and not isinstance(given.value, dict):
        file.report(given, "`input` maps the tool's arguments to their values")
    return subject, _json_value(given) if given else {}


def _json_value(node: Node) -> Any:
    """Return the node as JSON data, in which a date is the text that was typed."""
    if isinstance(node.value, dict):
        return {str(key): _json_value(child) for key, child in node.children.items()}
    if isinstance(node.value, list):
        return [_json_value(item) for item in node.items]
    return node.value if isinstance(node.value, int | float | None) else node.spelling


def _tree(file: StrictFile, node: Node | None) -> dict[str, str] | None:
    if node is None:
        return None
    if node.value == "clean":
        return {}
    if not isinstance(node.value, dict):
        file.report(node, "`tree` is `clean`, or maps paths to their text")
    return {str(path): file.verbatim(child) for path, child in node.children.items()}
