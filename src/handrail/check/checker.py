"""Checking a folder: as a project, and as a plugin or a marketplace where it is one."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from handrail import guard, places
from handrail.check.findings import Finding, Report, relative
from handrail.check.lines import head
from handrail.check.marketplaces import read_marketplace
from handrail.check.repairs.fixable import can_repair
from handrail.check.rules.layout import check_other_projects
from handrail.check.runtime_check import Examination, Shared
from handrail.check.settings import Settings
from handrail.config.plugins.manifests import MANIFESTS
from handrail.config.reader import Reader
from handrail.config.runtimes import RUNTIMES
from handrail.config.values import WORST_LAST, Verdict

_CONVERTED = ".handrail/converted.json"


def check(root: Path, settings: Settings, reader: Reader | None = None) -> Report:
    """Nothing is run and nothing is written."""
    shared = Shared(root, reader or Reader(), settings.always_on_tokens)
    examinations = [Examination(shared, RUNTIMES[name]) for name in settings.runtimes]
    marketplace = read_marketplace(root)
    plugins = _plugins(root, marketplace.folders if marketplace else [])
    elsewhere = list(check_other_projects(root))
    for examination in examinations:
        project = examination.add_project(is_plugin=root in plugins)
        examination.findings += elsewhere
        if guard.is_on(str(root)):
            from handrail.check.rules.policy import check_policy

            examination.findings += check_policy(project, examination.runtime)
    # A runtime that loads no plugins has no opinion on one, unless it alone was asked.
    with_plugins = [one for one in examinations if one.runtime.discovers_plugins]
    for examination in with_plugins or examinations:
        for folder in plugins:
            examination.add_plugin(folder)
        if marketplace:
            examination.findings += marketplace.findings
            examination.files[marketplace.path] = "loads"
    return _report(root, settings, examinations)


def _plugins(root: Path, offered: list[Path]) -> list[Path]:
    folders = dict.fromkeys([root, *offered] if _is_plugin(root) else offered)
    if os.path.exists(root / _CONVERTED) and not os.path.exists(root / MANIFESTS[0]):
        folders.pop(root, None)  # `convert` left it there for Claude Code
    return list(folders)


def _is_plugin(root: Path) -> bool:
    """The manifest is optional, so a folder with no other configuration is known by its parts."""
    if any(os.path.lexists(root / name) for name in MANIFESTS):
        return True
    if os.path.isfile(root / "plugin.json") and b"agent-plugins" in head(root / "plugin.json"):
        return True
    if any(os.path.exists(root / name) for name in (".openhands", ".agents")):
        return False
    parts = ("SKILL.md", "skills/*/SKILL.md", "hooks/hooks.json")
    return any(next(root.glob(part), None) for part in parts)


def _report(root: Path, settings: Settings, examinations: Sequence[Examination]) -> Report:
    others = _users_folders(root)

    def is_shown(path: Path) -> bool:
        """Of the user's own files, only the hooks bear on whether this project is guarded."""
        name = str(path)
        return not name.startswith(others) or name.endswith("/hooks.json") or "/hooks/" in name

    files: dict[Path, dict[str, Verdict]] = {}
    for examination in examinations:
        for path, verdict in _verdicts(examination).items():
            files.setdefault(path, {})[examination.runtime.name] = verdict
    findings = [one for one in _merged(examinations) if is_shown(one.path)]
    kept = [one for one in findings if not _is_ignored(one.code, one.path, root, settings)]
    kept.sort(key=lambda one: (str(one.path), one.line, one.code))
    return Report(
        root,
        settings.runtimes,
        tuple(_marked(kept, root)),
        {
            path: verdicts
            for path, verdicts in files.items()
            if is_shown(path) and not _is_ignored(None, path, root, settings)
        },
        silenced=len(findings) - len(kept),
    )


def _marked(findings: list[Finding], root: Path) -> Iterator[Finding]:
    """Asking costs a trial repair, so findings that differ only in their line share one."""
    is_fixable = cache(can_repair)
    for one in findings:
        yield replace(one, fixable=True) if is_fixable(replace(one, line=1), root) else one


def _users_folders(root: Path) -> tuple[str, ...]:
    folders = (
        places.openhands_dir(),
        *map(os.path.expanduser, ("~/.openhands", "~/.agents", "~/.claude")),
    )
    paths = {Path(form) for folder in folders for form in (folder, os.path.realpath(folder))}
    apart = (one for one in paths if one.parent != root and not root.is_relative_to(one))
    return tuple(f"{one}/" for one in apart)


def _is_ignored(code: str | None, path: Path, root: Path, settings: Settings) -> bool:
    return any(ignore.covers(code, relative(path, root)) for ignore in settings.ignores)


def _merged(examinations: Iterable[Examination]) -> Iterator[Finding]:
    """One finding for all the runtimes that agree on it."""
    runtimes: dict[Finding, dict[str, None]] = {}
    for examination in examinations:
        for finding in examination.findings:
            runtimes.setdefault(finding, {})[examination.runtime.name] = None
    return (replace(finding, runtimes=tuple(names)) for finding, names in runtimes.items())


def _verdicts(examination: Examination) -> dict[Path, Verdict]:
    files = dict(examination.files)
    for one in examination.findings:
        if one.path in files or one.severity != "note":
            files[one.path] = max(files.get(one.path, "loads"), one.verdict, key=WORST_LAST.index)
    return files
