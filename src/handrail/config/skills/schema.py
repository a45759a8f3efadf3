"""Validating a skill's or microagent's frontmatter as OpenHands does, and reading its fields."""

from typing import Any

from handrail.config.context import Report
from handrail.config.scalars import KEBAB_CASE, as_bool, as_names, as_text, stripped
from handrail.config.values import Input
from handrail.formats.nodes import Node, list_node

MAX_NAME, MAX_DESCRIPTION = 64, 1024
HIDDEN_KEYS = ("disable-model-invocation", "disable_model_invocation")


def check_name(name: str, line: int, report: Report) -> None:
    folder = report.origin.path.parent.name
    if name != folder and _is_valid_name(folder):
        cause = f"The name `{name}` differs from the folder's, `{folder}`"
        report.reject("skill-name-mismatch", line, cause, f"Write `name: {folder}`.")
    elif not _is_valid_name(folder):
        cause = f"The folder's name, `{folder}`, is not a valid skill name"
        fix = f"Name both in lower-case letters, digits and single hyphens, {MAX_NAME} at most."
        report.reject("skill-name-invalid", line, cause, fix)


def check_types(fields: Node, report: Report, *, is_path_rule: bool) -> None:
    """Reject what OpenHands rejects, in its order: only the first rejection can crash it."""
    triggers, inputs = fields.child("triggers"), fields.child("inputs")
    if triggers and not isinstance(triggers.value, list):
        cause = f"`triggers` is {triggers.kind}, not a list"
        fix = "Remove it." if triggers.value is None else "Write a list: `triggers: [one, two]`."
        report.reject("skill-triggers-invalid", triggers.line, cause, fix)
    elif triggers and not is_path_rule and not inputs:
        _check_triggers(triggers, report)
    if "paths" in report.runtime.skill_fields:
        _expect(fields.given("paths"), "paths", str | list, "a list of globs", report)
    if inputs and not is_path_rule:
        _check_inputs(inputs, report)
        if triggers and isinstance(triggers.value, list):
            _check_triggers(triggers, report)
    _expect(fields.given("metadata"), "metadata", dict, "a mapping", report)
    tools = fields.given("allowed-tools", "allowed_tools")
    _expect(tools, "allowed-tools", str | list, "a list or a string", report)
    for key in ("description", "license", "compatibility"):
        _expect(fields.given(key), key, str | bytes, "a string, in quotes", report, crash=True)
    hidden = fields.given(*HIDDEN_KEYS)
    if hidden and HIDDEN_KEYS[0] in report.runtime.skill_fields and as_bool(hidden.value) is None:
        _expect(hidden, HIDDEN_KEYS[0], bool, "true or false", report)


def keywords(fields: Node, report: Report) -> tuple[str, ...]:
    node = fields.child("triggers")
    if node and isinstance(node.value, dict):
        message = "`triggers` is a mapping, so no keyword is taken from it."
        report.note("field-ignored", node.line, message, "Write a list: `triggers: [one, two]`.")
        return ()
    found = as_names(node, report)
    if node and "" in found and report.runtime.keywords_match == "substring":
        message = "An empty trigger is part of every message, so the skill always fires."
        report.note("skill-trigger-empty", node.line, message, "Remove it.")
    return tuple(filter(None, found)) if report.runtime.forgiving else found


def globs(fields: Node, report: Report) -> tuple[str, ...]:
    if "paths" not in report.runtime.skill_fields:
        return ()
    return stripped(as_names(fields.child("paths"), report))


def inputs(fields: Node, report: Report) -> tuple[Input, ...]:
    """Read a list of {name, description}, of bare names, or a mapping of name to description."""
    node = fields.given("inputs")
    if node and node.child("name"):  # one input, without its dash
        node = list_node([node], node.line)
    if node and isinstance(node.value, dict):
        return tuple(Input(str(key), as_text(each, report)) for key, each in node.children.items())
    if not node or not isinstance(node.value, list):
        return tuple(Input(name, "") for name in as_names(node, report))
    found = []
    for item in node.items:
        if name := item.given("name") if isinstance(item.value, dict) else item:
            found.append(Input(as_text(name, report), as_text(item.child("description"), report)))
        elif report.runtime.forgiving:
            message = "This input has no `name`, so it is never asked for."
            report.note("field-ignored", item.line, message, "Give it a `name`.")
    return tuple(found)


def description(fields: Node, report: Report) -> str | None:
    if not (node := fields.given("description")):
        return None
    text = as_text(node, report)
    if len(text) > MAX_DESCRIPTION:
        cause = f"The description has {len(text):,} characters"
        message = f"{cause}; about {MAX_DESCRIPTION:,} are shown."
        report.note("skill-description-clipped", node.line, message, "Move detail into the body.")
    return text


def _is_valid_name(name: str) -> bool:
    return len(name) <= MAX_NAME and KEBAB_CASE.fullmatch(name) is not None


def _check_triggers(triggers: Node, report: Report) -> None:
    for item in triggers.items:
        if not isinstance(item.value, str):
            what = f"the trigger `{item.spelling}`" if item.spelling else "a trigger"
            cause = f"YAML reads {what} as {item.kind}, not as a string"
            report.reject("skill-triggers-invalid", item.line, cause, "Quote it.", crash=True)


def _check_inputs(node: Node, report: Report) -> None:
    _expect(node, "inputs", list, "a list of `name` and `description` pairs", report)
    if not isinstance(node.value, list):
        return
    for item in node.items:
        parts = (item.child("name"), item.child("description"))
        if not all(part and isinstance(part.value, str) for part in parts):
            cause, fix = "An input lacks a `name` or a `description`", "Give it both, as strings."
            report.reject("field-invalid", item.line, cause, fix, crash=True)


def _expect(
    node: Node | None, key: str, kind: Any, what: str, report: Report, *, crash: bool = False
) -> None:
    if node and not isinstance(node.value, kind):
        cause = f"`{key}` is {node.kind}"
        report.reject("field-invalid", node.line, cause, f"Make it {what}.", crash=crash)
