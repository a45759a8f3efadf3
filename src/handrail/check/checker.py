"""`handrail check`: check a folder under each runtime, and merge the results into a report."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from handrail import guard, places
from handrail.check.findings import Finding, Report, relative
from handrail.check.lines import read_head
from handrail.check.marketplaces import read_marketplace
from handrail.check.repairs.fixable import can_repair, claude_folder
from handrail.check.rules.layout import CONVERTED, check_other_projects
from handrail.check.runtime_check import RuntimeCheck, SharedState
from handrail.check.settings import Settings
from handrail.config.links import Links
from handrail.config.organisations import is_organisation
from handrail.config.plugins.manifests import MANIFESTS
from handrail.config.reader import Reader
from handrail.config.runtimes import RUNTIMES
from handrail.config.values import Verdict
from handrail.credentials.masking import mask_message

# What is right for Claude Code and wrong for OpenHands. Changing it in place would break it there.
_CONVERTIBLE = {
    *("agent-unknown-tool", "agent-unknown-model", "agent-without-tools"),
    *("matcher-never-matches", "matcher-without-tool", "hooks-unknown-event"),
}
_CONVERT = (
    "Claude Code needs it as it is. `handrail convert --from claude` makes a copy that works."
)
_ADD = (
    "Claude Code needs it as it is. `handrail add SOURCE` installs a copy of the plugin that works."
)


def check(root: Path, settings: Settings, reader: Reader | None = None) -> Report:
    """Check `root` as a project, and as what it publishes. Nothing is run or written."""
    shared = SharedState(root, reader or Reader(), settings.always_on_tokens)
    runs = [RuntimeCheck(shared, RUNTIMES[name]) for name in settings.runtimes]
    marketplace = read_marketplace(root)
    plugins = _plugin_folders(root, marketplace.folders if marketplace else [])
    unchecked = list(check_other_projects(root))
    for run in runs:
        project = run.add_project(is_plugin=root in plugins)
        run.findings += unchecked
        if guard.is_on(str(root)):
            from handrail.check.rules.policy import check_policy

            run.findings += check_policy(project, run.runtime)
    # A runtime that loads no plugins checks them only if no other runtime was chosen that does.
    with_plugins = [one for one in runs if one.runtime.discovers_plugins]
    for run in with_plugins or runs:
        for folder in plugins:
            run.add_plugin(folder)
        if is_organisation(root) and root not in plugins:
            run.add_organisation()
        if marketplace:
            run.findings += marketplace.findings
            run.files[marketplace.path] = "loads"
    return _report(root, settings, runs)


def _plugin_folders(root: Path, listed: list[Path]) -> list[Path]:
    folders = dict.fromkeys([root, *listed] if _is_plugin(root) else listed)
    if os.path.exists(root / CONVERTED) and not os.path.exists(root / MANIFESTS[0]):
        folders.pop(root, None)  # `convert` left it there for Claude Code
    return list(folders)


def _is_plugin(root: Path) -> bool:
    """Return whether `root` is a plugin: by its manifest, or by its parts if it has none."""
    if any(os.path.lexists(root / name) for name in MANIFESTS):
        return True
    if os.path.isfile(root / "plugin.json") and b"agent-plugins" in read_head(root / "plugin.json"):
        return True
    if is_organisation(root) or any(
        os.path.exists(root / name) for name in (".openhands", ".agents")
    ):
        return False
    parts = ("SKILL.md", "skills/*/SKILL.md", "hooks/hooks.json")
    return any(next(root.glob(part), None) for part in parts)


def _report(root: Path, settings: Settings, runs: Sequence[RuntimeCheck]) -> Report:
    user_folders = () if settings.user_files else _user_folders(root)

    def is_shown(path: Path) -> bool:
        """Hide the user's own files, except hooks, which decide whether a project is guarded."""
        is_hook = path.name == "hooks.json" or "/hooks/" in str(path)
        return is_hook or not str(path).startswith(user_folders)

    def is_ignored(code: str | None, path: Path) -> bool:
        return any(ignore.covers(code, relative(path, root)) for ignore in settings.ignores)

    files: dict[Path, dict[str, Verdict]] = {}
    for run in runs:
        for path, verdict in run.verdicts().items():
            files.setdefault(path, {})[run.runtime.name] = verdict
    files = {path: files[path] for path in files if is_shown(path) and not is_ignored(None, path)}
    links = Links(root)
    findings = [_without_secrets(one, links) for one in _merge_findings(runs) if is_shown(one.path)]
    kept = [one for one in findings if not is_ignored(one.code, one.path)]
    kept.sort(key=lambda one: (str(one.path), one.line, one.code))
    marked = tuple(_mark_fixable(kept, root))
    return Report(root, settings.runtimes, marked, files, silenced=len(findings) - len(kept))


def _without_secrets(finding: Finding, links: Links) -> Finding:
    """Mask what a finding quotes. Of a file that no link may lead to, it quotes nothing."""
    if "link" not in finding.code and links.refusal(finding.path):
        message = "A link leads to a secret file or out of the project, so nothing is quoted."
        fix = f"Run `handrail explain {finding.code}`."
        return replace(finding, line=1, message=message, fix=fix, replacement=None)
    return replace(finding, message=mask_message(finding.message), fix=mask_message(finding.fix))


def _mark_fixable(findings: list[Finding], root: Path) -> Iterator[Finding]:
    """Set `fixable`, or name the command that converts the file.

    Findings that differ only in their line share one trial repair.
    """
    is_fixable = cache(can_repair)
    for one in findings:
        is_convertible = one.code in _CONVERTIBLE or "`CLAUDE_" in one.message
        folder = claude_folder(one.path) if is_convertible else None
        if folder and not os.path.exists(folder / MANIFESTS[0]):
            yield replace(one, fix=_CONVERT if folder.name == ".claude" else _ADD)
        else:
            yield replace(one, fixable=True) if is_fixable(replace(one, line=1), root) else one


def _user_folders(root: Path) -> tuple[str, ...]:
    """Return the user's configuration folders, except those that are being checked."""
    in_home = map(os.path.expanduser, ("~/.openhands", "~/.agents", "~/.claude"))
    folders = (places.openhands_dir(), *in_home)
    paths = {Path(form) for folder in folders for form in (folder, os.path.realpath(folder))}
    outside = (one for one in paths if one.parent != root and not root.is_relative_to(one))
    return tuple(f"{one}/" for one in outside)


def _merge_findings(runs: Iterable[RuntimeCheck]) -> Iterator[Finding]:
    """Yield each finding once, with all the runtimes that report it."""
    runtimes: dict[Finding, dict[str, None]] = {}
    for run in runs:
        for finding in run.findings:
            runtimes.setdefault(finding, {})[run.runtime.name] = None
    return (replace(finding, runtimes=tuple(names)) for finding, names in runtimes.items())
