"""Reading one skill or microagent: a SKILL.md in its folder, or a flat Markdown file."""

import os
import re
from dataclasses import replace
from pathlib import Path

from handrail.config.context import Report
from handrail.config.documents import read_markdown
from handrail.config.mcp.files import NO_SERVERS, frontmatter_servers, read_servers
from handrail.config.reader import is_file
from handrail.config.scalars import as_bool, as_name, as_text, did_you_mean
from handrail.config.skills import schema
from handrail.config.skills.instructions import INSTRUCTION_FILES, read_instructions
from handrail.config.values import Input, McpServer, Mode, Skill
from handrail.formats.nodes import Node

SKILL_LOSS = "the skill is dropped"
RESOURCE_FOLDERS = ("assets", "references", "scripts")
_TYPES: dict[str, tuple[Mode, ...]] = {
    "repo": ("always",),
    "knowledge": ("keyword", "path"),
    "task": ("task",),
}
_EFFECTS = {
    "always": "is always in the prompt",
    "keyword": "waits for a trigger",
    "path": "waits for a matching file",
    "task": "is a task",
    "request": "waits to be invoked",
}


def read_skill(report: Report, default_name: str, *, own_mcp: bool = True) -> Skill | None:
    """Return the skill, or None if rejected. `own_mcp` is false if .mcp.json is a plugin's."""
    origin, runtime = report.origin, report.runtime
    file_name = origin.path.name.lower()
    if file_name in INSTRUCTION_FILES:
        return read_instructions(report)
    if not (document := read_markdown(report)):
        return None
    fields, in_folder = document.fields, file_name == "skill.md"
    name_node = fields.child("name")
    name = as_name(name_node, report, default_name)
    if in_folder and origin.scope != "plugin" and not runtime.forgiving:
        schema.check_name(name, name_node.line if name_node else 1, report)
    servers = _servers(fields, report, in_folder) if own_mcp else []
    globs = schema.globs(fields, report)
    if not runtime.forgiving:
        schema.check_types(fields, report, is_path_rule=bool(globs))
    if report.rejection:
        return None

    activation = _activation(fields, globs, in_folder, report)
    keywords = schema.keywords(fields, report) if activation in ("keyword", "task") else ()
    if activation == "task" and f"/{name}" not in keywords:
        keywords += (f"/{name}",)
    hidden = _is_hidden(fields, report) or activation in ("always", "path")
    commands = (name, default_name, default_name.rpartition("/")[2])
    return Skill(
        name=name,
        body=document.body,
        origin=origin,
        form="folder" if in_folder else "flat",
        activation=activation,
        description=schema.description(fields, report),
        keywords=keywords,
        globs=globs if activation == "path" else (),
        inputs=_inputs(fields, report) if activation == "task" else (),
        commands=command_names(commands, report),
        listed=not hidden,
        argument_hint=as_text(fields.given("argument-hint", "argumentHint"), report) or None,
        resources=_resources(report) if in_folder else (),
        mcp_servers=tuple(servers),
    )


def command_names(names: tuple[str, ...], report: Report) -> tuple[str, ...]:
    """Return each NAME for which `/NAME` runs a skill, with and without its plugin's prefix."""
    if not report.runtime.slash_commands:
        return ()
    if plugin := report.origin.plugin:
        names += tuple(f"{plugin}:{name}" for name in names)
    return tuple(dict.fromkeys(re.sub(r"\s+", "-", name) for name in names))


def _activation(fields: Node, globs: tuple[str, ...], in_folder: bool, report: Report) -> Mode:
    """Infer when the skill applies, then reconcile that with a microagent's declared `type`."""
    triggers = fields.child("triggers")
    on_demand: Mode = "request"
    if globs:
        on_demand = "path"
    elif triggers and triggers.value not in (None, "", []):
        on_demand = "keyword"
    inferred: Mode = "task" if fields.child("inputs") and not globs else on_demand
    if inferred == "request" and not in_folder:
        inferred = "always"
    _note_paths(fields, inferred, report)

    if in_folder or not (declared := fields.given("type")):
        return inferred
    kind, reads_type = str(declared.value).lower(), "type" in report.runtime.skill_fields
    if reads_type and kind not in _TYPES:
        message = f"There is no type `{kind}`, so the file {_EFFECTS[inferred]}."
        fix = did_you_mean(kind, _TYPES, f"Use one of {', '.join(_TYPES)}.")
        report.note("field-ignored", declared.line, message, fix)
    if kind not in _TYPES or inferred in _TYPES[kind]:
        return inferred
    if reads_type:
        return on_demand if kind == "knowledge" else _TYPES[kind][0]
    fix = {
        "repo": "Remove its `triggers`, `inputs` and `paths`.",
        "knowledge": "Give it `triggers` and no `inputs`.",
        "task": "Give it `inputs`, even `inputs: []`.",
    }[kind]
    message = f"`type: {kind}` is ignored, so the file {_EFFECTS[inferred]}."
    report.note("microagent-type-ignored", declared.line, message, fix)
    return inferred


