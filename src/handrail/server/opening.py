"""Turning a client's request into a project and options, within what the operator allows."""

import json
import os
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from uuid import UUID

import yaml
from starlette.exceptions import HTTPException

from handrail.agent.models.choice import ModelChoice, NoModelError, choose_model
from handrail.agent.models.providers import PROVIDERS
from handrail.agent.options import ConversationOptions
from handrail.agent.plugins import extend, read_plugin
from handrail.agent.store import events_path
from handrail.config.agents.files import read_agent
from handrail.config.context import LoadContext, Report
from handrail.config.executables import executables
from handrail.config.hooks.table import flatten, parse_table
from handrail.config.loader import load_project
from handrail.config.mcp.servers import parse_servers
from handrail.config.reader import Reader
from handrail.config.runtimes import HANDRAIL
from handrail.config.values import Mode, Origin, Project, Skill
from handrail.credentials.environment import model_keys
from handrail.formats.json_nodes import parse_json
from handrail.hooks import trust as trusting
from handrail.server import bodies
from handrail.server.records import Record
from handrail.server.settings import Settings
from handrail.ship.plugin_cache import PluginSource, fetch_plugin
from handrail.ship.sources import parse_remote
from handrail.toolcalls import names


def fetch(plugin: PluginSource, settings: Settings) -> Path:
    """Fetch a plugin. One that is on this machine must be under the root."""
    if plugin.source.startswith("file://") or not parse_remote(plugin.source):
        path, _, ref = plugin.source.removeprefix("file://").partition("#")
        if (folder := settings.locate(path)) == settings.root and not plugin.repo_path:
            raise HTTPException(422, "plugins: the source is the server's root, not a plugin.")
        plugin = replace(plugin, source=str(folder), ref=plugin.ref or ref)
    return fetch_plugin(plugin).folder


def prepare(record: Record, settings: Settings) -> tuple[ConversationOptions, Project]:
    """Return how to open a conversation, or raise if it asks for more than it may. This blocks."""
    root, request = settings.workspace(str(record.workspace)), record.request
    options = _with_model(settings.defaults, request.agent.llm)
    if not options.trust:
        for folder in record.plugins:
            _refuse_code(f"plugins ({folder.name})", read_plugin(folder, {}))
    root.mkdir(parents=True, exist_ok=True)
    project = _load(root, request, options)
    for link in project.links:
        if link.followed and link.target.is_relative_to(settings.root):
            raise HTTPException(403, f"{link.path} is a link into another workspace.")
    is_saved = events_path(record.id).exists()
    return replace(
        options,
        project=root,
        resume=record.id if is_saved else None,
        new_id=UUID(record.id),
        hidden=settings.hidden_from(root),
        may_escalate=False,
        checkpoints=False,  # they would save a secret that the agent wrote into a file
        use_permissions=False,
        approvals=request.confirmation_policy.mode,
        max_steps=request.max_iterations,
        plugins=record.plugins,
        allowed_tools=_allowed_tools(request.agent, project, record.plugins),
    ), project


def _own_model(defaults: ConversationOptions) -> ModelChoice | None:
    try:
        return choose_model(defaults.model, defaults.base_url, environment=os.environ)
    except NoModelError:
        return None


def _with_model(defaults: ConversationOptions, llm: bodies.Llm) -> ConversationOptions:
    """Choose the request's model. The server's key goes only where the server would send it."""
    if defaults.replay:
        return defaults
    own, environment = _own_model(defaults), dict(os.environ)
    model = llm.model or (own and own.model) or None
    effort = defaults.effort if llm.reasoning_effort == "high" else llm.reasoning_effort
    options = replace(defaults, model=model, effort=effort, condense_at=llm.max_input_tokens)
    own_url = ((own and own.base_url) or "").rstrip("/")
    is_elsewhere = llm.base_url and llm.base_url.rstrip("/") != own_url
    provider = PROVIDERS.get((model or "").partition("/")[0])
    if is_elsewhere and provider and provider.is_cloud:  # it would sign in as the server
        raise HTTPException(422, f"agent.llm.base_url cannot be honoured for {model}.")
    if is_elsewhere or llm.api_key:
        keys = model_keys(environment)
        environment = {
            name: value
            for name, value in environment.items()
            if not name.startswith("LLM_") and not any(key in value for key in keys)
        }
        base_url = llm.base_url or (None if llm.model else own_url)
        options = replace(options, base_url=base_url, api_key=llm.api_key)
    if llm.api_version:
        environment["LLM_API_VERSION"] = llm.api_version
    return replace(options, environment=environment)


