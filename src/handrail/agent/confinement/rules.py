"""Building the policy for one project, from the defaults and from the guard's policy files."""

import os
import pwd
import re
import sys
from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from glob import glob
from itertools import islice
from pathlib import Path

from handrail.agent.confinement import hidden, protected
from handrail.config.reader import real_path
from handrail.guard import user_policy
from handrail.guard.default import with_default
from handrail.guard.in_force import policies_in_force
from handrail.guard.judge import judge
from handrail.guard.policy import InvalidFile, Policy
from handrail.guard.watchlist import MAX_ENTRIES
from handrail.process.sandbox.policy import TMP, Access, SandboxPolicy
from handrail.toolcalls.names import GREP

# The search tools run Handrail's own code in the sandbox.
_HANDRAIL = [Path(p).resolve() for p in (sys.prefix, sys.base_prefix, Path(__file__).parents[2])]


@dataclass(frozen=True)
class Site:
    """What a policy is built from. Its paths are real."""

    root: Path
    home: Path
    environment: Mapping[str, str]
    policies: list[Policy]
    trusted: bool  # the project's policies may loosen
    withheld: set[Path]  # what the caller hides
    own: Mapping[Path, Access]  # the private folders and the saved output

    def is_withheld(self, path: Path) -> bool:
        around = (each for each in (path, *path.parents) if each in {self.root, *self.withheld})
        return next(around, self.root) != self.root

    def listed(self, key: str) -> list[Path]:
        """Return the paths that the policy files list under `sandbox`. Any of them may hide."""
        found: list[str] = []
        for policy in self.policies:
            is_users = policy.path == user_policy()
            if key == "hidden" or (not policy.note and (is_users or self.trusted)):
                base = self.root if is_users else Path(policy.path).parents[1]
                for entry in policy.sandbox.get(key, ()):
                    in_home = entry.partition("/")[0] == "~"
                    start, rest = (self.home, entry[2:]) if in_home else (base, entry)
                    anywhere = key == "hidden" and "/" not in entry.rstrip("/") and not in_home
                    pattern = f"**/{rest}" if anywhere else rest  # as in .gitignore
                    matches = glob(pattern, root_dir=start, recursive=True, include_hidden=True)
                    found += (os.path.join(start, each) for each in matches or [rest])
        return [path for path in map(real_path, found) if not self.is_withheld(path)]


def policies_of(root: Path) -> list[Policy]:
    with suppress(InvalidFile):  # the guard then denies every call
        return policies_in_force(str(root))
    return []


def build_policy(site: Site, *, writes: bool) -> tuple[SandboxPolicy, str]:
    """Return the policy, and the lines of a gitignore that leave out what it hides."""
    root, repository = site.root, protected.Repository(site.root)
    homes = {site.home}
    with suppress(KeyError):  # a container's user may have no entry
        homes.add(real_path(pwd.getpwuid(os.getuid()).pw_dir))
    chosen = site.listed("writable") if writes else []
    holds_more = repository.top in homes or any(
        each in root.parents and each.is_relative_to(repository.top) for each in site.withheld
    )
    git_folders = [] if holds_more and repository.top != root else repository.writable()
    rules: dict[Path, Access] = dict.fromkeys([root, *git_folders], "write" if writes else "read")
    rules |= dict.fromkeys(chosen, "write")
    open_homes = [home for home in homes if SandboxPolicy(rules).access(home) == "write"]
    dotted = (real_path(path) for home in open_homes for path in home.glob(".*"))
    for path in (*dotted, *_needed_in_run(site), *filter(site.is_withheld, _HANDRAIL)):
        rules.setdefault(path, "read")
    rules |= site.own
    with ThreadPoolExecutor(1) as thread:  # it mostly waits for git
        configuration = thread.submit(list, protected.configuration(root))
        entries = list(islice(hidden.walk(root), MAX_ENTRIES))
        found = {*hidden.secret_files(entries, root)}
        credentials = hidden.credentials(root, homes, site.environment)

    shown, listed = site.listed("readable"), {*site.listed("hidden"), *site.withheld}
    secrets = {real_path(p) for p in found - hidden.committed(root, found) if _is_denied(p, site)}
    secrets = {*filter(os.path.isfile, secrets)} | credentials
    secrets = secrets - {root, *chosen, *shown} | listed
    exceptions: dict[Path, Access] = {}
    for path in sorted(secrets):
        # As a rule, it would cost Landlock the right to make files in each folder above it.
        around = SandboxPolicy(rules).access(path)
        if around == "write" and (path in listed or not path.is_dir()):
            exceptions[path] = "none"
        elif around != "none":
            rules[path] = "none"
    rules |= {path: "read" for path in shown if SandboxPolicy(rules).access(path) == "none"}

    nested = [Path(entry.path) for entry in entries if entry.name == ".git"]
    code = [*configuration.result(), *repository.protected(nested)]
    code += (home / name for home in open_homes for name in protected.START_UP_FILES)
    access = SandboxPolicy(rules, dict(exceptions)).access
    exceptions |= {p: "read" for p in _spellings(code) - {root, *chosen} if access(p) == "write"}
    masked = [path for path in secrets if root in path.parents]
    return SandboxPolicy(rules, exceptions), _gitignore(repository, site.home, masked)


