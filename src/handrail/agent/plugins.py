"""Adding plugins to one conversation, without installing them into its project."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path

from handrail.agent.project_trust import format_diagnostic
from handrail.config.context import Item
from handrail.config.loader import load_plugin
from handrail.config.values import Project
from handrail.errors import HandrailError


def read_plugin(folder: Path, environment: Mapping[str, str]) -> Project:
    """Load one plugin. Raise if it is gone, or if its manifest or its hooks are refused."""
    if not folder.is_dir():
        raise HandrailError(f"The plugin in {folder} is no longer there.")
    loaded = load_plugin(folder, environ=environment)
    if refused := loaded.hooks_error or (not loaded.plugins and loaded.diagnostics[0]):
        raise HandrailError(f"The plugin cannot be used. {format_diagnostic(refused, folder)}")
    return loaded


def extend(project: Project, extra: Project) -> Project:
    """Return `project` with the contents of `extra`, which win where names are the same."""
    return replace(
        project,
        skills=_by_name(project.skills, extra.skills),
        agents=_by_name(project.agents, extra.agents),
        mcp_servers=_by_name(project.mcp_servers, extra.mcp_servers),
        plugins=_by_name(project.plugins, extra.plugins),
        hooks=(*project.hooks, *extra.hooks),
        diagnostics=(*project.diagnostics, *extra.diagnostics),
    )


def _by_name(first: Iterable[Item], second: Iterable[Item]) -> tuple[Item, ...]:
    return tuple({each.name: each for each in (*first, *second)}.values())