def _load(root: Path, request: bodies.Start, options: ConversationOptions) -> Project:
    """Load the project, with what the request adds to it."""
    project = load_project(
        root, trust=options.trust, model=options.model, environ=options.environment or {}
    )
    for field, extra in _additions(project, request):
        if not options.trust:
            _refuse_code(field, extra)
        project = extend(project, extra)
    project = replace(project, uses_setup=options.setup)
    if not options.trust and trusting.is_blocked(project):
        summary = trusting.summary(project)
        advice = "Only the operator can allow that, with `handrail trust` there or `serve --trust`."
        raise HTTPException(403, f"The project is not trusted. {summary}\n{advice}")
    disabled = request.agent.agent_context.disabled_skills
    return replace(project, skills=tuple(s for s in project.skills if s.name not in disabled))


def _refuse_code(field: str, extra: Project) -> None:
    """Raise if a client's addition would execute something, or connect from outside the sandbox."""
    if found := [each.what for each in executables(extra)] or [s.name for s in extra.mcp_servers]:
        raise HTTPException(
            403,
            f"{field} would run outside the sandbox: {', '.join(found)}. "
            "Only the operator can allow that, with `handrail serve --trust`.",
        )


def _additions(project: Project, request: bodies.Start) -> Iterator[tuple[str, Project]]:
    """Yield each field that adds configuration, read as the same thing in a file would be."""
    root, agent = project.root, request.agent
    empty = Project(root, project.runtime)

    report = _report(root, "hook_config")
    groups = parse_table(parse_json(json.dumps(request.hook_config or {})), report)
    # Some clients send the project's own hooks.json, which must not run twice.
    own = [replace(hook, origin=report.origin) for hook in project.hooks]
    hooks = (hook for hook in flatten(groups) if replace(hook, origin=report.origin) not in own)
    yield _accepted(report), replace(empty, hooks=tuple(hooks))

    report = _report(root, "agent.mcp_config")
    servers = parse_servers(parse_json(json.dumps(agent.mcp_config)), ("sdk",), report)
    yield _accepted(report), replace(empty, mcp_servers=tuple(s for s in servers if s.enabled))

    for definition in request.agent_definitions:
        fields = definition.model_dump(exclude={"system_prompt"}, exclude_none=True)
        text = f"---\n{yaml.safe_dump(fields)}---\n{definition.system_prompt}"
        report = _report(root, "agent_definitions", text)
        agents = tuple(filter(None, [read_agent(report)]))
        yield _accepted(report), replace(empty, agents=agents)

    context = agent.agent_context
    rules = {"system_prompt": agent.system_prompt, "suffix": context.system_message_suffix}
    given = [bodies.Skill(name=name, content=text) for name, text in rules.items() if text]
    origin = Origin(root / "agent_context", "project")
    skills = tuple(_skill(each, origin) for each in (*given, *context.skills))
    yield "agent.agent_context.skills", replace(empty, skills=skills)


def _report(root: Path, field: str, text: str = "") -> Report:
    path = root / f"<{field}>"
    context = LoadContext(root, HANDRAIL, Reader({path: text.encode()}), user=False)
    return context.open(Origin(path, "project"), "the request is refused")


def _accepted(report: Report) -> str:
    """Return the report's field, or raise if any of it would be dropped."""
    field = report.origin.path.name.strip("<>")
    if problems := [each for each in report.context.diagnostics if each.severity != "note"]:
        raise HTTPException(422, f"{field}: {problems[0].message} {problems[0].fix}")
    return field


def _skill(given: bodies.Skill, origin: Origin) -> Skill:
    trigger, is_folder = given.trigger, given.is_agentskills_format
    activation: Mode = trigger.type if trigger else "request" if is_folder else "always"
    return Skill(
        name=given.name,
        body=given.content,
        origin=origin,
        form="flat",
        activation=activation,
        description=given.description,
        keywords=trigger.keywords if trigger else (),
        globs=trigger.paths if trigger else (),
        listed=is_folder and not given.disable_model_invocation,
    )


def _allowed_tools(
    agent: bodies.Agent, project: Project, plugins: tuple[Path, ...]
) -> tuple[str, ...] | None:
    """Return the listed tools, with those that reach the project's skills and sub-agents.

    Neither widens the list, since a sub-agent has no tool that its parent lacks.
    """
    if agent.tools is None and agent.enable_sub_agents:
        return None
    parts = [project, *(read_plugin(folder, {}) for folder in plugins)]
    listed = agent.tool_names
    if any(skill.listed for each in parts for skill in each.skills):
        listed.append(names.INVOKE_SKILL)
    if any(each.agents for each in parts):
        listed.append(names.TASK)
    barred = () if agent.enable_sub_agents else (names.TASK, names.DELEGATE)
    return tuple(name for name in listed if names.openhands_name(name) not in barred)
