"""Loading a project, a plugin or one hooks file, as a given runtime sees it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from handrail.config import values
from handrail.config.agents.discovery import find_agents
from handrail.config.context import LoadContext
from handrail.config.hooks.files import find_hooks, read_hooks
from handrail.config.hooks.table import flatten
from handrail.config.links import Links
from handrail.config.mcp.files import project_servers, user_servers
from handrail.config.organisations import SKILL_FOLDERS
from handrail.config.plugins.discovery import find_plugins, load_contents
from handrail.config.plugins.manifests import read_manifest, root_has_manifest
from handrail.config.reader import Reader, real_path
from handrail.config.runtimes import HANDRAIL, Runtime
from handrail.config.setup_scripts import PRE_COMMIT, SETUP, find_script
from handrail.config.skills.discovery import folder_skills, project_skills, user_skills
from handrail.config.skills.instructions import for_model
from handrail.config.values import VERDICTS_BY_SEVERITY, Origin, Plugin, Project, Skill, Verdict
from handrail.errors import HandrailError


def load_project(
    root: str | os.PathLike[str],
    runtime: Runtime = HANDRAIL,
    *,
    model: str | None = None,
    trust: bool = False,
    user: bool = True,
    resources: bool = True,
    environ: Mapping[str, str] = os.environ,
    reader: Reader | None = None,
) -> Project:
    """Load everything that applies to an agent working in `root`. Nothing is run or written.

    A bad file becomes one of the `diagnostics`; only a `root` that is no folder raises.
    `model` leaves out instruction files that are for other models. A link out of the project is
    followed only if the user has trusted it, or with `trust`; one to a secret file never is.
    Without `user`, the user's own files are not loaded; without `resources`, no skill's own files
    are listed. `environ` fills `${NAME}` in MCP settings. Loads that share a `reader` parse each
    file once.
    """
    if not os.path.isdir(root):
        raise HandrailError(f"{os.fspath(root)} is not a folder.")
    root, reader = real_path(Path(root)), reader or Reader()
    links = Links(root, reader, trust=trust)
    context = LoadContext(root, runtime, reader, environ, user, resources, links)
    groups = find_hooks(context)
    plugins = find_plugins(context)
    own, users = project_skills(context), user_skills(context)
    skills = context.first_by_name("skill", [*own, *_plugin_skills(context, plugins), *users])
    available = skills if runtime.agents_inherit else own + users
    servers = project_servers(context, is_plugin=root_has_manifest(context))
    servers += [server for plugin in reversed(plugins) for server in plugin.mcp_servers]
    servers += user_servers(context)
    return _build_project(
        context,
        skills=for_model(context, skills, model),
        agents=find_agents(context, plugins, {skill.name for skill in available}),
        groups=groups,
        servers=servers,
        plugins=plugins,
        setup=find_script(context, SETUP),
        pre_commit=find_script(context, PRE_COMMIT),
    )


def load_plugin(
    root: Path,
    runtime: Runtime = HANDRAIL,
    *,
    within: Path | None = None,
    resources: bool = True,
    environ: Mapping[str, str] = os.environ,
    reader: Reader | None = None,
) -> Project:
    """Load one plugin and nothing else. `plugins` is empty if its manifest is rejected.

    `within` is the project that publishes it, which its links may not leave.
    """
    folder, root, links = root, real_path(root), Links(within or root)
    context = LoadContext(root, runtime, reader or Reader(), environ, False, resources, links)
    manifest = None if within and not context.may_follow(folder) else read_manifest(context, root)
    plugins = [load_contents(context, manifest)] if manifest else []
    return _build_project(
        context,
        skills=_plugin_skills(context, plugins),
        agents=context.first_by_name("agent", [agent for each in plugins for agent in each.agents]),
        servers=[server for each in plugins for server in each.mcp_servers],
        plugins=plugins,
    )


def load_organisation(
    root: Path, runtime: Runtime = HANDRAIL, *, resources: bool = True, reader: Reader | None = None
) -> Project:
    """Load the skills that an organisation's repository shares, and nothing else."""
    root = real_path(root)
    context = LoadContext(root, runtime, reader or Reader(), {}, False, resources, Links(root))
    tops = (Origin(root / folder, "project") for folder in SKILL_FOLDERS)
    skills = [skill for top in tops for skill in folder_skills(context, top)]
    return _build_project(context, skills=context.first_by_name("skill", skills))


def load_hooks_file(path: Path, runtime: Runtime = HANDRAIL) -> Project:
    """Load one hooks file as a project. `hooks_error` says why, if the file is rejected."""
    context = LoadContext(path.parent, runtime)
    return _build_project(context, groups=read_hooks(context, Origin(path, "project")))


def _plugin_skills(context: LoadContext, plugins: list[Plugin]) -> list[Skill]:
    """Return the plugins' skills in order. Of two with one name, the later plugin's wins."""
    skills = [skill for plugin in plugins for skill in plugin.skills]
    return context.first_by_name("skill", reversed(skills))[::-1]


def _build_project(
    context: LoadContext,
    *,
    skills: Sequence[Skill] = (),
    agents: Sequence[values.AgentDefinition] = (),
    groups: Sequence[values.HookGroup] = (),
    servers: Sequence[values.McpServer] = (),
    plugins: Sequence[Plugin] = (),
    setup: Path | None = None,
    pre_commit: Path | None = None,
) -> Project:
    groups = (*groups, *(group for plugin in plugins for group in plugin.hook_groups))
    if "skill" in context.runtime.mcp_sources:
        servers = (*servers, *(server for skill in skills for server in skill.mcp_servers))
    servers = context.first_by_name("MCP server", servers)
    for folder, reason in context.reader.unlistable.items():
        context.report_unreadable(folder, reason)
    return Project(
        root=context.root,
        runtime=context.runtime.name,
        skills=tuple(skills),
        agents=tuple(agents),
        hooks=flatten(groups),
        hook_groups=tuple(groups),
        hooks_error=context.hooks_error,
        refused_hooks=tuple(context.refused_hooks),
        mcp_servers=tuple(server for server in servers if server.enabled),
        disabled_servers=tuple(server for server in servers if not server.enabled),
        plugins=tuple(plugins),
        diagnostics=tuple(dict.fromkeys(context.diagnostics)),
        shadows=tuple(context.shadows),
        files=_verdicts(context),
        links=tuple(context.links.outside.values()) if context.links else (),
        setup_script=setup,
        pre_commit_script=pre_commit,
    )


def _verdicts(context: LoadContext) -> dict[Path, Verdict]:
    files: dict[Path, Verdict] = dict.fromkeys(context.seen, "loads")
    for each in context.diagnostics:
        so_far = files.get(each.path, "loads")
        files[each.path] = max(so_far, each.verdict, key=VERDICTS_BY_SEVERITY.index)
    return files | dict.fromkeys(context.lost, "dropped")
