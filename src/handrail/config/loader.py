"""The way in: load a project, a plugin or one hooks file, as a runtime sees it."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from handrail.config.agents.discovery import find_agents
from handrail.config.context import LoadContext
from handrail.config.hooks.files import find_hooks, read_hooks
from handrail.config.hooks.table import flatten
from handrail.config.mcp.files import project_servers, user_servers
from handrail.config.plugins.discovery import fill_plugin, find_plugins
from handrail.config.plugins.manifests import read_manifest
from handrail.config.reader import Reader, real
from handrail.config.runtimes import HANDRAIL, Runtime
from handrail.config.skills.discovery import project_skills, user_skills
from handrail.config.skills.model_families import for_model
from handrail.config.values import (
    WORST_LAST,
    AgentDefinition,
    HookGroup,
    McpServer,
    Origin,
    Plugin,
    Project,
    Skill,
    Verdict,
)
from handrail.errors import HandrailError


def load_project(
    root: str | os.PathLike[str],
    runtime: Runtime = HANDRAIL,
    *,
    model: str | None = None,
    user: bool = True,
    resources: bool = True,
    environ: Mapping[str, str] = os.environ,
    reader: Reader | None = None,
) -> Project:
    """All that applies to an agent working in `root`. Nothing is run or written.

    A bad file becomes one of the `diagnostics`; only a `root` that is no folder raises.
    `model` leaves out instruction files that are for other models. Without `user`, nothing in the
    home folder is read; without `resources`, no skill's own files are listed. `environ` fills
    `${NAME}` in MCP settings. Loads that share a `reader` parse each file once.
    """
    if not os.path.isdir(root):
        raise HandrailError(f"{os.fspath(root)} is not a folder.")
    loading = LoadContext(real(Path(root)), runtime, reader or Reader(), environ, user, resources)
    groups = find_hooks(loading)
    plugins = find_plugins(loading)
    own, users = project_skills(loading), user_skills(loading)
    skills = loading.first_of_each("skill", [*own, *_plugin_skills(loading, plugins), *users])
    available = skills if runtime.agents_inherit else own + users
    servers = project_servers(loading) + _plugin_servers(plugins) + user_servers(loading)
    return _project(
        loading,
        skills=for_model(loading, skills, model),
        agents=find_agents(loading, plugins, {skill.name for skill in available}),
        groups=groups,
        servers=servers,
        plugins=plugins,
    )


def load_plugin(
    root: Path,
    runtime: Runtime = HANDRAIL,
    *,
    resources: bool = True,
    environ: Mapping[str, str] = os.environ,
    reader: Reader | None = None,
) -> Project:
    """One plugin and nothing else. `plugins` is empty if its manifest is rejected."""
    loading = LoadContext(real(root), runtime, reader or Reader(), environ, False, resources)
    manifest = read_manifest(loading, loading.root)
    plugins = [fill_plugin(loading, manifest)] if manifest else []
    return _project(
        loading,
        skills=_plugin_skills(loading, plugins),
        agents=loading.first_of_each("agent", [agent for each in plugins for agent in each.agents]),
        servers=_plugin_servers(plugins),
        plugins=plugins,
    )


def load_hooks_file(path: Path, runtime: Runtime = HANDRAIL) -> Project:
    """A project that holds only the hooks of this file, or the reason why it is refused."""
    loading = LoadContext(path.parent, runtime)
    return _project(loading, groups=read_hooks(loading, Origin(path, "project")))


def _plugin_skills(loading: LoadContext, plugins: list[Plugin]) -> list[Skill]:
    """A later plugin's skill wins, but the order of the plugins is kept."""
    skills = [skill for plugin in plugins for skill in plugin.skills]
    return loading.first_of_each("skill", reversed(skills))[::-1]


def _plugin_servers(plugins: list[Plugin]) -> list[McpServer]:
    return [server for plugin in reversed(plugins) for server in plugin.mcp_servers]


def _project(
    loading: LoadContext,
    *,
    skills: Sequence[Skill] = (),
    agents: Sequence[AgentDefinition] = (),
    groups: Sequence[HookGroup] = (),
    servers: Sequence[McpServer] = (),
    plugins: Sequence[Plugin] = (),
) -> Project:
    groups = (*groups, *(group for plugin in plugins for group in plugin.hook_groups))
    if "skill" in loading.runtime.mcp_sources:
        servers = (*servers, *(server for skill in skills for server in skill.mcp_servers))
    servers = loading.first_of_each("MCP server", servers)
    for folder, reason in loading.reader.unlistable.items():
        loading.give_up(folder, reason)
    return Project(
        root=loading.root,
        runtime=loading.runtime.name,
        skills=tuple(skills),
        agents=tuple(agents),
        hooks=flatten(groups),
        hook_groups=tuple(groups),
        hooks_error=loading.hooks_error,
        refused_hooks=tuple(loading.refused_hooks),
        mcp_servers=tuple(server for server in servers if server.enabled),
        disabled_servers=tuple(server for server in servers if not server.enabled),
        plugins=tuple(plugins),
        diagnostics=tuple(dict.fromkeys(loading.diagnostics)),
        shadows=tuple(loading.shadows),
        files=_verdicts(loading),
    )


def _verdicts(loading: LoadContext) -> dict[Path, Verdict]:
    files: dict[Path, Verdict] = dict.fromkeys(loading.seen, "loads")
    for each in loading.diagnostics:
        files[each.path] = max(files.get(each.path, "loads"), each.verdict, key=WORST_LAST.index)
    return files | dict.fromkeys(loading.lost, "dropped")
