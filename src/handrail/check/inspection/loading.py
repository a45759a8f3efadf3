"""Loading what `inspect` shows: a project, and the plugins and skills that it publishes."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from handrail.check.marketplaces import read_marketplace
from handrail.check.rules.unread import unread_files
from handrail.config.context import Item, Named
from handrail.config.loader import load_organisation, load_plugin, load_project
from handrail.config.organisations import is_organisation
from handrail.config.plugins.manifests import MANIFESTS
from handrail.config.reader import Reader, real_path
from handrail.config.runtimes import Runtime
from handrail.config.skills.activation import Activation, by_message, by_path
from handrail.config.skills.discovery import skill_file
from handrail.config.values import Diagnostic, Project


@dataclass(frozen=True, slots=True)
class Inspection:
    runtime: Runtime
    project: Project
    published: Project | None  # what the folder offers for others to install
    publishes_more: bool  # it publishes something that is not shown
    messages: list[tuple[str, list[Activation]]]
    touched: list[tuple[str, list[Activation]]]

    @property
    def combined(self) -> Project:
        return _join([self.project, self.published]) if self.published else self.project


def inspect_folder(
    root: Path,
    runtime: Runtime,
    *,
    as_plugin: bool = False,
    model: str | None = None,
    messages: Sequence[str] = (),
    touched: Sequence[str] = (),
    reader: Reader | None = None,
) -> Inspection:
    """Load `root`. With an OpenHands runtime or `as_plugin`, only what that would load."""
    reader, published = reader or Reader(), None
    if as_plugin:
        project = load_plugin(root, runtime, reader=reader)
    else:
        project = load_project(root, runtime, model=model, reader=reader)
        unread = (
            Diagnostic(
                one.code, one.severity, one.verdict, one.path, one.line, one.message, one.fix
            )
            for one in unread_files(project, runtime, reader)
        )
        project = replace(project, diagnostics=(*project.diagnostics, *unread))
    shown = [plugin.root for plugin in project.plugins]
    folders = [folder for folder in _published_folders(root, reader) if folder not in shown]
    if is_organisation(root) and not as_plugin:
        folders, published = [], load_organisation(root, runtime, reader=reader)
    elif folders and not runtime.sdk and not as_plugin:
        plugins = [load_plugin(folder, runtime, within=root, reader=reader) for folder in folders]
        published = _additions(project, _join([Project(root, runtime.name), *plugins]))
    whole = _join([project, published]) if published else project
    return Inspection(
        runtime=runtime,
        project=project,
        published=published,
        publishes_more=bool(folders) and (as_plugin or runtime.sdk is not None),
        messages=[(text, by_message(whole, text)) for text in messages],
        touched=[(path, by_path(whole, path)) for path in touched],
    )


def _published_folders(root: Path, reader: Reader) -> list[Path]:
    has_manifest = any(os.path.exists(root / name) for name in MANIFESTS)
    skills = [each for each in reader.folders(root / "skills") if skill_file(reader, each)]
    folders = [root] if has_manifest or skills or skill_file(reader, root) else []
    if marketplace := read_marketplace(root):
        folders += [*marketplace.folders, *reader.folders(root / "plugins")]
    if folders:  # such as a template, which no manifest lists
        folders += [each for each in reader.folders(root) if skill_file(reader, each)]
    return list(dict.fromkeys(folders))


def _join(projects: list[Project]) -> Project:
    """Concatenate projects with no precedence, as published plugins are installed one by one."""
    parts = (
        "skills agents hooks hook_groups mcp_servers disabled_servers plugins diagnostics shadows"
    )
    joined = {
        part: tuple(item for project in projects for item in getattr(project, part))
        for part in parts.split()
    }
    files = {path: verdict for project in projects for path, verdict in project.files.items()}
    return replace(projects[0], **joined, files=files)  # type: ignore[arg-type]


def _additions(shown: Project, published: Project) -> Project | None:
    """Return what `published` adds to `shown`. Several plugins often reach one file."""

    def unseen(items: Iterable[Item], known: Iterable[Item]) -> tuple[Item, ...]:
        seen = {(real_path(item.origin.path), item.origin.line) for item in known}
        first: dict[tuple[Path, int], Item] = {}
        for item in items:
            first.setdefault((real_path(item.origin.path), item.origin.line), item)
        return tuple(item for place, item in first.items() if place not in seen)

    diagnostics = dict.fromkeys(published.diagnostics)
    added = replace(
        published,
        skills=unseen(published.skills, shown.skills),
        agents=unseen(published.agents, shown.agents),
        mcp_servers=unseen(published.mcp_servers, shown.mcp_servers),
        disabled_servers=unseen(published.disabled_servers, shown.disabled_servers),
        plugins=unseen(published.plugins, shown.plugins),
        hooks=tuple(hook for hook in published.hooks if hook not in shown.hooks),
        hook_groups=tuple(one for one in published.hook_groups if one not in shown.hook_groups),
        shadows=tuple(shadow for shadow in published.shadows if shadow not in shown.shadows),
        diagnostics=tuple(one for one in diagnostics if one not in shown.diagnostics),
    )
    named: list[Named] = [*added.skills, *added.agents, *added.mcp_servers]
    origins = [item.origin for item in named] + [hook.origin for hook in added.hooks]
    contributing = {origin.plugin_root for origin in origins}
    plugins = tuple(one for one in added.plugins if one.root in contributing or not one.skills)
    return replace(added, plugins=plugins) if plugins or added.diagnostics else None