def _note_paths(fields: Node, activation: str, report: Report) -> None:
    if not (paths := fields.given("paths")) or not paths.value:
        return
    if "paths" not in report.runtime.skill_fields:
        message = f"`paths` is not supported, so the file {_EFFECTS[activation]}."
        fix = "If that will not do, give it `triggers` instead."
        report.note("skill-field-unsupported", paths.line, message, fix)
    for key in ("triggers", "inputs"):
        if activation == "path" and (node := fields.child(key)) and node.value:
            message = f"`paths` makes this a path rule, so `{key}` is ignored."
            report.note("skill-paths-override", node.line, message, "Keep one of the two.")


def _inputs(fields: Node, report: Report) -> tuple[Input, ...]:
    inputs = schema.inputs(fields, report)
    if inputs and "inputs" not in report.runtime.skill_fields:
        message = "`inputs` is not supported, so the task does not ask for them."
        line, fix = fields.children["inputs"].line, "Say in its text what to ask the user for."
        report.note("skill-field-unsupported", line, message, fix)
        return ()
    return inputs


def _is_hidden(fields: Node, report: Report) -> bool:
    key = schema.HIDDEN_KEYS[0]
    if not (node := fields.given(*schema.HIDDEN_KEYS)) or not as_bool(node.value):
        return False
    if key not in report.runtime.skill_fields:
        message = f"`{key}` is not supported, so the model can invoke the skill."
        fix = "Say in the description that it is only for when the user asks."
        report.note("skill-field-unsupported", node.line, message, fix)
    return key in report.runtime.skill_fields


def _servers(fields: Node, report: Report, in_folder: bool) -> list[McpServer]:
    context, origin = report.context, report.origin
    source, servers = report, []
    if not in_folder:
        servers = frontmatter_servers(fields.given("mcp_tools"), report, in_agent=False)
    elif (entry := context.reader.listing(origin.path.parent).get(".mcp.json")) and is_file(entry):
        path = origin.path.with_name(entry.name)
        if context.may_read(path, origin):
            loss = NO_SERVERS if report.runtime.forgiving else SKILL_LOSS
            source = context.open(replace(origin, path=path), loss)
            servers = read_servers(source)
            if source.rejection and not report.runtime.forgiving:
                cause = "The .mcp.json beside it is invalid"
                report.reject("file-collateral", 1, cause, "Correct that.", crash=source.crashed)
    if servers and not report.rejection and "skill" not in report.runtime.mcp_sources:
        message = "OpenHands reads a skill's MCP servers but never starts them."
        fix = "Move them to a plugin's .mcp.json (for the SDK) or ~/.openhands/mcp.json (the CLI)."
        source.note("skill-mcp-unused", servers[0].origin.line, message, fix)
    return servers


def _resources(report: Report) -> tuple[str, ...]:
    """List the skill's own files, if they are wanted. Bad links among them are always reported."""
    context, folder = report.context, report.origin.path.parent
    listing, start = context.reader.listing(folder), len(str(folder)) + 1
    tops = [listing[name] for name in RESOURCE_FOLDERS if name in listing]
    if not context.resources and not any(map(context.reader.holds_link, tops)):
        return ()
    allowed = filter(context.may_follow, map(Path, tops))
    paths = (path for top in allowed for path in context.reader.walk(top))
    if not context.resources:
        for link in filter(os.path.islink, paths):
            context.may_follow(link)
        return ()
    readable = (path for path in paths if context.may_read(path, report.origin))
    return tuple(sorted(str(path)[start:] for path in readable))
