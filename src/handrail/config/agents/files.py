"""Reading one sub-agent: a Markdown file whose body is its prompt."""

import re
from typing import Any

from handrail.config.context import LoadContext, Report
from handrail.config.documents import read_markdown, read_state_file
from handrail.config.hooks.table import Dialect, flatten, parse_table
from handrail.config.mcp.files import frontmatter_servers
from handrail.config.scalars import as_float, as_int, as_name, as_names, as_text, did_you_mean
from handrail.config.values import AgentDefinition, HookGroup, Origin
from handrail.formats.nodes import Node
from handrail.toolcalls.names import granted_name

AGENT_LOSS = "the agent is dropped"
_MODES = ("always_confirm", "never_confirm", "confirm_risky")
_NO_CONDENSER = ("none", "off", "false", "no", "disable", "disabled")
_NEWER_FIELDS = ("mcp_config", "max_budget_per_run", "condenser")
_MODEL_PREFIXES = ("claude-", "gpt-", "gemini-")
_TOOL = re.compile(r"([^\s,()]+)(\([^()]*\))?")  # `Read, Bash(git log:*)`


def read_agent(report: Report, dialect: Dialect = "openhands") -> AgentDefinition | None:
    if not (document := read_markdown(report)):
        return None
    fields = _without_unsupported(document.fields, report)
    groups = _hooks(fields.given("hooks"), dialect, report)
    servers = frontmatter_servers(fields.given("mcp_config", "mcp_servers"), report, in_agent=True)
    skills, store = fields.child("skills"), fields.given("profile_store_dir")
    if store and not isinstance(store.value, str):
        cause = f"`profile_store_dir` is {store.kind}"
        report.reject("field-invalid", store.line, cause, "Make it a path.")
    agent = AgentDefinition(
        name=as_name(fields.child("name"), report, report.origin.path.stem),
        description=as_text(fields.child("description"), report),
        prompt=document.body,
        origin=report.origin,
        tools=_tools(fields.given("tools"), report),
        model=_model(fields.child("model"), report),
        skills=as_names(skills, report) if skills and isinstance(skills.value, str | list) else (),
        permission_mode=_permission_mode(fields.given("permission_mode"), report),
        max_steps=_limit(fields, "max_iteration_per_run", report),
        max_cost=_limit(fields, "max_budget_per_run", report),
        hooks=flatten(groups),
        hook_groups=tuple(groups),
        # OpenHands keeps disabled servers.
        mcp_servers=tuple(server for server in servers if server.enabled or report.runtime.sdk),
        condense=_condenses(fields.given("condenser"), report),
        color=as_text(fields.given("color"), report) or None,
    )
    return None if report.rejection else agent


def _without_unsupported(fields: Node, report: Report) -> Node:
    children = dict(fields.children)
    for key in _NEWER_FIELDS:
        if key not in report.runtime.agent_fields and (node := children.pop(key, None)):
            fix = "Call it `mcp_servers`." if key == "mcp_config" else "Do not count on it here."
            message = f"`{key}` is not supported, so it has no effect."
            report.note("agent-field-unsupported", node.line, message, fix)
    return fields._replace(children=children)


def _hooks(node: Node | None, dialect: Dialect, report: Report) -> list[HookGroup]:
    if node and (isinstance(node.value, dict) or report.runtime.forgiving):
        return parse_table(node, report, dialect)
    if node:
        message = f"`hooks` is {node.kind}, so the agent runs without them."
        report.note("field-ignored", node.line, message, "Map each event to its list of hooks.")
    return []


def _tools(node: Node | None, report: Report) -> tuple[str, ...] | None:
    if not report.runtime.agents_inherit:
        if node and isinstance(node.value, str):
            return (node.value,)
        return as_names(node, report) if node and isinstance(node.value, list) else ()
    if not node or node.value in ("*", ["*"]):
        return None
    if isinstance(node.value, dict):  # `bash: true`, as other agents write it
        written = ",".join(str(name) for name, allowed in node.value.items() if allowed is True)
    else:
        written = ",".join(as_names(node, report))
    tools = []
    for name, restriction in _TOOL.findall(written):
        tools.append(granted_name(name))
        if restriction:
            effect = f"the agent gets all of `{tools[-1]}`"
            message = f"`{name}{restriction}` cannot be narrowed, so {effect}."
            fix = "Narrow it with a PreToolUse hook."
            report.note("agent-tool-widened", node.line, message, fix)
    return tuple(dict.fromkeys(tools))


def _model(node: Node | None, report: Report) -> str | None:
    model = as_text(node, report, "inherit")
    if not node or model == "inherit":
        return None
    if not report.runtime.agents_inherit or "/" in model or model.startswith(_MODEL_PREFIXES):
        return model
    if report.context.user and (saved := _profile_model(model, report.context)):
        return saved
    cause = f"`{model}` is neither `provider/name` nor a saved profile"
    message = f"{cause}, so the parent's model is used."
    report.note("agent-model-inherited", node.line, message, "Write `provider/name`, or `inherit`.")
    return None


def _profile_model(name: str, context: LoadContext) -> str | None:
    path = context.in_home(f".openhands/profiles/{name.removesuffix('.json')}.json")
    profile = read_state_file(Report(context, Origin(path, "user"), "the profile is not used"))
    return model if isinstance(model := profile.value.get("model"), str) else None


def _permission_mode(node: Node | None, report: Report) -> Any:
    mode = str(node.value).strip().lower() if node else None
    if node and mode not in _MODES:
        fix = did_you_mean(str(mode), _MODES, f"Use one of {', '.join(_MODES)}.")
        report.reject("field-invalid", node.line, f"There is no permission mode `{mode}`", fix)
    return mode


def _limit(fields: Node, key: str, report: Report) -> Any:
    if not (node := fields.given(key)):
        return None
    whole = key == "max_iteration_per_run"
    expected = "a positive whole number" if whole else "a positive number"
    cause, fix = f"`{key}` is not {expected}", f"Make it {expected}."
    if type(node.value) not in ((str, int, bool) if whole else (str, int, float)):
        report.note("field-ignored", node.line, f"{cause}, so there is no limit.", fix)
        return None
    number = as_int(node.value) if whole else as_float(node.value)
    if number is None or not number > 0 or (whole and "." in str(node.value)):
        report.reject("field-invalid", node.line, cause, fix)
    return number


def _condenses(node: Node | None, report: Report) -> bool:
    if not node:
        return True
    if isinstance(node.value, dict) and isinstance(kind := node.value.get("kind"), str):
        return kind != "NoOpCondenser"
    word = str(node.value).strip().lower()
    if node.value is not True and word not in ("", "default", "inherit", *_NO_CONDENSER):
        fix = "Write `default`, `none`, or a mapping with a `kind`."
        report.reject("field-invalid", node.line, "`condenser` names no condenser", fix)
    return word not in _NO_CONDENSER
