"""Record and check what the user lets a project do: execute, link outwards, and set the policy."""

import hashlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from handrail.config.context import label
from handrail.config.executables import Executable, executables
from handrail.config.trust_record import TrustRecord, read_record, record_path, write_record
from handrail.config.values import Origin, OutsideLink, Project
from handrail.credentials.masking import mask_command
from handrail.errors import HandrailError
from handrail.guard import policy, policy_files, user_policy
from handrail.hooks.script_digests import script_digests
from handrail.places import openhands_dir
from handrail.text import one_line

Ask = Callable[[str], bool]
_NOT_COVERED = "trusted before scripts were covered"


class UntrustedError(HandrailError):
    """The project would execute something that its user has not agreed to."""


class Entry(NamedTuple):
    """One thing to agree to, as it is shown: with its secrets masked."""

    what: str
    source: str
    detail: str
    mark: str = ""  # how it differs from what was trusted
    notes: Sequence[str] = ()


class ScriptWatch:
    """Notices a script that changes after it was trusted, as in a `git pull`."""

    def __init__(self) -> None:
        self._trusted: dict[tuple[Origin, str], tuple[Executable, Path, set[str]]] = {}

    def add(self, project: Project) -> None:
        """Accept the project's scripts as they are now."""
        for item in needing_trust(project):
            digests = set(_scripts(item, project.root).values())
            self._trusted[item.origin, item.line] = item, project.root, digests

    def objection(self, origin: Origin, line: str) -> str:
        """Say why a command line must not run now, or return "" if it may."""
        if (origin, line) not in self._trusted:
            return ""
        item, root, accepted = self._trusted[origin, line]
        known = accepted.union(read_record(root).scripts or ())
        scripts = _scripts(item, root)
        if changed := [label(path, root) for path in scripts if scripts[path] not in known]:
            cause = f"{', '.join(changed)} changed after the project was trusted"
            return f"{cause}. Read the change, then run `handrail trust`"
        return ""


def needing_trust(project: Project) -> list[Executable]:
    """Return what the project itself would execute. The user's files and plugins need no trust."""
    own = [Path.home() / ".agents/plugins", Path(openhands_dir()) / "plugins"]
    own += [folder.resolve() for folder in own]
    items = (item for item in executables(project) if item.origin.scope != "user")
    return [item for item in items if not any(map(item.origin.path.is_relative_to, own))]


def untrusted(project: Project) -> list[Executable]:
    """Return what the project would execute without consent. Any of it stops a run."""
    record = read_record(project.root)
    return [item for item in needing_trust(project) if _mark(item, project.root, record)]


def unread_hooks(project: Project) -> list[OutsideLink]:
    """Return the links to hooks that were not followed when the project was loaded."""
    return [link for link in project.links if link.has_hooks and not link.followed]


def is_blocked(project: Project) -> bool:
    """Return whether nothing may run until the user agrees."""
    known = read_record(project.root).links
    has_new_link = any(link.has_hooks and str(link.target) not in known for link in project.links)
    return has_new_link or bool(unread_hooks(project) or untrusted(project))


def is_trusted(project: Project) -> bool:
    """Return whether the user has agreed to every one of the project's `entries`."""
    has_policy = bool(_project_policies(project.root))
    return not has_question(project) and has_policy == policy_is_trusted(project.root)


def has_question(project: Project) -> bool:
    """Return whether trust would change a run. A policy that only adds rules applies without."""
    links = read_record(project.root).links
    if is_blocked(project) or any(str(link.target) not in links for link in project.links):
        return True
    loosens = any(_load_policy(path).loosens for path in _project_policies(project.root))
    return loosens and not policy_is_trusted(project.root)


def require_trust(project: Project, ask: Ask | None = None) -> None:
    """Raise unless the project may execute, or `ask`, given the list, returns True to trust it."""
    if not is_blocked(project):
        return
    if ask is None:
        raise UntrustedError(
            f"{summary(project)}\n"
            "Nothing was run. Pass --trust to allow these once, or run `handrail trust`."
        )
    if not ask(summary(project)):
        raise UntrustedError("Nothing was run, because the project is not trusted.")
    grant(project)


def entries(project: Project) -> list[Entry]:
    """List all that trust covers. Once there is a record, mark what is not in it."""
    root, record = project.root, read_record(project.root)
    found = [*_command_entries(project, record), *_other_entries(project, record)]
    return found if record_path(root).exists() else [each._replace(mark="") for each in found]