def with_private_tmp(policy: SandboxPolicy, site: Site, folder: Path) -> SandboxPolicy:
    """Let `folder` stand for /tmp. What the project needs from the real one stays in view."""
    if TMP in policy.rules or policy.access(TMP) == "write":
        return policy
    needed = [site.home, *_search_path(site), *(p for p, a in policy.rules.items() if a != "none")]
    needed += _HANDRAIL
    tops = [Path(*path.parts[:3]) for path in needed if TMP in path.parents]
    rules: dict[Path, Access] = dict.fromkeys(tops, "read")
    return replace(policy, rules={**rules, **policy.rules}, private_tmp=folder)


def visible_path(environment: Mapping[str, str]) -> str:
    """Return PATH without the links that NixOS and fnm keep in /run, which is hidden."""
    folders = os.get_exec_path(environment)
    return ":".join(str(real_path(each)) if each.startswith("/run/") else each for each in folders)


def _needed_in_run(site: Site) -> list[Path]:
    paths = [real_path("/etc/resolv.conf"), *_search_path(site)]
    return [path for path in paths if Path("/run") in path.parents]


def _search_path(site: Site) -> list[Path]:
    return [real_path(each) for each in os.get_exec_path(site.environment) if os.path.isabs(each)]


def _is_denied(path: Path, site: Site) -> bool:
    """Return whether the guard, with the user's exceptions, forbids reading a file."""
    call = {"tool_name": GREP, "tool_input": {"path": str(path)}, "working_dir": str(site.root)}
    verdict = judge(call, default=partial(with_default, trusted=site.trusted))
    return bool(verdict and verdict.blocks and verdict.action == "deny")


def _spellings(paths: Iterable[Path]) -> set[Path]:
    """Return where each path is, and what it links to."""
    names = {os.path.split(path) for path in paths}  # strings, since there may be hundreds
    folders = {folder: os.path.realpath(folder) for folder in {folder for folder, _ in names}}
    linked = (Path(folder) for folder, real in folders.items() if folder != real)
    links = {each for path in linked for each in (path, *path.parents) if each.is_symlink()}
    places = {os.path.join(folders[folder], name) for folder, name in names}
    places |= {os.path.realpath(path) for path in places if os.path.islink(path)}
    return {*map(Path, places), *(real_path(link.parent) / link.name for link in links)}


def _gitignore(repository: protected.Repository, home: Path, masked: list[Path]) -> str:
    """Return the user's own excludes with `masked`, at which `git add -A` would fail."""
    if not masked:
        return ""
    names = (str(path.relative_to(repository.top)) for path in masked)
    lines = ["/" + re.sub(r"([][*?\\ ])", r"\\\1", name) for name in names]
    with suppress(OSError):
        own = [home / ".config/git/ignore", *repository.paths("core.excludesfile")][-1]
        lines.insert(0, os.fsdecode(own.read_bytes()))
    return "\n".join(lines)