def summary(project: Project) -> str:
    verb = "would execute" if needing_trust(project) else "asks for trust in"
    return f"{one_line(str(project.root))} {verb}:\n{_format(entries(project))}"


def format_executables(items: Sequence[Executable], root: Path) -> str:
    return _format(_entry(item, root) for item in items)


def grant(project: Project) -> None:
    root, items = project.root, needing_trust(project)
    record = TrustRecord(
        commands=frozenset(map(_command_digest, items)),
        scripts=frozenset(digest for item in items for digest in _scripts(item, root).values()),
        links=frozenset(str(link.target) for link in project.links),
        policy=_policy_digests(root),
    )
    write_record(root, record)


def revoke(root: Path, *, dry_run: bool = False) -> bool:
    """Forget a project, and return whether it had been trusted."""
    known = record_path(root).exists()
    if known and not dry_run:
        record_path(root).unlink()
    return known


def policy_is_trusted(root: str | os.PathLike[str]) -> bool:
    """Return whether the project has a policy, and it is the one that the user trusted."""
    digests = _policy_digests(Path(root))
    return bool(digests) and digests == read_record(Path(root)).policy


def trust_policy(root: str | os.PathLike[str]) -> None:
    """Trust the project's policy as it is now, and nothing else in the project."""
    root = Path(root).resolve()
    write_record(root, read_record(root)._replace(policy=_policy_digests(root)))


def _command_entries(project: Project, record: TrustRecord) -> Iterator[Entry]:
    root = project.root
    for item in needing_trust(project):
        mark, notes = _mark(item, root, record), []
        for path, digest in _scripts(item, root).items():
            is_changed = mark == "changed" and digest not in (record.scripts or ())
            notes.append(f"runs {label(path, root)}{' [changed]' if is_changed else ''}")
        entry = _entry(item, root)
        yield entry._replace(mark=mark, notes=[*entry.notes, *notes])


def _other_entries(project: Project, record: TrustRecord) -> Iterator[Entry]:
    root = project.root
    for link in project.links:
        detail = f"loads {'hooks from ' if link.has_hooks else ''}{link.target}"
        mark = "" if str(link.target) in record.links else "new"
        yield Entry("link out of the project", label(link.path, root), detail, mark)
    mark = "" if policy_is_trusted(root) else "changed" if record.policy else "new"
    for path in _project_policies(root):
        loaded = _load_policy(path)
        effect = f"{'loosens' if loaded.loosens else 'adds to'} the guard's default"
        yield Entry("guard policy", label(path, root), effect, mark, loaded.opens)


def _entry(item: Executable, root: Path) -> Entry:
    notes = [f"with {mask_command(setting)}" for setting in item.code_settings]
    source = os.path.relpath(item.origin.path, root)
    return Entry(item.what, source, mask_command(item.command), notes=notes)


def _format(shown: Iterable[Entry]) -> str:
    lines = []
    for entry in shown:
        lines.append(f"  {entry.what} ({entry.source}){f' [{entry.mark}]' if entry.mark else ''}")
        lines += (f"      {line}" for line in (entry.detail, *entry.notes))
    return "\n".join(map(one_line, lines))


def _mark(item: Executable, root: Path, record: TrustRecord) -> str:
    """Say why the record does not cover an executable, or return "" if it does."""
    if _command_digest(item) not in record.commands:
        return "new"
    if set(_scripts(item, root).values()).issubset(record.scripts or ()):
        return ""
    return _NOT_COVERED if record.scripts is None else "changed"


def _project_policies(root: Path) -> list[Path]:
    return [Path(path) for path in policy_files(os.path.realpath(root)) if path != user_policy()]


def _load_policy(path: Path) -> policy.Policy:
    try:
        return policy.load(str(path))
    except policy.InvalidFile:
        return policy.Policy(str(path))  # it denies every call


def _policy_digests(root: Path) -> frozenset[str]:
    return frozenset(_digest(str(path), _policy_digest(path)) for path in _project_policies(root))


def _policy_digest(path: Path) -> str:
    try:
        return hashlib.sha256(policy.read_limited(str(path))).hexdigest()
    except policy.InvalidFile:  # the guard names the cause, and denies every call
        return ""


def _scripts(item: Executable, root: Path) -> dict[Path, str]:
    command, scripts = _command_digest(item), script_digests(item, root)
    return {path: _digest(command, str(path), content) for path, content in scripts.items()}


def _command_digest(item: Executable) -> str:
    return _digest(item.what, item.command, item.hidden_settings)


def _digest(*parts: str) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()
